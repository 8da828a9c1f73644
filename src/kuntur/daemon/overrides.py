"""Settings made with condor_config_val: -rset lasts as long as the daemon, and -set is kept in a file."""

from __future__ import annotations

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Annotated

import msgspec

from kuntur.config import Config
from kuntur.config.references import is_name
from kuntur.config.settings import Setting
from kuntur.durable import sync_folder
from kuntur.errors import KunturError
from kuntur.privileged import privileged
from kuntur.wire.access import Denied, Level
from kuntur.wire.messages.base import Request

MAX_OVERRIDES = 1000
RUNTIME_ORIGIN = "<Runtime>"
SETTING_LEVELS = ("WRITE", "ADMINISTRATOR", "DAEMON", "CONFIG")

Values = dict[str, str]  # by upper-case name


class SetConfig(Request, frozen=True):
    name: Annotated[str, msgspec.Meta(max_length=200)]
    value: Annotated[str, msgspec.Meta(max_length=65536)] | None = None  # None withdraws the setting
    persistent: bool = False


def check_permitted(config: Config, request: SetConfig, has_level: Callable[[Level], bool]) -> None:
    switch = "ENABLE_PERSISTENT_CONFIG" if request.persistent else "ENABLE_RUNTIME_CONFIG"
    if not config.get_bool(switch):
        raise Denied(
            f"{switch} is false there", remedy="Set it in the configuration, and run condor_reconfig."
        )
    if not is_name(request.name):
        raise KunturError(f"{request.name!r} is not a knob's name", remedy="Use letters, digits, _ and dots.")
    if not (request.value or "").replace("\t", " ").isprintable():
        raise KunturError("the value holds a line break or a control character", remedy="Give one line.")
    for level in SETTING_LEVELS:
        patterns = settable(config, level)
        if any(fnmatchcase(request.name.upper(), pattern.upper()) for pattern in patterns) and has_level(
            Level[level]
        ):
            return
    raise Denied(
        f"no SETTABLE_ATTRS list of a level that you have names {request.name}",
        remedy="List it in SETTABLE_ATTRS_ADMINISTRATOR, and run condor_reconfig.",
    )


def settable(config: Config, level: str) -> list[str]:
    knob = f"SETTABLE_ATTRS_{level}"
    return config.get_list(f"{config.subsystem}_{knob}") or config.get_list(knob)


def changed(values: Values, request: SetConfig) -> Values:
    name = request.name.upper()
    result = {other: value for other, value in values.items() if other != name}
    if request.value is not None:
        result[name] = request.value
    if len(result) > MAX_OVERRIDES:
        raise KunturError(f"a daemon takes at most {MAX_OVERRIDES} such settings", remedy="Use a file.")
    return result


def apply(config: Config, values: Values, origin: str) -> None:
    """They win over the files, also where those give this daemon a value of its own."""
    for name, value in values.items():
        prefixed = f"{config.subsystem}.{name}"
        config.assign(Setting(prefixed if prefixed.lower() in config.settings else name, value, origin))


def persistent_path(config: Config) -> str:
    return os.path.join(config.require("PERSISTENT_CONFIG_DIR"), f".config.{config.subsystem}")


def read_persistent(config: Config) -> Values:
    return _read(persistent_path(config))


@privileged("settings")
def _read(path: str) -> Values:
    try:
        with open(path, "rb") as file:
            return msgspec.json.decode(file.read(), type=Values)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise KunturError(
            f"cannot read the settings of condor_config_val -set: {getattr(error, 'strerror', error)}",
            file=path,
            remedy="Mend it, or remove it to forget them.",
        ) from error


def write_persistent(config: Config, values: Values) -> None:
    _write(persistent_path(config), values)


@privileged("settings")
def _write(path: str, values: Values) -> None:
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(f"{path}.part", "wb") as file:
            file.write(msgspec.json.format(msgspec.json.encode(values)) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        os.rename(file.name, path)
        sync_folder(os.path.dirname(path))
    except OSError as error:
        raise KunturError(
            f"cannot keep the setting: {error.strerror}", file=path, remedy="Check PERSISTENT_CONFIG_DIR."
        ) from error
