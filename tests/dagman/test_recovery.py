"""Whatever stops DAGMan, it carries on, and submits no node twice."""

import contextlib
import os
import signal

import pytest
from dagman.flows import logged, node_ads, nodes, start, status
from desk import Status
from pool import until

CHAIN = nodes("A B C") + "PARENT A CHILD B\nPARENT B CHILD C\n"


def at_b(desk, more=""):
    desk.script("B.sh", desk.gate())
    flow = start(desk, CHAIN + more)
    desk.written("trace", 2)
    return flow


def assert_each_submitted_once(desk, flow):
    assert status(desk, flow) == 0
    assert [ad["DAGNodeName"] for ad in node_ads(desk, flow)] == ["A", "B", "C"]
    assert not desk.exists("flow.dag.lock")


@pytest.mark.parametrize(("victim", "number"), [("schedd", signal.SIGKILL), ("dagman", signal.SIGTERM)])
def test_a_dag_outlives_a_kill(desk, victim, number):
    desk.script("pre.sh", "echo ran >> pre")
    flow = at_b(desk, "SCRIPT PRE B pre.sh")
    os.kill(desk.pid(victim), number)
    desk.open()
    logged(desk, "RECOVERY mode")
    assert_each_submitted_once(desk, flow)
    assert (desk.lines("trace"), desk.lines("pre")) == (["A", "B", "C"], ["ran"])


def test_a_dag_outlives_the_death_of_every_process(desk):
    flow = at_b(desk)
    family = desk.family()
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    desk.master.wait()
    desk.open()
    desk.start()
    assert_each_submitted_once(desk, flow)


def test_a_held_dag_keeps_its_place_even_if_its_file_is_broken_meanwhile(desk):
    flow = at_b(desk)
    desk.run("condor_hold", str(flow))
    logged(desk, "Got SIGTERM")
    again = desk.run("condor_submit_dag", "-force", "flow.dag", check=False)
    assert again.returncode == 1 and f"in the queue already, as job {flow}" in again.stderr
    desk.open()
    until(lambda: len(node_ads(desk, flow)) == 2, "B to end by itself")

    desk.write("flow.dag", CHAIN + "PARENT C")
    desk.run("condor_release", str(flow))
    assert "flow.dag:6" in desk.reaches(flow, Status.HELD)["HoldReason"]
    desk.write("flow.dag", CHAIN)
    desk.run("condor_release", str(flow))
    assert_each_submitted_once(desk, flow)


def test_a_dag_whose_nodes_log_is_gone_is_held_and_does_not_start_again(desk):
    flow = at_b(desk)
    (desk.work / "flow.dag.nodes.log").unlink()
    os.kill(desk.pid("dagman"), signal.SIGKILL)
    assert "nodes log is gone" in desk.reaches(flow, Status.HELD)["HoldReason"]
    assert desk.lines("trace") == ["A", "B"]


def test_the_final_node_runs_after_a_removal(desk):
    flow = at_b(desk, "FINAL Tidy node.sub")
    desk.run("condor_rm", str(flow))
    assert desk.ended(flow)["JobStatus"] == Status.REMOVED
    assert (desk.lines("trace"), desk.lines("flow.dag.rescue001")[-1]) == (["A", "B", "Tidy"], "DONE A")


def test_a_job_whose_end_never_reaches_the_log_fails_its_node(desk):
    flow = at_b(desk)
    desk.run("condor_qedit", "-constraint", f"DAGManJobId == {flow}", "DAGManNodesLog", '"/dev/null"')
    desk.open()
    assert status(desk, flow) == 1
    assert "the nodes log does not say how" in desk.out("kuntur", "why", str(flow))


def test_a_dag_that_was_removed_while_held_resumes_at_the_next_submission(desk):
    flow = at_b(desk)
    desk.run("condor_hold", str(flow))
    logged(desk, "Got SIGTERM")
    desk.run("condor_rm", str(flow))
    desk.ended(flow)
    until(lambda: len(node_ads(desk, flow)) == 2, "B to be removed")
    desk.open()
    again = start(desk)
    assert desk.ended(again)["ExitCode"] == 0
    assert (desk.lines("trace"), desk.lines("flow.dag.rescue001")[-1]) == (["A", "B", "B", "C"], "DONE A")
