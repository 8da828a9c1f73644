"""Turning a submission into jobs: the schedd's own attributes, transforms, requirements and limits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kuntur.classad import AdText, ClassAd, Expr, is_true, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import Status, Universe
from kuntur.schedd import attributes, cron
from kuntur.schedd.accounting import Accounting
from kuntur.schedd.effects import Changes, ClusterRow, JobRow
from kuntur.schedd.journal import event_rows
from kuntur.schedd.model import WITHOUT_SLOT, Cluster, Job
from kuntur.schedd.queue import Queue, Tally
from kuntur.schedd.records import count_hold
from kuntur.schedd.unmade import Range, Unmade
from kuntur.submit.factory import Factory
from kuntur.submit.transform import Transform
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Request

JOBS_PER_STEP = 250
LOGS = frozenset({"userlog", "dagmannodeslog"})
# Every job of a cluster has the cluster's value of these.
SHARED_BY_CLUSTER = attributes.KEPT_BY_SCHEDD - {"jobstatus", "procid", "globaljobid"}


class ClusterRequest(Request, frozen=True):
    id: int
    ad: AdText
    jobs: list[AdText] = []
    factory: dict[str, Any] | None = None


class SubmitRequest(Request, frozen=True):
    key: str
    clusters: list[ClusterRequest]

    @property
    def size(self) -> int:
        return sum(len(wanted.jobs) for wanted in self.clusters)


@dataclass(slots=True)
class Submission:
    """Jobs that are ready to be stored. They enter the queue only once they are."""

    changes: Changes
    clusters: list[Cluster] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)
    tally: Tally = field(default_factory=dict)
    priorities_differ: bool = False
    accounting: Accounting | None = None  # by which its jobs got their submitters
    expected: Counter[str] = field(default_factory=Counter)  # its part of the queue's

    def expect(self, request: SubmitRequest, caller: Caller, queue: Queue) -> None:
        """Its jobs count against the limits of those that come while it is on its way to the disk."""
        self.expected[caller.user] = request.size
        queue.expected += self.expected

    def cease_expecting(self, queue: Queue) -> None:
        queue.expected -= self.expected
        self.expected.clear()


@dataclass(frozen=True, slots=True)
class Requirement:
    name: str
    condition: Expr
    reason: Expr | None
    is_warning: bool


class Admission:
    def __init__(self, config: Config, schedd_name: str, address: str) -> None:
        self._id_opening = quote(schedd_name)[:-1]
        self._own_ad = ClassAd({"Name": quote(schedd_name), "MyType": '"Scheduler"'})
        self.host = f"<{address}>"
        self._limits = {
            knob: config.get_int(knob)
            for knob in ("MAX_JOBS_PER_SUBMISSION", "MAX_JOBS_PER_OWNER", "MAX_JOBS_SUBMITTED")
        }
        self._transforms = [
            Transform.from_config(name, config) for name, _ in _listed(config, "JOB_TRANSFORM")
        ]
        self._requirements = [
            Requirement(name, condition, config.get_expr(f"{knob}_REASON"), _is_warning(config, knob))
            for name, knob in _listed(config, "SUBMIT_REQUIREMENT")
            if (condition := config.get_expr(knob))
        ]

    def prepare(
        self, request: SubmitRequest, caller: Caller, queue: Queue, wall: float, into: Submission
    ) -> Iterator[None]:
        """Fill `into`, or raise. It yields often, so that a large submission stalls nobody."""
        self._check_limits(request.size, caller.user, queue, queue.expected - into.expected)
        into.accounting = queue.accounting
        for wanted in request.clusters:
            cluster = self._cluster(wanted, caller, wall, into)
            if "AccountingGroup" in cluster.ad and (warning := queue.accounting.warning_for(cluster.ad)):
                into.warnings[warning] = None
            into.clusters.append(cluster)
            unmade = list(cluster.unmade.ranges) if cluster.unmade else None
            into.changes.clusters.append(
                ClusterRow(cluster.id, cluster.owner, cluster.texts, cluster.size, cluster.digest, unmade)
            )
            into.priorities_differ |= len(into.clusters) > 1
            has_log = not LOGS.isdisjoint(cluster.ad.own)
            for proc, texts in enumerate(wanted.jobs):
                job = self.make_job(cluster, proc, texts)
                into.priorities_differ |= "jobprio" in job.ad.own
                self.screen(job, into.warnings)
                queue.prepare(job, into.tally)
                into.jobs.append(job)
                into.changes.jobs.append(JobRow(cluster.id, proc, job.ad.texts(inherited=False)))
                if has_log or not LOGS.isdisjoint(job.ad.own):
                    events = event_rows(job, Event.SUBMIT, wall, host=self.host)
                    job.unlogged = len(events)
                    into.changes.events += events
                if len(into.jobs) % JOBS_PER_STEP == 0:
                    yield
            if len(request.clusters) > 1:
                yield

    def make_job(self, cluster: Cluster, proc: int, texts: AdText) -> Job:
        attributes.check(texts)
        ad = ClassAd(texts, cluster.ad)
        for transform in self._transforms:
            transform.apply(ad)
        if not SHARED_BY_CLUSTER.isdisjoint(ad.own):
            if ad.text("JobUniverse") != cluster.ad.text("JobUniverse"):
                raise KunturError(
                    "the jobs of one cluster must share a universe", remedy="Submit them apart."
                )
            for name in SHARED_BY_CLUSTER:
                ad.delete(name)
        ad.set_text("ProcId", str(proc))
        ad.set_text("GlobalJobId", f'{self._id_opening}#{cluster.id}.{proc}#{cluster.texts["QDate"]}"')
        job = Job(cluster, proc, ad)
        if job.status == Status.HELD:
            ad.update({"NumHolds": "1", "JobStatus": str(job.status)})
            count_hold(ad, ad.get_int("HoldReasonCode", 0))
        elif ad.text("JobStatus") != "1":
            raise KunturError(
                f"a new job cannot have JobStatus = {ad.text('JobStatus')}", remedy="Leave it unset."
            )
        return job

    def may_transform(self, name: str) -> bool:
        return any(transform.may_change(name) for transform in self._transforms)

    def screen(self, job: Job, warnings: dict[str, None]) -> None:
        """Raise if the access point's policy refuses the job."""
        for requirement in self._requirements:
            if is_true(requirement.condition.evaluate(job.ad, self._own_ad)):
                continue
            reason = requirement.reason and requirement.reason.evaluate(job.ad, self._own_ad)
            if not isinstance(reason, str):
                reason = f"Submit requirement {requirement.name} not met: {requirement.condition.old_text}"
            if not requirement.is_warning:
                raise KunturError(
                    f"job {job} was refused: {reason}",
                    remedy=f"Nothing was queued. The rule is SUBMIT_REQUIREMENT_{requirement.name}.",
                )
            warnings[reason] = None

    def _cluster(self, wanted: ClusterRequest, caller: Caller, wall: float, into: Submission) -> Cluster:
        attributes.check(wanted.ad)
        ad = ClassAd(wanted.ad)
        universe = ad.get_int("JobUniverse", Universe.VANILLA)
        if universe != Universe.VANILLA and universe not in WITHOUT_SLOT:
            raise KunturError(
                f"Kuntur cannot run universe {universe}", remedy="Use vanilla, local, scheduler or grid."
            )
        if bool(wanted.jobs) == (wanted.factory is not None):
            raise KunturError(f"cluster {wanted.id} must have either jobs or a factory")
        if cron.has_schedule(ad):
            cron.next_time(ad, wall)
        factory = None if wanted.factory is None else Factory(wanted.factory, wanted.ad)
        size = factory.count if factory else len(wanted.jobs)
        for name in attributes.KEPT_BY_SCHEDD - {"jobstatus"}:
            ad.delete(name)
        ad.update({"MyType": '"Job"', "Owner": quote(caller.user), "User": quote(str(caller))})
        ad.update(
            {"ClusterId": str(wanted.id), "JobUniverse": f"{universe:d}", "TotalSubmitProcs": str(size)}
        )
        ad.update({"QDate": str(int(wall)), "EnteredCurrentStatus": str(int(wall))})
        if "JobStatus" not in ad:
            ad.set("JobStatus", int(Status.IDLE))
        cluster = Cluster(wanted.id, ad, size, wanted.factory)
        if factory:
            if not size:
                raise KunturError(f"cluster {wanted.id} has no jobs to make")
            self.screen(self.make_job(cluster, 0, factory.job(0)), into.warnings)
            cluster.unmade = Unmade([Range(0, size, False, {})])
            into.changes.events += event_rows(
                cluster.as_a_whole(), Event.CLUSTER_SUBMIT, wall, host=self.host
            )
        return cluster

    def _check_limits(self, count: int, owner: str, queue: Queue, coming: Counter[str]) -> None:
        present = (0, sum(queue.by_owner.get(owner, ())) + coming[owner], sum(queue.counts) + coming.total())
        for (knob, limit), already in zip(self._limits.items(), present, strict=True):
            if already + count > limit:
                raise KunturError(
                    f"{count:,} more jobs would pass the limit {knob} = {limit}",
                    remedy="Nothing was queued. With max_idle = 1000, jobs are made as they are needed.",
                )


def _listed(config: Config, family: str) -> Iterator[tuple[str, str]]:
    for name in config.get_list(f"{family}_NAMES"):
        if not config.raw(knob := f"{family}_{name}"):
            raise config.error(
                f"{family}_NAMES", f"it lists {name}, but {knob} is not set", "Set it, or drop the name."
            )
        yield name, knob


def _is_warning(config: Config, knob: str) -> bool:
    return config.get_bool(f"{knob}_IS_WARNING", False)
