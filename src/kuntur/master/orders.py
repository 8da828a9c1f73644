"""Which daemons are meant to run, after the configuration and every order so far. It has no I/O."""

from __future__ import annotations

from collections.abc import Collection

from kuntur.daemon.base import Shutdown
from kuntur.errors import KunturError

DAEMONS = ("COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD")
WITH_JOBS = ("SCHEDD", "STARTD")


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

        Unless in haste, the central daemons go last, so that the rest can be seen to stop.
        """
        self._restarting = {name: how for name, how in self._restarting.items() if name in running}
        going = {name: how for name in DAEMONS if (how := self._why_stop(name))}
        staying = [name for name in DAEMONS if name not in going]
        if any(name in running and name in going for name in WITH_JOBS):
            going = {name: how for name, how in going.items() if name in WITH_JOBS or how is Shutdown.FAST}
        return staying, going

    def _why_stop(self, name: str) -> Shutdown | None:
        unlisted = None if name in self.listed else Shutdown.GRACEFUL
        reasons = (self.leaving, self.off.get(name), self._restarting.get(name), unlisted)
        return max(filter(None, reasons), default=None)
