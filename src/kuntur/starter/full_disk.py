"""A run that a full scratch disk spoiled is the machine's failure, whatever the job's exit code."""

from __future__ import annotations

import errno
import os
import time
from typing import TYPE_CHECKING

from kuntur.jobs.codes import HoldCode
from kuntur.starter.disk_space import NO_ROOM, shortage
from kuntur.starter.processes import read_proc
from kuntur.starter.tail import last_words
from kuntur.wire.messages.runs import Failure, Progress

if TYPE_CHECKING:
    from kuntur.starter.claim import Claim
    from kuntur.starter.run import Run

FOUND_FULL = "LastDiskFullTime"  # the attribute of a report that says so

_QUOTA_TRIAL_SECONDS = 1.0  # a job that succeeds sooner does not pay for a trial write
_STDERR_BYTES = 4096


def may_be_from_full_disk(failure: Failure | None) -> bool:
    """A limit or a policy that stopped the job stands."""
    return failure is None or not (
        failure.disk_full or failure.hold_code in (HoldCode.OUT_OF_RESOURCES, HoldCode.MACHINE_POLICY)
    )


def as_full_disk(failure: Failure | None, reason: str) -> Failure:
    if failure is None:
        return Failure("run", "machine", reason, HoldCode.OUT_OF_RESOURCES.value, errno.ENOSPC, True, True)
    reason = f"{failure.reason.removesuffix('.')}; {reason}"
    return Failure(failure.phase, "machine", reason, failure.hold_code, errno.ENOSPC, True, True)


def check_disk(run: Run, claim: Claim) -> None:
    """Call it before anything of the run is removed."""
    if run.evicted or run.abandoned or not may_be_from_full_disk(run.failure):
        return
    if cause := _cause(run):
        run.failure = as_full_disk(run.failure, f"the scratch disk {claim.execute} was full: {cause}")
        # At once, since the jobs beside this one may find room again by the time that they fail.
        claim.watch.send(Progress(run.claim, run.id, {FOUND_FULL: str(int(time.time()))}))


def shortage_for(run: Run, *, try_writing: bool) -> str:
    with run.account:
        return shortage(run.scratch, try_writing=try_writing) if run.scratch else ""


def _cause(run: Run) -> str:
    failure = run.failure
    if failure is None and run.succeeded:
        # Many programs ignore a failed write, so outputs on a full disk may be cut short.
        is_long = run.usage.running_seconds >= _QUOTA_TRIAL_SECONDS
        return shortage_for(run, try_writing=is_long) if run.sandbox else ""
    if cause := shortage_for(run, try_writing=True):
        return cause
    if failure and failure.phase in ("stage-in", "stage-out") and failure.blame == "machine":
        return os.strerror(failure.hold_subcode) if failure.hold_subcode in NO_ROOM else ""
    return _complaint(run) if run.scratch else ""


def _complaint(run: Run) -> str:
    """A program such as `sort` removes its files when a write fails, and so leaves room.

    Its stderr may be about another disk, so it counts only if enough was written to fill this one.
    """
    words = last_words(run, "SetupErr" if run.phase == "setup" else "Err", _STDERR_BYTES)
    said = next((text for text in map(os.strerror, NO_ROOM) if text in words), "")
    if not said:
        return ""
    written = read_proc("self/io").partition(b"wchar:")[2].split(None, 1)  # by reaped children too
    disk = os.statvfs(run.scratch)
    return said if written and 2 * int(written[0]) >= disk.f_bavail * disk.f_frsize else ""
