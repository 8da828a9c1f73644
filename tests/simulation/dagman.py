"""A model of DAGMan's shell around the real core, with the laws of a workflow."""

from collections import Counter
from functools import partial

from kuntur.dagman import effects, notes
from kuntur.dagman.core import DagCore, Policy, Setback
from kuntur.dagman.reader import read_dag
from kuntur.errors import KunturError
from kuntur.eventlog import Event, LogEntry
from kuntur.schedd.actions import ActRequest
from kuntur.schedd.admission import ClusterRequest, SubmitRequest
from kuntur.schedd.effects import LogFile
from kuntur.wire.access import Caller
from simulation import settings
from simulation.process import Process
from simulation.users import Job, call
from simulation.world import Violation

SUBMITTED_ONCE = "no node is submitted twice"
IN_ORDER = "a node waits for its parents"
WITHIN_LIMITS = "a DAG keeps to its limits"
TRUE_OUTCOME = "a DAG reports what happened"

OWNER = "carol"
LOOK_SECONDS = 0.2
QUEUE_CHECK_SECONDS = 5.0
SCRIPT_SECONDS = 0.1


class Try:
    """One submission of a node, in the place of a user's."""

    def __init__(self, dagman, order):
        self.schedd, self.caller = dagman.schedd, dagman.caller
        self.node, self.retry = order.node.name, order.retry
        self.plan = dagman.plan_of(self.node, self.retry)
        self.jobs = [Job(self, proc) for proc in range(self.plan.count)]
        self.is_acknowledged = False
        self._dagman, self._cluster = dagman, None

    @property
    def cluster(self):
        return self._cluster

    @cluster.setter
    def cluster(self, number):
        self._cluster = number
        self._dagman.on_stored(self)

    @property
    def has_succeeded(self):
        return not self.plan.failures and all(job.recorded[Event.TERMINATE] for job in self.jobs)

    @property
    def has_ended(self):
        return all(
            job.recorded[Event.TERMINATE] or job.recorded[Event.ABORT] or job.in_history for job in self.jobs
        )


