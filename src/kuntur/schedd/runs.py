"""What the start, the progress and the end of a run do to its job."""

from __future__ import annotations

import errno

from kuntur.classad import AdText, ClassAd, quote
from kuntur.daemon.clock import Now
from kuntur.eventlog import Event
from kuntur.jobs.codes import OUT_OF_SUBCODE, HoldCode, Status
from kuntur.jobs.states import is_success
from kuntur.schedd import policy, run_time
from kuntur.schedd.attributes import sendable
from kuntur.schedd.effects import Note, ToCollector
from kuntur.schedd.journal import Journal
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.model import ACTIVE, Job, Run
from kuntur.schedd.queue import Queue
from kuntur.schedd.raised_requests import raise_requests, reason_to_hold
from kuntur.schedd.records import FAILED_ON, FAILURE_ATTRIBUTES, MAX_REASON_CHARACTERS, note_failure
from kuntur.schedd.run_events import TRANSFER_STAGES, RunEvents
from kuntur.wire.messages.pool import TooLarge
from kuntur.wire.messages.runs import Elapsed, Ended, Failure, Outcome

MAX_TRIES = 3
MAX_FULL_DISKS = 6  # or MAX_TRIES, for a job that writes more than it asked for
RETRY_REST_SECONDS = 0.5
REFUSAL_REST_SECONDS = 2.0
MEMORY_EXCEEDED = (HoldCode.OUT_OF_RESOURCES, OUT_OF_SUBCODE["Memory"])
DISK_EXCEEDED = (HoldCode.OUT_OF_RESOURCES, OUT_OF_SUBCODE["Disk"])
OUTPUT_MISSING = (HoldCode.OUTPUT_TRANSFER, errno.ENOENT)
LAST_RUN = ("JobCurrentStartExecutingDate", "ExitCode", "ExitSignal", "StderrTail", "ActivationPhases")


