"""condor_submit_dag and kuntur check, with no pool."""

import pytest
from personal.user import User


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    user.write("a.sub", "executable = /bin/true\nqueue\n")
    user.write("x.dag", "JOB A a.sub\n")
    return user


def test_a_dag_that_cannot_run_is_refused_and_leaves_no_file(user):
    user.write("x.dag", "JOB A a.sub\nJOB B a.sub\nPARENT A CHILD B\nPARENT B CHILD A\n")
    done = user.run("condor_submit_dag", "x.dag")
    assert done.returncode == 1 and done.stderr.startswith(
        "ERROR: x.dag:4: the nodes form a cycle: A -> B -> A"
    )
    assert not list(user.folder.glob("x.dag.*"))


def test_no_submit_writes_the_file_and_warns_of_what_is_missing_or_without_effect(user):
    user.write("x.dag", "JOB A later.sub\nCONFIG x.config\n")
    user.write("x.config", "DAGMAN_MAX_JOBS_IDLE = 5\nDAGMAN_WRITE_PARTIAL_RESCUE = false\n")
    done = user.run(
        "condor_submit_dag", "-no_submit", "-MaxPost", "3", "-append", "executable=wrapper", "x.dag"
    )
    assert done.returncode == 0 and done.stderr.count("WARNING") == 2
    assert "x.dag:1: later.sub, the submit file of node A, does not exist" in done.stderr
    assert "x.config:2: Kuntur does not act on DAGMAN_WRITE_PARTIAL_RESCUE" in done.stderr
    text = (user.folder / "x.dag.condor.sub").read_text()
    assert "-Dag x.dag -MaxPost 3" in text and text.endswith("executable=wrapper\nqueue\n")


def test_an_earlier_runs_files_are_replaced_only_when_asked(user):
    user.out("condor_submit_dag", "-no_submit", "x.dag")
    assert '"x.dag.condor.sub" already exists' in user.run("condor_submit_dag", "-no_submit", "x.dag").stderr
    user.out("condor_submit_dag", "-no_submit", "-update_submit", "x.dag")
    for number in (1, 2):
        user.write(f"x.dag.rescue00{number}", "DONE A\n")
    assert "Running rescue DAG 2" in user.out("condor_submit_dag", "-no_submit", "x.dag")
    assert "Running rescue DAG 1" in user.out(
        "condor_submit_dag", "-no_submit", "-DoRescueFrom", "1", "x.dag"
    )
    assert "rescue" not in user.out("condor_submit_dag", "-no_submit", "-f", "x.dag")
    assert sorted(path.suffix for path in user.folder.glob("*rescue*")) == [".old", ".old"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-maxjobs", "-1"], "-maxjobs must be from 0"),
        (["-load_save", "s"], "does not support -load_save"),
        (["-dorescuefrom", "3"], "x.dag.rescue003: there is no such rescue file"),
        (["-append", "queue 2"], "would start a second DAGMan"),
        ([], "kuntur up"),
    ],
)
def test_what_cannot_be_done_is_named_and_writes_nothing(user, flags, words):
    done = user.run("condor_submit_dag", *flags, "x.dag")
    assert done.returncode == 1 and words in done.stderr
    assert not list(user.folder.glob("x.dag.*"))


def test_kuntur_check_looks_into_descriptions_and_subdags(user):
    assert user.out("kuntur", "check", "x.dag") == "No problems in x.dag."
    user.write("inner.dag", "JOB A a.sub\nRETRY B 1\n")
    user.write("x.dag", "SUBDAG EXTERNAL S inner.dag\nJOB A {\nexecutable = /bin/true\noutptu = o\n}\n")
    done = user.run("kuntur", "check", "x.dag")
    assert done.returncode == 1
    assert "inner.dag:2: there is no node named B" in done.stdout
    assert "x.dag:4: outptu is not a submit command: did you mean output?" in done.stdout


def test_kuntur_run_leaves_a_dag_of_held_jobs_in_the_queue(user):
    user.write("x.dag", "JOB A {\nexecutable = /bin/true\nhold = true\n}\n")
    done = user.run("kuntur", "run", "x.dag")
    assert done.returncode == 1 and "To let it run: condor_release 2.0" in done.stdout
    assert "goes on after kuntur up" in done.stdout and not user.processes()


def test_several_files_make_one_dag_and_do_recurse_reaches_their_subdags(user):
    (user.folder / "deep").mkdir()
    user.write("deep/y.dag", "SUBDAG EXTERNAL A z.dag\n")
    user.write("deep/z.dag", "JOB A ../a.sub\n")
    user.write("x.dag_multi.rescue001", "DONE 0.A\n")
    done = user.run("condor_submit_dag", "-no_submit", "-do_recurse", "-usedagdir", "x.dag", "deep/y.dag")
    assert (done.returncode, done.stderr) == (0, "") and "Running rescue DAG 1" in done.stdout
    assert "-Dag z.dag" in (user.folder / "deep/z.dag.condor.sub").read_text()


@pytest.mark.parametrize("command", [("kuntur", "check"), ("condor_submit_dag", "-no_submit")])
def test_nodes_that_share_an_output_file_draw_one_warning(user, command):
    user.write("a.sub", "shell = true\noutput = $(part).out\nerror = $(DAG_NODE_NAME).$(Cluster)\nqueue\n")
    parts = {"A": 1, "B": 2, "C": 1, "D": 1}
    user.write("x.dag", "".join(f"JOB {name} a.sub\nVARS {name} part={n}\n" for name, n in parts.items()))
    done = user.run(*command, "x.dag")
    said = done.stdout + done.stderr
    assert said.count("both write") == 1 and "a.sub:2: the nodes A and C both write" in said
