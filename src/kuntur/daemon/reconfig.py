"""A daemon's own copy of the configuration: reading it, telling whether a new one will do, and showing it."""

from __future__ import annotations

from typing import Annotated

import msgspec

from kuntur.config import Config, load_config
from kuntur.config.detected import DETECTED
from kuntur.config.macros import Verbatim
from kuntur.config.settings import Setting
from kuntur.daemon import overrides
from kuntur.errors import KunturError
from kuntur.privileged import privileged
from kuntur.wire.messages.base import Request

_LISTENING = ("NETWORK_INTERFACE", "COLLECTOR_HOST", "COLLECTOR_PORT", "USE_LOCAL_SOCKETS")
# What a daemon reads only as it starts, besides its name.
RESTART_KNOBS = {
    "ALL": ("LOCK", "SPOOL", "FULL_HOSTNAME", "MAX_FILE_DESCRIPTORS", *_LISTENING),
    "MASTER": ("ENABLE_KERNEL_TUNING",),
    "COLLECTOR": ("CONDOR_IDS",),
    "NEGOTIATOR": ("CONDOR_IDS",),
    "SCHEDD": ("EXECUTE", "LOCAL_UNIV_EXECUTE", "SHARED_PORT_PORT"),
    "STARTD": ("EXECUTE", "SINGULARITY", "ENABLE_URL_TRANSFERS", "FILETRANSFER_PLUGINS"),
}
PINNED_ORIGIN = "<Kept until restart>"


class ShowConfig(Request, frozen=True):
    names: Annotated[tuple[str, ...], msgspec.Meta(max_length=10_000)] = ()
    everything: bool = False


@privileged("config")
def read_config(
    subsystem: str, runtime: overrides.Values | None = None, persistent: overrides.Values | None = None
) -> Config:
    """The files, then what -set stored (or `persistent` in its place), then what -rset gave."""
    config = load_config(subsystem)
    takes_runtime = config.get_bool("ENABLE_RUNTIME_CONFIG")
    if config.get_bool("ENABLE_PERSISTENT_CONFIG"):
        stored = overrides.read_persistent(config) if persistent is None else persistent
        overrides.apply(config, stored, overrides.persistent_path(config))
    if takes_runtime:
        overrides.apply(config, runtime or {}, overrides.RUNTIME_ORIGIN)
    return config


def refuse_new_mistakes(old: Config, new: Config) -> None:
    """Every daemon refuses any malformed value, so that a machine takes a change whole or not at all."""
    from kuntur.config.check import MALFORMED, check_config

    if mistakes := [finding for finding in check_config(new) if finding.kind == MALFORMED]:
        known = {finding.cause for finding in check_config(old)}
        for mistake in mistakes:
            if mistake.cause not in known:
                raise KunturError(mistake.cause, file=mistake.file, line=mistake.line, remedy=mistake.remedy)


def keep_until_restart(old: Config, new: Config) -> list[str]:
    """Put back in `new` the changed values that a running daemon cannot take up, and name them."""
    subsystem = new.subsystem
    knobs = (*RESTART_KNOBS["ALL"], *RESTART_KNOBS.get(subsystem, ()), f"{subsystem}_NAME")
    changed = [knob for knob in knobs if new.get(knob) != old.get(knob)]
    for knob in changed:
        new.assign(Setting(f"{subsystem}.{knob}", Verbatim(old.get(knob) or ""), PINNED_ORIGIN))
    return changed


def show_config(config: Config, request: ShowConfig) -> dict[str, object]:
    """`found` maps each name, in lower case, to the setting that gives it its value."""
    names = [*request.names, *([*config.names(), *config.settings, *DETECTED] if request.everything else ())]
    return {
        "found": {name.lower(): _entry(config, found) for name in names if (found := config.find(name))},
        "settings": {
            name: _entry(config, setting) for name, setting in config.settings.items() if request.everything
        },
        "files": [_utf8(file) for file in config.files],
        "personal": config.personal,
    }


def _entry(config: Config, setting: Setting) -> list[object]:
    try:
        value = config.expanded(setting)
    except KunturError:
        value = setting.raw  # as for a transform, whose macros only a job can fill in
    place = _utf8(setting.file), setting.line, setting.last_line, setting.template
    return [_utf8(value), setting.name, _utf8(setting.raw), *place]


def _utf8(text: str) -> str:
    return str(text).encode(errors="replace").decode()
