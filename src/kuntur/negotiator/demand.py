"""The jobs that wait, as their schedds report them."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from math import isfinite
from operator import attrgetter
from typing import TYPE_CHECKING

from kuntur.classad import UNDEFINED, AdText, ClassAd, references, unparse
from kuntur.daemon.clock import Now
from kuntur.jobs.requests import is_raised, is_stated
from kuntur.jobs.resources import BORROWABLE
from kuntur.negotiator.finder import Finder
from kuntur.negotiator.ledger import Ledger, Submitter
from kuntur.negotiator.limits import parse_limits
from kuntur.negotiator.reads import job_for_matching
from kuntur.negotiator.slots import MAX_WEIGHT
from kuntur.wire.messages.pool import ClassDemand, Demand, TooLarge

if TYPE_CHECKING:
    from kuntur.negotiator.offers import Placement

MAX_FAILED_ON = 8


@dataclass(slots=True, eq=False)
class Schedd:
    name: str
    classes: dict[int, JobClass] = field(default_factory=dict)
    significant_version: int = 0
    flocks: bool = False
    overflow: dict[int, int] | None = None  # as it was last told
    too_large: dict[int, TooLarge] = field(default_factory=dict)  # likewise
    local_use: dict[Submitter, float] = field(default_factory=dict)
    heard_at: float = 0.0
    silent_until: float = 0.0
    unreached_by: set[str] = field(default_factory=set)  # startds whose last claim did not get through
    offered: dict[int, int] = field(
        default_factory=dict
    )  # unsettled offers by class, which outlive a withdrawal


class JobClass:
    def __init__(self, schedd: Schedd, number: int, submitter: Submitter, texts: AdText) -> None:
        self.schedd = schedd
        self.number = number
        self.submitter = submitter
        self.idle = 0
        self.order = (0, 0, 0)
        self.stuck_since = 0.0  # when its next job became that
        self.holds = 0
        self.next_preemption = 0.0
        self.preemption_offset = 0
        self.free: Finder | None = None
        self.whole: Finder | None = None
        self.on_empty_slot: dict[tuple[str, ...], tuple[tuple[int, int], Placement | None]] = {}  # a memo
        self.texts = texts
        self.ad = ad = job_for_matching(texts)
        found = references(ad, texts)
        self.reads = frozenset(found.target)
        self.volatile = found.volatile
        # A request or a limit that reads the slot is known only once there is one.
        self.limits = parse_limits(ad.get_str("ConcurrencyLimits", ""))
        cores = ad.get_float("RequestCpus", 1.0)
        self.cores = max(cores, 1.0) if isfinite(cores) else 1.0
        self.failed_on = _failed_on(ad)
        self.shape = _shape(ad)
        self.raised = [name for name in BORROWABLE if is_raised(ad, name)]
        # A job that was stopped itself takes nothing back, or a sweep's jobs would stop each other in turn.
        self.takes_back = [name for name in BORROWABLE if _asks_for(ad, name) and name not in self.raised]

    @property
    def wanted(self) -> int:
        return self.idle - self.schedd.offered.get(self.number, 0)

    @property
    def next_job(self) -> str:
        return f"{self.order[1]}.{self.order[2]}"


class Demands:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.schedds: dict[str, Schedd] = {}
        self.waiting: dict[Submitter, None] = {}

    def all_classes(self) -> list[JobClass]:
        return [jobs for submitter in self.waiting for jobs in submitter.classes]

    def apply(self, name: str, demand: Demand, now: Now) -> None:
        schedd = self.schedds.get(name) or self.schedds.setdefault(name, Schedd(name))
        schedd.significant_version = demand.significant_version
        schedd.heard_at, schedd.silent_until = now.steady, 0.0
        schedd.flocks, changes = demand.flocks, demand.classes
        if demand.snapshot:
            schedd.overflow, schedd.too_large = None, {}
            gone = schedd.classes.keys() - {change.class_id for change in changes}
            changes = [*(ClassDemand(number, 0) for number in sorted(gone)), *changes]
        touched: dict[Submitter, None] = {}
        for change in changes:
            self._change(schedd, change, touched, now)
        self._sort(touched)
        if demand.local_use is not None:
            self._charge(schedd, demand.local_use, now)

    def forget(self, name: str, now: Now) -> None:
        self.apply(name, Demand(snapshot=True, local_use={}), now)
        del self.schedds[name]

    def _charge(self, schedd: Schedd, use: dict[str, float], now: Now) -> None:
        """Cores of an access point count towards priority. They are no part of the pool, or of a quota."""
        for submitter, cores in schedd.local_use.items():
            self._ledger.add_use(submitter, -1, cores, now)
        schedd.local_use = {
            self._ledger.submitter(name, now): cores for name, cores in use.items() if 0 < cores < MAX_WEIGHT
        }
        for submitter, cores in schedd.local_use.items():
            self._ledger.add_use(submitter, +1, cores, now)

    def _change(self, schedd: Schedd, change: ClassDemand, touched: dict[Submitter, None], now: Now) -> None:
        jobs = schedd.classes.get(change.class_id)
        if jobs and (change.idle <= 0 or not _describes(change, jobs)):
            del schedd.classes[change.class_id]
            jobs.idle = 0
            touched[jobs.submitter] = None
            jobs = None
        if jobs is None and change.idle > 0 and change.ad is not None:
            jobs = JobClass(schedd, change.class_id, self._ledger.submitter(change.submitter, now), change.ad)
            schedd.classes[change.class_id] = jobs
            jobs.submitter.classes.append(jobs)
        if jobs:
            if jobs.order != change.order or not jobs.idle:
                jobs.stuck_since = now.steady
            jobs.idle, jobs.order = change.idle, change.order
            touched[jobs.submitter] = None

    def _sort(self, submitters: dict[Submitter, None]) -> None:
        for submitter in submitters:
            submitter.classes = sorted(
                (jobs for jobs in submitter.classes if jobs.idle), key=attrgetter("order")
            )
            if submitter.classes:
                self.waiting[submitter] = None
            else:
                self.waiting.pop(submitter, None)


def _asks_for(job: ClassAd, resource: str) -> bool:
    if resource == "Memory":
        return is_stated(job, "RequestMemory")
    return (job.text("RequestDisk") or "").isdecimal()  # the default is an expression


def _failed_on(job: ClassAd) -> tuple[str, ...]:
    """The latest come last. A schedd that flocks here calls a machine "NAME via POOL"."""
    names = job.evaluate("FailedOnStartds")
    latest = names[-MAX_FAILED_ON:] if isinstance(names, list) else []
    return tuple(name.partition(" via ")[0] for name in latest if isinstance(name, str))


def _shape(job: ClassAd) -> int:
    """A digest of what a job takes. A schedd reuses a claim for the classes that have the same."""
    names = sorted(name for name in job.own if name.startswith(("request", "require", "concurrencylimits")))
    values = [(name, job.evaluate(name)) for name in names if name != "requirements"]
    meanings = [
        f"{name}={job.text(name) if value is UNDEFINED else unparse(value)}" for name, value in values
    ]
    return zlib.crc32(";".join(meanings).encode(errors="replace"))


def _describes(change: ClassDemand, jobs: JobClass) -> bool:
    return change.ad is None or (change.ad, change.submitter) == (jobs.texts, jobs.submitter.name)
