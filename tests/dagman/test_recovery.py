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
    assert (desk.lines("trace"), desk.lines("flow.dag.rescue001.old")[-1]) == (["A", "B", "B", "C"], "DONE A")


def rescue_files(desk):
    return sorted(path.name for path in desk.work.glob("*.rescue???"))


def test_success_retires_the_rescue_files_even_if_a_crash_cuts_that_short(desk):
    desk.script("B.sh", "exit 1")
    desk.write("inner.dag", nodes("B"))
    for number in (1, 2):
        desk.write(f"flow.dag.rescue00{number}", "DONE A\n")
    dag = nodes("A") + "SUBDAG EXTERNAL Inner inner.dag\nSCRIPT POST Inner /bin/true"
    flow = start(desk, dag, "-dorescuefrom", "1")
    assert (status(desk, flow), desk.lines("trace"), rescue_files(desk)) == (0, ["B"], [])
    assert desk.exists("inner.dag.rescue001.old")

    desk.write("flow.dag.lock", desk.ended(flow)["GlobalJobId"])
    assert desk.run("condor_dagman", "-Dag", "flow.dag", "-DoRecovery").returncode == 0
    assert desk.lines("trace") == ["B"]

    desk.write("flow.dag.lock", desk.ended(flow)["GlobalJobId"])
    desk.write("flow.dag.rescue001", "DONE A\n")
    desk.write("flow.dag", nodes("A"))
    assert desk.run("condor_dagman", "-Dag", "flow.dag").returncode == 0
    assert (desk.lines("trace"), rescue_files(desk)) == (["B", "A"], [])


def test_a_restart_counts_a_queued_node_that_the_log_does_not_show_yet(desk):
    desk.script("A.sh", desk.gate())
    flow = start(desk, nodes("A B"), "-maxjobs", "1")
    desk.written("trace", 1)
    desk.run("condor_hold", str(flow))
    logged(desk, "The DAG carries on")
    log = desk.work / "flow.dag.nodes.log"
    opening, mark, late = log.read_text().partition("...\n")
    log.write_text(opening + mark)
    desk.write("flow.dag", nodes("A B") + "PRIORITY B 5\n")
    desk.run("condor_release", str(flow))
    until(
        lambda: "".join(desk.lines("flow.dag.dagman.out")).count("assigned HTCondor ID") > 1, "a submission"
    )
    assert [ad["DAGNodeName"] for ad in desk.queue("-constraint", f"DAGManJobId == {flow}")] == ["A"]
    with log.open("a") as file:
        file.write(late)
    desk.open()
    assert (status(desk, flow), desk.lines("trace")) == (0, ["A", "B"])


@pytest.mark.parametrize("late", ["", "max_idle = 1"])
def test_a_node_has_the_macros_that_htcondor_gives_it(desk, late):
    macros = "$(DAG_NODE_NAME) $(dagman_log) $(batch_name) $(batch_id) $(priority) $(My.DAGManJobId) $(Step)"
    desk.write("b.sub", f"dag_node_name = mine\nshell = true\ndescription = {macros}\n{late}\nqueue 2\n")
    flow = start(desk, "JOB B b.sub\nPRIORITY B 3")
    assert status(desk, flow) == 0
    expected = f"B {os.path.realpath(desk.work)}/flow.dag.nodes.log flow.dag+{flow} {flow}.0 3 {flow}"
    assert sorted(ad["JobDescription"] for ad in node_ads(desk, flow)) == [f"{expected} 0", f"{expected} 1"]
