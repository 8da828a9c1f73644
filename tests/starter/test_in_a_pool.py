"""The phases as a user meets them: through submit files, with files transferred."""

import os
import shutil
from pathlib import Path

import pytest
from desk import Desk, Status

EXAMPLE = Path(__file__).parents[2] / "examples/no_wrapper"
TRANSFER = "should_transfer_files = YES\n"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    knobs = "NUM_CPUS = 4\nMEMORY = 4096\nSTARTER_LIMIT_INTERVAL = 0.1\nSINGULARITY ="
    with Desk(tmp_path_factory.mktemp("pool"), knobs) as started:
        yield started


@pytest.fixture
def desk(pool, tmp_path):
    with pool.inside(tmp_path):
        yield pool


@pytest.fixture
def example(desk):
    shutil.copytree(EXAMPLE, desk.work, dirs_exist_ok=True)
    desk.run("tar", "czf", "texts.tar.gz", "texts")
    return lambda: int(desk.out("condor_submit", "-terse", "count.sub").partition(".")[0])


def verdict(ad):
    return ad["FailurePhase"], ad["FailureBlame"], ad.get("HoldReasonCode")


def test_the_example_runs_as_the_manual_says(desk, example):
    desk.run("kuntur", "run", "count.sub")
    assert [line.split() for line in desk.lines("counts.txt")] == [
        ["3", "condor"],
        ["2", "air"],
        ["2", "rises"],
    ]
    assert desk.lines("setup.out") + desk.lines("cleanup.out") == [
        "prepared 4 stop words",
        "cleaned up after exit code 0",
    ]


def test_a_missing_archive_is_named(desk, example):
    (desk.work / "texts.tar.gz").unlink()
    ad = desk.reaches(example(), Status.HELD)
    assert verdict(ad) == ("stage-in", "job", 13) and "texts.tar.gz" in ad["HoldReason"]


def test_a_failed_set_up_is_tried_three_times_and_its_output_comes_back(desk, example):
    desk.script("setup.sh", f"echo try >> {desk.path('tries')}; echo trying; echo no licence >&2; exit 1")
    ad = desk.reaches(example(), Status.HELD)
    assert verdict(ad) == ("setup", "machine", 43) and "no licence" in ad["HoldReason"]
    assert (len(desk.lines("tries")), desk.lines("setup.out")) == (3, ["trying"])


def test_a_script_with_crlf_line_ends_is_named_as_such(desk, example):
    job = desk.submit(f"executable = count.sh\n{TRANSFER}hold = true\nqueue")
    (desk.work / "count.sh").write_bytes(b"#!/bin/sh\r\necho hello\r\n")
    desk.run("condor_release", str(job))
    ad = desk.reaches(job, Status.HELD)
    assert verdict(ad) == ("launch", "job", 6) and "CRLF" in ad["HoldReason"]


def test_a_crash_that_leaves_no_output_opens_the_reason(desk, example):
    desk.script("count.sh", "echo out of words >&2; exit 3")
    ad = desk.reaches(example(), Status.HELD)
    assert verdict(ad) == ("stage-out", "job", 12) and "counts.txt" in ad["HoldReason"]
    assert ad["HoldReason"].startswith("The job exited with code 3; its stderr ends: out of words")


def test_a_failed_clean_up_is_recorded_and_the_job_succeeds(desk, example):
    desk.script("cleanup.sh", "exit 9")
    ad = desk.succeeded(example())
    assert verdict(ad) == ("cleanup", "job", None) and ad["CleanupExitCode"] == 9


def test_a_job_that_outgrows_its_memory_runs_again_with_more(desk):
    body = "head -c 200000000 /dev/zero | tail -c 200000000 | { head -c 1 > /dev/null; sleep 1; }"
    ad = desk.succeeded(desk.shell(body, "request_memory = 128\nretry_request_memory = 512"))
    assert (ad["RequestMemory"], ad["NumJobStarts"]) == (512, 2)


def test_a_vacate_takes_a_checkpoint_from_which_the_next_run_goes_on(desk):
    body = f"""[ -e state ] && {{ echo "resumed with $(cat state)"; exit 0; }}
        trap 'echo 42 > state; echo saving; exit 85' USR1; echo ready > {desk.path("ready")}; {desk.gate()}"""
    commands = "checkpoint_exit_code = 85\ncheckpoint_signal = SIGUSR1\ntransfer_checkpoint_files = state"
    job = desk.shell(body, TRANSFER + commands)
    desk.written("ready")
    desk.run("condor_vacate_job", str(job))
    assert desk.succeeded(job)["NumJobStarts"] == 2
    assert desk.lines("job.out") == ["saving", "resumed with 42"]


def test_a_running_job_shows_its_streamed_output_its_tail_and_its_usage(desk):
    job = desk.shell(f"echo streamed; echo kept >&2; {desk.gate()}", f"{TRANSFER}stream_output = true")
    assert desk.written("job.out") == ["streamed"]
    assert (desk.out("condor_tail", "-no-stdout", "-stderr", f"{job}.0"), desk.lines("job.err")) == (
        "kept",
        [],
    )
    desk.open()
    assert desk.succeeded(job)["ResidentSetSize"] > 0


@pytest.mark.parametrize("transfer", ["YES", "NO"])
def test_a_set_up_in_a_subfolder_is_found_with_and_without_transfers(desk, transfer):
    desk.script("bin/prepare", 'echo READY=yes > "$KUNTUR_ENV"')
    desk.succeeded(
        desk.shell("echo $READY", f"setup_command = bin/prepare\nshould_transfer_files = {transfer}")
    )
    assert desk.lines("job.out") == ["yes"]


@pytest.mark.parametrize("limit", ["", "coresize = 1000"])
def test_a_job_is_scheduled_like_any_other_process(pool, limit):
    pool.write("policy.sh", "#!/bin/sh\ncut -d ' ' -f 41 /proc/self/stat\n")
    pool.submit(f"executable = policy.sh\n{limit}\noutput = policy.out\nlog = policy.log\nqueue")
    pool.wait("policy.log")
    assert (pool.work / "policy.out").read_text() == f"{os.SCHED_OTHER}\n"
    assert os.sched_getscheduler(pool.pid("startd")) == os.SCHED_BATCH
