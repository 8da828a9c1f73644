"""The jobs in memory, their counts, and what has changed since the last commit."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from kuntur.jobs.codes import HoldCode, Status, Universe
from kuntur.schedd.accounting import Accounting
from kuntur.schedd.activity import Activity, Sample
from kuntur.schedd.effects import Changes, Effect, ForgetFiles, JobRow, OutcomeRow
from kuntur.schedd.model import WITHOUT_SLOT, Cluster, Counts, Job, no_counts
from kuntur.schedd.unmade import Range, Unmade

Tally = dict[tuple[str, str, int], int]  # jobs by owner, submitter and status
ON_REQUEST = (HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD)


class Queue:
    def __init__(self, accounting: Accounting) -> None:
        self.clusters: dict[int, Cluster] = {}
        self.counts = no_counts()
        self.by_owner: defaultdict[str, Counts] = defaultdict(no_counts)
        self.by_submitter: defaultdict[str, Counts] = defaultdict(no_counts)
        self.expected: Counter[str] = Counter()  # by owner: admitted, and not yet on disk
        self.recounted: set[str] = set()  # submitters whose ads are out of date
        self.hungry: dict[int, Cluster] = {}  # clusters that may have room for their unmade jobs
        self.spent_factories: list[Cluster] = []  # that have left the queue, and are owed their last event
        self.effects: list[Effect] = []  # to be performed at once
        self.watched: set[Job] = set()  # that run elsewhere, or are routed copies
        self.stirred: dict[Job, None] = {}  # those of them that have changed
        self.changes = Changes()
        self.activity = Activity()
        self.on_leaving: Callable[[Job], None] | None = None
        self.accounting = accounting
        self._touched: dict[Job, None] = {}
        self._touched_unmade: dict[int, Unmade] = {}
        self._touched_outcomes: dict[Cluster, None] = {}

    def job(self, cluster: int, proc: int) -> Job | None:
        found = self.clusters.get(cluster)
        return found.jobs.get(proc) if found else None

    def prepare(self, job: Job, tally: Tally) -> None:
        """Put a job in a cluster that is yet to be added, and count it in `tally`."""
        cluster = job.cluster
        alike = next(iter(cluster.jobs.values()), None)
        if alike and "AccountingGroup" not in job.ad and "accountinggroup" not in alike.ad.own:
            job.submitter = alike.submitter
        else:
            job.submitter = self.submitter_of(job)
        cluster.jobs[job.proc] = job
        cluster.counts[job.status] += 1
        if cluster.unmade:
            _count_request(job, 1)
        key = cluster.owner, job.submitter, job.status
        tally[key] = tally.get(key, 0) + 1

    def add_clusters(self, clusters: list[Cluster], tally: Tally) -> None:
        """At a cost that does not grow with their jobs."""
        for cluster in clusters:
            self.clusters[cluster.id] = cluster
            if cluster.unmade:
                self.hungry[cluster.id] = cluster
        for (owner, submitter, status), count in tally.items():
            for counts in (self.counts, self.by_owner[owner], self.by_submitter[submitter]):
                counts[status] += count
            self.recounted.add(submitter)

    def add_made(self, job: Job, stop: int) -> None:
        """It takes the place of the unmade jobs from its own ProcId to `stop`."""
        cluster, unmade = job.cluster, job.cluster.unmade
        assert unmade is not None
        cluster.is_sorted &= job.proc > next(reversed(cluster.jobs), -1)
        cluster.jobs[job.proc] = job
        job.submitter = self.submitter_of(job)
        self._count(job, 1)
        self.touch(job)
        unmade.drop(job.proc, stop)
        self._touched_unmade[cluster.id] = unmade
        if not unmade.size:
            cluster.unmade = None

    def change_unmade(self, cluster: Cluster, changed: list[Range]) -> None:
        assert cluster.unmade is not None
        cluster.unmade.put(changed)
        self._touched_unmade[cluster.id] = cluster.unmade

    def wake_factory(self, cluster: Cluster) -> None:
        if cluster.unmade:
            self.hungry[cluster.id] = cluster

    def count_never_made(self, cluster: Cluster, count: int) -> None:
        """Unmade jobs that are removed. One of them has their record, and is counted as any job is."""
        cluster.outcomes.never_made += count
        cluster.outcomes.removed += count - 1
        self.activity.removed += count - 1
        self._touched_outcomes[cluster] = None

    def touch(self, job: Job) -> None:
        """The job goes into the next commit."""
        self._touched[job] = None
        if job in self.watched:
            self.stirred[job] = None

    def after_commit(self, effect: Effect) -> None:
        self.changes.then.append(effect)

    def set_status(self, job: Job, status: Status, wall: float) -> None:
        self.activity.on_status(job, status)
        self._count(job, -1)
        job.enter(status, wall)
        self._count(job, 1)
        self.touch(job)

    def recount(self, job: Job) -> None:
        """After an edit, which may have given the job another submitter."""
        self._count(job, -1)
        job.submitter = self.submitter_of(job)
        self._count(job, 1)

    def move_to_history(self, job: Job) -> None:
        cluster = job.cluster
        self._count(job, -1)
        del cluster.jobs[job.proc]
        if self.on_leaving:
            self.on_leaving(job)
        self._touched.pop(job, None)
        self.changes.finished.append(
            (cluster.owner, JobRow(cluster.id, job.proc, job.ad.texts(inherited=False)))
        )
        cluster.outcomes.add(job.ad)
        self._touched_outcomes[cluster] = None
        self.after_commit(ForgetFiles(cluster.id, job.proc))
        self._drop_if_empty(cluster)

    def sample(self, steady: float) -> Sample:
        return self.activity.measure(steady, self.counts, self.by_submitter.get(Universe.SCHEDULER.name))

    @property
    def has_changes(self) -> bool:
        changes = self.changes
        return bool(
            self._touched
            or self._touched_unmade
            or changes.then
            or changes.logged
            or changes.events
            or changes.finished
        )

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        changes.jobs = [
            JobRow(job.cluster.id, job.proc, job.ad.texts(inherited=False), job.run and replace(job.run))
            for job in self._touched
        ]
        changes.unmade = {number: unmade.take_unsaved() for number, unmade in self._touched_unmade.items()}
        changes.outcomes = [outcome_row(cluster) for cluster in self._touched_outcomes]
        self._touched, self._touched_unmade, self._touched_outcomes = {}, {}, {}
        return changes

    def _drop_if_empty(self, cluster: Cluster) -> None:
        if not cluster.jobs and not cluster.unmade and cluster.id in self.clusters:
            del self.clusters[cluster.id]
            self.changes.emptied.append(cluster.id)
            if cluster.digest is not None:
                self.spent_factories.append(cluster)

    def _count(self, job: Job, step: int) -> None:
        cluster, status = job.cluster, job.status
        self.counts[status] += step
        cluster.counts[status] += step
        self.by_owner[cluster.owner][status] += step
        self.by_submitter[job.submitter][status] += step
        self.recounted.add(job.submitter)
        if cluster.unmade:
            _count_request(job, step)
            self.hungry[cluster.id] = cluster

    def submitter_of(self, job: Job) -> str:
        """Whose share the job counts against; for one that needs no slot, its universe."""
        universe = job.ad.get_int("JobUniverse", Universe.VANILLA)
        if universe in WITHOUT_SLOT:
            return Universe(universe).name
        return sys.intern(self.accounting.submitter_of(job.ad))


def outcome_row(cluster: Cluster) -> OutcomeRow:
    return OutcomeRow(cluster.id, cluster.owner, cluster.size, replace(cluster.outcomes))


def _count_request(job: Job, step: int) -> None:
    if step < 0:
        job.cluster.held_on_request.discard(job.proc)
    elif job.status == Status.HELD and job.ad.get_int("HoldReasonCode") in ON_REQUEST:
        job.cluster.held_on_request.add(job.proc)
