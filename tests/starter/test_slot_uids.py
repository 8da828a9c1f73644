"""Under root, a job with no account here has a uid, temporary folders and IPC objects of its own."""

import os
import tempfile
from pathlib import Path

import pytest
from starter.machine import Claim, Machine

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode
from kuntur.starter.isolation import slot_uids, trial
from kuntur.starter.messages import SLOT_UID, Isolation
from kuntur.wire.messages.runs import Ended

as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can run a job as another user")
WAIT = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture(scope="module")
def machine():
    """Under /tmp, and so deep that TMPDIR takes its short path."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        with Machine(Path(name) / ("deep" * 12)) as started:
            yield started


@pytest.fixture
def open_claim(machine):
    claims = []

    def open_claim(isolation=Isolation.NAMESPACES):
        if isolation is Isolation.NAMESPACES and (shortfall := trial.try_isolation().shortfall):
            pytest.skip(shortfall)
        work = Path(tempfile.mkdtemp(dir=machine.home.parent))
        work.chmod(0o777)
        claims.append(Claim(machine, work))
        claims[-1].isolation = isolation
        return claims[-1]

    yield open_claim
    for claim in claims:
        claim.close()
    assert machine.scratches() == []


def run(claim, body, **attributes):
    (claim.work / "job.out").unlink(missing_ok=True)
    ended = claim.run(f"exec 2>&1; {body}", account=SLOT_UID, Err="/dev/null", **attributes)
    assert (ended.failure, ended.closing) == (None, False)
    return claim.lines()


@as_root
def test_two_jobs_have_different_uids_and_neither_reaches_the_other(open_claim):
    first, second = open_claim(), open_claim()
    body = "for f in $TMPDIR /tmp /var/tmp /dev/shm $HOME; do echo secret >$f/mine; done"
    pid = first.start(f"{body}; id -u; echo $_CONDOR_SCRATCH_DIR; {WAIT}", account=SLOT_UID).attributes[
        "JobPid"
    ]
    uid, scratch = first.written("job.out", 2)

    places = f"{scratch} /tmp /var/tmp /dev/shm /proc/{pid}/root/tmp"
    mine, *found = run(
        second, f"id -u; for f in {places}; do cat $f/mine; done 2>&-; kill -0 {pid} 2>&- && echo hit"
    )
    assert (found, mine != uid) == ([], True)
    assert not [folder for folder in ("/tmp", "/var/tmp", "/dev/shm") if Path(folder, "mine").exists()]
    (first.work / "go").touch()
    assert first.next(Ended).exit_code == 0
    assert first.lines("job.err") == []


@as_root
def test_the_uid_has_a_name_a_group_and_a_home(open_claim):
    body = "id -un; id -gn; id -G | wc -w; getent passwd $(id -u) | cut -d: -f6 | grep -cFx $HOME; id -un 0"
    assert run(open_claim(), body) == ["kuntur-slot1_3", "kuntur-slot1_3", "1", "1", "root"]


@as_root
@pytest.mark.parametrize("isolation", [Isolation.NAMESPACES, Isolation.UID])
def test_nothing_is_left_for_the_next_job(open_claim, isolation):
    claim, name = open_claim(isolation), f"left-{os.urandom(4).hex()}"
    paths = [f"{folder}/{name}" for folder in ("/tmp", "/var/tmp", "/dev/shm")]
    body = f"set -e; mkdir -p {paths[0]}/a; chmod 0 {paths[0]}/a; touch {paths[1]} {paths[2]}"
    uid, user, *made = run(claim, f"id -u; echo $USER; {body}; ipcmk -M 4096 -S 1 -Q")
    assert (user, len(made)) == ("kuntur-slot1_3", 3)
    assert not [path for path in paths if os.path.lexists(path)]
    assert not [
        kind for kind in ("shm", "sem", "msg") if uid in Path("/proc/sysvipc", kind).read_text().split()
    ]
    assert run(claim, f"ls -d {' '.join(paths)} 2>&-; grep -hw {uid} /proc/sysvipc/*; id -u") != [uid]
    assert len(claim.lines()) == 1


@as_root
def test_the_hosts_tmp_is_hidden_from_the_job_and_from_what_it_has_its_starter_fetch(open_claim, machine):
    claim = open_claim()
    (hosts := machine.home.parent / "hosts").write_text("for the host\n")
    hosts.chmod(0o644)
    assert "No such file" in run(claim, f"cat {hosts}")[0]
    job = {"Cmd": "/bin/true", "TransferExecutable": False, "ShouldTransferFiles": "YES", "Out": "/dev/null"}
    ended = claim.run(account=SLOT_UID, TransferInput=f"file://{hosts}", Err="/dev/null", **job)
    assert ended.failure.hold_code == HoldCode.INPUT_TRANSFER and "No such file" in ended.failure.reason


@as_root
def test_output_that_is_meant_for_the_hosts_tmp_arrives_there(open_claim):
    out = Path(f"/var/tmp/out-{os.urandom(4).hex()}")
    try:
        assert open_claim().run("echo kept", account=SLOT_UID, Out=str(out)).exit_code == 0
        assert out.read_text() == "kept\n"
    finally:
        out.unlink(missing_ok=True)


@as_root
def test_a_uid_is_given_to_one_starter_at_a_time_and_never_if_an_account_has_it():
    first = slot_uids.SlotUid(slot_uids.uid_range(Config.from_text("")))
    only = range(first.number, first.number + 1)
    for taken in (only, range(1, 2)):
        with pytest.raises(KunturError, match="is free"):
            slot_uids.SlotUid(taken)
    first.release()
    slot_uids.SlotUid(only).release()


@pytest.mark.parametrize(
    "line",
    ["SLOT_UID_RANGE = 0-10", "SLOT_UID_RANGE = 9-3", "SLOT_UID_RANGE = many", "MOUNT_UNDER_SCRATCH = tmp"],
)
def test_a_faulty_knob_is_named_with_its_line(line):
    with pytest.raises(KunturError, match=f"(?s)1.*{line.split()[0]}.*Write"):
        trial.check_knobs(Config.from_text(line))


@as_root
def test_files_in_a_private_dev_shm_count_against_the_memory_limit(open_claim):
    claim = open_claim()
    claim.slot["Memory"] = "8"
    body = "head -c 16000000 /dev/zero >/dev/shm/hog; exec sleep 20"
    failure = claim.run(body, account=SLOT_UID, RequestMemory=8).failure
    assert (failure.hold_code, failure.hold_subcode) == (HoldCode.OUT_OF_RESOURCES, 102)
