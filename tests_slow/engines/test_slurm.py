"""Jobs, glideins, the factory and the entry point, on a real Slurm."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from pool import Pool, until

pytestmark = [pytest.mark.usefixtures("sealed"), pytest.mark.timeout(600)]

HEAD = "MASTER COLLECTOR NEGOTIATOR SCHEDD"
DIRECT = "grid_resource = batch slurm\nrequest_memory = 64\nlog = job.log\n"
FACTORY = """FACTORY_SITES = hpc
FACTORY_hpc_RESOURCE = slurm
FACTORY_hpc_CPUS = 4
FACTORY_hpc_MEMORY = 1024
FACTORY_hpc_IDLE = 5
FACTORY_BACKOFF = 2
"""
TRUE = "executable = /bin/true\ntransfer_executable = false\nrequest_memory = 16\nlog = job.log\n"
# It runs until the gate goes, and takes SIGTERM for an order to leave with no result.
GATED = """#!/bin/sh
trap 'exit 0' TERM
echo started >> "$1.starts"
while [ -e "$1" ]; do sleep 0.2 & wait; done
echo finished
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def queued(*flags):
    return slurm("squeue", "-h", "-o", "%i", *flags).split()


@pytest.fixture
def pools(tmp_path):
    def start(name="home", knobs="", daemons=HEAD, under=tmp_path):
        knobs = f"BATCH_STAGING_DIR = {tmp_path}/staging\nSCHEDD_NAME = {name}@localhost\n{knobs}"
        return stack.enter_context(Pool(Path(under) / name, knobs, daemons))

    with ExitStack() as stack:
        yield start
    slurm("scancel", "--user=root")
    slurm("scontrol", "update", "PartitionName=main", "State=UP")
    until(lambda: not queued(), "Slurm to empty", 120)


def history(pool, job, *attributes):
    return until(
        lambda: pool.out("condor_history", str(job), "-af", *attributes), "the job to end", 240
    ).split()


def hold_reason(pool, job):
    query = ("condor_q", str(job), "-constraint", "JobStatus == 5", "-af", "HoldReason")
    return until(lambda: pool.out(*query), "the job to be held", 180)


def start_gated(pool, extra=""):
    pool.write("gated.sh", GATED)
    gate = pool.write("gate", "")
    job = pool.submit(
        f"executable = gated.sh\narguments = {gate}\noutput = out\nrequest_memory = 64\n{extra}queue"
    )
    until(lambda: starts(pool), "the job to start", 180)
    return job, gate


def starts(pool):
    path = pool.work / "gate.starts"
    return len(path.read_text().split()) if path.exists() else 0


def assert_nothing_is_left(pool):
    until(
        lambda: not queued() and not pool.out("condor_q", "-allusers", "-af", "ClusterId"),
        "empty queues",
        180,
    )
    assert not list((pool.home.parent / "staging").iterdir())


def test_a_job_runs_with_its_requests_files_and_exit_code(pools):
    home = pools()
    home.write("in.txt", "from home\n")
    body = (
        'tr a-z A-Z <in.txt >made; echo $SLURM_CPUS_ON_NODE $SLURM_MEM_PER_NODE "$1"; echo oops >&2; exit 3'
    )
    home.write("job.sh", f"#!/bin/sh\nsqueue -h -j $SLURM_JOB_ID -o '%l %P'; {body}")
    job = home.submit(
        f"{DIRECT}executable = job.sh\narguments = \"'`id`; x'\"\ntransfer_input_files = in.txt\n"
        "output = out\nerror = err\nrequest_cpus = 2\nbatch_runtime = 290\nbatch_queue = main\nqueue"
    )
    assert history(home, job, "JobStatus", "ExitCode") == ["4", "3"]
    found = [(home.work / name).read_text() for name in ("out", "err", "made")]
    assert found == ["5:00 main\n2 64 `id`; x\n", "oops\n", "FROM HOME\n"]
    assert_nothing_is_left(home)


def test_a_signal_a_refusal_and_a_missing_program_are_each_told_as_such(pools):
    home = pools()
    killed = home.submit(f"{DIRECT}shell = kill -9 $(DOLLAR)$(DOLLAR)\nqueue")
    refused = home.submit(f"{DIRECT}shell = true\nbatch_queue = none; id\nqueue")
    missing = home.submit(f"{DIRECT}executable = /no/such\ntransfer_executable = false\nqueue")
    assert history(home, killed, "ExitBySignal", "ExitSignal") == ["true", "9"]
    assert "invalid partition specified: none; id" in hold_reason(home, refused)
    assert "Failed to execute '/no/such'" in hold_reason(home, missing)


