import os
import pwd
import tempfile
from pathlib import Path

import pytest
from starter.machine import Claim, Machine

from kuntur.jobs.codes import HoldCode
from kuntur.wire.messages.runs import Answer, Ended, Question

NOBODY = pwd.getpwnam("nobody")
as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can run a job as another user")


@pytest.fixture
def claim():
    """In folders that another user can reach, which pytest's are not."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "work").mkdir()
        home.chmod(0o755)
        (home / "work").chmod(0o777)
        (home / "secret").write_text("for root alone\n")
        (home / "secret").chmod(0o640)
        with Machine(home) as machine:
            with Claim(machine, home / "work") as opened:
                yield opened
                assert not any(any(folder.iterdir()) for folder in machine.scratches())
            assert machine.scratches() == []


@as_root
def test_a_job_and_its_files_belong_to_its_account_and_it_has_no_way_back(claim):
    body = """grep -E '^[UG]id' /proc/$$/status; id -G; stat -c '%u %a' $TMPDIR $_CONDOR_JOB_AD
        kill -0 $PPID || echo out of reach; mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a $TMPDIR"""
    assert claim.run(body, account="nobody").closing is False
    uid, gid = str(NOBODY.pw_uid), str(NOBODY.pw_gid)
    assert [line.split() for line in claim.lines()] == [
        ["Uid:", uid, uid, uid, uid],
        ["Gid:", gid, gid, gid, gid],
        [gid],
        [uid, "700"],
        [uid, "644"],
        ["out", "of", "reach"],
    ]
    assert (claim.work / "job.out").stat().st_uid == NOBODY.pw_uid


@as_root
@pytest.mark.parametrize(("stream", "code"), [("In", 8), ("Out", 7), ("SetupErr", 43)])
def test_a_job_cannot_have_its_starter_open_what_it_could_not(claim, stream, code):
    failure = claim.run("cat", account="nobody", SetupCommand="true", **{stream: "../secret"}).failure
    assert failure.hold_code == code and "Permission denied" in failure.reason
    assert (claim.machine.home / "secret").read_text() == "for root alone\n"


@as_root
def test_a_link_in_place_of_stderr_gives_nothing_away(claim):
    claim.start(
        "ln -sf ../secret job.err; echo ready; until [ -e go ]; do sleep 0.02; done; exit 1", account="nobody"
    )
    claim.written("job.out")
    claim.send(Question("claim", claim.id, 1, "tail", {"file": "stderr"}))
    assert "Permission denied" in claim.next(Answer).error
    (claim.work / "go").touch()
    assert "StderrTail" not in claim.next(Ended).attributes


def test_a_named_account_that_is_the_daemons_own_needs_no_root(claim):
    claim.run("id -u", account=pwd.getpwuid(os.getuid()).pw_name)
    assert claim.lines() == [str(os.getuid())]


def test_a_job_runs_as_the_named_account_or_not_at_all(claim):
    other = "daemon" if os.getuid() == NOBODY.pw_uid else "nobody"
    ended = claim.run("id -un", account=other)
    if os.getuid() == 0:
        assert claim.lines() == [other]
    else:
        assert (ended.failure.hold_code, claim.lines()) == (HoldCode.UNKNOWN_USER, [])


@as_root
def test_urls_are_fetched_and_stored_with_the_jobs_rights(claim):
    (claim.work / "data").write_text("for anyone\n")
    job = {"Cmd": "/bin/sh", "TransferExecutable": False, "ShouldTransferFiles": "YES", "account": "nobody"}
    job |= {
        "arguments": ["-c", "cat data; stat -c %U data"],
        "Out": f"file://{claim.work}/job.out",
        "Err": "/dev/null",
    }
    assert claim.run(TransferInput=f"file://{claim.work}/data", **job).failure is None
    assert (claim.lines(), (claim.work / "job.out").owner()) == (["for anyone", "nobody"], "nobody")
    failure = claim.run(TransferInput=f"file://{claim.machine.home}/secret", **job).failure
    assert failure.hold_code == HoldCode.INPUT_TRANSFER and "Permission denied" in failure.reason
