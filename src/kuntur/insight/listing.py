"""Batches and jobs, a page at a time."""

from __future__ import annotations

import os
from typing import Any

from kuntur.classad import ClassAd
from kuntur.client.schedd import Schedd
from kuntur.errors import KunturError
from kuntur.insight.ads import job_id
from kuntur.insight.explanation import ending_of
from kuntur.jobs.codes import Status
from kuntur.jobs.states import batch_of, manages_a_dag, state_of

MOST_CHARACTERS = 500
_NAMING = ("ClusterId", "Owner", "QDate", "Cmd", "JobUniverse", "JobBatchName", "DAGNodeName", "DAGManJobId")
_OF_BATCH = (*_NAMING, "JobStatus", "DAG_NodesTotal", "DAG_NodesDone", "DAG_NodesFailed", "DAG_NodesFutile")
_OF_JOB = (
    *(*_NAMING, "ProcId", "JobStatus", "EnteredCurrentStatus", "Arguments", "Args", "JobDescription"),
    *("ExitCode", "ExitSignal", "ExitBySignal", "JobSuccessExitCode", "HoldReason", "RemoveReason"),
    *("RemoteHost", "LastRemoteHost", "GridResource", "JobCurrentStartDate", "LastRemoteWallClockTime"),
)


class NotFound(KunturError):
    pass


def batches(schedd: Schedd, *, owner: str = "", offset: int = 0, limit: int = 50) -> dict[str, Any]:
    reply = schedd.endpoint.call("batches", owner=owner, offset=offset, limit=limit, projection=_OF_BATCH)
    return {"total": reply["total"], "queued": reply["queued"], "batches": [*map(_batch, reply["batches"])]}


def one_batch(schedd: Schedd, number: int) -> dict[str, Any]:
    for row in schedd.endpoint.call("batches", batch=number, projection=_OF_BATCH)["batches"]:
        return _batch(row)
    raise NotFound(
        f"batch {number} is in neither the queue nor the recent history",
        remedy=f"For an old one, try: kuntur report {number}",
    )


def jobs(
    schedd: Schedd, *, batch: int | None, owner: str, state: str, after: list[int], limit: int
) -> dict[str, Any]:
    reply = schedd.endpoint.call(
        "job_page", batch=batch, owner=owner, state=state, after=after, limit=limit, projection=_OF_JOB
    )
    return {
        "time": reply["time"],
        "jobs": [job_row(ClassAd(texts), reply["time"]) for texts in reply["jobs"]],
        "next": reply["next"] and "-".join(map(str, reply["next"])),
    }


def job_row(job: ClassAd, now: float) -> dict[str, Any]:
    (cluster, proc), state = job_id(job), state_of(job)
    started = job.get_int("JobCurrentStartDate")
    words = job.get_str("Arguments") or job.get_str("Args", "")
    return {
        "id": f"{cluster}.{proc}",
        "batch": batch_of(job, cluster),
        "name": _cut(job.get_str("DAGNodeName") or job.get_str("JobDescription") or _name(job)),
        "owner": job.get_str("Owner", ""),
        "state": state,
        "detail": _cut(_detail(job, state)),
        "command": _cut(f"{_program(job)} {words}".strip()),
        "machine": job.get_str("RemoteHost")
        or job.get_str("LastRemoteHost")
        or job.get_str("GridResource", ""),
        "submitted": job.get_int("QDate"),
        "since": job.get_int("EnteredCurrentStatus"),
        "run_seconds": (
            max(0, int(now) - started)
            if state == "running" and started
            else job.get_int("LastRemoteWallClockTime")
        ),
    }


def _batch(row: dict[str, Any]) -> dict[str, Any]:
    ad = ClassAd(row["ad"])
    is_dag, counts = manages_a_dag(ad), row["counts"] | {"waiting": row["unborn"], "futile": 0}
    if is_dag and (nodes := ad.get_int("DAG_NodesTotal")):
        # A node that is retried has several jobs, and one with nothing to run has none.
        counts |= {"succeeded": ad.get_int("DAG_NodesDone", 0), "failed": ad.get_int("DAG_NodesFailed", 0)}
        counts |= {"removed": 0, "waiting": 0, "futile": ad.get_int("DAG_NodesFutile", 0)}
        counts["waiting" if row["queued"] else "futile"] += max(0, nodes - sum(counts.values()))
    return {
        "id": row["id"],
        "name": _cut(_name(ad)),
        "owner": ad.get_str("Owner", ""),
        "kind": "dag" if is_dag else "cluster",
        "queued": row["queued"],
        "paused": is_dag and ad.get_int("JobStatus") == Status.HELD,
        "submitted": ad.get_int("QDate"),
        "ended": row["ended_at"],
        "total": sum(counts.values()),
        "counts": counts,
    }


def _detail(job: ClassAd, state: str) -> str:
    if state == "failed":
        return ending_of(job)
    if state in ("held", "removed"):
        return job.get_str("HoldReason" if state == "held" else "RemoveReason", "")
    return "suspended" if job.get_int("JobStatus") == Status.SUSPENDED else ""


def _name(ad: ClassAd) -> str:
    return ad.get_str("JobBatchName") or _program(ad)


def _program(ad: ClassAd) -> str:
    return os.path.basename(ad.get_str("Cmd", ""))


def _cut(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…"
