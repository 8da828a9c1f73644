"""What to start, and when to stop. No I/O and no clock: `now` is steady seconds.

After a start, and before the first `advance`, give `on_entries` all that the nodes log holds, and
`on_found_in_queue` each node that has jobs in the queue.
"""

from __future__ import annotations

import heapq
from collections import deque
from enum import Enum
from itertools import count

from kuntur.dagman import macros, notes
from kuntur.dagman.effects import Effect, Exit, KillScripts, Record, Remove, RunScript, Submit, WriteRescue
from kuntur.dagman.graph import Kind
from kuntur.dagman.jobs import Jobs
from kuntur.dagman.ledger import Ledger
from kuntur.dagman.notes import Note
from kuntur.dagman.ready import ReadyLine
from kuntur.dagman.states import DagStatus, State
from kuntur.jobs.codes import Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from kuntur.dagman.graph import Dag
    from kuntur.dagman.states import NodeRun
    from kuntur.eventlog import LogEntry

SUBMISSIONS_AT_ONCE = 50
OUTAGE_PAUSE_SECONDS = 1.0
SHORTEST_DEFERRAL_SECONDS = 0.1
LONGEST_SUBMIT_PAUSE_SECONDS = 60.0


class Setback(Enum):
    """Why a submission failed, with the first pause before the next try. Each pause doubles the last."""

    FAULTY = 0.1  # the node's own files, which may be a moment late on a network disk
    REFUSED = 1.0
    OUTAGE = 0.0  # the schedd is away: no try is used up


class Policy:
    """A limit of 0 is none."""

    def __init__(self) -> None:
        self.limits = dict.fromkeys(("jobs", "idle", "PRE", "POST", "HOLD"), 0)
        self.always_run_post = self.depth_first = self.retry_first = False
        self.submit_attempts = 6
        self.submit_delay = 0.0
        self.most_holds = 0


