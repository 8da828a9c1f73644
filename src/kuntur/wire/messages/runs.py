"""About one run of a job: between the schedd and the starter, passed on by the startd."""

from __future__ import annotations

from enum import Enum
from typing import Any, NamedTuple

from kuntur.wire.messages.base import AdText, Message, Record


class RunId(NamedTuple):
    cluster: int
    proc: int
    attempt: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"


class RunMessage(Message, frozen=True):
    claim: str
    run: RunId


# From the schedd


class Activate(RunMessage, frozen=True):
    """Run a job. Its ad is `job_ad` over `cluster_ad`, with every $$() filled in but $$(CondorScratchDir)."""

    cluster_ad: AdText
    job_ad: AdText
    ticket: str  # lets this run, and no other, reach the job's files at the schedd
    lease: float


class Cause(Enum):
    VACATE = "vacate"
    HOLD = "hold"
    REMOVE = "remove"


class Stop(RunMessage, frozen=True):
    """End the run: by the job's signal for that cause and then, after its grace, by force."""

    cause: Cause
    fast: bool = False


class Pause(RunMessage, frozen=True):
    suspend: bool


class Edit(RunMessage, frozen=True):
    changes: AdText


# From the starter


class Started(RunMessage, frozen=True):
    """The job's own program is running."""

    attributes: AdText = {}
    seconds_ago: int = 0  # when it is repeated on a new link


class Progress(RunMessage, frozen=True):
    """Usage so far in this run, and anything else for the job's ad. Each one may be lost."""

    attributes: AdText


class Paused(RunMessage, frozen=True):
    suspended: bool


class Outcome(Enum):
    EXITED = "exited"  # by itself, with a code or a signal, and its output is in place
    EVICTED = "evicted"  # stopped, or lost with its starter or lease; it may run again
    REFUSED = "refused"  # the slot would not take it, and nothing ran
    FAILED = "failed"  # a step around the job failed, or a limit or the machine's policy stopped it


class Failure(Record, frozen=True):
    phase: str  # stage-in, setup, launch, run, cleanup or stage-out
    blame: str  # job, machine or network
    reason: str
    hold_code: int = 0
    hold_subcode: int = 0
    retry: bool = False  # worth a few more tries, elsewhere if possible, before a hold
    disk_full: bool = False  # the scratch disk was full, so the job's exit code says nothing about the job


class LargerRequest(NamedTuple):
    resource: str  # Memory, in MiB, or Disk, in KiB
    used: int
    amount: int


class Ended(RunMessage, frozen=True):
    """Nothing of the run is left alive."""

    outcome: Outcome
    exit_code: int | None = None
    signal: int | None = None
    attributes: AdText = {}  # as in Progress
    failure: Failure | None = None  # with FAILED; with EXITED, a failed clean-up
    reason: str = ""  # with EVICTED and REFUSED
    closing: bool = False  # the claim takes no further job, and ends once this is Collected
    seconds_ago: int = 0  # as in Started
    larger_requests: list[LargerRequest] = []  # the startd's, for a job that lost what it had borrowed


# From the startd


class Elapsed(RunMessage, frozen=True):
    """The first word of a run on a new link, by the machine's steady clock."""

    seconds: int  # since its Activate
    suspended_seconds: int
    is_over: bool  # its Ended follows


# Either way


class Question(RunMessage, frozen=True):
    """condor_tail's from the schedd; condor_chirp's from the starter."""

    number: int
    operation: str
    arguments: dict[str, Any]


class Answer(RunMessage, frozen=True):
    number: int
    result: Any = None
    error: str = ""
