"""Between a starter and the daemon that owns it: the startd, or the schedd for its own jobs.

A starter runs one job at a time, and answers every Launch with one Ended. It drops a message about
any other run than the current one.
"""

from __future__ import annotations

import math
from enum import Enum

from kuntur.wire.messages.base import AdText, Message
from kuntur.wire.messages.runs import (
    Activate,
    Answer,
    Cause,
    Edit,
    Ended,
    Pause,
    Paused,
    Progress,
    Question,
    RunMessage,
    Started,
)

SLOT_UID = "<slot uid>"  # in place of an account's name: a uid that no account has


class Isolation(Enum):
    """How a job is kept from other jobs and from the machine's owner. The value is the ad's JobIsolation."""

    NAMESPACES = "namespaces"
    UID = "uid"  # root, where it can make no namespaces
    LANDLOCK = "landlock"
    NONE = "none"


class Launch(Message, frozen=True):
    """Run a job. Ended, with the claim and run of `job`, says when the starter is ready for another."""

    job: Activate
    slot: AdText | None = None  # None: as in this starter's previous Launch, which is cheaper
    schedd_address: str = ""
    schedd_fingerprint: str = ""
    account: str | None = None  # the user to run as, which takes root; None: the daemon's own
    deadline: float = math.inf  # the end of the lease, by Now.steady
    isolation: Isolation = Isolation.NONE


class Lease(Message, frozen=True):
    """Move the current run's deadline. When that passes, the job is killed and reported as evicted."""

    deadline: float


class Evict(RunMessage, frozen=True):
    """End the run: by the job's signal for that cause, and by force after its grace.

    The job's own job_max_vacate_time can only shorten `grace`. Zero kills at once. A later Evict can
    bring the end forward, never put it off. A job that had already exited may still end as EXITED.
    """

    cause: Cause
    grace: float
    reason: str = ""  # comes back in Ended


class Checkpoint(RunMessage, frozen=True):
    """Have the job store a checkpoint and carry on. A job without a CheckpointSignal is left alone."""


class Cores(Message, frozen=True):
    """The cores of this starter's jobs from now on, the running one included."""

    numbers: list[int]


class Footprint(RunMessage, frozen=True):
    """What the job holds now, as opposed to its peaks. For the startd alone, whenever it has changed."""

    memory_mib: int
    disk_kib: int


ToStarter = Launch | Lease | Cores | Evict | Checkpoint | Pause | Edit | Question | Answer
FromStarter = Started | Progress | Footprint | Paused | Ended | Question | Answer