class Dagman(Process):
    """It runs on its schedd's host. `plan_of(node, retry)` says how a node's jobs behave.

    A PRE script succeeds, and a POST script passes its job's status on.
    """

    def __init__(self, pool, schedd, text, plan_of, most_nodes=0):
        super().__init__(pool, schedd.host, "dagman")
        self.schedd, self.plan_of, self.caller = schedd, plan_of, Caller(OWNER, settings.DOMAIN, schedd.name)
        self.tries = []  # those that the schedd has stored
        self.status = self.rescued = None
        self.lives = 0
        self._text, self._most_nodes = text, most_nodes
        self._dag = self._read_dag()
        self._log, self._events_taken = [], 0
        pool.unfinished.append(lambda: ["the DAG has not ended"] * (self.status is None))

    def begin(self):
        self.lives += 1
        policy = Policy()
        policy.limits["jobs"] = self._most_nodes
        self.core = DagCore(self._read_dag(), policy, "run", "0.0")
        self._entries_read, self._scripts = 0, []
        if self.status is None:
            self._look()
            self._check_queue()

    def on_time(self):
        self._read_log()
        self.core.advance(self.host.now().steady)
        for line in self.core.take_lines():
            self.world.note(self, line)
        for effect in self.core.take_effects():
            self.may_crash_here()
            self._perform(effect)
            self.after(0, self.on_time)
        self.wake_by(self.core.next_deadline())

    def _read_dag(self):
        return read_dag(["flow.dag"], read=lambda _: self._text)

    def _look(self):
        if self.status is None:
            self.after(self.world.about(LOOK_SECONDS), self._look)
            self.on_time()

    def _tell(self, event, *arguments):
        event(*arguments)
        self.on_time()

    # The nodes log: the schedd's events and DAGMan's notes, in the order in which they were written

    def _take_events(self):
        events = self.schedd.disk.read(LogFile(OWNER, "/jobs.log")).decode().split("\n...\n")[:-1]
        self._log += map(LogEntry, events[self._events_taken :])
        self._events_taken = len(events)

    def _read_log(self):
        self._take_events()
        entries = self._log[self._entries_read :]
        shown = {entry.cluster for entry in entries if entry.code == Event.SUBMIT}
        for each in self.tries:
            # The log answers for a reply that was lost, to DAGMan and to the user who releases its jobs.
            each.is_acknowledged |= each.cluster in shown
        self.core.on_entries(entries)
        self._entries_read = len(self._log)

    # Effects

    def _perform(self, effect):
        match effect:
            case effects.Submit():
                self._ask(partial(self.schedd.new_cluster, self.caller), partial(self._on_reserved, effect))
            case effects.Record():
                self._take_events()
                self._log.append(LogEntry(notes.format_note(effect.note, 0).removesuffix("\n...\n")))
            case effects.RunScript():
                self._scripts.append(effect)
                value = int(effect.when == "POST" and effect.words[1] != "0")
                self.after(self.world.about(SCRIPT_SECONDS), self._end_script, effect, value)
            case effects.KillScripts():
                for script in self._scripts:
                    self.after(0, self._end_script, script, -9)
            case effects.Remove():
                self._ask(partial(self._remove, effect), partial(self._on_removal_answered, effect))
            case effects.WriteRescue():
                runs = self.core.ledger.runs.values()
                self.rescued = {run.node.name for run in runs if run.is_counted and run.state.name == "DONE"}
            case effects.Exit():
                self._check_outcome(effect.status)
                self.status = effect.status

    def _ask(self, operation, on_reply):
        life = self.life
        call(self.schedd, operation, lambda reply: self.life == life and self.after(0, on_reply, reply))

    def _end_script(self, order, value):
        if order in self._scripts:
            self._scripts.remove(order)
            self._tell(self.core.on_script_ended, order, value, self.host.now().steady)

    def _on_reserved(self, order, cluster):
        if cluster is None:
            self._on_answer(order, None)
            return
        attempt = self.pool.submissions_by_key.setdefault(order.key, Try(self, order))
        built = settings.built_cluster(attempt.plan.description)
        ad = built["ad"] | {"ClusterId": str(cluster), "DAGNodeName": f'"{order.node.name}"'}
        request = SubmitRequest(order.key, [ClusterRequest(cluster, ad, built["jobs"], built["factory"])])
        self._ask(partial(self.schedd.submit, self.caller, request), partial(self._on_answer, order))

    def _on_answer(self, order, reply):
        if reply is None or isinstance(reply, KunturError):
            setback = Setback.OUTAGE if reply is None else Setback.REFUSED
            self._tell(self.core.on_submit_failed, order, setback, str(reply), self.host.now().steady)
            return
        attempt = self.pool.submissions_by_key[order.key]
        attempt.is_acknowledged = True
        self.pool.laws.on_submission_acknowledged(attempt, reply)
        self._tell(self.core.on_submitted, order, [reply])

    def _remove(self, order, reply):
        chosen = [each for each in self.tries if each.cluster in order.clusters or not order.clusters]
        for job in (job for each in chosen for job in each.jobs):
            job.removal_asked = True
        ids = [str(each.cluster) for each in chosen] or ["0"]
        self.schedd.act(self.caller, ActRequest(ids=ids, action="remove"), reply)

    def _on_removal_answered(self, order, reply):
        self._tell(self.core.on_removal_answered, order, isinstance(reply, Counter), self.host.now().steady)

    def _check_queue(self):
        if self.status is not None:
            return
        self.after(QUEUE_CHECK_SECONDS, self._check_queue)
        if self.schedd.responds:
            gone = set(self.core.expected_clusters()) - self.schedd.core.queue.clusters.keys()
            self._read_log()
            sizes = {each.cluster: each.plan.count for each in self.tries if each.cluster in gone}
            self._tell(self.core.on_clusters_gone, sizes)

    # Laws

    def on_stored(self, new):
        earlier = [each for each in self.tries if each.node == new.node]
        if any(each.retry >= new.retry or not each.has_ended for each in earlier):
            raise Violation(SUBMITTED_ONCE, f"retry {new.retry} of {new.node} is not its turn")
        if any(each.has_succeeded and not _was_forced(each) for each in earlier):
            raise Violation(SUBMITTED_ONCE, f"{new.node} is submitted again after it succeeded")
        if unfinished := set(self._dag.nodes[new.node].parent_names()) - self._succeeded():
            raise Violation(IN_ORDER, f"{new.node} is submitted before {sorted(unfinished)} succeeded")
        self.tries.append(new)
        self.pool.jobs += new.jobs
        if 0 < self._most_nodes < sum(not each.has_ended for each in self.tries):
            raise Violation(WITHIN_LIMITS, f"{new.node} is one too many")

    def _succeeded(self):
        return {each.node for each in self.tries if each.has_succeeded}

    def _check_outcome(self, status):
        done = self.rescued if status else set(self._dag.nodes)
        doubtful = {each.node for each in self.tries if _was_forced(each)}
        if not self._succeeded() - doubtful <= done <= self._succeeded():
            raise Violation(
                TRUE_OUTCOME, f"it counts {sorted(done)} done, and {sorted(self._succeeded())} are"
            )


def _was_forced(attempt):
    """A removal by force may take a job away ahead of its last event."""
    return any(job.removal_forced for job in attempt.jobs)
