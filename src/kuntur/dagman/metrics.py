"""The .metrics file: a run's totals, in version 2 of HTCondor's form."""

from __future__ import annotations

import json
from collections import Counter

from kuntur import CONDOR_VERSION
from kuntur.dagman.graph import Kind
from kuntur.dagman.states import State
from kuntur.jobs.codes import Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.core import DagCore
    from kuntur.dagman.notes import Start
    from kuntur.dagman.own_job import OwnJob

_GROUPS = {Kind.JOB: "nodes", Kind.FINAL: "nodes", Kind.SUBDAG: "dag_nodes", Kind.SERVICE: "service_nodes"}
_OUTCOMES = {State.ERROR: "failed", State.DONE: "succeeded"}


def text(core: DagCore, start: Start, own: OwnJob, wall: float) -> str:
    ledger, jobs = core.ledger, core.jobs
    counts = Counter[str]()
    for node in ledger.dag.nodes.values():
        counts[group := _GROUPS[node.kind]] += 1
        if not node.is_done and (outcome := _OUTCOMES.get(ledger.runs[node].state)):
            counts[f"{group}_{outcome}"] += 1
            counts["run"] += 1
    began, number = own.started, start.rescue_in.rpartition(".rescue")[2]
    fields = {
        "client": "condor_dagman",
        "version": CONDOR_VERSION.split()[1],
        "type": "metrics",
        "metrics_version": 2,
        "start_time": round(began, 3),
        "end_time": round(wall, 3),
        "duration": round(wall - began, 3),
        "exitcode": ledger.exit_status,
        "dagman_id": str(own.cluster),
        "parent_dagman_id": own.parent,
        "rescue_dag_number": int(number) if number.isascii() and number.isdigit() else 0,
        "has_final_node": ledger.final is not None,
        **{
            name: counts[name]
            for group in dict.fromkeys(_GROUPS.values())
            for name in (group, f"{group}_failed", f"{group}_succeeded")
        },
        "provisioner_nodes": 0,
        "total_nodes": len(ledger.dag.nodes),
        "total_nodes_run": counts["run"],
        "jobs_submitted": jobs.submitted,
        "jobs_succeeded": jobs.succeeded,
        "jobs_failed": jobs.counts[Status.COMPLETED] + jobs.counts[Status.REMOVED] - jobs.succeeded,
        "DagStatus": ledger.status.value,
    }
    return json.dumps(fields, indent=4, separators=(",", ":")) + "\n"
