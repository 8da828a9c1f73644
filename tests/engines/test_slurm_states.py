"""The states and replies of Slurm's manual that the small Slurm of the slow tests cannot give."""

import pytest

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends import open_backend
from kuntur.federation.backends.interface import GridJob, OutOfReach, Unavailable
from kuntur.jobs.codes import Status

JOB = GridJob("key", {"Cmd": '"/bin/true"', "TransferExecutable": "false"}, "7")


def slurm(folder, **replies):
    for command in ("sbatch", "squeue", "sacct"):
        (folder / command).write_text(f"#!/bin/sh\n{replies.get(command, '')}\n")
        (folder / command).chmod(0o755)
    config = Config.from_text(f"BATCH_SLURM_BIN = {folder}\nBATCH_STAGING_DIR = {folder}")
    return open_backend(config, "batch slurm")


@pytest.mark.parametrize(
    ("state", "status", "code"),
    [
        ("CONFIGURING", Status.IDLE, 0),
        ("REQUEUE_HOLD", Status.IDLE, 0),
        ("STAGE_OUT", Status.RUNNING, 0),
        ("OF_A_LATER_RELEASE", Status.RUNNING, 0),
        ("PREEMPTED", Status.REMOVED, 0),
        ("TIMEOUT", Status.HELD, 46),
        ("OUT_OF_MEMORY", Status.HELD, 34),
    ],
)
def test_a_state_is_told_in_the_queues_terms(tmp_path, state, status, code):
    seen = slurm(tmp_path, squeue=f"echo '7|{state}|None|n1|kuntur-key'").poll([JOB])["key"]
    assert (seen.status, seen.hold_code) == (status, code)


def test_a_job_that_is_seen_late_ran_only_as_long_as_it_did(tmp_path):
    backend = slurm(tmp_path, sbatch="sh job.sh; touch -d @1000 started; touch -d @1090 status; echo 7")
    backend.submit(JOB)
    assert backend.poll([JOB])["key"].attributes["LastRemoteWallClockTime"] == "90.0"


def test_the_accounts_say_how_a_job_ended_that_squeue_has_forgotten(tmp_path):
    seen = slurm(tmp_path, sacct="echo '7|CANCELLED by 1000|0:15|n1|kuntur-key'").poll([JOB])["key"]
    assert (seen.status, seen.reason) == (Status.REMOVED, "Slurm ended job 7 as CANCELLED")


def test_without_accounts_a_forgotten_job_has_the_result_that_its_script_wrote_down(tmp_path):
    backend = slurm(tmp_path, sbatch="sh job.sh; echo '7;cluster'", sacct="exit 1")
    assert backend.submit(JOB) == "7"
    assert backend.poll([JOB])["key"].attributes["ExitCode"] == "0"


def test_a_job_whose_sbatch_timed_out_is_found_by_name_and_not_submitted_again(tmp_path):
    failing = "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1"
    backend = slurm(tmp_path, sbatch=failing, squeue="echo '9|PENDING|Priority||kuntur-key'")
    with pytest.raises(Unavailable):
        backend.submit(JOB)
    assert backend.submit(JOB) == "9"


@pytest.mark.parametrize(
    "said", ["invalid partition specified: standby", "Temporary disk specification can not be satisfied"]
)
def test_a_mistake_that_sounds_like_an_outage_is_the_jobs_own(tmp_path, said):
    with pytest.raises(KunturError, match="Slurm refuses it"):
        slurm(tmp_path, sbatch=f"echo 'sbatch: error: {said}' >&2; exit 1").submit(JOB)


def test_a_limit_on_submitted_jobs_is_waited_out(tmp_path):
    with pytest.raises(OutOfReach):
        slurm(tmp_path, sbatch="echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1").submit(JOB)


def test_a_job_that_is_stopped_returns_its_stdout_where_its_remap_says(tmp_path):
    own = {"Cmd": '"/bin/echo"', "Arguments": '"step 7"', "Iwd": f'"{tmp_path}"', "Out": '"o"'}
    job = GridJob("key", JOB.ad | own | {"TransferOutputRemaps": '"o = logs/o"'}, "7")
    backend = slurm(tmp_path, sbatch="sh job.sh; echo 7")
    backend.submit(job)
    assert backend.cancel(job)
    assert (tmp_path / "logs/o").read_text() == "step 7\n" and not (tmp_path / "kuntur-key").exists()
