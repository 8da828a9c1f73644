"""A running daemon's copy of the configuration, for condor_config_val to show and to change."""

from __future__ import annotations

from kuntur.cli.targets import Target, Targets
from kuntur.config import Config, load_config
from kuntur.config.references import is_name
from kuntur.config.settings import Setting
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


class DaemonConfig(Config):
    """The daemon expands the values, so that they are what it sees."""

    def __init__(self, daemon: Target, names: list[str], *, everything: bool) -> None:
        super().__init__(daemon.subsystem)
        reply = daemon.call("config", names=names, everything=everything)
        self._expansions: dict[Setting, str] = {}
        self._found = {name: self._setting(entry) for name, entry in reply["found"].items()}
        self.settings = {name: self._setting(entry) for name, entry in reply["settings"].items()}
        self.files, self.personal = reply["files"], reply["personal"]

    def _setting(self, entry: list[Any]) -> Setting:
        setting = Setting(*entry[1:])
        self._expansions[setting] = entry[0]
        return setting

    def find(self, name: str) -> Setting | None:
        return self._found.get(name.lower())

    def expanded(self, setting: Setting) -> str:
        return self._expansions.get(setting, setting.raw)


def find_daemon(subsystem: str, name: str | None, pool: str | None, environ: Mapping[str, str]) -> Target:
    config, targets = load_config(environ=environ), Targets()
    targets.pool = pool
    return targets.named(config, subsystem, name) if name else targets.find(config, subsystem)[0]


def change_settings(daemon: Target, flag: str, words: list[str]) -> None:
    """`flag` is set, unset, rset or runset."""
    changes: list[tuple[str, str | None]] = []
    for word in words:
        name, equals, value = (part.strip() for part in word.partition("="))
        if not is_name(name) or bool(equals) == flag.endswith("unset"):
            form = "NAME" if flag.endswith("unset") else "'NAME = value', in quotes"
            raise KunturError(f"-{flag} cannot take {word!r}", remedy=f"Give it {form}.")
        changes.append((name, value if equals else None))
    for word, (name, new) in zip(words, changes, strict=True):
        verb = "unset" if new is None else "set"
        try:
            daemon.call("set_config", name=name, value=new, persistent=not flag.startswith("r"))
        except KunturError as error:
            error.cause = f'Attempt to {verb} configuration "{word}" on {daemon} failed: {error.cause}'
            raise
        print(f'Successfully {verb} configuration "{word}" on {daemon}.')
    print("That takes effect at the next condor_reconfig.")
