"""A machine that fails jobs which then succeed elsewhere rests for a while, and longer each time in a row."""

from __future__ import annotations

from dataclasses import dataclass, field

from kuntur.startd.policy import Policy
from kuntur.wire.messages.pool import Blame

LONGEST_REST_FACTOR = 32
MAX_REASON_LENGTH = 500


@dataclass(slots=True)
class Health:
    complaint: str = ""  # why the machine rests; empty while it works
    rest_until: float = 0.0
    rest_factor: int = 0  # of the last rest; 0 if there was none
    blamed: dict[str, float] = field(default_factory=dict)  # job -> when

    def take_blame(self, blame: Blame, policy: Policy, now: float) -> bool:
        """Whether this one starts a rest."""
        if self.complaint or policy.blame_limit <= 0:
            return False
        if self.rest_factor and now - blame.seconds_ago < self.rest_until:
            return False  # the last rest was for that, and the machine may have been mended since
        self.blamed = {job: when for job, when in self.blamed.items() if now - when < policy.blame_window}
        self.blamed[blame.job] = now
        relapse = self.rest_factor > 0 and now - self.rest_until < policy.blame_window
        if not relapse and len(self.blamed) < policy.blame_limit:
            return False
        self.rest_factor = min(2 * self.rest_factor, LONGEST_REST_FACTOR) if relapse else 1
        self.rest_until = now + self.rest_factor * policy.blame_rest
        self.complaint = (
            f"jobs fail here and then succeed elsewhere; the last was {blame.job}: {blame.reason}"
        )[:MAX_REASON_LENGTH]
        self.blamed.clear()
        return True
