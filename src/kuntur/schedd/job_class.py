"""Idle jobs that look alike to matching, in the order in which they are to run."""

from __future__ import annotations

from dataclasses import dataclass, field
from heapq import heappop, heappush

from kuntur.classad import UNDEFINED, ClassAd, unparse
from kuntur.schedd.model import Cluster, Job
from kuntur.schedd.records import failed_on

RESOURCE_PREFIXES = ("request", "require")  # as in RequestMemory and RequireGPUs
SLACK = 64

Signature = tuple[tuple[str, str], ...]
Order = tuple[int, int, int]


@dataclass(slots=True)
class _Group:
    """The jobs of one cluster that have one priority."""

    cluster: Cluster
    order: int
    count: int = 0
    procs: list[int] = field(default_factory=list)  # a heap


class JobClass:
    """What leaves stays in its heap until it surfaces, or until such entries outnumber the rest.

    The heaps hold only numbers, cluster by cluster. So a removed job is freed at once, and no tidying
    has the whole queue to go through.
    """

    def __init__(self, class_id: int, submitter: str, signature: Signature) -> None:
        self.id = class_id
        self.submitter = submitter
        self.signature = signature
        self.ad = ClassAd(dict(signature))
        self.shape = shape_of(self.ad)
        self.failed_on = failed_on(self.ad)
        self.idle = 0
        self.announced = False
        self._groups: dict[tuple[int, int], _Group] = {}
        self._keys: list[tuple[int, int]] = []  # a heap

    def push(self, job: Job, order: int) -> None:
        key = order, job.cluster.id
        if (group := self._groups.get(key)) is None:
            self._tidy_keys()
            group = self._groups[key] = _Group(job.cluster, order)
            heappush(self._keys, key)
        self._tidy(group)
        job.job_class, job.order = self, order
        heappush(group.procs, job.proc)
        group.count += 1
        self.idle += 1

    def remove(self, job: Job) -> None:
        key = job.order, job.cluster.id
        group = self._groups[key]
        job.job_class = None
        group.count -= 1
        self.idle -= 1
        if not group.count:
            del self._groups[key]

    def head(self) -> tuple[Order, Job]:
        """The job that is to run next, of a class that has some."""
        self._tidy_keys()
        while (group := self._groups.get(self._keys[0])) is None:
            heappop(self._keys)
        self._tidy(group)
        while (job := self._member(group, group.procs[0])) is None:
            heappop(group.procs)
        return (group.order, group.cluster.id, job.proc), job

    def members(self) -> list[Job]:
        found = (self._member(group, proc) for group in self._groups.values() for proc in set(group.procs))
        return [job for job in found if job]

    def _member(self, group: _Group, proc: int) -> Job | None:
        job = group.cluster.jobs.get(proc)
        return job if job and job.job_class is self and job.order == group.order else None

    def _tidy(self, group: _Group) -> None:
        if len(group.procs) > 2 * group.count + SLACK:
            queued = group.cluster.jobs.keys() & group.procs
            group.procs = sorted(proc for proc in queued if self._member(group, proc))

    def _tidy_keys(self) -> None:
        if len(self._keys) > 2 * len(self._groups) + SLACK:
            self._keys = sorted(self._groups)


def shape_of(ad: ClassAd) -> Signature:
    """What a job takes from a machine and from the pool's limits. Jobs of one shape can share a claim."""
    names = sorted(name for name in map(str.lower, ad.names()) if name.startswith(RESOURCE_PREFIXES))
    names = [name for name in names if name != "requirements"]
    return tuple((name, _meaning(ad, name)) for name in [*names, "concurrencylimits"])


def _meaning(ad: ClassAd, name: str) -> str:
    """The value; or the expression, if it takes a slot to give it one."""
    value = ad.evaluate(name)
    return ad.text(name) or "" if value is UNDEFINED else unparse(value)
