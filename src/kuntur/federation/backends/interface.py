"""What a kind of grid resource must offer.

A back end blocks, and is called by one thread of a process that has the job owner's ids. It keeps no
state that matters: the process may be killed between any two steps, and any call may be repeated.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from kuntur.errors import KunturError
from kuntur.wire.messages.grid import GridJob, Sighting

__all__ = ["Backend", "GridJob", "OutOfReach", "Sighting", "Unavailable"]


class Unavailable(KunturError):
    """The resource is down, or refuses this user. Its jobs wait, and the call is repeated later.

    Any other KunturError from `submit` or `collect` is the job's own, and puts it on hold, under
    the error's `hold_code` if it has one. From `poll` and `cancel`, it counts as this one.
    """


class OutOfReach(Unavailable):
    """From any call but `poll`: only this job is concerned, so it waits and the others go on."""


class Backend(Protocol):
    def submit(self, job: GridJob) -> str:
        """Queue the job with its input files, unless its key is there already, and give its id there."""

    def poll(self, jobs: Sequence[GridJob]) -> dict[str, Sighting]:
        """By key, in a few requests however many the jobs. Nothing is concluded about a job left out.

        With no jobs, test that the resource is up and would take this user's.
        """

    def collect(self, job: GridJob) -> None:
        """Bring a completed job's files home, and leave the job there."""

    def cancel(self, job: GridJob) -> bool:
        """End the job, or let a collected one go. False while something of it may still run.

        Without a `remote_id` the job is looked for by its key, since it may or may not have arrived.
        """
