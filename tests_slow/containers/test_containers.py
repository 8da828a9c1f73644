"""Jobs in real containers. They need `apptainer` on PATH, and fail without it: use `make test-containers`."""

import os
import pwd
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from desk import Desk
from pool import until
from starter.machine import Claim, Machine, alive

from kuntur.jobs.codes import HoldCode
from kuntur.starter.messages import SLOT_UID, Isolation
from kuntur.wire.messages.runs import Ended, Outcome

PROGRAMS = ("/bin/sh", "/bin/cat", "/bin/sleep", "/usr/bin/env")


@pytest.fixture(scope="module")
def apptainer():
    program = shutil.which("apptainer")
    assert program, __doc__
    return program


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A folder with a few of the host's programs, and one file that the host lacks."""
    root = tmp_path_factory.mktemp("image")
    for program in PROGRAMS:
        for path in (
            program,
            *re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", program], text=True)),
        ):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
    for name in ("tmp", "var/tmp", "proc", "sys", "dev", "etc", ".singularity.d"):
        (root / name).mkdir(parents=True)
    (root / "flavour").write_text("the image\n")
    (root / ".singularity.d/runscript").write_text('#!/bin/sh\necho default "$@"\n')
    (root / ".singularity.d/runscript").chmod(0o755)
    return str(root)


@pytest.fixture(scope="module")
def machine(apptainer, tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine"), f"SINGULARITY = {apptainer}") as started:
        yield started


@pytest.fixture
def claim(machine, tmp_path):
    with Claim(machine, tmp_path) as opened:
        yield opened
    assert machine.scratches() == []


def test_a_machine_advertises_containers_only_if_they_ran_there(machine, tmp_path):
    assert {"HasContainer", "HasSandboxImage", "HasSIF"} <= machine.starters.capabilities().keys()
    with Machine(tmp_path, "SINGULARITY = /bin/true") as pretender, Claim(pretender, tmp_path) as claim:
        assert "HasContainer" not in pretender.starters.capabilities()
        failure = claim.run("true", ContainerImage="/any").failure
        assert (failure.blame, failure.retry) == ("machine", True)


def test_a_job_sees_the_image_its_folders_and_its_exact_words_but_not_the_host(claim, image):
    body = """cat /flavour; printf '%s\\n' "$1" "$ODD" "$TMPDIR" "$HOME" "$PWD"; cat $_CONDOR_JOB_AD > copy
        echo kept > /tmp/note; test -e /etc/os-release || echo no host; exit 6"""
    odd = {"arguments": ["$HOME `id`"], "Environment": "ODD='$(id) \"a\",b'"}
    ended = claim.run(body, ContainerImage=image, ContainerTargetDir="/job", **odd)
    assert claim.lines() == [
        "the image",
        "$HOME `id`",
        '$(id) "a",b',
        "/job",
        "/job",
        str(claim.work),
        "no host",
    ]
    assert ended.exit_code == 6 and "ProcId = 0" in claim.lines("copy")


def test_tmpdir_is_short_inside_too_and_is_the_scratch_folder(claim, image):
    ended = claim.run("echo $TMPDIR; cat /bin/sh > $TMPDIR/copy; cat $TMPDIR/.job.ad", ContainerImage=image)
    assert ended.exit_code == 0 and len(claim.lines()[0]) < 64 and "ProcId = 0" in claim.lines()
    assert int(ended.attributes["DiskUsage"]) >= os.path.getsize("/bin/sh") // 1024


def test_set_up_and_clean_up_run_inside_too(claim, image):
    claim.script("setup", 'echo "FOUND=$(cat /flavour)" > $KUNTUR_ENV')
    around = {"SetupCommand": "setup", "CleanupCommand": "cat /flavour", "CleanupOut": "job.out"}
    claim.run('echo "$FOUND"', ContainerImage=image, ContainerTargetDir="/job", **around)
    assert claim.lines() == ["the image", "the image"]


def test_the_program_may_be_the_images_own_or_lie_outside_the_jobs_folder(claim, image, tmp_path_factory):
    claim.run(Cmd="/bin/cat", TransferExecutable=False, arguments=["/flavour"], ContainerImage=image)
    assert claim.lines() == ["the image"]
    claim.run(Cmd="", arguments=["a b"], ContainerImage=image)
    assert claim.lines() == ["default a b"]
    far = shutil.move(claim.script("far.sh", "cat /flavour"), tmp_path_factory.mktemp('odd, "far"'))
    claim.run(Cmd=str(far), ContainerImage=image)
    assert claim.lines() == ["the image"]


def test_a_sif_file_runs(claim, image, apptainer):
    environment = os.environ | {"PATH": f"{Path(apptainer).parent}:{os.environ['PATH']}"}
    environment |= {f"APPTAINER_{use}DIR": str(claim.work) for use in ("CACHE", "CONFIG")}
    subprocess.run(
        [apptainer, "--silent", "build", claim.work / "tools.sif", image], env=environment, check=True
    )
    assert claim.run("cat /flavour", ContainerImage="tools.sif").exit_code == 0
    assert claim.lines() == ["the image"]


def test_signals_reach_the_program_and_nothing_outlives_it(claim, image):
    assert claim.run("kill -USR1 $$; sleep 60", ContainerImage=image).signal == 10
    claim.launch("trap 'echo warned; exit' TERM; sleep 300 & echo $! > child; wait", ContainerImage=image)
    (child,) = claim.written("child")
    claim.evict()
    assert claim.next(Ended).outcome is Outcome.EVICTED
    assert claim.lines() == ["warned"] and not alive(child)


def test_apptainers_failures_are_not_taken_for_the_jobs_exit_code(claim, image):
    (claim.work / "broken.sif").write_text("not an image\n" * 1000)
    for name in ("broken.sif", "absent.sif"):
        failure = claim.run("true", ContainerImage=name, Err="/dev/null").failure
        assert (failure.phase, failure.blame, failure.hold_code) == (
            "launch",
            "job",
            HoldCode.BAD_CONTAINER_IMAGE,
        )
        assert name in failure.reason
    failure = claim.run(Cmd="/bin/absent", TransferExecutable=False, ContainerImage=image).failure
    assert failure.hold_code == HoldCode.CANNOT_START and "/bin/absent" in failure.reason
    assert claim.run("echo 'FATAL: my own' >&2; exit 255", ContainerImage=image).exit_code == 255


@pytest.mark.skipif(os.getuid() != 0, reason="only root can run a job as another user")
def test_roots_machine_runs_another_users_container_under_that_user(image, apptainer):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o777)
        shutil.copytree(image, home / "image")
        (home / "image").chmod(0o755)
        with Machine(home, f"SINGULARITY = {apptainer}") as machine, Claim(machine, home) as claim:
            assert claim.run("cat /flavour > made", ContainerImage="image", account="nobody").exit_code == 0
            assert (claim.lines("made"), (home / "made").owner()) == (["the image"], "nobody")


