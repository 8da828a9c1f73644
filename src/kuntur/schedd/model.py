"""Jobs and clusters as the schedd holds them."""

from __future__ import annotations

from collections.abc import ValuesView
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from kuntur.classad import AdText, ClassAd
from kuntur.jobs.codes import Status, Universe
from kuntur.schedd.outcomes import Outcomes
from kuntur.schedd.unmade import Unmade
from kuntur.wire.messages.runs import Cause, RunId

if TYPE_CHECKING:
    from kuntur.schedd.job_class import JobClass

Counts = list[int]  # indexed by JobStatus
ACTIVE = (Status.RUNNING, Status.SUSPENDED)
FINISHED = (Status.COMPLETED, Status.REMOVED)
ON_ACCESS_POINT = (Universe.LOCAL, Universe.SCHEDULER)
WITHOUT_SLOT = (*ON_ACCESS_POINT, Universe.GRID)


def no_counts() -> Counts:
    return [0] * (max(Status) + 1)


class Run(msgspec.Struct, omit_defaults=True):
    """Where a job's current attempt is. It is stored with the job, and outlasts a hold or a removal
    until the machine says that nothing of it is left."""

    attempt: int
    startd: str
    incarnation: str
    claim: str
    lease: float
    started: bool = False
    stop: Cause | None = None
    stop_fast: bool = False
    # Of a run that is in another's hands. Then `startd` is the resource or route, and `claim` its key there.
    delegate: str = ""
    remote_id: str = ""
    result: AdText | None = None  # once its files are home


@dataclass(slots=True, weakref_slot=True, eq=False)
class Cluster:
    id: int
    ad: ClassAd  # never changes, since the history shares it
    size: int  # all its jobs: past, present and unmade
    digest: dict[str, Any] | None = None  # of its factory
    unmade: Unmade | None = None  # never empty
    outcomes: Outcomes = field(default_factory=Outcomes)
    jobs: dict[int, Job] = field(default_factory=dict)
    counts: Counts = field(default_factory=no_counts)
    held_on_request: set[int] = field(default_factory=set)  # by ProcId; kept only beside a factory
    is_sorted: bool = True  # whether `jobs` is in order of ProcId
    owner: str = field(init=False)
    texts: AdText = field(init=False)

    def __post_init__(self) -> None:
        self.owner = self.ad.get_str("Owner", "")
        self.texts = self.ad.texts()

    def in_order(self) -> ValuesView[Job]:
        """Its jobs by ProcId. A factory makes held ones out of turn."""
        if not self.is_sorted:
            self.jobs, self.is_sorted = dict(sorted(self.jobs.items())), True
        return self.jobs.values()

    def as_a_whole(self) -> Job:
        """A stand-in for the cluster, for its own events and settings."""
        return Job(self, -1, ClassAd(self.unmade.next_to_make().changes if self.unmade else None, self.ad))


class Job:
    __slots__ = ("ad", "cluster", "job_class", "order", "proc", "run", "status", "submitter", "unlogged")

    def __init__(self, cluster: Cluster, proc: int, ad: ClassAd, run: Run | None = None) -> None:
        self.cluster = cluster
        self.proc = proc
        self.ad = ad
        self.run = run
        self.status: int = ad.get_int("JobStatus", Status.IDLE)
        self.submitter = ""
        self.job_class: JobClass | None = None  # while it waits for a slot
        self.order = 0  # minus its JobPrio as it joined that class; the expression may say otherwise later
        self.unlogged = 0  # events recorded for it and not yet in their logs

    def __str__(self) -> str:
        return f"{self.cluster.id}.{self.proc}"

    @property
    def queued(self) -> bool:
        return self.cluster.jobs.get(self.proc) is self

    @property
    def run_id(self) -> RunId:
        assert self.run is not None
        return RunId(self.cluster.id, self.proc, self.run.attempt)

    def enter(self, status: Status, wall: float) -> None:
        """A queued job does so through Queue.set_status, which keeps the counts."""
        self.ad.update(
            {
                "LastJobStatus": f"{self.status:d}",
                "JobStatus": f"{status:d}",
                "EnteredCurrentStatus": str(int(wall)),
            }
        )
        self.status = status

    def add(self, name: str, amount: float = 1) -> None:
        """Add to a counter, which stays an integer if `amount` is one."""
        so_far = self.ad.get_int(name, 0) if isinstance(amount, int) else self.ad.get_float(name, 0.0)
        self.ad.set(name, so_far + amount)

    def unset(self, name: str) -> None:
        self.ad.delete(name)
        if name in self.ad:
            self.ad.set_text(name, "undefined")

    def retire_attribute(self, name: str) -> None:
        """Move an attribute to Last<name>."""
        if (text := self.ad.text(name)) not in (None, "undefined"):
            self.ad.set_text(f"Last{name}", text)
            self.unset(name)
