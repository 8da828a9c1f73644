"""The states of a node and of a DAG. The numbers are HTCondor's, and appear in files and ads."""

from __future__ import annotations

from enum import IntEnum

from kuntur.dagman.graph import Kind, Node
from kuntur.dagman.notes import NO_CLUSTER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.jobs.codes import Status

# What $RETURN holds where no job gave a status.
SUBMIT_FAILED, JOB_REMOVED, JOB_SKIPPED = -1001, -1002, -1004
ZERO_IS_NO_SUCCESS = -1005  # the job exited with 0, and has another success_exit_code
NO_PRE_SCRIPT = -1


class State(IntEnum):
    NOT_READY = 0
    READY = 1
    PRERUN = 2
    SUBMITTED = 3
    POSTRUN = 4
    DONE = 5
    ERROR = 6
    FUTILE = 7


UNDER_WAY = (State.PRERUN, State.READY, State.SUBMITTED, State.POSTRUN)


class DagStatus(IntEnum):
    OK = 0
    ERROR = 1
    NODE_FAILED = 2
    ABORT = 3
    RM = 4
    HALTED = 6


class Attempt:
    """One try at a node: its PRE script, its jobs and its POST script."""

    __slots__ = (
        "acknowledged",
        "clusters",
        "exit_codes",
        "factories",
        "holds",
        "job_count",
        "job_return",
        "jobs",
        "last_job",
        "may_be_queued",
        "pre_return",
        "removed",
        "submit_failures",
    )

    def __init__(self) -> None:
        self.pre_return = NO_PRE_SCRIPT
        self.job_return = 0  # of the first job that failed
        self.submit_failures = self.job_count = self.removed = self.holds = 0
        self.may_be_queued = False  # a submission went unanswered, or an earlier life made it
        self.acknowledged: list[int] = []  # the clusters that the schedd's reply named
        self.clusters: list[int] = []  # those that the log has shown
        self.factories: dict[int, int] = {}  # those that may still make jobs, with how many they have made
        self.jobs: dict[tuple[int, int], Status] = {}  # that have not ended
        self.last_job = (NO_CLUSTER, -1)
        self.exit_codes: dict[int, int] = {}


_NONE_YET = Attempt()


class NodeRun:
    """How far one node has got."""

    __slots__ = ("attempt", "culprit", "detail", "is_busy", "is_counted", "node", "retry", "state", "waiting")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.is_counted = node.kind is not Kind.JOIN and node.kind is not Kind.SERVICE
        self.state = State.NOT_READY
        self.waiting = len(node.parents)
        self.retry = 0
        self.attempt = _NONE_YET
        self.is_busy = False  # this process has set about what the state calls for
        self.detail = ""  # why it failed
        self.culprit = ""  # the id of the job that failed


def describe_exit(value: int) -> str:
    return f"failed with signal {-value}" if value < 0 else f"failed with status {value}"
