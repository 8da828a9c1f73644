"""Which level of access includes which."""

from __future__ import annotations

from collections.abc import Iterable

from kuntur.errors import KunturError
from kuntur.wire.operations import Level

ADVERTISING = (Level.ADVERTISE_MASTER, Level.ADVERTISE_SCHEDD, Level.ADVERTISE_STARTD)
OF_DAEMONS = frozenset({Level.DAEMON, Level.NEGOTIATOR, *ADVERTISING})
GRANTABLE = tuple(level for level in Level if level is not Level.SECRET)

_BESIDES_READ = {Level.ADMINISTRATOR: (Level.WRITE,), Level.DAEMON: (Level.WRITE, *ADVERTISING)}


def included_in(levels: Iterable[Level]) -> frozenset[Level]:
    return frozenset(each for level in levels for each in (level, Level.READ, *_BESIDES_READ.get(level, ())))


def including(level: Level) -> list[Level]:
    """The level itself comes first."""
    return [level, *(other for other in GRANTABLE if other is not level and level in included_in([other]))]


def level_named(name: str) -> Level:
    for level in GRANTABLE:
        if level.value == name.upper():
            return level
    raise KunturError(
        f"{name[:80]!r} is not a level of access", remedy=f"The levels are {spelled(GRANTABLE)}."
    )


def spelled(levels: Iterable[Level]) -> str:
    return ", ".join(sorted(level.value for level in levels))
