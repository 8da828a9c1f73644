"""Which local and scheduler universe jobs may start, and whom the access point's cores are charged to.

Each of the two universes has LOCAL_UNIVERSE_CPUS cores, since jobs of one often wait for jobs of the other.
They wait for their own kind too, so a job that is seen to use little CPU gives its cores back.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from kuntur.classad import AdText, ClassAd, is_true
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.jobs.codes import Universe
from kuntur.schedd.classes import JobClasses
from kuntur.schedd.job_class import Order
from kuntur.schedd.model import ON_ACCESS_POINT, Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.shadows import Shadows

STARTS_PER_TURN = 20
RETRY_SECONDS = 5.0
MEASURING_SECONDS = 30.0
# A busy job gets only a part of a core on a crowded machine, and must still count in full.
CROWDING_FACTOR = 4
CORE = 10  # amounts are in tenths of a core
# They only ever wait for other jobs, and a workflow may hold any number of others.
DAG_MANAGERS = ("condor_dagman", "pegasus-dagman")


class LocalLimits:
    def __init__(self, config: Config) -> None:
        self.may_start = {
            universe: config.get_expr(f"START_{universe.name}_UNIVERSE") for universe in ON_ACCESS_POINT
        }
        self.cpus = _positive(config, "LOCAL_UNIVERSE_CPUS")
        self.jobs_per_owner = _positive(config, "MAX_LOCAL_JOBS_PER_OWNER")


@dataclass(slots=True)
class _Running:
    universe: Universe
    owner: str
    submitter: str
    allowance: str
    request: int  # 0 for a DAG's manager
    measured_at: float
    cpu_seconds: float = 0.0  # as of then
    counted: int = 0  # against the limit
    charged: int = 0


@dataclass(slots=True)
class _Load:
    """Of one universe, by owner."""

    cores: Counter[str] = field(default_factory=Counter)
    last_turn: dict[str, int] = field(default_factory=dict)


class LocalStarts:
    def __init__(self, limits: LocalLimits, queue: Queue, classes: JobClasses, shadows: Shadows) -> None:
        self.limits = limits
        self.due: float | None = None
        self._queue, self._classes, self._shadows = queue, classes, shadows
        self._running: dict[str, _Running] = {}  # by claim
        self._loads = {universe: _Load() for universe in ON_ACCESS_POINT}
        self._jobs: Counter[str] = Counter()  # by allowance
        self._passed_over: dict[Universe, int] = {}  # the number of classes, when none could start
        self._turns = count(1)
        self._charged: Counter[str] = Counter()  # by submitter
        self._is_told = True

    def advance(self, own_ad: Callable[[], AdText], now: Now) -> None:
        if len(self._running) != len(self._shadows.local.claims):
            self._forget_ended()
        is_due = self.due is not None and self.due <= now.steady
        if is_due:
            self.due = None
        for universe in ON_ACCESS_POINT:
            # Jobs may wait for hours, which must not cost every turn a look at them.
            waiting = len(self._classes.by_submitter.get(universe.name, ()))
            has_news = universe.name in self._queue.recounted or waiting != self._passed_over.get(universe)
            if waiting and (is_due or has_news):
                self._start_jobs(universe, own_ad, now)

    def _start_jobs(self, universe: Universe, own_ad: Callable[[], AdText], now: Now) -> None:
        self._passed_over.pop(universe, None)
        for _ in range(STARTS_PER_TURN):
            if universe.name not in self._classes.by_submitter or not self._shadows.taking_jobs:
                return
            if (job := self._next_job(universe, ClassAd(own_ad()))) is None:
                self._passed_over[universe] = len(self._classes.by_submitter[universe.name])
                self.due = self.due or now.steady + RETRY_SECONDS  # a rule may read the clock
                return
            self._start(job, universe, now)
        self.due = now.steady

    def on_progress(self, claim: str, attributes: AdText, now: Now) -> None:
        if not (running := self._running.get(claim)) or "RemoteUserCpu" not in attributes:
            return
        usage = ClassAd(attributes)
        seconds = usage.get_float("RemoteUserCpu", 0.0) + usage.get_float("RemoteSysCpu", 0.0)
        if now.steady - running.measured_at >= MEASURING_SECONDS:
            busy = CORE * max(0.0, seconds - running.cpu_seconds) / (now.steady - running.measured_at)
            running.measured_at, running.cpu_seconds = now.steady, seconds
            counted = max(busy, min(running.request, CROWDING_FACTOR * busy)) if running.request else 0
            least = running.request if running.universe is Universe.LOCAL else 0
            self._count(running, round(counted), round(max(least, busy)))

    def tell_again(self) -> None:
        self._is_told = not self._charged

    def take_use(self) -> dict[str, float] | None:
        """The cores in use by each submitter, if that has changed."""
        was_told, self._is_told = self._is_told, True
        return None if was_told else {name: amount / CORE for name, amount in self._charged.items()}

    def _next_job(self, universe: Universe, own_ad: ClassAd) -> Job | None:
        """The owner with the fewest cores is next, and of equals the one whose turn is longest ago."""
        load, rule = self._loads[universe], self.limits.may_start[universe]

        def place(head: tuple[Order, Job]) -> tuple[int, int, Order]:
            owner = head[1].cluster.owner
            return load.cores[owner], load.last_turn.get(owner, 0), head[0]

        free = CORE * self.limits.cpus - load.cores.total()
        for _, job in sorted(
            (one.head() for one in self._classes.by_submitter[universe.name].values()), key=place
        ):
            # Requirements must only not be false, since the schedd's ad lacks the sizes that a slot has.
            if rule and not is_true(rule.evaluate(own_ad, job.ad)):
                continue
            if not job.ad.get_bool("Requirements", True, own_ad) or self._has_too_many(job, universe):
                continue
            # Nobody waits for the end of another's jobs to start a first one. A deferred job would be late.
            cores = self._request(job, universe)
            if (
                not cores
                or cores <= free
                or load.cores[job.cluster.owner] < CORE
                or _is_deferred(job, universe)
            ):
                return job
            free = 0  # it is kept for this job
        return None

    def _has_too_many(self, job: Job, universe: Universe) -> bool:
        allowance = _allowance(job, universe)
        return bool(allowance) and self._jobs[allowance] >= self.limits.jobs_per_owner

    def _request(self, job: Job, universe: Universe) -> int:
        if universe is Universe.SCHEDULER and job.ad.get_str("Cmd", "").rpartition("/")[2] in DAG_MANAGERS:
            return 0
        return CORE * min(max(1, job.ad.get_int("RequestCpus", 1)), self.limits.cpus)

    def _start(self, job: Job, universe: Universe, now: Now) -> None:
        self._shadows.start_locally(job, now)
        if job.run:
            owner, load, request = job.cluster.owner, self._loads[universe], self._request(job, universe)
            submitter = self._queue.accounting.submitter_of(job.ad)
            running = _Running(universe, owner, submitter, _allowance(job, universe), request, now.steady)
            self._running[job.run.claim] = running
            self._jobs[running.allowance] += 1
            load.last_turn[owner] = next(self._turns)
            is_waiting = job.ad.get_int("DeferralTime", 0) > now.wall
            self._count(running, *((0, 0) if is_waiting else (request, request)))

    def _forget_ended(self) -> None:
        for claim in sorted(self._running.keys() - self._shadows.local.claims.keys()):
            running = self._running.pop(claim)
            self._count(running, 0, 0)
            _add(self._jobs, running.allowance, -1)

    def _count(self, running: _Running, counted: int, charged: int) -> None:
        _add(self._loads[running.universe].cores, running.owner, counted - running.counted)
        _add(self._charged, running.submitter, charged - running.charged)
        self._is_told &= charged == running.charged
        self._passed_over.pop(running.universe, None)
        running.counted, running.charged = counted, charged


def _allowance(job: Job, universe: Universe) -> str:
    """Under what name it counts towards MAX_LOCAL_JOBS_PER_OWNER; empty if it does not.

    Nodes count apart, since other jobs wait for DAGs. Service nodes last until all other nodes have run.
    """
    if universe is not Universe.LOCAL or ("DAGManServiceNode" in job.ad and not _is_deferred(job, universe)):
        return ""
    return f"nodes of {job.cluster.owner}" if "DAGManJobId" in job.ad else job.cluster.owner


def _is_deferred(job: Job, universe: Universe) -> bool:
    return universe is Universe.LOCAL and "DeferralTime" in job.ad


def _add(counts: Counter[str], key: str, step: int) -> None:
    if total := counts.pop(key, 0) + step:
        counts[key] = total


def _positive(config: Config, knob: str) -> int:
    if (value := config.get_int(knob)) < 1:
        raise config.error(knob, f"{knob} = {value} would let no job start", "Give 1 or more.")
    return value
