"""Which daemons are meant to run, after the configuration and every order so far. It has no I/O."""

from __future__ import annotations

from collections.abc import Collection

from kuntur.config import Config
from kuntur.daemon.base import Shutdown
from kuntur.errors import KunturError

# What DAEMON_LIST may name, and the module that is run for each.
DAEMONS = {
    "COLLECTOR": "kuntur.collector",
    "NEGOTIATOR": "kuntur.negotiator",
    "SCHEDD": "kuntur.schedd",
    "STARTD": "kuntur.startd",
    "JOB_ROUTER": "kuntur.federation.router",
    "FACTORY": "kuntur.federation.factory",
}
# The stages in which they stop. Any other daemon is a client of these, and goes before them.
STAGES = {"SCHEDD": 1, "STARTD": 1, "COLLECTOR": 2, "NEGOTIATOR": 2}
BUILT_IN = ("MASTER", "SHARED_PORT")  # every listener has a port of its own


def daemon_list(config: Config) -> list[str]:
    names = [name.upper() for name in config.get_list("DAEMON_LIST")]
    for name in names:
        if name not in DAEMONS and name not in BUILT_IN:
            raise config.error(
                "DAEMON_LIST", f"Kuntur has no daemon {name}", f"It has MASTER, {', '.join(DAEMONS)}."
            )
    return [name for name in DAEMONS if name in names]


class Orders:
    def __init__(self, listed: list[str]) -> None:
        self.listed = listed  # in DAEMON_LIST
        self.off: dict[str, Shutdown] = {}  # until condor_on, whatever a reconfig says
        self.leaving: Shutdown | None = None  # the master itself
        self._restarting: dict[str, Shutdown] = {}

    def select(self, daemon: str) -> list[str]:
        """The daemon of that name or, with none, all."""
        if daemon and daemon.upper() not in self.listed:
            raise KunturError(
                f"{daemon.upper()!r} is not in DAEMON_LIST there",
                remedy=f"It has {', '.join(['MASTER', *self.listed])}.",
            )
        return [daemon.upper()] if daemon else self.listed

    def turn_on(self, names: list[str]) -> None:
        """One that is still on its way out starts again afterwards."""
        for name in names:
            if how := self.off.pop(name, None):
                self._restarting[name] = how

    def turn_off(self, names: list[str], how: Shutdown) -> None:
        self.off |= {name: max(how, self.off.get(name, how)) for name in names}

    def restart(self, name: str, how: Shutdown) -> None:
        if name in self.off:
            raise KunturError(f"the {name.lower()} is turned off", remedy="Start it with condor_on.")
        self._restarting[name] = max(how, self._restarting.get(name, how))

    def plan(self, running: Collection[str]) -> tuple[list[str], dict[str, Shutdown]]:
        """The daemons that should run, and those to stop now.

        Unless in haste, each waits for those that need it, so the central daemons go last.
        """
        self._restarting = {name: how for name, how in self._restarting.items() if name in running}
        going = {name: how for name in DAEMONS if (how := self._why_stop(name))}
        staying = [name for name in DAEMONS if name not in going]
        stage = min((STAGES.get(name, 0) for name in going if name in running), default=max(STAGES.values()))
        return staying, {
            name: how for name, how in going.items() if STAGES.get(name, 0) <= stage or how is Shutdown.FAST
        }

    def _why_stop(self, name: str) -> Shutdown | None:
        unlisted = None if name in self.listed else Shutdown.GRACEFUL
        reasons = (self.leaving, self.off.get(name), self._restarting.get(name), unlisted)
        return max(filter(None, reasons), default=None)