def test_condor_rm_ends_the_job_in_slurm(pools):
    home = pools()
    job, _ = start_gated(home, DIRECT)
    home.run("condor_rm", str(job))
    assert_nothing_is_left(home)


def test_a_job_that_ends_while_home_is_dead_runs_once_and_comes_home(pools):
    home = pools()
    job, gate = start_gated(home, DIRECT)
    for pid in home.family():
        os.kill(pid, signal.SIGKILL)
    home.master.wait()
    gate.unlink()
    until(lambda: not queued(), "the job to end in Slurm")
    home.start()
    assert history(home, job, "ExitCode") == ["0"]
    assert (starts(home), (home.work / "out").read_text()) == (1, "finished\n")


def test_a_slurm_that_does_not_answer_delays_a_job_which_then_runs_once(pools):
    home = pools()
    controller = int((Path(os.environ["SLURM_CONF"]).parent / "slurmctld.pid").read_text())
    os.kill(controller, signal.SIGSTOP)
    try:
        job = home.submit(f"{DIRECT}shell = echo ran >> {home.work}/runs\nqueue")
        until(lambda: "timed out" in home.out("kuntur", "why", str(job)), "the reason to show", 180, 1)
    finally:
        os.kill(controller, signal.SIGCONT)
    assert history(home, job, "ExitCode") == ["0"]
    assert (home.work / "runs").read_text() == "ran\n"


def test_a_drained_partition_delays_only_its_own_jobs(pools):
    home = pools()
    slurm("scontrol", "create", "PartitionName=closed", "Nodes=ALL", "State=DRAIN")
    late = home.submit(f"{DIRECT}shell = true\nbatch_queue = closed\nqueue 3")
    assert history(home, home.submit(f"{DIRECT}shell = true\nqueue"), "ExitCode") == ["0"]
    assert "inactive or drain" in home.out("kuntur", "why", f"{late}.1")
    home.run("condor_rm", f"{late}.2")
    slurm("scontrol", "update", "PartitionName=closed", "State=UP")
    assert_nothing_is_left(home)
    assert sorted(history(home, late, "JobStatus")) == ["3", "4", "4"]


def test_scancel_of_a_busy_glidein_loses_no_job(pools):
    home = pools(knobs=FACTORY, daemons=f"{HEAD} FACTORY")
    job, gate = start_gated(home)
    slurm("scancel", *queued())
    until(lambda: starts(home) == 2, "the job to start on another glidein", 240)
    gate.unlink()
    assert history(home, job, "ExitCode", "NumJobStarts") == ["0", "2"]
    assert (home.work / "out").read_text() == "finished\n"
    assert_nothing_is_left(home)
    assert not list(Path("/tmp").glob("kuntur-glidein-*/lock.localhost"))


def test_glideins_by_hand_drain_before_their_end(pools):
    home = pools()
    home.run(
        "kuntur", "glidein", "--on", "slurm", "-n", "2", "--cpus", "2", "--memory", "300M", "--time", "40s"
    )
    job, _ = start_gated(home)
    until(lambda: home.out("kuntur", "glidein", "--list").count("joined") == 2, "both to join")
    sizes = home.out("condor_status", "-constraint", "PartitionableSlot", "-af", "TotalCpus", "TotalMemory")
    assert sizes.splitlines() == ["2 300"] * 2
    assert history(home, f"{job - 1}.0", "ExitCode") == history(home, f"{job - 1}.1", "ExitCode") == ["0"]
    assert home.out("condor_q", "-af", "ClusterId", "JobStatus") == f"{job} 1"


def test_the_factory_completes_a_thousand_jobs_across_its_own_crash_and_leaves_slurm_empty(pools):
    home = pools(knobs=f"{FACTORY}FACTORY_hpc_MAX_GLIDEINS = 4", daemons=f"{HEAD} FACTORY")
    slurm("scontrol", "update", "PartitionName=main", "State=DOWN")
    home.submit(f"{TRUE}queue 1000")
    first = until(lambda: len(ids := queued()) == 4 and ids, "four glideins to be queued", 120)
    os.kill(crashed := home.pid("factory"), signal.SIGKILL)
    log = home.home / "log/FactoryLog"
    until(lambda: home.pid("factory") != crashed and log.read_text().count("is up") == 2, "a new factory")
    assert queued() == first
    slurm("scontrol", "update", "PartitionName=main", "State=UP")
    home.wait("job.log", 400)
    assert [code for code, _ in home.events("job.log")].count(5) == 1000
    assert_nothing_is_left(home)
    assert log.read_text().count("submitted") == 1


