"""How a batch went: its waits and runs, what went wrong, and the requests that would have been enough."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kuntur.classad import ClassAd, quote
from kuntur.client.schedd import Schedd
from kuntur.insight.ads import job_id
from kuntur.insight.job import amount
from kuntur.insight.listing import NotFound, job_row
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.states import STATES, manages_a_dag, state_of

MEMORY_MARGIN = 1.1  # a peak can fall between two samples
MEMORY_STEP_MIB = 32
CORE_TOLERANCE = 0.1
MOST_CAUSES = 20
_OVER_MEMORY = (HoldCode.OUT_OF_RESOURCES, 102)
_CAUSE = ("ExitCode", "ExitSignal", "HoldReasonCode", "HoldReasonSubCode")
_ATTRIBUTES = (
    *("Owner", "Cmd", "JobBatchName", "JobUniverse", "JobStatus", "QDate", "JobStartDate", "NumJobStarts"),
    *("JobCurrentStartDate", "RemoteWallClockTime", "LastRemoteWallClockTime", "ExitBySignal", *_CAUSE),
    *("JobSuccessExitCode", "HoldReason", "RemoveReason", "FailurePhase"),
    *("RequestMemory", "MemoryUsage", "RequestCpus", "CpusUsage", "RemoteUserCpu", "RemoteSysCpu"),
)


def report(schedd: Schedd, cluster: int) -> dict[str, Any]:
    """Of a cluster or, if it is a DAG's, of that DAG's nodes."""
    ids = [str(cluster)]
    first = next(chain(schedd.jobs(ids=ids, limit=1), schedd.history(ids=ids, limit=1)), None)
    row = next(iter(schedd.counts([cluster])), None)
    if first is None:
        if row is None:
            raise NotFound(
                f"cluster {cluster} is in neither the queue nor the history",
                remedy="List the ids with condor_q, or with condor_history.",
            )
        first = ClassAd({"ClusterId": ids[0], "Owner": quote(row["owner"])})
    tally, is_dag = Tally(first.get_int("ServerTime", int(time.time()))), manages_a_dag(first)
    for job in _nodes(schedd, first) if is_dag else _once(schedd, "", ids=ids):
        tally.add(job)
    about, summary = job_row(first, tally.now), tally.summary()
    summary["examined"] = summary["total"]
    # The jobs that are yet to be made count too, and so do those that the history has dropped.
    if is_dag:
        summary["total"] = max(summary["total"], first.get_int("DAG_JobsSubmitted", 0))
    elif row:
        summary |= {"total": row["size"], "counts": row["counts"]}
    return {"id": cluster, "name": about["name"], "owner": about["owner"]} | summary


def _nodes(schedd: Schedd, dag: ClassAd) -> Iterator[ClassAd]:
    older = f"EnteredCurrentStatus < {dag.get_int('QDate', 0)} && LeaveJobInQueue =?= false"
    return _once(schedd, older, constraint=f"DAGManJobId == {job_id(dag)[0]}")


def _once(schedd: Schedd, since: str, **selection: Any) -> Iterator[ClassAd]:
    """A job that ends meanwhile is in both the queue and the history."""
    seen = set()
    for job in schedd.jobs(projection=_ATTRIBUTES, **selection):
        seen.add(job_id(job))
        yield job
    for job in schedd.history(projection=_ATTRIBUTES, since=since, **selection):
        if job_id(job) not in seen:
            yield job


class Tally:
    def __init__(self, now: int) -> None:
        self.now = now
        self._states: Counter[str] = Counter()
        self._causes: dict[tuple[object, ...], dict[str, Any]] = {}
        self._waits: list[float] = []
        self._runs: list[float] = []
        self._core_seconds = self._repeated_seconds = 0.0
        self._requested: dict[str, set[float]] = {"memory": set(), "cpus": set()}
        self._used: dict[str, list[float]] = {"memory": [], "cpus": []}
        self._stopped_at_mib: list[float] = []

    def add(self, job: ClassAd) -> None:
        state = state_of(job)
        self._states[state] += 1
        if state in ("failed", "held", "removed"):
            self._add_cause(job, state)
        memory, cpus = amount(job, "RequestMemory"), amount(job, "RequestCpus")
        self._requested["memory"].add(memory or 0)
        self._requested["cpus"].add(cpus or 0)
        if (start := job.get_int("JobStartDate")) is None:
            return
        self._waits.append(max(0, start - job.get_int("QDate", start)))
        spent, last = amount(job, "RemoteWallClockTime") or 0, amount(job, "LastRemoteWallClockTime") or 0
        if state in ("succeeded", "failed"):
            self._runs.append(last)
            self._repeated_seconds += spent - last
        elif state == "running":
            spent += max(0, self.now - job.get_int("JobCurrentStartDate", self.now))
        self._core_seconds += spent * (cpus or 1)
        # A job that is over before the first sample has a MemoryUsage of 0.
        if peak := amount(job, "MemoryUsage"):
            self._used["memory"].append(peak)
        if (cores := amount(job, "CpusUsage")) is not None:
            # Averaged over a second at least, as the starter does. Older records have wild figures.
            seconds = job.get_float("RemoteUserCpu", math.inf) + job.get_float("RemoteSysCpu", 0.0)
            self._used["cpus"].append(min(cores, seconds))
        if (job.get_int("HoldReasonCode"), job.get_int("HoldReasonSubCode")) == _OVER_MEMORY:
            self._stopped_at_mib.append(max(peak or 0, memory or 0))

    def summary(self) -> dict[str, Any]:
        causes = sorted(self._causes.values(), key=lambda cause: -cause["jobs"])
        memory, cpus = self._use("memory"), self._use("cpus")
        if memory["used"] or self._stopped_at_mib:
            # One that was stopped on the way up needs more than it reached, and nobody knows how much.
            needs = [
                max(self._used["memory"], default=0) * MEMORY_MARGIN,
                *(2 * mib for mib in self._stopped_at_mib),
            ]
            memory["enough"] = math.ceil(max(needs) / MEMORY_STEP_MIB) * MEMORY_STEP_MIB
        if cpus["used"]:
            cpus["enough"] = max(1, math.ceil(cpus["used"]["most"] - CORE_TOLERANCE))
        return {
            "total": self._states.total(),
            "counts": {state: self._states[state] for state in STATES},
            "waiting": _spread(self._waits),
            "running": _spread(self._runs),
            "core_seconds": self._core_seconds,
            "repeated_seconds": self._repeated_seconds,
            "causes": causes[:MOST_CAUSES],
            "jobs_of_other_causes": sum(cause["jobs"] for cause in causes[MOST_CAUSES:]),
            "memory": memory | {"stopped": len(self._stopped_at_mib)},
            "cpus": cpus,
        }

    def _add_cause(self, job: ClassAd, state: str) -> None:
        phase = job.get_str("FailurePhase")
        key = (state, phase, *map(job.get_int, _CAUSE))
        if (cause := self._causes.get(key)) is None:
            row = job_row(job, self.now)
            text = row["detail"]
            if state == "removed" and (held := job.get_str("HoldReason")):
                text = f"after this hold: {held}"
            cause = self._causes[key] = {
                "state": state,
                "phase": phase,
                "text": text,
                "example": row["id"],
                "jobs": 0,
            }
        cause["jobs"] += 1

    def _use(self, name: str) -> dict[str, Any]:
        asked = self._requested[name] - {0}
        requested = {"least": min(asked), "most": max(asked)} if asked else None
        return {"requested": requested, "used": _spread(self._used[name]), "enough": None}


def _spread(values: list[float]) -> dict[str, float] | None:
    """By nearest rank, so each figure is some job's own."""
    if not values:
        return None
    ordered = sorted(values)
    ranks = {"median": 0.5, "p90": 0.9, "most": 1}
    return {"jobs": len(ordered)} | {
        name: ordered[math.ceil(len(ordered) * at) - 1] for name, at in ranks.items()
    }
