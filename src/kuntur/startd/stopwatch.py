"""A run's times on the steady clock, for a schedd that was out of touch to correct its own by."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class Stopwatch:
    started_at: float = 0.0
    checkpointed_at: float = 0.0
    ended_at: float = 0.0
    _suspended_at: float | None = None
    _suspended_before: float = 0.0

    def set_suspended(self, is_suspended: bool, steady: float) -> None:
        self._suspended_before = self.suspended_seconds(steady)
        self._suspended_at = steady if is_suspended else None

    def stop(self, steady: float) -> None:
        self.ended_at = steady
        self.set_suspended(False, steady)

    def suspended_seconds(self, steady: float) -> float:
        return self._suspended_before + (0.0 if self._suspended_at is None else steady - self._suspended_at)
