"""Following the nodes' jobs through their events, until a node has none left."""

from __future__ import annotations

import re

from kuntur.dagman import notes
from kuntur.dagman.states import JOB_REMOVED, ZERO_IS_NO_SUCCESS, DagStatus, State, describe_exit
from kuntur.eventlog import Event
from kuntur.jobs.codes import Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.ledger import Ledger
    from kuntur.dagman.states import NodeRun
    from kuntur.eventlog import LogEntry

# Each event's name in the debug log, which programs parse, and the status that it leaves a job in.
_EVENTS: dict[int, tuple[str, Status | None]] = {
    Event.SUBMIT: ("SUBMIT", Status.IDLE),
    Event.EXECUTE: ("EXECUTE", Status.RUNNING),
    Event.EVICT: ("JOB_EVICTED", Status.IDLE),
    Event.TERMINATE: ("JOB_TERMINATED", Status.COMPLETED),
    Event.SHADOW_EXCEPTION: ("SHADOW_EXCEPTION", Status.IDLE),
    Event.ABORT: ("JOB_ABORTED", Status.REMOVED),
    Event.SUSPEND: ("JOB_SUSPENDED", None),
    Event.RESUME: ("JOB_UNSUSPENDED", None),
    Event.HOLD: ("JOB_HELD", Status.HELD),
    Event.RELEASE: ("JOB_RELEASED", Status.IDLE),
    Event.POST_SCRIPT: ("POST_SCRIPT_TERMINATED", None),
    Event.RECONNECT_FAILED: ("JOB_RECONNECT_FAILED", Status.IDLE),
    Event.PRE_SKIP: ("PRESKIP", None),
    Event.CLUSTER_SUBMIT: ("CLUSTER_SUBMIT", None),
    Event.CLUSTER_REMOVE: ("CLUSTER_REMOVE", None),
}
_FACTORY_SIZE = re.compile(r"Materialized (\d{1,10}) jobs .*\tComplete")
_SUCCESS_CODE = re.compile(r"\n\tSuccessExitCode (\d{1,10})\b")


