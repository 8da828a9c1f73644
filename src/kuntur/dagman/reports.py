"""How far a run has got, as a node status file, a DOT file and attributes of DAGMan's job."""

from __future__ import annotations

import time

from kuntur.classad import quote
from kuntur.dagman.graph import Kind
from kuntur.dagman.states import DagStatus, State
from kuntur.jobs.codes import Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kuntur.dagman.core import DagCore
    from kuntur.dagman.ledger import Ledger

MOST_FAILURES_PUBLISHED = 200
_PUBLISHED_STATUSES = (Status.IDLE, Status.RUNNING, Status.HELD, Status.COMPLETED)
# A state's name in the job's ad and in the status file, and its look in a drawing.
_STATES = {
    State.DONE: ("Done", "Done", 'shape=ellipse label="{} (Done)"'),
    State.PRERUN: ("Prerun", "Pre", 'shape=ellipse style=dotted label="{} (Pre)"'),
    State.SUBMITTED: ("Queued", "Queued", 'shape=ellipse peripheries=2 label="{} (R)"'),
    State.POSTRUN: ("Postrun", "Post", 'shape=ellipse style=dotted label="{} (Post)"'),
    State.READY: ("Ready", "Ready", 'shape=ellipse label="{} (I)"'),
    State.NOT_READY: ("Unready", "Unready", 'shape=ellipse label="{} (I)"'),
    State.FUTILE: ("Futile", "Futile", 'shape=box label="{} (F)"'),
    State.ERROR: ("Failed", "Failed", 'shape=box label="{} (E)"'),
}


def identity(core: DagCore) -> dict[str, str]:
    """What another program needs, to read the DAG and its nodes log as this run does."""
    dag = core.ledger.dag
    return {
        "DAG_Files": f"{{{', '.join(map(quote, dag.files))}}}",
        "DAG_UseDagDir": str(dag.uses_dag_dir).lower(),
        "DAG_AlwaysRunPost": str(core.policy.always_run_post).lower(),
    }


def attributes(core: DagCore) -> dict[str, str]:
    ledger, jobs = core.ledger, core.jobs
    numbers = {f"DAG_Nodes{names[0]}": ledger.counts[state] for state, names in _STATES.items()}
    numbers |= {f"DAG_Jobs{status.name.title()}": jobs.counts[status] for status in _PUBLISHED_STATUSES}
    queued = [
        set(run.attempt.jobs.values())
        for run in set(jobs.by_cluster.values())
        if run.is_counted and run.state is State.SUBMITTED
    ]
    numbers |= {
        "DAG_NodesRunning": sum(Status.RUNNING in statuses for statuses in queued),
        "DAG_NodesHeld": sum(statuses == {Status.HELD} for statuses in queued),
        "DAG_NodesTotal": ledger.total,
        "DAG_NodesHoldrun": core.scripts_running["HOLD"],
        "DAG_JobsSubmitted": jobs.submitted,
        "DAG_InRecovery": 0,
        "DAG_Status": DagStatus.HALTED.value
        if core.is_halted and not ledger.is_over
        else ledger.status.value,
    }
    failures = (
        f"[Node = {quote(run.node.name)}; Job = {quote(run.culprit)}; Reason = {quote(run.detail)}]"
        for run in ledger.failed[:MOST_FAILURES_PUBLISHED]
    )
    return {name: str(number) for name, number in numbers.items()} | {
        "DAG_Failures": f"{{{', '.join(failures)}}}"
    }


def status_file(core: DagCore, wall: float, next_update: float | None) -> Iterator[str]:
    """With no `next_update`, the run has ended."""
    ledger, jobs = core.ledger, core.jobs
    state = State.SUBMITTED if next_update else State.ERROR if ledger.exit_status else State.DONE
    yield _ad(
        'Type = "DagStatus";',
        f"DagFiles = {{\n    {', '.join(map(quote, ledger.dag.files))}\n  }};",
        _moment("Timestamp", wall),
        f'DagStatus = {state.value}; /* "STATUS_{state.name}" */',
        f"NodesTotal = {ledger.total};",
        *(f"Nodes{names[1]} = {ledger.counts[each]};" for each, names in _STATES.items()),
        f"JobProcsHeld = {jobs.counts[Status.HELD]};",
        f"JobProcsIdle = {jobs.counts[Status.IDLE] + jobs.counts[Status.HELD]}; /* includes held */",
    )
    for node in ledger.dag.nodes.values():
        run = ledger.runs[node]
        statuses = [*run.attempt.jobs.values()] if run.state is State.SUBMITTED else []
        detail = ("not_idle" if Status.RUNNING in statuses else "idle") if statuses else run.detail
        yield _ad(
            'Type = "NodeStatus";',
            f"Node = {quote(node.name)};",
            f'NodeStatus = {run.state.value}; /* "STATUS_{run.state.name}" */',
            f"StatusDetails = {quote(detail)};",
            f"RetryCount = {run.retry};",
            f"JobProcsQueued = {len(statuses)};",
            f"JobProcsHeld = {statuses.count(Status.HELD)};",
        )
    yield _ad('Type = "StatusEnd";', _moment("EndTime", wall), _moment("NextUpdate", next_update))


def _ad(*lines: str) -> str:
    return "[\n  " + "\n  ".join(lines) + "\n]\n"


def _moment(name: str, wall: float | None) -> str:
    return f'{name} = {int(wall or 0)}; /* "{time.ctime(wall) if wall else "none"}" */'


def dot_file(ledger: Ledger, wall: float, header: str) -> Iterator[str]:
    """A wide PARENT line is drawn through one point, as it is run."""
    dag = ledger.dag
    names = {node: node.name.replace("\\", "\\\\").replace('"', '\\"') for node in dag.nodes.values()}
    names |= {join: f"join {number}" for number, join in enumerate(dag.joins, 1)}
    yield f'digraph DAG {{\n    label="DAGMan Job status at {time.ctime(wall)}";\n\n{header}'
    for node, name in names.items():
        look = "shape=point" if node.kind is Kind.JOIN else _STATES[ledger.runs[node].state][2].format(name)
        yield f'    "{name}" [{look}];\n'
    yield "\n"
    for node, name in names.items():
        yield from (f'    "{name}" -> "{names[child]}";\n' for child in dict.fromkeys(node.children))
    yield "}\n"
