"""How the jobs that have left the queue ended, for each cluster. These counts outlast the history."""

from __future__ import annotations

import msgspec

from kuntur.classad import AdText, ClassAd, unparse
from kuntur.jobs.states import state_of

MAX_CHARACTERS = 500
_OF_FAILURE = (
    *("ClusterId", "ProcId", "JobStatus", "ExitCode", "ExitBySignal", "ExitSignal", "JobSuccessExitCode"),
    *("RemoveReason", "FailureReason", "FailurePhase", "FailureBlame"),
)


class Outcomes(msgspec.Struct, array_like=True):
    """It is stored as an array, so the fields keep their order."""

    succeeded: int = 0
    failed: int = 0
    removed: int = 0
    never_made: int = 0  # of the removed
    first_failure: AdText | None = None  # how the first job that did not succeed ended

    def add(self, job: ClassAd) -> None:
        if (state := state_of(job)) == "succeeded":
            self.succeeded += 1
            return
        if state == "failed":
            self.failed += 1
        else:
            self.removed += 1
        if self.first_failure is None:
            values = {name: job.evaluate(name) for name in _OF_FAILURE}
            self.first_failure = {
                name: unparse(value[:MAX_CHARACTERS] if isinstance(value, str) else value)
                for name, value in values.items()
                if isinstance(value, int | str)
            }
