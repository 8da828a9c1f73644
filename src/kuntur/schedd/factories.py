"""Late materialization: making a cluster's jobs as earlier ones leave room, and what each will look like."""

from __future__ import annotations

from collections.abc import Collection
from weakref import WeakKeyDictionary

from kuntur.classad import ClassAd, references
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import HoldCode, Status
from kuntur.jobs.privacy import NOT_MADE
from kuntur.schedd.admission import SHARED_BY_CLUSTER, Admission
from kuntur.schedd.journal import Journal
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.model import Cluster, Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.unmade import Range
from kuntur.submit.factory import Factory

JOBS_PER_TURN = 200
MAX_MATERIALIZED = 1_000_000
# Admission works these out from others.
_SOURCES = {"numholds": ("jobstatus",), "numholdsbyreason": ("jobstatus", "holdreasoncode")}


class Factories:
    def __init__(self, queue: Queue, journal: Journal, lifecycle: Lifecycle, admission: Admission) -> None:
        self.admission = admission
        self._queue, self._journal, self._lifecycle = queue, journal, lifecycle
        self._factories: WeakKeyDictionary[Cluster, Factory] = WeakKeyDictionary()

    def advance(self, now: Now) -> None:
        for cluster in list(self._queue.hungry.values()):
            for _ in range(JOBS_PER_TURN):
                if (part := _ready(cluster)) is None:
                    del self._queue.hungry[cluster.id]
                    break
                self._make_next(cluster, part, now)
        self._log_spent(now)

    def _log_spent(self, now: Now) -> None:
        while self._queue.spent_factories:
            cluster = self._queue.spent_factories.pop()
            never_made = cluster.outcomes.never_made
            self._journal.record(
                cluster.as_a_whole(),
                Event.CLUSTER_REMOVE,
                now.wall,
                jobs=cluster.size - never_made,
                complete=not never_made,
            )

    def stand_in(self, cluster: Cluster, part: Range, *, is_typical: bool = False) -> Job:
        """The range's first job, outside the queue. Its ad's own attributes are the range's changes.

        A typical one costs less, and is right only in what the range's jobs `agree_on`.
        """
        submitted, _ = self._as_submitted(cluster, part.start, is_typical=is_typical)
        return Job(cluster, part.start, ClassAd(part.changes, submitted.ad))

    def preview(self, cluster: Cluster, proc: int) -> Job | None:
        """An unmade job, for one who asks for it by its id."""
        if not (cluster.unmade and (found := cluster.unmade.within(proc, proc + 1, 1))):
            return None
        job = _changed(self._as_submitted(cluster, proc)[0], found[0])
        job.ad.set("JobMaterialized", False)
        return job

    def agree_on(self, cluster: Cluster, part: Range, names: Collection[str]) -> bool:
        """Whether these attributes surely have the same values in all the range's jobs."""
        ad = ClassAd(part.changes, cluster.ad)
        read = references(ad, names)
        return not read.volatile and not any(self._may_vary(cluster, n) for n in read.own.difference(ad.own))

    def remove(self, cluster: Cluster, part: Range, reason: str, now: Now) -> None:
        """Unmade jobs, from `part.start` to `part.stop`. The first has the record of them all."""
        job = _changed(self._as_submitted(cluster, part.start)[0], part)
        if part.size > 1:
            job.ad.set("RemovedThroughProcId", part.stop - 1)
            reason = f"jobs {job} to {cluster.id}.{part.stop - 1} were removed together: {reason}"
        self._queue.count_never_made(cluster, part.size)
        self._enqueue(job, part.stop, now)
        self._lifecycle.remove(job, reason, now)

    def _factory(self, cluster: Cluster) -> Factory:
        assert cluster.digest is not None
        if (factory := self._factories.get(cluster)) is None:
            factory = self._factories[cluster] = Factory(cluster.digest, cluster.texts)
        return factory

    def _may_vary(self, cluster: Cluster, name: str) -> bool:
        if name in SHARED_BY_CLUSTER:
            return False
        try:
            factory = self._factory(cluster)
        except KunturError:
            return True
        names = (name, *_SOURCES.get(name, ()))
        return any(factory.may_vary(each) or self.admission.may_transform(each) for each in names)

    def _as_submitted(self, cluster: Cluster, proc: int, *, is_typical: bool = False) -> tuple[Job, str]:
        """The job before any action, and what is wrong with it, if anything."""
        try:
            texts = {} if is_typical else self._factory(cluster).job(proc)
            return self.admission.make_job(cluster, proc, texts), ""
        except KunturError as error:
            return Job(cluster, proc, ClassAd({"ProcId": str(proc)}, cluster.ad)), error.cause

    def _make_next(self, cluster: Cluster, part: Range, now: Now) -> None:
        job, problem = self._as_submitted(cluster, part.start)
        if not problem:
            try:
                self.admission.screen(job, {})
            except KunturError as error:
                problem = error.cause
        job.ad.set("EnteredCurrentStatus", int(now.wall))
        job = _changed(job, part)
        if job.status == Status.HELD and not part.is_held:
            stop = part.stop if self.agree_on(cluster, part, ["JobStatus"]) else part.start + 1
            self._queue.change_unmade(cluster, [part._replace(stop=stop, is_held=True)])
            return
        self._enqueue(job, part.start + 1, now)
        if problem:
            # Removing it is the only way on: released, it might run with the first job's settings.
            job.ad.set_text("Requirements", "false")
            reason = f"{NOT_MADE}{problem}. Remove it, and submit its item again."
            self._lifecycle.hold(job, reason, HoldCode.UNSPECIFIED, 0, now)
            return
        if job.status == Status.HELD and "JobStatus" in part.changes:
            self._journal.record(job, Event.HOLD, now.wall)
        self._lifecycle.schedule(job, now)

    def _enqueue(self, job: Job, stop: int, now: Now) -> None:
        self._queue.add_made(job, stop)
        self._journal.record(job, Event.SUBMIT, now.wall, host=self.admission.host)


def is_stalled(cluster: Cluster) -> bool:
    """Whether no more jobs will be made until somebody releases, removes or edits something."""
    assert cluster.unmade is not None
    held = cluster.counts[Status.HELD]
    return not _has_room(cluster, cluster.unmade.next_to_make(), present=held, waiting=held)


def _changed(job: Job, part: Range) -> Job:
    job.ad.update(part.changes)
    return Job(job.cluster, job.proc, job.ad)


def _ready(cluster: Cluster) -> Range | None:
    """The range whose first job may be made now. An action under way must meet each job exactly once."""
    if not (unmade := cluster.unmade):
        return None
    part, waiting = unmade.next_to_make(), cluster.counts[Status.IDLE] + cluster.counts[Status.HELD]
    is_awaited = any(part.start >= cursor for cursor in unmade.cursors.values())
    return part if not is_awaited and _has_room(cluster, part, len(cluster.jobs), waiting) else None


def _has_room(cluster: Cluster, part: Range, present: int, waiting: int) -> bool:
    """Holding some jobs must not stop the others. Jobs that go on hold by themselves do stop them."""
    settings = ClassAd(part.changes, cluster.ad)
    set_aside = 0 if part.is_held else len(cluster.held_on_request)
    return (
        present < MAX_MATERIALIZED
        and present - set_aside < settings.get_int("JobMaterializeLimit", MAX_MATERIALIZED)
        and waiting - set_aside < settings.get_int("JobMaterializeMaxIdle", MAX_MATERIALIZED)
    )