def test_the_factory_withdraws_glideins_whose_jobs_have_gone(pools):
    home = pools(knobs=FACTORY, daemons=f"{HEAD} FACTORY")
    slurm("scontrol", "update", "PartitionName=main", "State=DOWN")
    job = home.submit(f"{TRUE}queue 9")
    until(lambda: len(queued()) == 3, "three glideins to be queued", 120)
    until(lambda: "PartitionDown" in home.out("kuntur", "glidein", "--list"), "their reason to show", 120, 1)
    home.run("condor_rm", str(job))
    assert_nothing_is_left(home)


def test_a_failing_site_has_its_reason_shown_and_is_used_again_once_mended(pools):
    home = pools(knobs=f"{FACTORY}FACTORY_hpc_CONFIG = RESERVED_MEMORY = 9999", daemons=f"{HEAD} FACTORY")
    home.submit(f"{TRUE}queue 8")
    until(lambda: "RESERVED_MEMORY leaves" in home.out("kuntur", "glidein", "--list"), "the reason", 180, 1)
    log = home.home / "log/FactoryLog"
    until(lambda: "one more is tried after 4 s" in log.read_text(), "a longer rest", 180)
    assert "submitted 1 glidein" in log.read_text()
    home.config.write_text(f"{home.config.read_text()}FACTORY_hpc_CONFIG =\n")
    home.run("condor_reconfig")
    home.wait("job.log", 240)
    assert_nothing_is_left(home)


def test_roots_factory_submits_under_the_account_that_is_kept_for_it(pools):
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o1777)
        subprocess.run(["kuntur", "bundle", f"{shared}/bundle.tar.gz"], check=True)
        knobs = f"FACTORY_USER = daemon\nFACTORY_hpc_BUNDLE = {shared}/bundle.tar.gz\n"
        home = pools(
            knobs=f"{FACTORY}{knobs}BATCH_STAGING_DIR = {shared}", daemons=f"{HEAD} FACTORY", under=shared
        )
        job = home.submit("shell = id -un\noutput = out\nrequest_memory = 16\nqueue")
        assert history(home, job, "ExitCode") == ["0"]
        assert (home.work / "out").read_text() == "daemon\n"
        assert history(home, job + 1, "Owner", "ExitCode") == ["daemon", "0"]
        home.stop()


def make_a_stranger_of(pool):
    """Its daemons no longer see the cards by which one account's pools on one host know each other."""
    hide = f"mount -t tmpfs none /tmp/kuntur-0 && exec {shutil.which('condor_master')} -f"
    shim = pool.write("bin/condor_master", f"#!/bin/sh\nexec unshare --mount sh -c '{hide}'\n")
    pool.stop()
    pool.env["PATH"] = f"{shim.parent}:{pool.env['PATH']}"
    pool.start()


def test_a_job_passes_through_the_entry_point_into_slurm_and_its_output_comes_home(pools):
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o1777)
        knobs = f"use ROLE : CE\nBATCH_STAGING_DIR = {shared}\nUSE_LOCAL_SOCKETS = false"
        entry = pools("entry", knobs, "MASTER COLLECTOR SCHEDD")
        home = pools(knobs="UID_DOMAIN = far.example")
        make_a_stranger_of(home)
        sent = f"grid_resource = condor entry@localhost {entry.collector}\nexecutable = job.sh\n"
        home.write("in.txt", "from home\n")
        home.write("job.sh", "#!/bin/sh\ntr a-z A-Z <in.txt >made; id -un; echo $SLURM_CPUS_ON_NODE; exit 7")
        job = home.submit(
            f"{sent}transfer_input_files = in.txt\noutput = out\nrequest_cpus = 3\nrequest_memory = 64\n"
            "batch_extra_submit_args = --partition=none\nqueue"
        )
        until(lambda: "no token" in (home.home / "log/SchedLog").read_text(), "the uninvited to be refused")
        home.run("kuntur", "join", entry.out("kuntur", "invite", "--forward", "--as", "daemon"))
        assert history(home, job, "ExitCode") == ["7"]
        assert [(home.work / name).read_text() for name in ("out", "made")] == ["daemon\n3\n", "FROM HOME\n"]
        local = home.submit(f"{sent}remote_universe = local\nqueue")
        assert "only jobs of the vanilla universe" in hold_reason(home, local)
        until(lambda: not entry.out("condor_q", "-allusers", "-af", "ClusterId"), "the entry point to empty")
        assert not os.listdir(shared)
