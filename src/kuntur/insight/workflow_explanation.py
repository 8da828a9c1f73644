"""The answer of `kuntur why` for a DAG, from what its DAGMan publishes in its own ad."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator
from itertools import chain

from kuntur.classad import ClassAd
from kuntur.client.schedd import Schedd
from kuntur.insight.explanation import STDERR_LINE_LENGTH, STDERR_LINES
from kuntur.insight.mismatch import count
from kuntur.jobs.codes import Status
from kuntur.jobs.states import has_failed, manages_a_dag

MOST_JOBS_EXPLAINED = 3
MOST_FAILURES_WITH_OUTPUT = 20
_HALTED, _ABORTED = 6, 3
_LIMITS = (
    ("DAGMan_MaxJobs", ("DAG_NodesQueued",), "nodes in the queue"),
    ("DAGMan_MaxIdle", ("DAG_JobsIdle", "DAG_JobsHeld"), "idle or held jobs"),
)


def nodes_by_state(dag: ClassAd) -> dict[str, int]:
    """Of the nodes that are not done. A queued node is running if any of its jobs is."""

    def nodes(*names: str) -> int:
        return sum(dag.get_int(f"DAG_Nodes{name}", 0) for name in names)

    return {
        "running": nodes("Running"),
        "idle": nodes("Queued") - nodes("Running", "Held"),
        "held": nodes("Held"),
        "in scripts": nodes("Prerun", "Postrun"),
        "ready": nodes("Ready"),
        "waiting": nodes("Unready"),
        "failed": nodes("Failed"),
        "blocked by a failure": nodes("Futile"),
    }


def files_of(dag: ClassAd) -> list[str]:
    files = dag.evaluate("DAG_Files")
    return [str(file) for file in files] if isinstance(files, list | tuple) else []


class WorkflowExplanation:
    def __init__(
        self, schedd: Schedd, explain_job: Callable[[ClassAd], list[str]], stderr: Callable[[ClassAd], str]
    ) -> None:
        self._schedd, self._explain_job, self._stderr = schedd, explain_job, stderr

    def explain(self, dag: ClassAd) -> Iterator[str]:
        status, cluster = dag.get_int("JobStatus"), dag.get_int("ClusterId", 0)
        name = " ".join([f"DAG {cluster}", *(f"({file})" for file in files_of(dag)[:1])])
        if status in (Status.COMPLETED, Status.REMOVED):
            yield f"{name} {_ending(dag)}{_counts(dag)}."
            is_undone = dag.get_int("DAG_NodesFailed") or dag.get_str("DAG_RescueFile", "")
            if status == Status.REMOVED or has_failed(dag) or is_undone:
                yield from self.failures(dag)
                yield _how_to_resume(dag)
            return
        if status == Status.RUNNING:
            state = "halted" if dag.get_int("DAG_Status") == _HALTED else "running"
            yield f"{name} is {state}{_counts(dag)}."
            yield from _what_holds_nodes_back(dag)
        else:
            yield f"{name} submits no nodes while its own job is not running{_counts(dag)}."
            yield from self._explain_job(dag)
        yield from self.failures(dag)
        yield from self._stuck_nodes(dag)

    def failures(self, dag: ClassAd) -> Iterator[str]:
        if error := dag.get_str("DAG_Error", ""):
            yield from f"DAGMan could not go on: {error}".split("\n")
        listed = dag.evaluate("DAG_Failures")
        failures = (
            [each for each in listed if isinstance(each, ClassAd)] if isinstance(listed, list | tuple) else []
        )
        for number, failure in enumerate(failures):
            first, *rest = failure.get_str("Reason", "").split("\n")
            yield f"Node {failure.get_str('Node', '')} failed: {first}"
            if number < MOST_FAILURES_WITH_OUTPUT and (job := failure.get_str("Job", "")):
                rest += self._last_words(job, dag)
            yield from (f"    {line}" for line in rest)
        if (more := dag.get_int("DAG_NodesFailed", 0) - len(failures)) > 0:
            yield f"{count(more, 'more node')} failed. The .dagman.out file lists them all."

    def _last_words(self, wanted: str, dag: ClassAd) -> list[str]:
        job = next(chain(self._schedd.jobs(ids=[wanted]), self._schedd.history(ids=[wanted], limit=1)), None)
        if job is None:
            return []
        if manages_a_dag(job) and job.get_int("ClusterId", 0) > dag.get_int("ClusterId", 0):
            return list(self.failures(job))
        lines = [line for line in self._stderr(job).splitlines() if line.strip()]
        return [f"| {line[:STDERR_LINE_LENGTH]}" for line in lines[-STDERR_LINES:]]

    def _stuck_nodes(self, dag: ClassAd) -> Iterator[str]:
        """Held jobs, sub-DAGs and, if nothing runs, the first job that waits."""
        cluster = dag.get_int("ClusterId", 0)
        ours = f"DAGManJobId =?= {cluster} && ClusterId > {cluster}"
        wanted = [
            ("JobStatus == 5", MOST_JOBS_EXPLAINED),
            ("JobStatus == 2 && JobUniverse == 7", MOST_JOBS_EXPLAINED),
        ]
        running = f"{ours} && JobStatus == 2 && JobUniverse != 7"
        if not list(self._schedd.jobs(constraint=running, projection=["ProcId"], limit=1)):
            wanted.append(("JobStatus == 1", 1))
        for condition, most in wanted:
            for job in list(self._schedd.jobs(constraint=f"{ours} && {condition}", limit=most)):
                yield f"Node {job.get_str('DAGNodeName', '')}:"
                lines = self.explain(job) if manages_a_dag(job) else self._explain_job(job)
                yield from (f"    {line}" for line in lines)


def _ending(dag: ClassAd) -> str:
    if dag.get_int("JobStatus") == Status.REMOVED:
        return "was removed"
    if not has_failed(dag):
        if dag.get_str("DAG_RescueFile", ""):
            return "left work undone, though its FINAL node succeeded"
        return "succeeded in spite of failed nodes" if dag.get_int("DAG_NodesFailed") else "succeeded"
    return {_ABORTED: "was stopped by ABORT-DAG-ON", _HALTED: "was halted"}.get(
        dag.get_int("DAG_Status", 0), "failed"
    )


def _counts(dag: ClassAd) -> str:
    if not (total := dag.get_int("DAG_NodesTotal", 0)):
        return ""
    rest = [f"{number:,} {state}" for state, number in nodes_by_state(dag).items() if number]
    return ", ".join([f": {dag.get_int('DAG_NodesDone', 0):,} of {count(total, 'node')} done", *rest])


def _what_holds_nodes_back(dag: ClassAd) -> Iterator[str]:
    if dag.get_int("DAG_Status") == _HALTED:
        yield f"It ends once its queued nodes have. To let it go on: rm {shlex.quote(_beside(dag, '.halt'))}"
    elif dag.get_int("DAG_NodesReady"):
        for limit, counted, what in _LIMITS:
            if 0 < (most := dag.get_int(limit, 0)) <= sum(dag.get_int(name, 0) for name in counted):
                yield f"Ready nodes wait, since it has reached its limit of {what}, {most:,}."
                yield f"To raise that: condor_qedit {dag.get_int('ClusterId')} {limit} {2 * most}"
                return
        yield "Ready nodes wait for room under a MAXJOBS line, or for another try at submission."
        yield f"Its log tells which: tail {shlex.quote(_beside(dag, '.dagman.out'))}"


def _beside(dag: ClassAd, suffix: str) -> str:
    return os.path.join(dag.get_str("Iwd", ""), "".join(files_of(dag)[:1]) + suffix)


def _how_to_resume(dag: ClassAd) -> str:
    if node := dag.get_str("DAGNodeName", ""):
        return (
            f"It is the node {node} of a DAG. To see how that fares: kuntur why {dag.get_int('DAGManJobId')}"
        )
    if not (files := files_of(dag)):
        return "It ran no node. Once that is mended, submit it again with condor_submit_dag -update_submit."
    rescue, folder = dag.get_str("DAG_RescueFile", ""), dag.get_str("Iwd", ".")
    flags = ["-usedagdir"] * dag.get_bool("DAG_UseDagDir", False) + ["-update_submit"] * (not rescue)
    command = f"cd {shlex.quote(folder)} && {shlex.join(['condor_submit_dag', *flags, *files])}"
    return (
        f"To run only what {rescue} leaves undone: {command}" if rescue else f"To submit it again: {command}"
    )
