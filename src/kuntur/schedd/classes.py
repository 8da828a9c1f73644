"""Idle jobs, grouped into classes that look alike to matching, and the demand that the negotiator is told."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from kuntur.classad import AdText, references
from kuntur.jobs.privacy import for_matching, has_secrets
from kuntur.schedd.job_class import RESOURCE_PREFIXES, JobClass, Signature
from kuntur.schedd.model import WITHOUT_SLOT, Cluster, Job
from kuntur.wire.messages.pool import ClassDemand, Demand, Significant

ALWAYS_SIGNIFICANT = frozenset(
    {"requirements", "rank", "concurrencylimits", "owner", "user", "jobuniverse", "failedonstartds"}
    | {"accountinggroup", "acctgroup", "acctgroupuser", "niceuser", "gridresource"}
    | {"implicitrequestmemory", "raisedrequestmemory", "raisedrequestdisk"}
)
LOCAL_SUBMITTERS = frozenset(universe.name for universe in WITHOUT_SLOT)
# What exempts a job on the access point from a limit, so that it is not stuck behind one that must wait.
_READ_LOCALLY = {"LOCAL": ("dagmanjobid", "dagmanservicenode", "deferraltime"), "SCHEDULER": ("cmd",)}
# Demand that has only fallen can wait: at worst a slot is offered and handed straight back.
FALL_DELAY_SECONDS = 0.1
MAX_REMEMBERED_SIGNATURES = 1000
MAX_SIGNIFICANT = 100_000


@dataclass(slots=True)
class _ClusterMemo:
    """Most jobs of a cluster differ in nothing that matching reads, so signatures are remembered."""

    read: set[str] = field(default_factory=set)
    signatures: dict[Signature, Signature] = field(default_factory=dict)


class JobClasses:
    def __init__(self, first_id: int) -> None:
        self.by_id: dict[int, JobClass] = {}
        self.by_submitter: dict[str, dict[Signature, JobClass]] = {}
        self._next_id = first_id
        self._significant = ALWAYS_SIGNIFICANT
        self._read_by: dict[str, list[str]] = {}
        self._version = 0
        self._memos: WeakKeyDictionary[Cluster, _ClusterMemo] = WeakKeyDictionary()
        self._changed: dict[int, JobClass] = {}
        self._settled: list[str] = []
        self._snapshot = False
        self._urgent = False
        self.due: float | None = None

    def add(self, job: Job) -> None:
        signature = self._signature(job)
        classes = self.by_submitter.setdefault(job.submitter, {})
        if (job_class := classes.get(signature)) is None:
            job_class = classes[signature] = JobClass(self._next_id, job.submitter, signature)
            self.by_id[job_class.id] = job_class
            self._next_id += 1
        job_class.push(job, -job.ad.get_int("JobPrio", 0))
        self._changed[job_class.id] = job_class
        self._urgent = True

    def add_beside(self, job: Job, alike: Job) -> None:
        """Straight after `add(alike)`, for a job with the same class and priority."""
        assert alike.job_class is not None
        alike.job_class.push(job, alike.order)

    def read_for(self, job: Job) -> set[str]:
        """The attributes, other than requests, that can have decided the class of a job that was added."""
        return self._memos[job.cluster].read

    def discard(self, job: Job) -> None:
        if (job_class := job.job_class) is None:
            return
        job_class.remove(job)
        self._changed[job_class.id] = job_class
        if not job_class.idle:
            self._urgent = True
            del self.by_id[job_class.id]
            classes = self.by_submitter[job_class.submitter]
            del classes[job_class.signature]
            if not classes:
                del self.by_submitter[job_class.submitter]

    def settle(self, claim: str) -> None:
        self._settled.append(claim)
        self._urgent = True

    def on_significant(self, message: Significant, jobs: Iterable[Job]) -> None:
        self._version = message.version
        self.widen(message.names, jobs)

    def widen(self, names: list[str], jobs: Iterable[Job], pool: str = "") -> None:
        """Classes must suit every pool that the schedd flocks to."""
        self._read_by[pool] = names[:MAX_SIGNIFICANT]
        if not self._significant.issuperset(self._read_by[pool]):
            self._significant = ALWAYS_SIGNIFICANT.union(*self._read_by.values())
            self._memos.clear()
            for job in jobs:
                if job.job_class and job.job_class.signature != self._signature(job):
                    self.discard(job)
                    self.add(job)
        self.start_over()

    def start_over(self) -> None:
        """The next Demand is the whole of it."""
        self._snapshot = self._urgent = True
        self._changed = dict(self.by_id)
        for job_class in self.by_id.values():
            job_class.announced = False

    def no_change(self) -> Demand:
        return Demand(significant_version=self._version)

    def no_demand(self) -> Demand:
        return Demand(snapshot=True, significant_version=self._version)

    def take_demand(self, steady: float) -> Demand | None:
        if self._changed and self.due is None:
            self.due = steady + FALL_DELAY_SECONDS
        if not self._urgent and (self.due is None or steady < self.due):
            return None
        classes = [
            self._describe(job_class)
            for job_class in self._changed.values()
            if (job_class.idle or job_class.announced) and job_class.submitter not in LOCAL_SUBMITTERS
        ]
        demand = Demand(classes, self._settled, self._snapshot, self._version)
        self._changed, self._settled, self._snapshot, self._urgent, self.due = {}, [], False, False, None
        return demand if demand.classes or demand.settled or demand.snapshot else None

    def _describe(self, job_class: JobClass) -> ClassDemand:
        if not job_class.idle:
            return ClassDemand(job_class.id, 0, job_class.submitter)
        ad: AdText | None = None if job_class.announced else dict(job_class.signature)
        job_class.announced = True
        return ClassDemand(job_class.id, job_class.idle, job_class.submitter, job_class.head()[0], ad)

    def _signature(self, job: Job) -> Signature:
        if (memo := self._memos.get(job.cluster)) is None:
            memo = self._memos[job.cluster] = _ClusterMemo()
        if (signature := memo.signatures.get(_differences(job, memo.read))) is not None:
            return signature
        ad = job.ad
        spellings = {name.lower(): name for name in ad.names()}
        requests = (name for name in spellings if name.startswith(RESOURCE_PREFIXES))
        read = references(ad, [*self._significant, *requests, *_READ_LOCALLY.get(job.submitter, ())]).own
        present = sorted(read & spellings.keys())
        if has_secrets(ad, present):
            ad = for_matching(ad)
        signature = tuple((spellings[name], text) for name in present if (text := ad.text(name)))
        if not read <= memo.read or len(memo.signatures) >= MAX_REMEMBERED_SIGNATURES:
            memo.read |= read
            memo.signatures.clear()
        memo.signatures[_differences(job, memo.read)] = signature
        return signature


def _differences(job: Job, read: set[str]) -> Signature:
    return tuple(
        [item for item in job.ad.own.items() if item[0] in read or item[0].startswith(RESOURCE_PREFIXES)]
    )
