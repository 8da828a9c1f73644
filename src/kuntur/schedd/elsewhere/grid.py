"""The grid manager's decisions: what to ask of each grid resource, for each user, one order at a time.

A job's key is on disk before the resource hears of it, and its result before the resource is told to let
it go. Every order may be repeated, so after a crash on either side the same steps are simply taken again.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal

from kuntur.classad import AdText, ClassAd, unparse
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.eventlog import Event
from kuntur.jobs.codes import HoldCode, Status, Universe
from kuntur.jobs.privacy import public_text
from kuntur.schedd.attributes import sendable
from kuntur.schedd.effects import Note, ToGridManager
from kuntur.schedd.elsewhere.mirror import Mirror
from kuntur.schedd.job_class import JobClass
from kuntur.schedd.model import Job, Run
from kuntur.schedd.records import MAX_REASON_CHARACTERS
from kuntur.transfer.rules import spool_of
from kuntur.wire.messages.grid import GridJob, GridOrder, GridReport, Sighting
from kuntur.wire.messages.runs import Cause

DELEGATE = "grid"
MAX_RESOURCES_PER_OWNER = 50  # each costs a process; jobs for further ones wait
MAX_RESOURCE_CHARACTERS = 2000
SHORTEST_PAUSE_SECONDS = 0.25
# A job is handed only to a resource that has just answered, since it cannot be taken back from one that is
# down.
FRESH_SECONDS = 1.0
LINGER_SECONDS = 30.0
OBSTACLE_SECONDS = 60.0  # between tries for a job that is out of reach
NO_ROOM_SECONDS = 15.0  # and for one that the resource does not take yet
HOLDS_PER_TURN = 200

Action = Literal["submit", "poll", "collect", "cancel"]


@dataclass(slots=True, eq=False)
class Lane:
    """One user's dealings with one resource."""

    owner: str
    resource: str
    jobs: dict[Job, Run] = field(default_factory=dict)
    to_submit: dict[Job, None] = field(default_factory=dict)
    to_collect: dict[Job, Sighting] = field(default_factory=dict)
    to_cancel: dict[Job, None] = field(default_factory=dict)
    lingering: set[Job] = field(default_factory=set)  # cancelled, and not yet gone
    obstacles: dict[Job, tuple[str, float]] = field(default_factory=dict)  # why, and when to try again
    waiting: list[JobClass] = field(default_factory=list)
    order: tuple[Action, dict[Job, Run]] | None = None  # under way
    answered_at: float = -1e9
    poll_at: float = 0.0
    pause: float = SHORTEST_PAUSE_SECONDS
    is_resting: bool = False  # until the next poll, after a failure
    problem: str = ""
    problem_since: int = 0


