"""The core's limits and policies, step by step."""

from kuntur.classad import ClassAd, quote
from kuntur.dagman import notes
from kuntur.dagman.core import DagCore, Policy, Setback
from kuntur.dagman.effects import Exit, Record, Remove, RunScript, Submit
from kuntur.dagman.reader import read_dag
from kuntur.eventlog import Event, LogEntry, format_event


class Flow:
    """A core with a nodes log. Each node's cluster is its place in `names`, from 1."""

    def __init__(self, names, more="", limits=None, **settings):
        self.names, policy = names.split(), Policy()
        policy.limits |= limits or {}
        vars(policy).update(settings)
        text = "".join(f"JOB {name} a.sub\n" for name in self.names) + more
        self.core = DagCore(read_dag(["x.dag"], read=lambda _: text), policy, "run", "100.0")

    def next(self, kind, now=0):
        self.core.advance(now)
        effects = self.core.take_effects()
        recorded = [effect.note for effect in effects if isinstance(effect, Record)]
        for note in recorded:
            self._log(notes.format_note(note, 0))
        return [effect for effect in effects if isinstance(effect, kind)] + (
            recorded and self.next(kind, now)
        )

    def accept(self, now=0):
        """The names of the nodes that it submits."""
        orders = self.next(Submit, now)
        for order in orders:
            self.core.on_submitted(order, [self.names.index(order.node.name) + 1])
            self.event(order.node.name, Event.SUBMIT, host="<h>")
        return [order.node.name for order in orders]

    def event(self, name, event, **details):
        ad = ClassAd({"DAGNodeName": quote(name)})
        self._log(format_event(event, self.names.index(name) + 1, 0, 0, ad, **details))

    def _log(self, text):
        self.core.on_entries([LogEntry(text.removesuffix("\n...\n"))])


def test_maxidle_lets_a_node_in_for_each_job_that_starts():
    flow = Flow("A B C D", limits={"idle": 2})
    assert (flow.accept(), flow.accept()) == (["A", "B"], [])
    flow.event("A", Event.EXECUTE, host="<h>")
    assert flow.accept() == ["C"]


def test_maxpre_and_maxpost_each_bound_their_own_scripts():
    scripts = "SCRIPT PRE ALL_NODES pre\nSCRIPT POST ALL_NODES post $RETURN"
    flow = Flow("A B C", scripts, {"PRE": 2, "POST": 1}, always_run_post=True)
    first = flow.next(RunScript)
    assert [order.node.name for order in first] == ["A", "B"]
    for order in first:
        flow.core.on_script_ended(order, 1, 0)
    assert [order.words for order in flow.next(RunScript)] == [["pre"], ["post", "-1004"]]


def test_a_node_that_is_held_too_often_is_removed():
    flow = Flow("A", most_holds=2)
    flow.accept()
    for removed in ([], [[1]]):
        flow.event("A", Event.HOLD)
        assert [order.clusters for order in flow.next(Remove)] == removed
        flow.event("A", Event.RELEASE)


def test_an_outage_uses_up_no_try_and_every_try_has_the_same_key():
    flow, keys = Flow("A", submit_attempts=2), set()
    for minute, setback in enumerate([Setback.OUTAGE] * 5 + [Setback.REFUSED] * 2):
        (order,) = flow.next(Submit, 60 * minute)
        keys.add(order.key)
        flow.core.on_submit_failed(order, setback, "no room", 60 * minute)
    (sweep,) = flow.next(Remove, 600)
    flow.core.on_removal_answered(sweep, True, 600)
    assert [order.status for order in flow.next(Exit, 600)] == [1]
    assert len(keys) == 1 and flow.core.ledger.failed[0].detail == "Job submit failed: no room"


def test_a_node_whose_submission_went_unanswered_keeps_its_place_under_maxjobs():
    flow = Flow("A B", "SCRIPT PRE B pre\nPRIORITY B 9", {"jobs": 1})
    flow.core.advance(0)
    script, order = flow.core.take_effects()
    flow.core.on_submit_failed(order, Setback.OUTAGE, "no answer", 0)
    flow.core.on_script_ended(script, 0, 0)
    assert (flow.accept(), flow.accept(60)) == ([], ["A"])


def test_the_log_of_an_earlier_life_puts_the_nodes_in_the_order_in_which_they_got_ready():
    flow = Flow("A B", "SCRIPT PRE A pre", {"jobs": 1})
    flow._log(notes.format_note(notes.Note(notes.PRE, "A", 0), 0))
    assert flow.accept() == ["B"]


def test_a_factory_that_is_removed_between_two_of_its_jobs_fails_its_node():
    flow = Flow("A")
    flow.event("A", Event.CLUSTER_SUBMIT, host="<h>")
    flow.event("A", Event.CLUSTER_REMOVE, jobs=3)
    assert flow.core.ledger.failed[0].detail.endswith("was removed before it was made")


def test_a_node_is_judged_by_the_success_exit_code_of_its_job():
    flow = Flow("A B C", "SCRIPT POST C post $RETURN")
    flow.accept()
    for cluster, code in enumerate((3, 0, 3), 1):
        ended = format_event(Event.TERMINATE, cluster, 0, 0, ClassAd({"ExitCode": str(code)}))
        flow._log(ended.removesuffix("...\n") + "\tSuccessExitCode 3\n...\n")
    assert [run.node.name for run in flow.core.ledger.failed] == ["B"]
    assert [order.words for order in flow.next(RunScript)] == [["post", "3"]]


def test_a_chain_of_noop_nodes_may_be_longer_than_the_stack():
    chain = "".join(f"JOB n{at} a.sub NOOP\nPARENT n{at} CHILD n{at + 1}\n" for at in range(5000))
    assert Flow("n5000", chain).accept() == ["n5000"]
