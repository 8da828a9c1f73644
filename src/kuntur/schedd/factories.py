"""Late materialization: making a cluster's jobs as earlier ones leave room."""

from __future__ import annotations

from contextlib import suppress
from weakref import WeakKeyDictionary

from kuntur.classad import AdText, ClassAd, Expr, is_true
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import HoldCode, Status
from kuntur.schedd.admission import Admission
from kuntur.schedd.journal import Journal
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.model import Cluster, Job
from kuntur.schedd.queue import Queue
from kuntur.submit.factory import Factory

JOBS_PER_TURN = 200
MAX_MATERIALIZED = 1_000_000
OF_MADE_JOBS = frozenset({"jobstatus", "enteredcurrentstatus", "procid"})


class Factories:
    def __init__(self, queue: Queue, journal: Journal, lifecycle: Lifecycle, admission: Admission) -> None:
        self.admission = admission
        self._queue, self._journal, self._lifecycle = queue, journal, lifecycle
        self._factories: WeakKeyDictionary[Cluster, Factory] = WeakKeyDictionary()

    def advance(self, now: Now) -> None:
        queue = self._queue
        for cluster in list(queue.hungry.values()):
            room = _room(cluster)
            for _ in range(min(room, JOBS_PER_TURN)):
                if cluster.unborn and not cluster.unborn.paused:
                    self._make_next(cluster, now)
            if not _room(cluster):
                del queue.hungry[cluster.id]
        self.log_spent(now)

    def log_spent(self, now: Now) -> None:
        while self._queue.spent_factories:
            cluster = self._queue.spent_factories.pop()
            self._journal.record(
                cluster.as_a_whole(),
                Event.CLUSTER_REMOVE,
                now.wall,
                jobs=cluster.size - cluster.cancelled,
                complete=not cluster.cancelled,
            )

    def selects_unborn(self, cluster: Cluster, constraint: Expr | None) -> bool:
        """Whether a constraint means the whole cluster, rather than some of the jobs that are there."""
        if constraint is None or cluster.unborn is None:
            return cluster.unborn is not None
        if any(name in OF_MADE_JOBS for _, name in constraint.references):
            return False
        ads = [cluster.as_a_whole().ad]
        for proc in (cluster.unborn.next_proc, cluster.size - 1):
            with suppress(KunturError):  # a faulty item shows when its turn comes
                ads.append(ClassAd(self._texts(cluster, proc), cluster.ad))
        return all(is_true(constraint.evaluate(ad)) for ad in ads)

    def cancel(self, cluster: Cluster) -> None:
        cluster.cancel_unborn()
        self._queue.touch_unborn(cluster)

    def amend(self, cluster: Cluster, *, paused: bool | None = None, edits: AdText | None = None) -> None:
        if unborn := cluster.unborn:
            unborn.paused = unborn.paused if paused is None else paused
            unborn.edits = unborn.edits | (edits or {})
            self._queue.hungry[cluster.id] = cluster
            self._queue.touch_unborn(cluster)

    def _texts(self, cluster: Cluster, proc: int) -> AdText:
        assert cluster.unborn is not None and cluster.digest is not None
        if (factory := self._factories.get(cluster)) is None:
            factory = self._factories[cluster] = Factory(cluster.digest, cluster.texts)
        return factory.job(proc) | cluster.unborn.edits

    def _make_next(self, cluster: Cluster, now: Now) -> None:
        unborn = cluster.unborn
        assert unborn is not None
        proc, problem = unborn.next_proc, None
        try:
            job = self.admission.make_job(cluster, proc, self._texts(cluster, proc))
            self.admission.screen(job, {})
        except KunturError as error:
            # Removing the stand-in is the only way on: released, it would run with the first job's settings.
            job, problem = Job(cluster, proc, cluster.as_a_whole().ad), error.cause
            job.ad.update({"ProcId": str(proc), "Requirements": "false"})
        job.ad.set("EnteredCurrentStatus", int(now.wall))
        unborn.next_proc += 1
        self._queue.add(job)
        self._queue.touch(job)
        if unborn.next_proc >= cluster.size:
            cluster.unborn = None
        self._queue.touch_unborn(cluster)
        self._journal.record(job, Event.SUBMIT, now.wall, host=self.admission.host)
        if problem:
            reason = f"This job could not be made: {problem}. Remove it, and submit its item again."
            self._lifecycle.hold(job, reason, HoldCode.UNSPECIFIED, 0, now)
        else:
            self._lifecycle.schedule(job, now)


def is_stalled(cluster: Cluster) -> bool:
    """Whether no more jobs will be made until somebody releases, removes or edits something."""
    held = cluster.counts[Status.HELD]
    return not _room_beside(cluster, present=held, waiting=held)


def _room(cluster: Cluster) -> int:
    return _room_beside(cluster, len(cluster.jobs), cluster.counts[Status.IDLE] + cluster.counts[Status.HELD])


def _room_beside(cluster: Cluster, present: int, waiting: int) -> int:
    if not cluster.unborn or cluster.unborn.paused:
        return 0
    settings = cluster.as_a_whole().ad
    room = min(MAX_MATERIALIZED, settings.get_int("JobMaterializeLimit", MAX_MATERIALIZED)) - present
    if (most_idle := settings.get_int("JobMaterializeMaxIdle")) is not None:
        room = min(room, most_idle - waiting)
    return max(0, room)