class Grid:
    def __init__(self, mirror: Mirror, config: Config, key: bytes) -> None:
        self.due: float | None = None
        self._mirror, self._queue, self._key = mirror, mirror.queue, key
        self._lanes: dict[tuple[str, str], Lane] = {}
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        interval = config.get_float("GRIDMANAGER_JOB_PROBE_INTERVAL")
        self._most_jobs = config.get_int("GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE")
        self._longest_pause = max(SHORTEST_PAUSE_SECONDS, interval)

    def recover(self, job: Job, run: Run) -> None:
        self._queue.watched.add(job)
        self._lane(job.cluster.owner, run.startd).jobs[job] = run
        self.on_change(job)

    def on_change(self, job: Job) -> None:
        """Note what is owed to the resource for this job."""
        run = job.run
        assert run is not None
        lane = self._lanes[job.cluster.owner, run.startd]
        if run.stop or run.result is not None:
            lane.to_submit.pop(job, None)
            lane.to_collect.pop(job, None)
            if job not in lane.lingering:
                lane.to_cancel[job] = None
        elif not run.remote_id:
            lane.to_submit[job] = None

    def forget(self, job: Job) -> None:
        """It was removed by force."""
        for lane in self._lanes.values():
            if job in lane.jobs:
                _drop(lane, job)

    def advance(self, now: Now, taking_jobs: bool) -> None:
        self.due = None
        if not taking_jobs or not (self._lanes or Universe.GRID.name in self._mirror.classes.by_submitter):
            return
        for lane in self._lanes.values():
            lane.waiting = []
        for jobs in self._mirror.classes.by_submitter.get(Universe.GRID.name, {}).values():
            self._line_up(jobs)
        for name, lane in list(self._lanes.items()):
            if lane.order or self._give_order(lane, now):
                continue
            due = lane.poll_at if lane.jobs or lane.waiting else lane.poll_at + LINGER_SECONDS
            if due > now.steady:
                self.due = min(due, self.due or due)
            else:
                del self._lanes[name]
                self._queue.effects.append(ToGridManager(*name, None))

    def on_report(self, owner: str, resource: str, report: GridReport, now: Now) -> None:
        lane = self._lanes[owner, resource]
        assert lane.order is not None
        (action, asked), lane.order = lane.order, None
        if action == "poll":
            for job in lane.jobs:
                self._mirror.lifecycle.review_later(job, now)
        if report.unavailable:
            self._on_unavailable(lane, report.unavailable[:MAX_REASON_CHARACTERS], now)
            return
        lane.answered_at, lane.is_resting = now.steady, False
        if lane.problem and (action != "poll" or not (lane.to_submit or lane.to_collect)):
            self._on_available(lane, now)
        jobs = {job: run for job, run in asked.items() if job.run is run}
        if action == "poll":
            self._on_polled(lane, jobs, report, now)
            return
        for job, run in jobs.items():
            if report.obstacle:
                self._put_off(lane, job, action, report.obstacle[:MAX_REASON_CHARACTERS], now)
            elif action == "cancel":
                self._on_cancelled(lane, job, run, report.is_gone, now)
            elif report.refusal:
                self._hold(job, run, report.refusal, now)
            elif action == "submit":
                self._on_submitted(lane, job, run, report.remote_id, now)
            elif sighting := lane.to_collect.pop(job, None):
                run.result = sighting.attributes
                lane.obstacles.pop(job, None)
                self._queue.touch(job)
        lane.pause = SHORTEST_PAUSE_SECONDS
        lane.poll_at = min(lane.poll_at, now.steady + _rest(lane))

    def problem_at(self, owner: str, resource: str) -> str:
        lane = self._lanes.get((owner, resource))
        return lane.problem if lane else ""

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "owner": lane.owner,
                "resource": public_text(lane.resource),
                "jobs": len(lane.jobs),
                "limit": self._most_jobs,
            }
            | {"problem": public_text(lane.problem), "since": lane.problem_since}
            | {"obstacles": {str(job): public_text(why) for job, (why, _) in lane.obstacles.items()}}
            for lane in self._lanes.values()
        ]

    def _lane(self, owner: str, resource: str) -> Lane:
        return self._lanes.get((owner, resource)) or self._lanes.setdefault(
            (owner, resource), Lane(owner, resource)
        )

    def _line_up(self, jobs: JobClass) -> None:
        owner, resource = jobs.ad.get_str("Owner", ""), resource_of(jobs.head()[1])
        is_known = (owner, resource) in self._lanes
        if is_known or sum(name[0] == owner for name in self._lanes) < MAX_RESOURCES_PER_OWNER:
            self._lane(owner, resource).waiting.append(jobs)

    def _give_order(self, lane: Lane, now: Now) -> bool:
        has_room = bool(lane.waiting) and len(lane.jobs) < self._most_jobs
        if (lane.jobs or lane.waiting) and lane.poll_at <= now.steady:
            return self._poll(lane)
        if lane.is_resting:
            return False
        if lane.to_cancel:
            return self._order(lane, "cancel", [next(iter(lane.to_cancel))])
        if lane.to_collect:
            return self._order(lane, "collect", [next(iter(lane.to_collect))])
        if has_room and not lane.to_submit:
            if now.steady > lane.answered_at + FRESH_SECONDS:
                return self._poll(lane)
            self._take_on(lane, min(jobs.head() for jobs in lane.waiting)[1])
        return bool(lane.to_submit) and self._order(lane, "submit", [next(iter(lane.to_submit))])

    def _take_on(self, lane: Lane, job: Job) -> None:
        name = f"{job.ad.text('GlobalJobId')} {job.ad.get_int('NumShadowStarts', 0)}"
        key = blake2b(name.encode(errors="replace"), key=self._key, digest_size=16).hexdigest()
        lane.jobs[job] = self._mirror.hand_over(job, DELEGATE, lane.resource, key)
        lane.to_submit[job] = None

    def _poll(self, lane: Lane) -> bool:
        there = [
            job for job, run in lane.jobs.items() if run.remote_id and not run.stop and run.result is None
        ]
        return self._order(lane, "poll", there)

    def _order(self, lane: Lane, action: Action, jobs: list[Job]) -> bool:
        lane.order = action, {job: lane.jobs[job] for job in jobs}
        named = [
            GridJob(run.claim, job.ad.texts(), run.remote_id, spool_of(job.ad))
            if action in ("submit", "collect") or run.stop in (Cause.HOLD, Cause.REMOVE)
            else GridJob(run.claim, remote_id=run.remote_id)
            for job, run in lane.order[1].items()
        ]
        effect = ToGridManager(lane.owner, lane.resource, GridOrder(action, named))
        if action == "poll":
            self._queue.effects.append(effect)
        else:
            self._queue.after_commit(effect)
        return True

    def _on_submitted(self, lane: Lane, job: Job, run: Run, remote_id: str, now: Now) -> None:
        lane.to_submit.pop(job, None)
        if lane.obstacles.pop(job, None):
            job.unset("GridJobWaitReason")
        run.remote_id = remote_id
        job.ad.set("GridJobId", f"{lane.resource} {remote_id}")
        self._queue.touch(job)
        if not run.stop:
            self._mirror.journal.record(job, Event.GRID_SUBMIT, now.wall)

    def _on_polled(self, lane: Lane, jobs: dict[Job, Run], report: GridReport, now: Now) -> None:
        if report.refusal:  # the resource is misspelt
            for each in lane.waiting:
                for _ in range(min(each.idle, HOLDS_PER_TURN)):
                    self._hold(each.head()[1], None, report.refusal, now)
            lane.poll_at = now.steady + (0 if lane.waiting else self._longest_pause)
            return
        lane.pause = min(2 * lane.pause, self._longest_pause)
        for job, run in jobs.items():
            if (sighting := report.sightings.get(run.claim)) and not run.stop:
                self._on_sighted(lane, job, run, sighting, now)
        again = [job for job in lane.jobs if job in lane.lingering and not _is_put_off(lane, job, now)]
        lane.to_cancel |= dict.fromkeys(again)
        lane.lingering.difference_update(again)
        for job in lane.obstacles:
            if not lane.jobs[job].remote_id and not _is_put_off(lane, job, now):
                self.on_change(job)
        lane.poll_at = now.steady + min(_rest(lane), self._longest_pause)

    def _on_sighted(self, lane: Lane, job: Job, run: Run, sighting: Sighting, now: Now) -> None:
        if job.ad.get_int("GridJobStatus") != sighting.status:
            job.ad.set("GridJobStatus", int(sighting.status))
            self._queue.touch(job)
            lane.pause = SHORTEST_PAUSE_SECONDS
        waits_for = sighting.reason[:MAX_REASON_CHARACTERS] if sighting.status is Status.IDLE else ""
        if waits_for != job.ad.get_str("GridJobWaitReason", ""):
            job.ad.set("GridJobWaitReason", waits_for)
            self._queue.touch(job)
        for name, text in _described(sighting.attributes).items():
            if job.ad.text(name) != text:
                job.ad.set_text(name, text)
                self._queue.touch(job)
        if sighting.status is Status.COMPLETED:
            self._mirror.await_word(job)
            if not _is_put_off(lane, job, now):
                lane.to_collect[job] = sighting
        elif sighting.status in (Status.HELD, Status.REMOVED):
            self._hold(job, run, sighting, now)
        else:
            self._mirror.show(job, sighting.status, sighting.attributes, now)

    def _put_off(self, lane: Lane, job: Job, action: Action, why: str, now: Now) -> None:
        if job not in lane.obstacles:
            self._queue.effects.append(Note(f"({job}) is put off at {lane.resource}: {why!r}"))
        lane.obstacles[job] = why, now.steady + (NO_ROOM_SECONDS if action == "submit" else OBSTACLE_SECONDS)
        lane.to_collect.pop(job, None)
        lane.to_submit.pop(job, None)
        if action == "submit" and job.ad.get_str("GridJobWaitReason") != why:
            job.ad.set("GridJobWaitReason", why)
            self._queue.touch(job)
        if action == "cancel":
            lane.to_cancel.pop(job, None)
            lane.lingering.add(job)

    def _on_cancelled(self, lane: Lane, job: Job, run: Run, is_gone: bool, now: Now) -> None:
        lane.obstacles.pop(job, None)
        if not is_gone:
            lane.to_cancel.pop(job, None)
            lane.lingering.add(job)
            return
        _drop(lane, job)
        if run.result is None or run.stop:
            job.retire_attribute("GridJobId")
            job.unset("GridJobStatus")
        self._mirror.end(job, run.result, f"it was withdrawn from {lane.resource}", now)

    def _hold(self, job: Job, run: Run | None, why: Sighting, now: Now) -> None:
        if run and run.stop:
            return
        # A hold that its owner cannot lift, or that no policy may, was that side's own affair.
        is_theirs = why.hold_code in (HoldCode.SPOOLING_INPUT, HoldCode.USER_REQUEST)
        code = HoldCode.UNSPECIFIED if is_theirs else why.hold_code
        place = run.startd if run else resource_of(job)
        self._mirror.lifecycle.hold(job, f"At {place}: {why.reason}", code, why.hold_subcode, now)

    def _on_unavailable(self, lane: Lane, problem: str, now: Now) -> None:
        if not lane.problem:
            lane.problem_since, lane.pause = int(now.wall), SHORTEST_PAUSE_SECONDS
            for job in lane.jobs:
                job.ad.set("GridResourceUnavailableTime", lane.problem_since)
                self._queue.touch(job)
                self._mirror.journal.record(job, Event.GRID_RESOURCE_DOWN, now.wall)
        if problem != lane.problem:
            self._queue.effects.append(Note(f"{lane.owner}'s jobs wait for {lane.resource}: {problem!r}"))
        lane.problem, lane.is_resting, lane.answered_at = problem, True, -1e9
        lane.pause = min(2 * lane.pause, self._longest_pause)
        lane.poll_at = now.steady + lane.pause

    def _on_available(self, lane: Lane, now: Now) -> None:
        lane.problem = ""
        self._queue.effects.append(Note(f"{lane.resource} takes {lane.owner}'s jobs again"))
        for job in lane.jobs:
            if job.ad.get_int("GridResourceUnavailableTime"):
                job.unset("GridResourceUnavailableTime")
                self._queue.touch(job)
                self._mirror.journal.record(job, Event.GRID_RESOURCE_UP, now.wall)


def resource_of(job: Job) -> str:
    return " ".join(sendable(job.ad.get_str("GridResource", ""))[:MAX_RESOURCE_CHARACTERS].split())


def _described(attributes: AdText) -> AdText:
    """What a back end says in its own terms, such as an instance's name. Only values are taken."""
    ad = ClassAd(attributes)
    return {name: unparse(ad.evaluate(name)) for name in attributes if name.startswith(("EC2", "Batch"))}


def _rest(lane: Lane) -> float:
    """A poll costs more the more jobs it names."""
    return lane.pause + len(lane.jobs) / 200


def _is_put_off(lane: Lane, job: Job, now: Now) -> bool:
    return job in lane.obstacles and lane.obstacles[job][1] > now.steady


def _drop(lane: Lane, job: Job) -> None:
    del lane.jobs[job]
    for table in (lane.to_submit, lane.to_collect, lane.to_cancel, lane.obstacles):
        table.pop(job, None)
    lane.lingering.discard(job)
