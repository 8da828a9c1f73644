"""Each node's state, as it follows from the nodes log.

Nothing else moves a node on, so reading the log again gives the same states and the same retry numbers. A
submission's key is made of those, which is why no crash can lead to a node being submitted twice.
"""

from __future__ import annotations

from collections import deque

from kuntur.dagman import notes
from kuntur.dagman.graph import Kind
from kuntur.dagman.states import (
    JOB_SKIPPED,
    SUBMIT_FAILED,
    UNDER_WAY,
    Attempt,
    DagStatus,
    NodeRun,
    State,
    describe_exit,
)
from kuntur.jobs.privacy import NOT_SUBMITTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.graph import Dag
    from kuntur.dagman.notes import Note


class Ledger:
    def __init__(self, dag: Dag, *, always_run_post: bool) -> None:
        self.dag = dag
        self.runs = {node: NodeRun(node) for node in (*dag.nodes.values(), *dag.joins)}
        self.final = self.runs[dag.final] if dag.final else None
        self.total = sum(run.is_counted for run in self.runs.values())
        self.counts = [self.total] + [0] * (len(State) - 1)  # by state
        self.submitted_by_category = dict.fromkeys(dag.throttles, 0)
        self.status = DagStatus.OK
        self.abort_status: int | None = None
        self.is_over = False  # for every node but the FINAL one
        self.failed: list[NodeRun] = []
        self.wanting: list[NodeRun] = []  # a script or a submission, since the core last looked
        self.lines: list[str] = []  # for the debug log
        self.changes = 0
        self._always_run_post = always_run_post
        self._freed: deque[NodeRun] = deque()
        self._begin()

    @property
    def is_finished(self) -> bool:
        return self.is_over and (self.final is None or self.final.state not in UNDER_WAY)

    @property
    def exit_status(self) -> int:
        if self.final:
            return int(self.final.state is not State.DONE)
        return int(self.status is not DagStatus.OK) if self.abort_status is None else self.abort_status

    def named(self, name: str | None) -> NodeRun | None:
        node = self.dag.nodes.get(name or "")
        return self.runs[node] if node else None

    def move(self, run: NodeRun, state: State) -> None:
        if run.is_counted:
            self.counts[run.state] -= 1
            self.counts[state] += 1
        if run.node.category in self.submitted_by_category:
            change = (state is State.SUBMITTED) - (run.state is State.SUBMITTED)
            self.submitted_by_category[run.node.category] += change
        run.state, run.is_busy = state, False
        self.changes += 1
        if state in UNDER_WAY and state is not State.SUBMITTED:
            self.wanting.append(run)

    def on_note(self, note: Note) -> None:
        if note.kind == notes.STOP:
            self.stop(DagStatus(note.value))
        elif run := self.named(note.node):
            self._on_node_note(run, note)
            self._settle()

    def on_jobs_ended(self, run: NodeRun) -> None:
        if run.state is State.SUBMITTED:
            if not run.attempt.job_return:
                self.lines.append(f"Node {run.node.name} job completed")
            self._after_jobs(run)
            self._settle()

    def stop(self, status: DagStatus) -> None:
        if not self.is_over:
            self.status = status
            self.lines.append("Aborting DAG...")
            self._end()
        elif status is DagStatus.RM and not self.is_finished:
            self.status = status

    def _begin(self) -> None:
        done = [run for run in self.runs.values() if run.node.is_done]
        self._freed += [run for run in self.runs.values() if not run.waiting and run is not self.final]
        for run in done:
            self._succeed(run)
        self.lines.append(f"Number of pre-completed nodes: {len(done)}")
        self._settle()

    def _settle(self) -> None:
        """A loop and not a recursion, since a chain of NOOP nodes may be as long as the DAG."""
        while self._freed:
            if (run := self._freed.popleft()).state is State.NOT_READY and not self.is_over:
                self._start(run)
        if not self.is_over and not any(self.counts[state] for state in UNDER_WAY):
            self._end()

    def _end(self) -> None:
        self.is_over = True
        for run in self.runs.values():
            if run.state in UNDER_WAY:
                self.move(run, State.NOT_READY)
                run.detail = "The DAG ended first"
        if self.final:
            self.lines.append("Starting final node...")
            self._start(self.final)

    def _start(self, run: NodeRun) -> None:
        run.attempt, run.detail, run.culprit = Attempt(), "", ""
        if "PRE" in run.node.scripts:
            self.move(run, State.PRERUN)
        else:
            self._after_pre(run)

    def _on_node_note(self, run: NodeRun, note: Note) -> None:
        name, attempt = run.node.name, run.attempt
        if note.kind == notes.PRE and run.state is State.PRERUN:
            self._on_pre(run, note)
        elif note.kind == notes.SKIP and run.state is State.PRERUN:
            self.lines.append(f"PRE_SKIP return value {run.node.pre_skip}: node {name} is skipped, and done")
            self._succeed(run)
        elif note.kind == notes.POST and run.state is State.POSTRUN and note.cluster == attempt.last_job[0]:
            outcome = describe_exit(note.value) if note.value else "completed successfully."
            self.lines.append(f"POST Script of node {name} {outcome}")
            run.detail = f"{run.detail} and POST Script {outcome}".removeprefix(" and ")
            self._conclude(run, note.value)
        elif (
            note.kind == notes.UNSUBMITTED
            and run.state in (State.READY, State.SUBMITTED)
            and not attempt.clusters
        ):
            attempt.job_return, run.detail = SUBMIT_FAILED, NOT_SUBMITTED + note.text
            self._after_jobs(run)

    def _on_pre(self, run: NodeRun, note: Note) -> None:
        node, run.attempt.pre_return = run.node, note.value
        if note.value:
            self.lines.append(f"PRE Script of Job {node.name} {describe_exit(note.value)}")
            run.detail = f"PRE Script {describe_exit(note.value)}" + (note.text and f": {note.text}")
        else:
            self.lines.append(f"PRE Script of node {node.name} completed successfully.")
        if note.value == node.abort_on:
            self._conclude(run, note.value)
        elif not note.value:
            self._after_pre(run)
        elif self._always_run_post and "POST" in node.scripts:
            run.attempt.job_return = JOB_SKIPPED
            self.move(run, State.POSTRUN)
        else:
            self._conclude(run, note.value)

    def _after_pre(self, run: NodeRun) -> None:
        if run.node.is_noop or run.node.kind is Kind.JOIN:
            self._after_jobs(run)
        else:
            self.move(run, State.READY)

    def _after_jobs(self, run: NodeRun) -> None:
        if "POST" in run.node.scripts:
            self.move(run, State.POSTRUN)
        else:
            self._conclude(run, run.attempt.job_return)

    def _conclude(self, run: NodeRun, value: int) -> None:
        node = run.node
        may_retry = value != node.unless_exit and run.attempt.job_return != SUBMIT_FAILED
        if not value:
            self._succeed(run)
        elif run.retry < node.retries and may_retry and value != node.abort_on:
            run.retry += 1
            self.lines.append(f"Retrying node {node.name} (retry #{run.retry} of {node.retries})...")
            self._start(run)
        else:
            self._fail(run)
        if value == node.abort_on and not self.is_over:
            self.lines.append(f"Node {node.name} returned {value}, for which ABORT-DAG-ON is set")
            own = value if 0 <= value <= 255 else 1
            self.abort_status = own if node.abort_return is None else node.abort_return
            self.stop(DagStatus.ABORT)

    def _succeed(self, run: NodeRun) -> None:
        self.move(run, State.DONE)
        run.detail = run.culprit = ""
        for child in map(self.runs.__getitem__, run.node.children):
            child.waiting -= 1
            if not child.waiting:
                self._freed.append(child)

    def _fail(self, run: NodeRun) -> None:
        self.move(run, State.ERROR)
        if run.retry:
            run.detail += f" (after {run.retry} node retries)"
        if run.is_counted:
            self.failed.append(run)
            self.status = self.status or DagStatus.NODE_FAILED
        doomed = [run]
        while doomed:
            for child in map(self.runs.__getitem__, doomed.pop().node.children):
                if child.state is State.NOT_READY:
                    self.move(child, State.FUTILE)
                    child.detail = "Had an ancestor node fail"
                    doomed.append(child)
