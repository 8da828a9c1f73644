"""The language and the flags, on a live pool."""

import json
import shutil
from pathlib import Path

from dagman.flows import logged, node_ads, nodes, start, status
from desk import Status
from pool import CLOCK, until

from kuntur.classad import ClassAd
from kuntur.dagman.replay import replay

EXAMPLE = Path(__file__).parents[2] / "examples/word_count"


def test_the_example_splits_counts_and_merges(desk):
    shutil.copytree(EXAMPLE, desk.work / "words", ignore=shutil.ignore_patterns("words.dag.*"))
    said = desk.out("kuntur", "run", "words/words.dag", "-usedagdir")
    assert "6/6 done" in said and "The DAG succeeded" in said
    words = (EXAMPLE / "text.txt").read_text().lower().split()
    assert desk.lines("words/commonest.txt")[0] == f"{words.count('the')} the"
    assert not desk.exists("words/part0.txt")


def test_kuntur_run_ends_with_each_failed_node_and_how_to_resume(desk):
    desk.script("Bad.sh", "echo out of cheese >&2; exit 3")
    desk.write("inner.dag", nodes("Fine Bad"))
    desk.write("once.config", "DAGMAN_MAX_SUBMIT_ATTEMPTS = 1")
    dag = "SUBDAG EXTERNAL Inner inner.dag\nJOB Typo {\n  executable = /bin/true\n  oops\n}\n"
    desk.write("flow.dag", nodes("A After") + dag + "PARENT Inner CHILD After\nCONFIG once.config")
    done = desk.run("kuntur", "run", "flow.dag", check=False)
    assert done.returncode == 1
    for said in (done.stdout, desk.out("kuntur", "why", "flow.dag")):
        assert "1 of 4 nodes done, 2 failed, 1 blocked by a failure" in said
        assert "Node Typo failed: Job submit failed: flow.dag:6: this line is not a command: oops" in said
        assert "    Node Bad failed: Job proc" in said and "| out of cheese" in said
        assert said.strip().endswith("condor_submit_dag flow.dag")

    desk.script("Bad.sh", "true")
    desk.write("flow.dag", (desk.work / "flow.dag").read_text().replace("oops", ""))
    assert "resumes from flow.dag.rescue001" in desk.out("kuntur", "run", "flow.dag")
    assert sorted(desk.lines("trace")) == ["A", "After", "Bad", "Bad", "Fine"]
    desk.run("kuntur", "run", "flow.dag", "-force")
    assert desk.lines("trace").count("Fine") == 2 and desk.exists("flow.dag.rescue001.old")


def test_a_service_runs_beside_the_dag_and_noop_and_done_nodes_submit_nothing(desk):
    desk.script("Monitor.sh", f"touch up; {desk.gate()}")
    desk.script("Work.sh", desk.gate("up"))
    dag = "SERVICE Monitor node.sub\nJOB Old node.sub DONE\nJOB Empty none.sub NOOP\n"
    flow = start(desk, nodes("Work") + dag + "PARENT Old Empty CHILD Work")
    assert status(desk, flow) == 0
    until(lambda: not desk.queue(), "the service to go")
    ended = {ad["DAGNodeName"]: ad["JobStatus"] for ad in node_ads(desk, flow)}
    assert ended == {"Work": Status.COMPLETED, "Monitor": Status.REMOVED}
    assert [ad["DAGNodeName"] for ad in node_ads(desk, flow) if "DAGManServiceNode" in ad] == ["Monitor"]


def test_a_script_is_deferred_and_a_hold_script_may_release_its_job(desk):
    desk.script("A.sh", desk.gate())
    desk.script("later.sh", "echo try >> tries; echo looked; [ $(wc -l < tries) = 3 ] || exit 4")
    desk.script("free.sh", 'touch gate; condor_release "$1"')
    dag = "SCRIPT DEFER 4 0 DEBUG pre.log STDOUT PRE A later.sh\nSCRIPT HOLD A free.sh $JOBID"
    flow = start(desk, nodes("A") + dag)
    desk.written("trace")
    desk.run("condor_hold", "-constraint", f"DAGManJobId == {flow}")
    assert status(desk, flow) == 0
    assert desk.lines("pre.log").count("looked") == 3


def test_a_node_of_many_jobs_ends_with_its_last_or_with_its_first_failure(desk):
    dag = f"""
JOB Late {{
    executable = /bin/true
    max_materialize = 1
    queue 3
}}
JOB Mixed {{
    shell = [ $(Process) = 1 ] && exit 5; {desk.gate().replace("$(", "$(DOLLAR)(")}
    queue 2
}}
PARENT Late CHILD Mixed
SCRIPT POST Mixed post.sh $RETURN $JOB_COUNT $JOB_ABORT_COUNT
"""
    desk.script("post.sh", 'echo "$*" > post')
    flow = start(desk, dag)
    assert status(desk, flow) == 0
    assert desk.lines("post") == ["5 2 1"]
    assert [ad["DAGNodeName"] for ad in node_ads(desk, flow)] == ["Late"] * 3 + ["Mixed"] * 2


