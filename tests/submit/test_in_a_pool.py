"""condor_submit and condor_run against running daemons."""

import os
import signal
import subprocess
import sys

import pytest
from pool import Pool, until

HELD = "executable = /bin/true\nhold = true\n"


@pytest.fixture(scope="module")
def running_pool(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        knobs = "NUM_CPUS = 2\nMEMORY = 1000\nMACHINE_RESOURCE_TPUs = 1\nSCHEDD_NAME = desk@localhost"
        with Pool(tmp_path_factory.mktemp("pool"), knobs) as pool:
            yield pool


@pytest.fixture
def pool(running_pool, tmp_path):
    running_pool.work = tmp_path
    yield running_pool
    running_pool.run("condor_rm", "-all", check=False)
    until(lambda: not queued(running_pool), "an empty queue")


def queued(pool, attribute="ProcId"):
    return pool.out("condor_q", "-af", attribute).split()


def test_stdout_is_what_clients_parse(pool):
    pool.write("job.sub", HELD + "queue 2\nexecutable = /bin/false\nqueue\n")
    done = pool.run("condor_submit", "job.sub")
    first = int(queued(pool, "ClusterId")[0])
    assert (done.stderr, done.stdout.splitlines()) == (
        "",
        [
            "Submitting job(s)...",
            f"2 job(s) submitted to cluster {first}.",
            f"1 job(s) submitted to cluster {first + 1}.",
        ],
    )
    assert (
        pool.out("condor_submit", "--terse", "job.sub")
        == f"{first + 2}.0 - {first + 2}.1\n{first + 3}.0 - {first + 3}.0"
    )


def test_a_fault_in_the_last_job_queues_none(pool):
    pool.write("job.sub", HELD + "queue 5\nexecutable = /bin/false\npriority = $(p)\nqueue p in 1 2 high\n")
    done = pool.run("condor_submit", "job.sub", check=False)
    assert done.returncode == 1 and "job.sub:5:" in done.stderr
    assert queued(pool) == []


def test_a_request_that_fits_no_machine_is_queued_with_a_warning(pool):
    pool.write("job.sub", HELD + "request_memory = 8GB\nrequest_tpus = 1\nqueue\n")
    done = pool.run("condor_submit", "job.sub")
    assert (
        "job.sub:3: request_memory = 8192 MiB fits no machine" in done.stderr
        and "has 1000 MiB" in done.stderr
    )
    assert done.stderr.count("WARNING") == 1
    assert queued(pool, "RequestMemory") == ["8192"]


def test_a_schedd_is_reached_by_name_or_address(pool):
    address = until(lambda: pool.out("condor_status", "-schedd", "-af", "MyAddress"), "the schedd's ad")
    pool.submit(HELD + "queue", "-name", "desk@localhost", "-pool", pool.collector)
    pool.submit(HELD + "queue", "-addr", address)
    assert pool.run("condor_submit", "-name", "nobody", "job.sub", check=False).returncode == 1
    assert len(queued(pool)) == 2


@pytest.mark.parametrize("transfer", ["YES", "NO", "IF_NEEDED"])
@pytest.mark.parametrize("folder", [".", "case"])
def test_a_set_up_program_is_found_wherever_the_job_runs(pool, transfer, folder):
    pool.write("bin/prepare", '#!/bin/sh\necho "$1" > prepared\n')
    (pool.work / folder).mkdir(exist_ok=True)
    pool.submit(
        "executable = /bin/cat\narguments = prepared\nsetup_command = bin/prepare 'a b'\n"
        f"initialdir = {folder}\nshould_transfer_files = {transfer}\noutput = out\nlog = log\nqueue"
    )
    pool.wait(f"{folder}/log", 20)
    assert (pool.work / folder / "out").read_text() == "a b\n"


def test_condor_run_gives_the_commands_output_and_status_and_leaves_no_file(pool):
    pool.write("in.txt", "from here\n")
    pool.env["STUDY"] = "tides"
    done = pool.run(
        "condor_run", "-a", "request_memory = 50", "cat in.txt; echo $STUDY >&2; exit 3", check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (3, "from here\n", "tides\n")
    assert os.listdir(pool.work) == ["in.txt"]


def test_condor_run_removes_a_job_that_is_held(pool):
    done = pool.run("condor_run", "-a", "periodic_hold = true", "sleep 60", check=False)
    assert done.returncode == 1 and "was held" in done.stderr
    until(lambda: not queued(pool), "the job to leave")


def test_condor_run_takes_its_job_with_it(pool):
    with subprocess.Popen(["condor_run", "sleep 60"], env=pool.env, cwd=pool.work) as run:
        until(lambda: queued(pool, "JobStatus") == ["2"], "the job to run")
        run.send_signal(signal.SIGTERM)
        assert run.wait(30) == 130
    until(lambda: not queued(pool), "the job to leave")
    assert os.listdir(pool.work) == []


def test_condor_run_outlives_a_hang_up(pool):
    command = ["condor_run", "touch began; until [ -e gate ]; do sleep 0.02; done; echo whole"]
    with subprocess.Popen(command, env=pool.env, cwd=pool.work, stdout=subprocess.PIPE) as run:
        until((pool.work / "began").exists, "the job to run", every=0.02)
        run.send_signal(signal.SIGHUP)
        pool.write("gate", "")
        assert (run.communicate(timeout=30)[0], run.returncode) == (b"whole\n", 0)


@pytest.mark.parametrize("pace", ["", "max_idle = 2"])
def test_a_noop_job_completes_without_running(pool, pace):
    cluster = pool.submit(
        "executable = /bin/touch\narguments = ran$(Process)\nlog = log\nnoop_job = ProcId % 10 != 0\n"
        f"noop_job_exit_code = ProcId % 2\n{pace}\nqueue 20"
    )

    def codes():
        return pool.out("condor_history", str(cluster), "-af", "ProcId", "ExitCode").splitlines()

    until(lambda: len(codes()) == 20, "all jobs to end")
    assert set(codes()) == {f"{proc} {proc % 2}" for proc in range(20)}
    assert sorted(path.name for path in pool.work.glob("ran*")) == ["ran0", "ran10"]
    log = (pool.work / "log").read_text()
    assert [log.count(text) for text in ("Job submitted", "Job executing", "Job terminated.")] == [20, 2, 20]


def test_factories_are_listed_with_their_progress(pool):
    cluster = pool.submit(HELD + "max_idle = 2\nqueue 9")

    def row():
        return pool.out("condor_q", "-factory").splitlines()[-1].split()

    until(lambda: row()[4:] == ["2", "2", "0", "0", "2", "2", "Norm"], "the first jobs")
    assert row()[0] == f"{cluster}."


@pytest.mark.parametrize("is_reachable", [True, False])
def test_a_spooled_job_is_in_its_log_once_after_its_files_are_fetched(pool, is_reachable):
    log = pool.work / "logs" / "log"
    if is_reachable:
        log.parent.mkdir()
    pool.write("job.sub", "executable = /bin/false\nlog = logs/log\nqueue 2\n")
    pool.run("condor_submit", "-spool", "job.sub")
    log.parent.mkdir(exist_ok=True)  # too late for the submission's events, but not for the rest
    until(lambda: queued(pool, "JobStatus") == ["4", "4"], "the jobs to complete")
    if is_reachable:
        pool.run("condor_wait", "logs/log")
    for _ in range(2):
        pool.run("condor_transfer_data", "-all")
    told = pool.out("condor_q", "-userlog", "logs/log", "-af", "ProcId", "NumJobStarts", "ExitCode")
    assert told.splitlines() == ["0 1 1", "1 1 1"]
    assert log.read_text().count("Job terminated.") == 2


def test_qedit_takes_submit_commands_for_made_and_unmade_jobs_alike(pool):
    cluster = str(pool.submit(HELD + "max_materialize = 1\n+Priority = 1\nqueue 3"))
    edits = ("request_memory", "2GB", "RequestDisk=1M", "output", "o.$(Process)", "Priority", "7")
    assert pool.out("condor_qedit", cluster, *edits, "max_materialize", "3").count("for 3 matching jobs") == 5
    until(lambda: len(queued(pool)) == 3, "the other jobs")
    shown = pool.out("condor_q", "-af", "RequestMemory", "RequestDisk", "Out", "Priority", "JobPrio")
    assert shown.split("\n") == [f"2048 1024 o.{proc} 7 0" for proc in range(3)]


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("universe", "local", "universe cannot be edited"),
        ("request_memroy", "2048", "Did you mean request_memory?"),
        ("RequestMemory", '"2GB"', "is a string"),
        ("gpus_minimum_memory", "1GB", "no effect without request_gpus"),
    ],
)
def test_qedit_changes_nothing_if_one_job_cannot_take_a_command(pool, name, value, said):
    cluster = str(pool.submit(HELD + "request_gpus = 1\nqueue\nrequest_gpus =\nqueue"))
    done = pool.run("condor_qedit", cluster, "Label", "1", name, value, check=False)
    assert done.returncode == 1 and said in done.stderr
    assert pool.out("condor_q", "-af", "Label").split() == ["undefined"] * 2
