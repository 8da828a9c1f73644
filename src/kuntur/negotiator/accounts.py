"""What a submitter has used, and the priority that follows from it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kuntur.daemon.clock import Now

LEAST_PRIORITY = 0.5


@dataclass(slots=True)
class AccountRecord:
    """The part of an account that is stored. Times are on the wall clock."""

    name: str
    real_priority: float = LEAST_PRIORITY
    factor: float | None = None  # None follows the configuration
    floor: float = 0.0
    ceiling: float | None = None
    slot_seconds: float = 0.0
    weighted_seconds: float = 0.0
    first_used: float = 0.0
    last_used: float = 0.0
    as_of: float = 0.0


class Account:
    """Use is constant between two changes, so the decay is worked out exactly and needs no timer."""

    __slots__ = ("_steady", "held", "record", "slots", "waited", "weight")

    def __init__(self, record: AccountRecord, now: Now) -> None:
        self.record = record
        self.slots = 0
        self.weight = 0.0
        self.held = 0.0  # the weight of the room that is draining for it
        self.waited = 0.0  # follows `held` as the real priority follows use
        # The time for which the negotiator was down counts as time without use.
        self._steady = now.steady - max(0.0, now.wall - record.as_of)

    def catch_up(self, now: Now, half_life: float) -> AccountRecord:
        record, seconds = self.record, now.steady - self._steady
        if seconds > 0:
            self._steady = now.steady
            record.as_of = now.wall
            kept = 0.5 ** (seconds / half_life)
            record.real_priority = max(
                LEAST_PRIORITY, self.weight + (record.real_priority - self.weight) * kept
            )
            self.waited = self.held + (self.waited - self.held) * kept
            if self.slots:
                record.slot_seconds += self.slots * seconds
                record.weighted_seconds += self.weight * seconds
                record.last_used = now.wall
        return record

    def change_use(self, slots: int, weight: float, now: Now, half_life: float) -> None:
        record = self.catch_up(now, half_life)
        self.slots += slots
        self.weight = self.weight + weight if self.slots else 0.0
        record.first_used = record.first_used or now.wall
        record.last_used = now.wall

    def snapshot(self, now: Now, half_life: float) -> AccountRecord:
        return replace(self.catch_up(now, half_life))
