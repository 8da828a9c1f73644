"""A job's moves between idle, held, removed, completed and the history. Runs are in `runs`."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from itertools import count

from kuntur.classad import AdText, ClassAd, parse
from kuntur.daemon.clock import ClockSteps, Now
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import HoldCode, Status
from kuntur.schedd import cron, run_time
from kuntur.schedd.classes import JobClasses
from kuntur.schedd.effects import Note
from kuntur.schedd.journal import Journal
from kuntur.schedd.model import ACTIVE, FINISHED, Job
from kuntur.schedd.policy import Policy, Verdict, duration_limit
from kuntur.schedd.queue import Queue
from kuntur.schedd.records import FAILED_ON, MAX_REASON_CHARACTERS, note_failure, note_hold, note_release
from kuntur.schedd.retries import Retries
from kuntur.wire.messages.runs import Cause, Failure

DEFAULT_PREPARATION_SECONDS = 300
REVIEWS_PER_TURN = 500
LEAVING_SECONDS = 10  # a completed job that stays longer is stuck on its log, and may be removed


class Lifecycle:
    def __init__(
        self,
        queue: Queue,
        classes: JobClasses,
        journal: Journal,
        policy: Policy,
        send_stop: Callable[[Job], None],
    ) -> None:
        self.policy = policy
        self.retries = Retries(queue)
        # Runs that may have ended within their limits, as during a restart. No policy acts until it is known.
        self.unconfirmed: set[Job] = set()
        self._clock: ClockSteps | None = None
        self._queue, self._classes, self._journal, self._send_stop = queue, classes, journal, send_stop
        self._alarms: list[tuple[float, int, Job]] = []  # by wall time
        self._alarm_of: dict[Job, float] = {}
        self._alarm_numbers = count()
        self._resting: set[Job] = set()  # idle jobs that pause before they are tried again
        self._rest_ends: list[tuple[float, int, Job]] = []  # by steady time
        self._watched: dict[Job, None] = {}  # whose policy is owed a periodic look
        self._reviewing: list[Job] = []
        self._leaders: list[tuple[Job, str]] = []  # just removed, with which other jobs are to follow
        self._next_review: float | None = None

    def place(self, job: Job, now: Now, *, may_release: bool = False) -> None:
        """Put a job where its ad says it belongs. It follows every change, and does no harm when repeated."""
        self.follow_clock(now)
        self._classes.discard(job)
        if job in self.unconfirmed:
            return
        if job.status in FINISHED and not job.run and not job.ad.get_bool("LeaveJobInQueue", False):
            self.leave_if_logged(job)
            return
        if job.status in FINISHED or self.policy.governs(job):
            if self.obey(job, self.policy.periodic(job, now.wall, may_release=may_release), now):
                return
            self._watch(job, now)
        if job.status == Status.IDLE and not job.run:
            if "IsNoopJob" in job.ad and job.ad.get_bool("IsNoopJob", False):
                self._complete_without_running(job, now)
            else:
                self._wait_for_slot(job, now)
        elif job.status in ACTIVE and (limit := duration_limit(job)):
            if now.wall >= limit[0]:
                note_failure(job.ad, Failure("run", "job", limit[1].reason))
                self.obey(job, limit[1], now)
            else:
                self._set_alarm(job, limit[0])

    def follow_clock(self, now: Now) -> None:
        """Move the dates that durations are taken from, if the clock was set. It precedes any new date."""
        self._clock = self._clock or ClockSteps(now)
        if not (step := self._clock.take(now)):
            return
        self._queue.effects.append(Note(f"the clock was set by {step:+} s; run times are unaffected"))
        timed = {*self._watched, *self._reviewing}
        for cluster in self._queue.clusters.values():
            for job in [job for job in cluster.jobs.values() if job.run or job in timed]:
                run_time.shift_dates(job.ad, step)
                self._queue.touch(job)
                if job.status in ACTIVE and (limit := duration_limit(job)):
                    self._set_alarm(job, limit[0])

    def set_status(self, job: Job, status: Status, now: Now) -> None:
        self.follow_clock(now)
        self._queue.set_status(job, status, now.wall)

    def review_later(self, job: Job, now: Now) -> None:
        """For a change that no `place` follows, or a rule that does not read the clock would never see it."""
        if self.policy.governs(job):
            self._watch(job, now)

    def requeue(self, job: Job, now: Now, rest: float = 0) -> None:
        self.set_status(job, Status.IDLE, now)
        if rest:
            self._resting.add(job)
            heapq.heappush(self._rest_ends, (now.steady + rest, next(self._alarm_numbers), job))
        self.schedule(job, now)

    def schedule(self, job: Job, now: Now) -> None:
        """Place a job that has just become idle. One with a cron schedule gets its next time first."""
        self.retries.inherit(job)
        if job.status == Status.IDLE and cron.has_schedule(job.ad):
            try:
                job.ad.set("DeferralTime", cron.next_time(job.ad, now.wall))
                self._queue.touch(job)
            except KunturError as error:
                self.hold(job, str(error), HoldCode.UNSPECIFIED, 0, now)
                return
        self.place(job, now)

    def hold(self, job: Job, reason: str, code: int, subcode: int, now: Now) -> None:
        self.stop_run(job, Cause.HOLD, now)
        reason = reason[:MAX_REASON_CHARACTERS]
        note_hold(job, reason, code, subcode)
        self.set_status(job, Status.HELD, now)
        self._journal.record(job, Event.HOLD, now.wall)
        self._queue.effects.append(Note(f"({job}) held: {reason}"))
        self.place(job, now)

    def release(self, job: Job, reason: str, now: Now, *, by_policy: bool = False) -> None:
        if not by_policy:  # whoever released it may have mended it
            job.retire_attribute(FAILED_ON)
            self.retries.blames.forget(job)
        note_release(job, reason)
        self._journal.record(job, Event.RELEASE, now.wall)
        self.requeue(job, now)

    def remove(self, job: Job, reason: str, now: Now) -> None:
        had_ended = job.status == Status.COMPLETED
        self.stop_run(job, Cause.REMOVE, now)
        job.ad.set("RemoveReason", reason[:MAX_REASON_CHARACTERS])
        self.set_status(job, Status.REMOVED, now)
        if not job.run and not had_ended:
            self._journal.record(job, Event.ABORT, now.wall)
        self._queue.effects.append(Note(f"({job}) removed: {reason}"))
        self.place(job, now)
        if followers := job.ad.get_str("OtherJobRemoveRequirements"):
            self._leaders.append((job, followers))

    def complete(self, job: Job, now: Now) -> None:
        self.set_status(job, Status.COMPLETED, now)
        job.ad.set("CompletionDate", int(now.wall))
        self._journal.record(job, Event.TERMINATE, now.wall)
        self.place(job, now)

    def stop_run(self, job: Job, cause: Cause, now: Now, fast: bool = False) -> None:
        """Ask the machine to end the job's run, if it has one."""
        if not job.run:
            return
        if cause is not Cause.VACATE and job.status in ACTIVE and job.run.started:
            # A hold or a removal is logged at once, and the eviction belongs before it.
            self._journal.record(job, Event.EVICT, now.wall)
        if cause is not Cause.VACATE and not job.ad.get_bool("WantGracefulRemoval", True):
            fast = True
        job.run.stop, job.run.stop_fast = cause, fast or job.run.stop_fast
        self._queue.touch(job)
        self._send_stop(job)

    def disown(self, job: Job, now: Now) -> None:
        """End a run that was in another's hands, with nothing to account for."""
        job.run = None
        self.unconfirmed.discard(job)
        self._queue.touch(job)
        if job.status == Status.REMOVED:
            self._journal.record(job, Event.ABORT, now.wall)
        self.place(job, now)

    def edit(self, job: Job, changes: AdText, now: Now) -> None:
        job.ad.update(changes)
        self._classes.discard(job)
        self._queue.recount(job)
        self._queue.touch(job)
        if job.status == Status.IDLE and any(name.lower().startswith("cron") for name in changes):
            self.schedule(job, now)
        else:
            self.place(job, now, may_release=True)

    def leave_if_logged(self, job: Job) -> None:
        """Move a finished job to the history once its last event is in its log."""
        is_over = job.status in FINISHED and not job.run and not job.unlogged and job.queued
        if is_over and not job.ad.get_bool("LeaveJobInQueue", False):
            self.leave(job)

    def leave(self, job: Job) -> None:
        for table in (self._watched, self._alarm_of):
            table.pop(job, None)
        self._queue.move_to_history(job)

    def take_leader(self) -> tuple[Job, str] | None:
        """A job just removed, with its OtherJobRemoveRequirements."""
        return self._leaders.pop() if self._leaders else None

    def on_time(self, now: Now) -> None:
        self.follow_clock(now)
        while self._rest_ends and self._rest_ends[0][0] <= now.steady:
            self._resting.discard(job := heapq.heappop(self._rest_ends)[2])
            if job.queued:
                self.place(job, now)
        while impatient := self.retries.take_impatient(now.steady):
            self.place(impatient, now)
        while self._alarms and self._alarms[0][0] <= now.wall:
            when, _, job = heapq.heappop(self._alarms)
            if self._alarm_of.get(job) == when:
                del self._alarm_of[job]
                self.place(job, now)
        if self._next_review is not None and now.steady >= self._next_review and not self._reviewing:
            self._reviewing, self._watched, self._next_review = [*reversed(self._watched)], {}, None
        for _ in range(min(REVIEWS_PER_TURN, len(self._reviewing))):
            self._review(self._reviewing.pop(), now)

    def next_deadline(self, now: Now) -> float | None:
        if self._reviewing or self._leaders:
            return now.steady
        deadlines = [due for due in (self._next_review, self.retries.due) if due is not None]
        if self._rest_ends:
            deadlines.append(self._rest_ends[0][0])
        if self._alarms:
            deadlines.append(
                now.steady + min(self._alarms[0][0] - now.wall, 60)
            )  # the wall clock may be reset
        return min(deadlines, default=None)

    def _review(self, job: Job, now: Now) -> None:
        if not job.queued or job in self.unconfirmed:
            return
        if job.status in FINISHED:
            self.leave_if_logged(job)
        if not job.queued or self.obey(job, self.policy.periodic(job, now.wall, may_release=True), now):
            return
        if self.policy.reads_clock(job):
            self._watch(job, now)

    def _watch(self, job: Job, now: Now) -> None:
        self._watched[job] = None
        if self._next_review is None:
            self._next_review = now.steady + self.policy.interval

    def obey(self, job: Job, verdict: Verdict | None, now: Now) -> bool:
        """Whether the job's status changed."""
        if verdict is None:
            return False
        if verdict.action == "hold":
            self.hold(job, verdict.reason, verdict.code, verdict.subcode, now)
        elif verdict.action == "remove":
            self.remove(job, verdict.reason, now)
        elif verdict.action == "release":
            self.release(job, verdict.reason, now, by_policy=True)
        elif job.run and not job.run.stop:
            job.ad.set("VacateReason", verdict.reason)
            self.stop_run(job, Cause.VACATE, now)
        return verdict.action != "vacate"

    def _complete_without_running(self, job: Job, now: Now) -> None:
        signal = job.ad.get_int("NoopJobExitSignal")
        job.ad.set("ExitBySignal", signal is not None)
        if signal is None:
            job.ad.set("ExitCode", job.ad.get_int("NoopJobExitCode", 0))
        else:
            job.ad.set("ExitSignal", signal)
        self.complete(job, now)

    def _wait_for_slot(self, job: Job, now: Now) -> None:
        earliest = 0
        if (start := _fixed_deferral_time(job.ad)) is not None:
            latest = start + max(0, job.ad.get_int("DeferralWindow", 0)) + 1
            if now.wall >= latest:
                self._miss_deferral(job, start, now)
                return
            earliest = start - job.ad.get_int("DeferralPrepTime", DEFAULT_PREPARATION_SECONDS)
            self._set_alarm(job, latest)
        if earliest > now.wall:
            self._set_alarm(job, earliest)
        elif job not in self._resting:
            self._classes.add(job)
            self.retries.on_waiting(job, now.steady)

    def _miss_deferral(self, job: Job, start: int, now: Now) -> None:
        if cron.has_schedule(job.ad):
            self.schedule(job, now)
            return
        reason = (
            f"Job missed deferred execution time by {int(now.wall) - start} seconds, with a window of "
            f"{job.ad.get_int('DeferralWindow', 0)}. Edit DeferralTime or DeferralWindow, then release it."
        )
        self.hold(job, reason, HoldCode.MISSED_DEFERRAL, 0, now)

    def _set_alarm(self, job: Job, wall: float) -> None:
        if self._alarm_of.get(job) == wall:
            return
        self._alarm_of[job] = wall
        if len(self._alarms) > 2 * len(self._alarm_of) + 64:
            self._alarms = [alarm for alarm in self._alarms if self._alarm_of.get(alarm[2]) == alarm[0]]
            heapq.heapify(self._alarms)
        heapq.heappush(self._alarms, (wall, next(self._alarm_numbers), job))


def has_just_completed(job: Job, now: Now) -> bool:
    """Whoever has read its last event takes it to be gone, and a removal would spoil its record."""
    if job.status != Status.COMPLETED or job.ad.get_bool("LeaveJobInQueue", False):
        return False
    return abs(now.wall - job.ad.get_int("CompletionDate", 0)) < LEAVING_SECONDS


def _fixed_deferral_time(ad: ClassAd) -> int | None:
    """One that reads the clock, as in time() + 60, counts from the job's arrival at its machine."""
    text = ad.text("DeferralTime")
    return None if text is None or parse(text).volatile else ad.get_int("DeferralTime")