class Runs:
    def __init__(self, queue: Queue, journal: Journal, lifecycle: Lifecycle) -> None:
        self._queue, self._journal, self._lifecycle = queue, journal, lifecycle
        self._retries = lifecycle.retries
        self.events = RunEvents(queue, journal)

    def begin(self, job: Job, run: Run, about_slot: AdText, now: Now) -> None:
        self._lifecycle.follow_clock(now)
        ad, wall = job.ad, str(int(now.wall))
        if run.attempt > 1 or (run.delegate and "JobStartDate" in ad):
            ad.set_text("JobLastStartDate", ad.text("JobCurrentStartDate") or wall)
            for name in (*LAST_RUN, *run_time.OF_ONE_RUN, *TRANSFER_STAGES):
                job.unset(name)
            for name in FAILURE_ATTRIBUTES:
                job.retire_attribute(name)
            ad.update({"RemoteUserCpu": "0.0", "RemoteSysCpu": "0.0"})
        else:
            ad.set_text("JobStartDate", wall)
        attempt = str(run.attempt)
        ad.update(about_slot)
        ad.update(
            {"JobCurrentStartDate": wall, "ShadowBday": wall, "LastMatchTime": wall, "CurrentHosts": "1"}
        )
        ad.update({"NumShadowStarts": attempt, "JobRunCount": attempt, "NumJobMatches": attempt})
        job.run = run
        self._lifecycle.set_status(job, Status.RUNNING, now)

    def await_word(self, job: Job) -> None:
        if run_time.is_counting(job):
            self._lifecycle.unconfirmed.add(job)

    def confirm(self, job: Job, now: Now) -> None:
        """The run is still going."""
        if job in self._lifecycle.unconfirmed:
            self._lifecycle.unconfirmed.remove(job)
            self._queue.touch(job)
            self._lifecycle.place(job, now)

    def on_elapsed(self, job: Job, report: Elapsed, now: Now) -> None:
        self._lifecycle.follow_clock(now)
        run_time.correct(job, report, now.wall, after_restart=job in self._lifecycle.unconfirmed)
        self._queue.touch(job)
        if not report.is_over:
            self.confirm(job, now)

    def on_started(self, job: Job, attributes: AdText, now: Now, seconds_ago: int = 0) -> None:
        assert job.run is not None
        if job.run.started:
            return
        job.run.started = True
        self.events.on_report(job, attributes, now.wall)
        self._lifecycle.follow_clock(now)
        run_time.take_report(job, attributes, now.wall)
        job.ad.set("JobCurrentStartExecutingDate", int(now.wall) - run_time.clamp(seconds_ago, now.wall))
        job.add("NumJobStarts")
        self._queue.touch(job)
        if job.status in ACTIVE:
            self._journal.record(job, Event.EXECUTE, now.wall, host=f"<{job.run.startd}>")
            self._lifecycle.place(job, now)

    def on_progress(self, job: Job, attributes: AdText, now: Now) -> None:
        memory = job.ad.get_int("MemoryUsage", 0)
        self.events.on_report(job, attributes, now.wall)
        self._lifecycle.follow_clock(now)
        run_time.take_report(job, attributes, now.wall)
        job.ad.set("WallClockCheckpoint", run_time.seconds_run(job, now.wall))
        self._queue.touch(job)
        if job.status in ACTIVE:
            if job.ad.get_int("MemoryUsage", 0) > memory:
                self._journal.record(job, Event.IMAGE_SIZE, now.wall)
            self._lifecycle.place(job, now)

    def on_paused(self, job: Job, suspended: bool, now: Now) -> None:
        if job.status != (Status.RUNNING if suspended else Status.SUSPENDED):
            return
        self._lifecycle.set_status(job, Status.SUSPENDED if suspended else Status.RUNNING, now)
        if suspended:
            job.add("TotalSuspensions")
            job.ad.set("LastSuspensionTime", int(now.wall))
        else:
            run_time.end_suspension(job, now.wall)
        self._journal.record(job, Event.SUSPEND if suspended else Event.RESUME, now.wall)
        self._lifecycle.place(job, now)

    def on_lost(self, job: Job, reason: str, now: Now, *, silent: bool = False) -> None:
        """The run is certainly over, and no report will come. `silent`: its machine cannot be heard."""
        assert job.run is not None
        if job.status in ACTIVE and job.run.started:
            note_failure(job.ad, Failure("run", "network" if silent else "machine", reason))
        self.events.on_lost(job, now.wall, lease_ended=silent)
        ago = 0
        if job in self._lifecycle.unconfirmed:  # it counts up to the last word from before the restart
            ago = run_time.seconds_run(job, now.wall) - job.ad.get_int("WallClockCheckpoint", 0)
            run_time.end_suspension(job, now.wall - ago)
        lost = Ended(job.run.claim, job.run_id, Outcome.EVICTED, reason=reason, seconds_ago=ago)
        self.on_ended(job, lost, now)

    def on_ended(self, job: Job, report: Ended, now: Now) -> None:
        run = job.run
        assert run is not None
        self.events.on_ended(job, report, now.wall)
        self.account(job, report, now)
        job.run = None
        self._queue.effects.append(Note(f"({job}) run {run.attempt} on {run.startd} {_ending(report)}", True))
        if job.status not in ACTIVE:
            if job.status == Status.REMOVED:
                self._journal.record(job, Event.ABORT, now.wall)
            self._lifecycle.place(job, now)
        elif report.outcome is Outcome.EXITED:
            self._exited(job, run, report, now)
        elif report.outcome is Outcome.FAILED and report.failure:
            self._failed(job, run, report, report.failure, now)
        else:
            reason = report.reason[:MAX_REASON_CHARACTERS]
            if raised := raise_requests(job, report.larger_requests):
                reason = f"{reason.removesuffix('.')}.{raised}"
            job.ad.update({"LastVacateTime": str(int(now.wall)), "VacateReason": quote(reason)})
            if run.started:
                job.add("NumVacates")
                self._journal.record(job, Event.EVICT, now.wall, reason=reason)
            self._lifecycle.requeue(
                job, now, REFUSAL_REST_SECONDS if report.outcome is Outcome.REFUSED else 0
            )

    def on_too_large(self, job: Job, finding: TooLarge, now: Now) -> None:
        if reason := reason_to_hold(job, finding):
            job.unset(f"RaisedRequest{finding.resource}")  # once released, it waits as any large job does
            note_failure(job.ad, Failure("run", "job", reason))
            self._lifecycle.hold(
                job, reason, HoldCode.OUT_OF_RESOURCES, OUT_OF_SUBCODE[finding.resource], now
            )

    def account(self, job: Job, report: Ended, now: Now) -> None:
        """Add what a run has used to its job."""
        self._lifecycle.follow_clock(now)
        self._lifecycle.unconfirmed.discard(job)
        ad, ended_at = job.ad, now.wall - run_time.clamp(report.seconds_ago, now.wall)
        run_time.take_report(job, report.attributes, ended_at)
        seconds = run_time.seconds_run(job, ended_at)
        run_time.close(job, seconds, now.wall, is_committed=report.outcome is Outcome.EXITED)
        if report.signal is not None:
            ad.update({"ExitBySignal": "true", "ExitSignal": str(report.signal)})
        elif report.exit_code is not None:
            ad.update({"ExitBySignal": "false", "ExitCode": str(report.exit_code)})
        job.retire_attribute("RemoteHost")
        ad.set_text("CurrentHosts", "0")
        self._queue.touch(job)

    def _exited(self, job: Job, run: Run, report: Ended, now: Now) -> None:
        job.add("NumJobCompletions")
        succeeded = _succeeded(job, report)
        self._judge_machines(job, run, report, now)
        if not succeeded:
            note_failure(job.ad, Failure("run", "job", _exit(report)))
        elif report.failure:
            note_failure(job.ad, report.failure)
        ago = run_time.clamp(report.seconds_ago, now.wall)
        verdict = self._lifecycle.policy.at_exit(job, ago)
        if (limit := policy.duration_limit(job)) and now.wall - ago >= limit[0]:
            note_failure(job.ad, Failure("run", "job", limit[1].reason))  # the end was heard of late
            verdict = limit[1]
        if not succeeded and (verdict or "DAGNodeName" in job.ad):
            self._avoid(job, run)
        elif not succeeded:
            self._retries.blames.forget(job)
        if verdict is None or succeeded:
            job.retire_attribute(FAILED_ON)
        if verdict is None:
            self._lifecycle.complete(job, now)
        elif verdict.action != "rerun":
            self._lifecycle.obey(job, verdict, now)
        else:
            self._journal.record(job, Event.EVICT, now.wall, reason=verdict.reason, requeued=True)
            self._lifecycle.requeue(job, now)

    def _judge_machines(self, job: Job, run: Run, report: Ended, now: Now) -> None:
        job.unset("NumFailedTries")
        if not run.incarnation:  # it had no choice of machine
            return
        blames, succeeded = self._retries.blames, _succeeded(job, report)
        for blame in blames.on_exit(job, run.startd, now.steady, succeeded=succeeded):
            self._queue.after_commit(ToCollector(blame))
        if not succeeded:
            blames.on_failure(job, run.startd, _exit(report), now.steady, is_exit=True)

    def _avoid(self, job: Job, run: Run) -> None:
        if run.incarnation:
            self._retries.avoid(job, run.startd)

    def _failed(self, job: Job, run: Run, report: Ended, failure: Failure, now: Now) -> None:
        if failure.disk_full:
            self._found_disk_full(job, run, report, failure, now)
            return
        if _crashed_with_retries_left(job, report, failure):
            self._exited(job, run, report, now)
            return
        note_failure(job.ad, failure)
        reason = failure.reason[:MAX_REASON_CHARACTERS]
        if (failure.hold_code, failure.hold_subcode) == MEMORY_EXCEEDED and (
            more := policy.more_memory(job.ad)
        ):
            job.ad.set("RequestMemory", more)
            self._journal.record(
                job, Event.EVICT, now.wall, reason=f"{reason} It will run again with {more} MB."
            )
            self._lifecycle.requeue(job, now)
            return
        if failure.retry:
            job.add("NumFailedTries")
            if run.incarnation:
                self._retries.blames.on_failure(job, run.startd, sendable(reason), now.steady, is_exit=False)
            if (tries := job.ad.get_int("NumFailedTries", MAX_TRIES)) < MAX_TRIES:
                self._avoid(job, run)
                self._journal.record(job, Event.SHADOW_EXCEPTION, now.wall, reason=reason)
                self._lifecycle.requeue(job, now, RETRY_REST_SECONDS * tries)
                return
            job.retire_attribute(FAILED_ON)
            reason = f"{reason} (tried {tries} times)"
        self._lifecycle.hold(job, reason, failure.hold_code, failure.hold_subcode, now)

    def _found_disk_full(self, job: Job, run: Run, report: Ended, failure: Failure, now: Now) -> None:
        """The run says nothing about the job, unless it is the job that fills every disk."""
        ad, reason = job.ad, failure.reason[:MAX_REASON_CHARACTERS]
        for name in ("ExitCode", "ExitSignal"):
            job.unset(name)  # or a periodic rule would take it for a result
        job.add("NumFullDisks")
        times, used = ad.get_int("NumFullDisks", MAX_FULL_DISKS), ad.get_int("DiskUsage", 0)
        granted = ad.get_int("DiskProvisioned") or ad.get_int("RequestDisk", used)
        if times < (MAX_TRIES if used > granted else MAX_FULL_DISKS):
            note_failure(ad, failure)
            if raised := raise_requests(job, report.larger_requests):
                reason = f"{reason.removesuffix('.')}.{raised}"
            self._avoid(job, run)
            event = Event.EVICT if run.started else Event.SHADOW_EXCEPTION
            self._journal.record(job, event, now.wall, reason=reason)
            self._lifecycle.requeue(job, now, RETRY_REST_SECONDS * times)
            return
        reason = (
            f"The scratch disk was full in {times} runs. In the last, the job was seen to use "
            f"{-(-used // 1024):,} MB, and had asked for {-(-granted // 1024):,} MB. If it needs more, raise "
            f"request_disk with condor_qedit; if not, have the disk cleared. Then release it. "
            f"The last failure: {reason}"
        )
        note_failure(ad, Failure(failure.phase, "job" if used > granted else "machine", reason))
        self._lifecycle.hold(job, reason, *DISK_EXCEEDED, now)


def _succeeded(job: Job, report: Ended) -> bool:
    return report.signal is None and is_success(job.ad, report.exit_code)


def _exit(report: Ended) -> str:
    return (
        f"exited with code {report.exit_code}"
        if report.signal is None
        else f"killed by signal {report.signal}"
    )


def _crashed_with_retries_left(job: Job, report: Ended, failure: Failure) -> bool:
    """A program that failed has left no output, which calls for a hold only after its last retry."""
    if (failure.hold_code, failure.hold_subcode) != OUTPUT_MISSING or "JobMaxRetries" not in job.ad:
        return False
    if (report.exit_code is None and report.signal is None) or _succeeded(job, report):
        return False
    runs = job.ad.get_int("NumJobCompletions", 0) + 1
    return policy.on_exit(ClassAd({"NumJobCompletions": str(runs)}, job.ad)) is not None


def _ending(report: Ended) -> str:
    if report.outcome is Outcome.EXITED:
        return (
            f"exited with code {report.exit_code}"
            if report.signal is None
            else f"died of signal {report.signal}"
        )
    cause = f"{report.failure.phase}: {report.failure.reason}" if report.failure else report.reason
    return f"{report.outcome.value}: {cause[:MAX_REASON_CHARACTERS]!r}"