class Jobs:
    """The schedd logs all of a submission's jobs before any of them ends, so a count of them is enough."""

    def __init__(self, ledger: Ledger, own_job: str) -> None:
        self.counts = [0] * 8  # by status
        self.submitted = self.succeeded = 0
        self.by_cluster: dict[int, NodeRun] = {}
        self.unseen: dict[NodeRun, None] = {}  # sent to the schedd, and not yet in the log
        self.spoilt: dict[NodeRun, None] = {}  # one of whose jobs failed, so that the others are of no use
        self.newly_held: list[NodeRun] = []
        self._ledger = ledger
        self._own_removal = f"job {own_job} was removed, and its OtherJobRemoveRequirements"

    def on_entry(self, entry: LogEntry) -> None:
        if note := notes.read_note(entry):
            self._tell(entry, note.node)
            if note.kind == notes.LOST:
                self._on_lost(note.cluster, note.value)
            else:
                self._ledger.on_note(note)
        elif entry.code in _EVENTS and (run := self.by_cluster.get(entry.cluster) or self._adopt(entry)):
            self._tell(entry, run.node.name)
            self._on_event(run, entry)
            self._check_end(run)

    def _tell(self, entry: LogEntry, node: str) -> None:
        if entry.code in _EVENTS:
            date, time = [*entry.text.split(" ", 4)[2:4], "", ""][:2]
            event, job = _EVENTS[entry.code][0], f"{entry.cluster}.{entry.proc}.0"
            self._ledger.lines.append(
                f"Event: ULOG_{event} for HTCondor Node {node} ({job})"
                f" {{{date[5:7]}/{date[8:]}/{date[2:4]} {time}}}"
            )

    def _adopt(self, entry: LogEntry) -> NodeRun | None:
        run = self._ledger.named(entry.node) if entry.code in (Event.SUBMIT, Event.CLUSTER_SUBMIT) else None
        if run is None or run.state not in (State.READY, State.SUBMITTED):
            return None
        self._ledger.move(run, State.SUBMITTED)
        self.unseen.pop(run, None)
        self.by_cluster[entry.cluster] = run
        run.attempt.clusters.append(entry.cluster)
        if entry.code == Event.CLUSTER_SUBMIT:
            run.attempt.factories[entry.cluster] = 0
        return run

    def _on_event(self, run: NodeRun, entry: LogEntry) -> None:
        attempt, job, status = run.attempt, (entry.cluster, entry.proc), _EVENTS[entry.code][1]
        if entry.code == Event.CLUSTER_REMOVE:
            size = _FACTORY_SIZE.search(entry.text)
            self._on_factory_ended(run, entry.cluster, int(size[1]) if size else 0)
        elif entry.code == Event.SUBMIT and job not in attempt.jobs:
            attempt.jobs[job], attempt.last_job = Status.IDLE, job
            attempt.job_count += 1
            if entry.cluster in attempt.factories:
                attempt.factories[entry.cluster] += 1
            self.counts[Status.IDLE] += 1
            self.submitted += 1
        elif status is None or job not in attempt.jobs:
            return
        elif status is Status.COMPLETED:
            value = entry.exit_code if entry.exit_signal is None else -entry.exit_signal
            if value is not None:
                # A POST script is given the status as it is, and decides for itself.
                given = None if "POST" in run.node.scripts else _SUCCESS_CODE.search(entry.text)
                self._on_exit(run, job, value, int(given[1]) if given else 0)
        elif status is Status.REMOVED:
            if (entry.reason or "").startswith(
                self._own_removal
            ):  # this can come ahead of DAGMan's own signal
                self._ledger.stop(DagStatus.RM)
            self._on_removed(run, job, f"was removed: {entry.reason}")
        elif status is Status.HELD:
            self._set(run, job, status)
            attempt.holds += 1
            self.newly_held.append(run)
            self._ledger.lines.append(f"  Hold reason: {entry.reason}")
        elif attempt.jobs[job] is not Status.HELD or entry.code == Event.RELEASE:
            self._set(run, job, status)

    def _set(self, run: NodeRun, job: tuple[int, int], status: Status) -> None:
        jobs = run.attempt.jobs
        self.counts[jobs[job]] -= 1
        self.counts[status] += 1
        self._ledger.changes += 1
        if status in (Status.COMPLETED, Status.REMOVED):
            del jobs[job]
        else:
            jobs[job] = status

    def _on_exit(self, run: NodeRun, job: tuple[int, int], value: int, success: int) -> None:
        self._set(run, job, Status.COMPLETED)
        self.succeeded += value == success
        codes = run.attempt.exit_codes
        codes[value] = codes.get(value, 0) + 1
        outcome = "completed successfully" if value == success else describe_exit(value)
        self._ledger.lines.append(f"Node {run.node.name} job proc ({job[0]}.{job[1]}.0) {outcome}.")
        if value != success:
            self._blame(run, job, value or ZERO_IS_NO_SUCCESS, outcome)

    def _on_removed(self, run: NodeRun, job: tuple[int, int], outcome: str) -> None:
        self._set(run, job, Status.REMOVED)
        run.attempt.removed += 1
        self._blame(run, job, JOB_REMOVED, outcome)

    def _blame(self, run: NodeRun, job: tuple[int, int], value: int, outcome: str) -> None:
        if not run.attempt.job_return and run.state is State.SUBMITTED:
            run.attempt.job_return, run.culprit = value, f"{job[0]}.{job[1]}"
            run.detail = f"Job proc ({run.culprit}.0) {outcome}"
            self.spoilt[run] = None

    def _on_lost(self, cluster: int, size: int) -> None:
        if run := self.by_cluster.get(cluster):
            outcome = "left the queue, and the nodes log does not say how"
            for job in [job for job in run.attempt.jobs if job[0] == cluster]:
                self._on_removed(run, job, outcome)
            self._on_factory_ended(run, cluster, size)
            self._check_end(run)

    def _on_factory_ended(self, run: NodeRun, cluster: int, size: int) -> None:
        """`size` is how many jobs it was to make, or 0 if that is not known."""
        made = run.attempt.factories.pop(cluster, None)
        if made is not None and not 0 < size <= made:
            self._blame(run, (cluster, made), JOB_REMOVED, "was removed before it was made")

    def _check_end(self, run: NodeRun) -> None:
        if not run.attempt.jobs and not run.attempt.factories:
            self.spoilt.pop(run, None)
            for cluster in run.attempt.clusters:
                self.by_cluster.pop(cluster, None)
            self._ledger.on_jobs_ended(run)