class DagCore:
    def __init__(self, dag: Dag, policy: Policy, run_id: str, own_job: str) -> None:
        """`run_id` is the same in every life of one run. `own_job` is DAGMan's, as cluster.proc."""
        self.policy = policy
        self.ledger = Ledger(dag, always_run_post=policy.always_run_post)
        self.jobs = Jobs(self.ledger, own_job)
        self.is_halted = False
        self.scripts_running = dict.fromkeys(("PRE", "POST", "HOLD"), 0)
        self._run_id, self._own_cluster = run_id, int(own_job.partition(".")[0])
        self._lines = {state: ReadyLine(state) for state in (State.PRERUN, State.READY, State.POSTRUN)}
        self._hold_scripts: deque[NodeRun] = deque()
        self._timers: list[tuple[float, int, NodeRun, State]] = []
        self._timer_numbers = count()
        self._removals: list[Remove] = []  # to be asked for
        self._effects: list[Effect] = []
        self._submitting = 0
        self._paused_until: float | None = None
        self._is_recovering = True
        self._is_stopping = self._is_sweeping = self._is_swept = self._has_exited = False

    @property
    def has_succeeded(self) -> bool:
        """With nothing left to resume: a FINAL node can give the status 0 to a DAG whose nodes failed."""
        return self.ledger.is_finished and not self.ledger.exit_status and not self._needs_rescue()

    def take_effects(self) -> list[Effect]:
        effects, self._effects = self._effects, []
        return effects

    def take_lines(self) -> list[str]:
        lines, self.ledger.lines = self.ledger.lines, []
        return lines

    def next_deadline(self) -> float | None:
        deadlines = [self._timers[0][0]] if self._timers else []
        return min(
            deadlines if self._paused_until is None else [*deadlines, self._paused_until], default=None
        )

    # Events

    def on_entries(self, entries: Iterable[LogEntry]) -> None:
        for entry in entries:
            self.jobs.on_entry(entry)

    def on_found_in_queue(self, name: str, retry: int) -> None:
        """After a start: this node has jobs, which the log may not show yet."""
        if (run := self.ledger.named(name)) and run.state is State.READY and run.retry == retry:
            run.attempt.may_be_queued = True

    def on_removed(self) -> None:
        """DAGMan's own job was removed."""
        self._stop(DagStatus.RM)

    def on_submitted(self, order: Submit, clusters: list[int]) -> None:
        self._submitting -= 1
        self.ledger.lines += [f"\tassigned HTCondor ID ({cluster}.0.0)" for cluster in clusters]
        if run := self._still_unseen(order):
            run.attempt.acknowledged = clusters

    def on_submit_failed(self, order: Submit, setback: Setback, why: str, now: float) -> None:
        self._submitting -= 1
        if not (run := self._still_unseen(order)):
            return
        self.ledger.lines.append(f"ERROR: submit attempt failed for node {run.node.name}: {why}")
        run.attempt.submit_failures += setback is not Setback.OUTAGE
        tries = run.attempt.submit_failures
        if tries >= self.policy.submit_attempts:
            self.ledger.lines.append(f"Job submit failed after {tries} {'try' if tries == 1 else 'tries'}.")
            self._give_up(run, why)
            return
        del self.jobs.unseen[run]
        self.ledger.move(run, State.READY)
        if setback is Setback.OUTAGE:
            run.attempt.may_be_queued = True
            self._paused_until = now + OUTAGE_PAUSE_SECONDS
        else:
            self._defer(run, now + min(setback.value * 2 ** min(tries - 1, 20), LONGEST_SUBMIT_PAUSE_SECONDS))

    def on_script_ended(self, order: RunScript, value: int, now: float, why: str = "") -> None:
        """`value` is minus a signal. `why` says why the script could not be started."""
        self.scripts_running[order.when] -= 1
        run, script = self.ledger.runs[order.node], order.script
        if why:
            self.ledger.lines.append(f"ERROR: {order.when} script of node {run.node.name}: {why}")
        if order.when == "HOLD" or run.state not in (State.PRERUN, State.POSTRUN):
            return
        if value == script.defer_status:
            self.ledger.lines.append(f"Deferring {order.when} script of node {run.node.name}")
            self._defer(run, now + max(script.defer_seconds, SHORTEST_DEFERRAL_SECONDS))
        elif order.when == "POST":
            self._record(Note(notes.POST, run.node.name, value, cluster=run.attempt.last_job[0]))
        else:
            self._record(
                Note(notes.SKIP if value == run.node.pre_skip else notes.PRE, run.node.name, value, why)
            )

    def on_removal_answered(self, order: Remove, is_done: bool, now: float) -> None:
        if not is_done:
            self._removals.append(order)
            self._paused_until = now + OUTAGE_PAUSE_SECONDS
        elif not order.clusters:
            self._is_swept = True

    def expected_clusters(self) -> list[int]:
        """Those that should be in the queue."""
        acknowledged = (cluster for run in self.jobs.unseen for cluster in run.attempt.acknowledged)
        runs = set(self.jobs.by_cluster.values())
        with_jobs = {cluster for run in runs for cluster, _ in run.attempt.jobs}
        return sorted(with_jobs.union(acknowledged, *(run.attempt.factories for run in runs)))

    def on_clusters_gone(self, clusters: Mapping[int, int]) -> None:
        """They were not in the queue, and the log has been read since. Each has its size, or 0.

        A factory's last event may still come. For any other, no end will.
        """
        for cluster, run in self.jobs.by_cluster.items():
            if cluster in clusters:
                self._record(Note(notes.LOST, run.node.name, clusters[cluster], cluster=cluster))
        for run in list(self.jobs.unseen):
            if any(cluster in clusters for cluster in run.attempt.acknowledged):
                self._give_up(run, "its jobs left the queue, and wrote nothing in the nodes log")

    # Decisions

    def advance(self, now: float) -> None:
        if self._has_exited:
            return
        if self._paused_until is not None and now >= self._paused_until:
            self._paused_until = None
        self._line_up(now)
        self._look_after_jobs()
        if self.ledger.is_over:
            self._sweep()
        if self._paused_until is None:
            self._effects += self._removals
            self._removals = []
        if self._is_swept if self.ledger.is_over else not self._is_stopping:
            self._start_scripts()
            self._submit(now)
        self._consider_leaving()

    def _line_up(self, now: float) -> None:
        ledger, policy = self.ledger, self.policy
        while self._timers and self._timers[0][0] <= now:
            _, _, run, state = heapq.heappop(self._timers)
            if run.state is state:
                run.is_busy = False
                ledger.wanting.append(run)
        # By each one's latest move, so that the line is the same when the log is read again after a crash.
        for run in reversed(dict.fromkeys(reversed(ledger.wanting))):
            if run.state is State.READY:
                group = run.node.category if run.node.category in ledger.dag.throttles else ""
                in_front = policy.depth_first or (policy.retry_first and run.retry > 0)
                self._lines[run.state].add(run, group, in_front=in_front or run.attempt.submit_failures > 0)
            elif run.state in self._lines:
                self._lines[run.state].add(run)
        ledger.wanting.clear()

    def _look_after_jobs(self) -> None:
        jobs = self.jobs
        for run in jobs.newly_held:
            if "HOLD" in run.node.scripts and not self._is_recovering:
                self._hold_scripts.append(run)
            if 0 < self.policy.most_holds <= run.attempt.holds and run.attempt.jobs:
                reason = f"its jobs were held {run.attempt.holds} times (DAGMAN_MAX_JOB_HOLDS)"
                self._removals.append(Remove(run.attempt.clusters, reason))
        for run in jobs.spoilt:
            self._removals.append(Remove(run.attempt.clusters, f"job {run.culprit} of the same node failed"))
        jobs.newly_held.clear()
        jobs.spoilt.clear()
        self._is_recovering = False

    def _sweep(self) -> None:
        """Clear away what is still running, once no submission can slip in behind the removal."""
        if self._is_sweeping or self._submitting:
            return
        self._is_sweeping, ledger = True, self.ledger
        self.jobs.unseen.clear()
        if ledger.status is DagStatus.OK and not any(
            run.node.kind is Kind.SERVICE for run in ledger.runs.values()
        ):
            self._is_swept = True
            return
        self._hold_scripts.clear()
        self._effects.append(KillScripts())
        if self._needs_rescue():
            self._effects.append(WriteRescue())
        self._removals.append(Remove([], "its DAG has ended"))

    def _start_scripts(self) -> None:
        for when, state in (("POST", State.POSTRUN), ("PRE", State.PRERUN)):
            if when == "POST" or not self._is_held_back():
                while self._has_room(when, self.scripts_running[when]) and (run := self._lines[state].take()):
                    run.is_busy = True
                    self._run_script(run, when)
        while self._hold_scripts and self._has_room("HOLD", self.scripts_running["HOLD"]):
            self._run_script(self._hold_scripts.popleft(), "HOLD")

    def _run_script(self, run: NodeRun, when: str) -> None:
        self.scripts_running[when] += 1
        self.ledger.lines.append(f"Running {when} script of Node {run.node.name}...")
        words = macros.script_words(run, when, self.ledger, self._own_cluster)
        self._effects.append(RunScript(run.node, when, run.node.scripts[when], words))

    def _submit(self, now: float) -> None:
        ledger = self.ledger
        throttles, in_use = ledger.dag.throttles, ledger.submitted_by_category
        while self._may_submit():
            run = self._lines[State.READY].take(lambda name: not name or in_use[name] < throttles[name])
            if run is None:
                return
            ledger.move(run, State.SUBMITTED)
            self.jobs.unseen[run] = None
            self._submitting += 1
            ledger.lines.append(f"Submitting HTCondor Node {run.node.name} job(s)...")
            key = f"{self._run_id} {run.retry} {run.node.name}"
            self._effects.append(Submit(run.node, run.retry, key, macros.submit_macros(run, ledger)))
            if self.policy.submit_delay:
                self._paused_until = now + self.policy.submit_delay

    def _may_submit(self) -> bool:
        if self._submitting >= SUBMISSIONS_AT_ONCE or self._paused_until is not None or self._is_held_back():
            return False
        idle = self.jobs.counts[Status.IDLE] + self.jobs.counts[Status.HELD] + len(self.jobs.unseen)
        has_room = self._has_room("idle", idle) and self._has_room(
            "jobs", self.ledger.counts[State.SUBMITTED]
        )
        return has_room or self.ledger.is_over

    def _consider_leaving(self) -> None:
        ledger = self.ledger
        if self._submitting or any(self.scripts_running.values()):
            return
        if ledger.is_finished and self._is_swept:
            self._has_exited = True
            if ledger.final and self._needs_rescue():
                self._effects.append(WriteRescue())
            self._effects.append(Exit(ledger.exit_status))
        elif self._is_held_back() and not ledger.counts[State.SUBMITTED] and not ledger.counts[State.POSTRUN]:
            self._stop(DagStatus.HALTED)

    def _needs_rescue(self) -> bool:
        return self.ledger.status is not DagStatus.OK and self.ledger.abort_status != 0

    def _is_held_back(self) -> bool:
        return self.is_halted and not self.ledger.is_over

    def _has_room(self, limit: str, used: int) -> bool:
        return not 0 < self.policy.limits[limit] <= used

    def _stop(self, status: DagStatus) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            self._record(Note(notes.STOP, value=status.value))

    def _record(self, note: Note) -> None:
        self._effects.append(Record(note))

    def _give_up(self, run: NodeRun, why: str) -> None:
        del self.jobs.unseen[run]
        self._record(Note(notes.UNSUBMITTED, run.node.name, text=why))

    def _defer(self, run: NodeRun, until: float) -> None:
        run.is_busy = True
        heapq.heappush(self._timers, (until, next(self._timer_numbers), run, run.state))

    def _still_unseen(self, order: Submit) -> NodeRun | None:
        """The log may have outrun the reply, even as far as the next retry."""
        run = self.ledger.runs[order.node]
        is_current = run in self.jobs.unseen and run.retry == order.retry and run.state is State.SUBMITTED
        return run if is_current else None
