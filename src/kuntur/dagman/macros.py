"""What a node's scripts and submit description are told about the run."""

from __future__ import annotations

from itertools import islice

from kuntur.classad.literals import quote_old
from kuntur.dagman.states import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.graph import Node
    from kuntur.dagman.ledger import Ledger
    from kuntur.dagman.states import NodeRun

MAX_PARENT_NAMES_CHARACTERS = 2000


def parent_names(node: Node) -> str:
    """Empty past HTCondor's limit, so that a wide layer does not cost its square. Who asks gets them all."""
    names = ",".join(dict.fromkeys(islice(node.parent_names(), MAX_PARENT_NAMES_CHARACTERS // 2 + 1)))
    return names if len(names) <= MAX_PARENT_NAMES_CHARACTERS else ""


def fixed_macros(node: Node, own_cluster: int, nodes_log: str, priority: int) -> dict[str, str]:
    """Those of a node's description that do not follow the run's progress."""
    parents = parent_names(node)
    macros = {
        "DAG_NODE_NAME": node.name,
        "DAG_PARENT_NAMES": parents,
        "My.DAGParentNodeNames": quote_old(parents),
        "DAGManJobId": str(own_cluster),
        "My.DAGManJobId": str(own_cluster),
        "dagman_log": nodes_log,
        "submit_event_notes": f"DAG Node: {node.name}",
    }
    return macros | {"priority": str(priority)} if priority else macros


def first_macros(node: Node) -> dict[str, str]:
    """As they are before anything has failed."""
    return {"JOB": node.name, "NODE_NAME": node.name, "RETRY": "0", "DAG_STATUS": "0", "FAILED_COUNT": "0"}


def submit_macros(run: NodeRun, ledger: Ledger) -> dict[str, str]:
    values = {
        "RETRY": run.retry,
        "DAG_STATUS": ledger.status.value,
        "FAILED_COUNT": ledger.counts[State.ERROR],
    }
    return first_macros(run.node) | {name: str(value) for name, value in values.items()}


def script_words(run: NodeRun, when: str, ledger: Ledger, own_cluster: int) -> list[str]:
    """A macro is a whole argument, in any case. Any other word stays as it is."""
    attempt, counts = run.attempt, ledger.counts
    values: dict[str, object] = {
        **submit_macros(run, ledger),
        "NODE": run.node.name,
        "MAX_RETRIES": run.node.retries,  # in a description, this name is a command
        "DAGID": own_cluster,
        "NODE_COUNT": ledger.total,
        "QUEUED_COUNT": counts[State.SUBMITTED],
        "DONE_COUNT": counts[State.DONE],
        "FUTILE_COUNT": counts[State.FUTILE],
    }
    if when != "PRE":
        values |= {"JOBID": "{}.{}".format(*attempt.last_job), "CLUSTERID": attempt.last_job[0]}
    if when == "POST":
        codes = sorted(attempt.exit_codes.items())
        values |= {
            "RETURN": attempt.job_return,
            "PRE_SCRIPT_RETURN": attempt.pre_return,
            "SUCCESS": not attempt.job_return,
            "JOB_COUNT": attempt.job_count,
            "JOB_ABORT_COUNT": attempt.removed,
            "EXIT_CODES": ",".join(str(code) for code, _ in codes),
            "EXIT_CODE_COUNTS": ",".join(f"{code}:{count}" for code, count in codes),
        }
    program, *words = run.node.scripts[when].words
    return [program, *(str(values.get(word[1:].upper(), word)) if word[0] == "$" else word for word in words)]