def test_flags_and_lines_shape_dagman_and_its_nodes(desk):
    desk.env |= {"FLAVOUR": "mint", "SECRET": "no"}
    desk.script("env.sh", 'echo "$FLAVOUR $SIZE $ODD $SECRET." > seen')
    desk.write(
        "say.sub", "executable = /bin/echo\nword = file\narguments = $(word)\noutput = $(JOB).out\nqueue\n"
    )
    dag = """
JOB A say.sub
JOB B say.sub
VARS A word="early"
VARS B APPEND word="$(word) late"
PRIORITY B 2
PARENT A CHILD B
SCRIPT PRE A env.sh
ENV GET FLAVOUR
ENV SET SIZE=very large
SET_JOB_ATTR Project = "condors"
DOT flow.dot UPDATE
"""
    flags = [
        "-Batch-Name",
        "my $(batch)",
        "-priority",
        "5",
        "-append",
        "+Extra = 1",
        "-insert_env",
        "|ODD=a;$(b)'\"",
    ]
    flow = start(desk, dag + "".join(f"ENV GET {name}\n" for name in CLOCK), *flags)
    assert status(desk, flow) == 0
    assert desk.lines("seen") == ["mint very large a;$(b)'\" ."]
    assert desk.lines("A.out") + desk.lines("B.out") == ["file", "file late"]
    own = desk.ended(flow)
    assert (own["Project"], own["Extra"], own["DAG_NodesDone"]) == ("condors", 1, 2)
    assert own["QDate"] <= own["DAG_AdUpdateTime"] <= own["CompletionDate"]
    names = ("JobPrio", "JobBatchName", "DAGParentNodeNames")
    assert [[ad[name] for name in names] for ad in node_ads(desk, flow)] == [
        [5, "my $(batch)", ""],
        [7, "my $(batch)", "A"],
    ]
    assert '    "A" -> "B";' in desk.lines("flow.dot") and "B (Done)" in "".join(desk.lines("flow.dot"))


def test_condor_q_shows_a_dag_and_condor_qedit_raises_its_limit(desk):
    for name in "BC":
        desk.script(f"{name}.sh", desk.gate())
    flow = start(desk, nodes("A B C") + "PARENT A CHILD B C", "-maxjobs", "1")
    until(lambda: desk.queue(flow)[0].get("DAG_NodesRunning") and "B" in desk.lines("trace"), "B to be shown")
    until(
        lambda: f"condor_qedit {flow} DAGMan_MaxJobs 2" in desk.out("kuntur", "why", str(flow)), "the remedy"
    )
    (row,) = [row for row in desk.rows("condor_q") if f"flow.dag+{flow}" in row]
    assert (row[4], row[5], row[-2]) == ("1", "1", "3")
    assert "|-B" in desk.out("condor_q", "-dag", "-nobatch")
    ad = ClassAd(dict(line.split(" = ", 1) for line in desk.out("condor_q", "-long", str(flow)).splitlines()))
    assert [run.state.name for run in replay(ad).runs.values()] == ["DONE", "SUBMITTED", "READY"]
    desk.run("condor_qedit", str(flow), "DAGMan_MaxJobs", "2")
    assert desk.written("trace", 3) == ["A", "B", "C"]


def test_a_halted_dag_lets_its_jobs_end_and_leaves_a_rescue_file(desk):
    desk.script("A.sh", desk.gate())
    flow = start(desk, nodes("A B") + "PARENT A CHILD B")
    desk.written("trace")
    desk.write("flow.dag.halt", "")
    logged(desk, "is halted")
    desk.open()
    assert status(desk, flow) == 1
    assert (desk.lines("trace"), desk.lines("flow.dag.rescue001")[-1]) == (["A"], "DONE A")
    assert status(desk, start(desk)) == 0
    assert desk.lines("trace") == ["A", "B"]


def test_the_arguments_that_other_programs_write_work_with_any_exit_status(desk):
    desk.script("A.sh", "exit 7")
    desk.write("flow.dag", nodes("A") + "ABORT-DAG-ON A 7")
    flow = desk.submit(f"""
universe = scheduler
executable = {shutil.which("condor_dagman")}
log = flow.dag.dagman.log
on_exit_remove = (ExitSignal =?= 11 || (ExitCode =!= UNDEFINED && ExitCode >=0 && ExitCode <= 2))
arguments = "-f -l . -Lockfile flow.dag.lock -Dag flow.dag -CsdVersion $CondorVersion:' '24.0.1' '$ -force \\
    -Suppress_notification -do_recurse -dagman condor_dagman -AutoRescue 1 -DoRescueFrom 0"
environment = "_CONDOR_DAGMAN_LOG=elsewhere.out"
queue""")
    assert status(desk, flow) == 7
    assert desk.lines("elsewhere.out")[-1].endswith("EXITING WITH STATUS 7")


def test_failures_are_told_and_counted_though_the_final_node_succeeds(desk):
    desk.script("Bad.sh", "echo out of cheese >&2; exit 3")
    dag = "JOB Old node.sub DONE\nPARENT Bad CHILD After\nRETRY Bad 1\nFINAL Tidy node.sub\n"
    desk.write("flow.dag", nodes("A Bad After") + dag)
    done = desk.run("kuntur", "run", "flow.dag", check=False)
    assert done.returncode == 1 and "left work undone" in done.stdout and "| out of cheese" in done.stdout
    metrics = json.loads((desk.work / "flow.dag.metrics").read_text())
    expected = {"nodes": 5, "nodes_failed": 1, "nodes_succeeded": 2, "total_nodes_run": 3, "exitcode": 0}
    expected |= {"jobs_submitted": 4, "jobs_failed": 2, "jobs_succeeded": 2, "has_final_node": True}
    assert {name: metrics[name] for name in expected} == expected


def test_inserted_variables_reach_a_subdag_and_are_in_no_arguments(desk):
    desk.script("env.sh", 'echo "$KEY" >seen')
    desk.write("inner.dag", "ENV SET KEY=default\nJOB A node.sub NOOP\nSCRIPT PRE A env.sh\n")
    flow = start(desk, "SUBDAG EXTERNAL Inner inner.dag", "-insert_env", "KEY=s3cret key")
    assert status(desk, flow) == 0 and desk.lines("seen") == ["s3cret key"]
    managers = [desk.ended(flow), *node_ads(desk, flow)]
    assert ["s3cret" in ad["Arguments"] for ad in managers] == [False, False]