@pytest.mark.parametrize("name", ["image", "image/"])
def test_a_submitted_job_brings_its_image_and_returns_its_output(apptainer, image, tmp_path, name):
    with Desk(tmp_path, f"SINGULARITY = {apptainer}") as desk:
        shutil.copytree(image, desk.work / "image")
        desk.shell("cat /flavour > made", f"container_image = {name}\nshould_transfer_files = YES")
        ad = until(lambda: desk.history() or desk.queue("-constraint", "JobStatus == 5"), "the job's end")[0]
        assert (ad.get("HoldReason"), desk.lines("made")) == (None, ["the image"])


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a job a uid")
def test_a_container_runs_under_a_slots_uid_inside_its_namespaces(image, apptainer):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o777)
        shutil.copytree(image, home / "image")
        (home / "image").chmod(0o755)
        with Machine(home, f"SINGULARITY = {apptainer}") as machine, Claim(machine, home) as claim:
            claim.isolation = Isolation.NAMESPACES
            body = "cat /flavour >/tmp/note; cat /tmp/note >made"
            assert claim.run(body, ContainerImage="image", account=SLOT_UID).exit_code == 0
            assert claim.lines("made") == ["the image"]
            assert (home / "made").stat().st_uid not in [user.pw_uid for user in pwd.getpwall()]
