"""The errors that a program can tell apart."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kuntur.client.connection import Interrupted, Unreachable
from kuntur.errors import KunturError

if TYPE_CHECKING:
    from kuntur.api.job import Job


class PoolUnavailable(KunturError):
    """The pool is not running, or contact with it was lost."""


class SubmitError(KunturError):
    """The description is faulty, or the pool refuses it. Nothing was queued."""


class JobError(KunturError):
    """A job did not succeed. `phase` and `blame` are None if no step of it failed, as after a removal."""

    def __init__(self, job: Job, what: str, reason: str) -> None:
        tail = "".join(f"\n| {line}" for line in str(job.get("StderrTail", "")).splitlines()[-5:])
        super().__init__(f"job {job.id} {what}: {reason}{tail}", remedy=f"See: kuntur why {job.id}")
        self.job = job
        self.reason = reason
        self.phase: str | None = job.get("FailurePhase")
        self.blame: str | None = job.get("FailureBlame")

    def __reduce__(self) -> tuple[object, ...]:
        """In another process, its job is a plain dict of attributes."""
        return Exception.__new__, (type(self), self.cause), vars(self) | {"job": dict(self.job)}


class JobFailed(JobError):
    """It ended with a signal, or with an exit code other than its success_exit_code."""


class JobHeld(JobError):
    """It waits in the queue for a release."""


class JobRemoved(JobError):
    """It was removed, by a person or a policy."""


@contextmanager
def contacting() -> Iterator[None]:
    try:
        yield
    except (Unreachable, Interrupted) as error:
        raise PoolUnavailable(error.cause, remedy=error.remedy) from None
