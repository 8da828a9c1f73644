"""A job whose run is in another's hands: a grid resource's, or a routed copy's.

Such a run has no lease. It ends only on word that nothing of the job is left there, so the job is never
in two places.
"""

from __future__ import annotations

from kuntur.classad import AdText, ClassAd, quote
from kuntur.daemon.clock import Now
from kuntur.eventlog import Event
from kuntur.jobs.codes import Status
from kuntur.schedd import run_time
from kuntur.schedd.attributes import reportable
from kuntur.schedd.classes import JobClasses
from kuntur.schedd.journal import Journal
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.model import ACTIVE, Job, Run
from kuntur.schedd.queue import Queue
from kuntur.schedd.runs import Runs
from kuntur.wire.messages.runs import Ended, Outcome

MAX_HOST_CHARACTERS = 1024


class Mirror:
    def __init__(
        self, queue: Queue, classes: JobClasses, journal: Journal, lifecycle: Lifecycle, runs: Runs
    ) -> None:
        self.queue, self.classes, self.journal, self.lifecycle = queue, classes, journal, lifecycle
        self._runs = runs

    def hand_over(self, job: Job, delegate: str, place: str, key: str) -> Run:
        """The job stays idle until it is seen to run there."""
        self.classes.discard(job)
        job.add("NumShadowStarts")
        job.run = Run(job.ad.get_int("NumShadowStarts", 1), place, "", key, 0.0, delegate=delegate)
        self.queue.watched.add(job)
        self.queue.touch(job)
        return job.run

    def await_word(self, job: Job) -> None:
        """Its run may be over, so its limits wait for `show` or `end`."""
        self._runs.await_word(job)

    def show(self, job: Job, status: int, attributes: AdText, now: Now) -> None:
        """Follow a job that is idle, running or suspended there."""
        self._follow(job, status, attributes, now)
        self._runs.confirm(job, now)

    def _follow(self, job: Job, status: int, attributes: AdText, now: Now) -> None:
        run = job.run
        assert run is not None
        if run.stop:
            return
        if status == Status.IDLE:
            if run.started:
                self._evict(job, run, now)
            return
        if not run.started:
            self._runs.begin(job, run, _about_slot(ClassAd(attributes)), now)
            self._runs.on_started(job, attributes, now)
        elif any(job.ad.text(name) != text for name, text in reportable(attributes).items()):
            self._runs.on_progress(job, attributes, now)
        if job.status in ACTIVE:
            self._runs.on_paused(job, status == Status.SUSPENDED, now)

    def end(self, job: Job, result: AdText | None, reason: str, now: Now) -> None:
        """Nothing of it is left there. `result` describes its exit, if its files have come home."""
        run = job.run
        assert run is not None
        if result is not None:
            self.await_word(job)
            self._follow(job, Status.RUNNING, result, now)
        if result is not None and not run.stop:
            self._exit(job, run, result, now)
        elif run.started:
            self._runs.on_ended(job, Ended(run.claim, job.run_id, Outcome.EVICTED, reason=reason), now)
        else:
            self.lifecycle.disown(job, now)

    def _exit(self, job: Job, run: Run, result: AdText, now: Now) -> None:
        ad = ClassAd(result)
        seen = run_time.seconds_run(job, now.wall)
        seconds = run_time.clamp(ad.get_int("LastRemoteWallClockTime", seen), now.wall)
        if seconds > seen:  # its start was seen later than its end
            job.ad.set("JobCurrentStartDate", int(now.wall) - seconds)
        signal = ad.get_int("ExitSignal", 0) if ad.get_bool("ExitBySignal", False) else None
        code = ad.get_int("ExitCode", 0) if signal is None else None
        ago = max(0, seen - seconds)
        report = Ended(run.claim, job.run_id, Outcome.EXITED, code, signal, result, seconds_ago=ago)
        self._runs.on_ended(job, report, now)

    def _evict(self, job: Job, run: Run, now: Now) -> None:
        run.started = False
        job.add("NumVacates")
        self._runs.account(job, Ended(run.claim, job.run_id, Outcome.EVICTED), now)
        self.journal.record(job, Event.EVICT, now.wall, reason=f"it lost its slot at {run.startd}")
        self.lifecycle.set_status(job, Status.IDLE, now)
        self.lifecycle.place(job, now)


def _about_slot(seen: ClassAd) -> AdText:
    about = {}
    if host := seen.get_str("RemoteHost") or seen.get_str("LastRemoteHost"):
        about["RemoteHost"] = quote(host[:MAX_HOST_CHARACTERS])
    for resource in ("Cpus", "Memory", "Disk", "GPUs"):
        if (amount := seen.get_int(f"{resource}Provisioned")) is not None:
            about[f"{resource}Provisioned"] = str(amount)
    return about
