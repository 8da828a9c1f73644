"""The state of one run of a job, which the steps pass along."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

from kuntur.classad import AdText, ClassAd
from kuntur.jobs.codes import HoldCode, Universe
from kuntur.jobs.states import is_success
from kuntur.starter.accounts import Account
from kuntur.starter.messages import Evict, Launch
from kuntur.starter.settings import Settings
from kuntur.starter.usage import Usage
from kuntur.wire.messages.runs import Cause, Failure

if TYPE_CHECKING:
    from kuntur.starter.meter import Meter
    from kuntur.transfer import Sandbox


class Failed(Exception):
    """A step cannot be done. The step that was under way gives the failure its phase."""

    def __init__(
        self, blame: str, reason: str, code: int = HoldCode.UNSPECIFIED, subcode: int = 0, retry: bool = False
    ) -> None:
        super().__init__(reason)
        self.blame = blame
        self.reason = printable(reason)
        self.code = int(code)
        self.subcode = subcode
        self.retry = retry

    def in_phase(self, phase: str) -> Failure:
        return Failure(phase, self.blame, self.reason, self.code, self.subcode, self.retry)


class Interrupted(BaseException):
    """The run's time is up: its grace or its lease has ended, or its daemon has gone."""


def printable(text: str) -> str:
    """Text that can travel, though it may come from a file's name or contents."""
    return text.encode(errors="replace").decode().replace("\0", "")


class Run:
    def __init__(
        self, launch: Launch, job: ClassAd, slot: ClassAd, settings: Settings, account: Account
    ) -> None:
        self.launch = launch
        self.claim = launch.job.claim
        self.id = launch.job.run
        self.job = job
        self.slot = slot
        self.settings = settings
        self.account = account
        self.at_access_point = job.get_int("JobUniverse", 0) in (Universe.LOCAL, Universe.SCHEDULER)

        self.phase = "stage-in"
        self.phase_seconds: dict[str, float] = {}  # of those that took a time worth telling
        self.scratch = ""
        self.short_scratch = ""  # the same folder, by the path that the job is given
        self.temporary = ""  # what TMPDIR adds to that path, if anything
        self.folder = ""  # where the job works: the scratch folder, or Iwd on a shared file system
        self.sandbox: Sandbox | None = None  # only if files are transferred
        self.captures: dict[str, str] = {}  # the files opened so far for Out, Err and the like
        self.exported: dict[str, str] = {}  # by the set-up
        self.owes_cleanup = False

        self.process = 0  # the top process of the program, or of its set-up or clean-up
        self.process_status: int | None = None
        self.exit_code: int | None = None
        self.signal: int | None = None
        self.usage = Usage()
        self.meter: Meter | None = None
        self.attributes: AdText = {}  # for the job's ad, with every report
        self.transfers: AdText = {}  # when each began and ended, for event 040
        self.transfers_unreported_since = math.inf
        self.failure: Failure | None = None
        self.cleanup_failure: Failure | None = None

        self.lease_ends = launch.deadline
        self.grace_ends = math.inf
        self.eviction: Evict | None = None
        self.evicted = False  # the eviction came before the run had a result
        self.abandoned = ""  # why there is no time for anything more, not even the clean-up
        self.is_returning_captures = False  # after a stop, within a time limit of its own
        self.suspended = False
        self.checkpoint_asked = False

    @property
    def has_exited(self) -> bool:
        return self.exit_code is not None or self.signal is not None

    @property
    def succeeded(self) -> bool:
        return is_success(self.job, self.exit_code)

    @property
    def is_held_or_removed(self) -> bool:
        return self.eviction is not None and self.eviction.cause is not Cause.VACATE

    def note_transfer(self, stage: str) -> None:
        """`stage` is Started or Finished. Checkpoints, streams and what an evicted job sends do not count."""
        direction = {"stage-in": "In", "stage-out": "Out"}.get(self.phase)
        if direction and not (direction == "Out" and self.evicted):
            self.transfers.setdefault(f"Transfer{direction}{stage}", str(int(time.time())))
            self.attributes |= self.transfers
            now = time.clock_gettime(time.CLOCK_BOOTTIME)
            self.transfers_unreported_since = min(self.transfers_unreported_since, now)

    def number(self, attribute: str, default: float) -> float:
        return self.job.get_float(attribute, default, self.slot)


def describe_exit(exit_code: int | None, signal: int | None) -> str:
    return f"exited with code {exit_code}" if signal is None else f"was killed by signal {signal}"
