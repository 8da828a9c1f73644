"""What home tells a pilot. It travels as JSON, and the two may be of different releases."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields

FAILURE_MARK = "The glidein failed: "
DAEMONS_MIB = 256  # of an allocation, for the pilot, the master, the startd and the starters


@dataclass(frozen=True, slots=True)
class Orders:
    config: str
    secrets: dict[str, str] = field(repr=False)  # by their paths under SPOOL/keys
    machine: str  # the token is good for names that end in @machine
    seconds: int
    idle_seconds: int
    cpus: int = 0  # what was asked for; 0 for the whole host
    memory: int = 0
    gpus: int = 0
    is_manager: bool = False  # of an annex's own pool, and no execution point

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Orders:
        given = json.loads(text)
        return cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})


def drain_seconds(seconds: float) -> int:
    """How long before its end a glidein with that much time asks its jobs to leave."""
    return int(min(max(seconds / 10, 4), 600))


def config_lines(settings: dict[str, str]) -> str:
    return "".join(f"{name} = {value.replace('$', '$(DOLLAR)')}\n" for name, value in settings.items())
