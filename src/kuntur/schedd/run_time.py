"""A job's run time, as its ad records it and as its policy sees it.

Durations are differences of the dates in the ad, as they are in users' expressions and in condor_q.
So when the wall clock is set, the dates move with it.
"""

from __future__ import annotations

from kuntur.classad import AdText, ClassAd
from kuntur.schedd.attributes import reportable
from kuntur.schedd.model import Job
from kuntur.wire.messages.runs import Elapsed

DATES = (
    *("QDate", "EnteredCurrentStatus", "CompletionDate", "LastMatchTime", "LastVacateTime"),
    *("JobStartDate", "JobLastStartDate", "JobCurrentStartDate", "ShadowBday"),
    *("JobCurrentStartExecutingDate", "LastSuspensionTime", "JobLastCheckpointTime"),
)
OF_ONE_RUN = (
    *("JobCurrentSuspensionTime", "UncommittedSuspensionTime"),
    *("JobCurrentCheckpoints", "JobCurrentCommittedTime", "JobCurrentStartTransferOutputDate"),
)
_SUSPENSION_TOTALS = ("CumulativeSuspensionTime", "UncommittedSuspensionTime", "JobCurrentSuspensionTime")
_CPU_TOTALS = {name: f"Cumulative{name}" for name in ("RemoteUserCpu", "RemoteSysCpu")}
TOLERANCE_SECONDS = 2  # for rounding, and for a message's way


def is_counting(job: Job) -> bool:
    """Whether it has a run whose time is yet to be added to its totals."""
    return job.run is not None and "ShadowBday" in job.ad


def seconds_run(job: Job, wall: float) -> int:
    return max(0, int(wall) - job.ad.get_int("JobCurrentStartDate", 0))


def up_to_date(job: Job, wall: float) -> ClassAd:
    """The job's ad with the current run in its totals. The stored ad leaves it out, since tools add it."""
    if not is_counting(job):
        return job.ad
    view = Job(job.cluster, job.proc, ClassAd(None, job.ad))
    _add_suspension(view, _seconds_suspended(job, wall))
    _add_run(view, seconds_run(job, wall))
    return view.ad


def shift_dates(ad: ClassAd, seconds: int) -> None:
    for name in DATES:
        if (date := ad.get_int(name, 0)) > 0:
            ad.set(name, max(1, date + seconds))


def take_report(job: Job, attributes: AdText, wall: float) -> None:
    """Take in what a run has used so far."""
    ad, measures = job.ad, ClassAd(reportable(attributes))
    for name, total in _CPU_TOTALS.items():
        if (more := measures.get_float(name, 0.0) - ad.get_float(name, 0.0)) > 0:
            ad.set(total, round(ad.get_float(total, 0.0) + more, 6))
    checkpoints = measures.get_int("JobCurrentCheckpoints", 0)
    is_checkpoint = checkpoints and checkpoints > ad.get_int("JobCurrentCheckpoints", 0)
    ad.own.update(measures.own)
    if is_checkpoint:
        ad.set("JobLastCheckpointTime", int(wall))
        _commit(job, seconds := seconds_run(job, wall))
        ad.set("JobCurrentCommittedTime", seconds)


def end_suspension(job: Job, wall: float) -> None:
    if job.ad.get_int("LastSuspensionTime", 0):
        _add_suspension(job, _seconds_suspended(job, wall))
        job.ad.set("LastSuspensionTime", 0)


def correct(job: Job, told: Elapsed, wall: float, *, after_restart: bool) -> None:
    """The machine's own count covers what the schedd missed while it was out of touch."""
    ad = job.ad
    step = int(wall) - clamp(told.seconds, wall) - ad.get_int("JobCurrentStartDate", 0)
    if after_restart and abs(step) > TOLERANCE_SECONDS:
        shift_dates(ad, step)  # the clock was set while the schedd was down
    counted = ad.get_int("JobCurrentSuspensionTime", 0) + _seconds_suspended(job, wall)
    if abs(missed := clamp(told.suspended_seconds, wall) - counted) > TOLERANCE_SECONDS:
        _add_suspension(job, missed)


def close(job: Job, seconds: int, wall: float, *, is_committed: bool) -> None:
    """Add a run to the job's totals. `is_committed`: its work will not be done again."""
    end_suspension(job, wall)
    job.ad.set("LastRemoteWallClockTime", float(seconds))
    _add_run(job, seconds)
    if is_committed:
        _commit(job, seconds)
    job.ad.delete("ShadowBday")
    job.ad.delete("WallClockCheckpoint")


def clamp(seconds: int, wall: float) -> int:
    """A duration that comes from another machine."""
    return max(0, min(seconds, int(wall) - 1))


def _seconds_suspended(job: Job, wall: float) -> int:
    since = job.ad.get_int("LastSuspensionTime", 0)
    return max(0, int(wall) - since) if since else 0


def _add_suspension(job: Job, seconds: int) -> None:
    for name in _SUSPENSION_TOTALS:
        job.add(name, seconds)


def _add_run(job: Job, seconds: int) -> None:
    job.add("RemoteWallClockTime", float(seconds))
    job.add("CumulativeSlotTime", seconds * job.ad.get_float("CpusProvisioned", 1.0))


def _commit(job: Job, seconds: int) -> None:
    ad = job.ad
    if more := seconds - ad.get_int("JobCurrentCommittedTime", 0):
        job.add("CommittedTime", more)
        job.add("CommittedSlotTime", more * ad.get_float("CpusProvisioned", 1.0))
    if suspended := ad.get_int("UncommittedSuspensionTime", 0):
        job.add("CommittedSuspensionTime", suspended)
        ad.set("UncommittedSuspensionTime", 0)
