"""Without root, another person's job has the account's uid, but not its home folder, keys or processes."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from starter.machine import Claim, Machine, until

from kuntur.config import Config
from kuntur.daemon.starters import Starter
from kuntur.jobs.codes import HoldCode
from kuntur.starter.isolation import landlock
from kuntur.starter.messages import Isolation
from kuntur.starter.settings import read_settings
from kuntur.wire.messages.runs import Ended

UID = os.getuid() or 60_702
AS_USER = {"user": UID, "group": UID, "extra_groups": []} if os.getuid() == 0 else {}
SHELL = {"Cmd": "/bin/sh", "TransferExecutable": False, "ShouldTransferFiles": "YES", "Err": "/dev/null"}


class OrdinaryMachine(Machine):
    """Its home folder holds the pool, as by default. It is in /tmp, which is therefore not made private."""

    def __init__(self, top):
        self.user_home, self.shown = top / "home", top / "home" / "software"
        super().__init__(self.user_home / "pool")
        self.starters, self.processes = (
            SimpleNamespace(spawn=self.spawn, start=self.idle, close=self.idle),
            [],
        )
        self.secrets = [
            self.user_home / "diary",
            top / "spool" / "authority.pem",
            self.execute / "other" / "in",
        ]
        for path in [*self.secrets, self.shown / "tool"]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{path.name}\n")
        (top / "config").write_text(
            f"LOCAL_DIR = {self.home}\nSPOOL = {top}/spool\nMOUNT_UNDER_SCRATCH = /var/tmp\n"
            f"STARTER_VISIBLE_FOLDERS = {self.shown}\n"
        )
        self.config = Config.from_text((top / "config").read_text(), "STARTD")
        for path in [top, *top.rglob("*")] if AS_USER else []:
            os.chown(path, UID, UID)

    async def idle(self):
        pass

    def spawn(self, on_message, on_exit, cores):
        ours, theirs = socket.socketpair()
        script = Path(__file__).with_name("ordinary_starter.py")
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", script, str(theirs.fileno()), self.execute, str(UID)],
                pass_fds=[theirs.fileno()],
                env=os.environ | {"HOME": str(self.user_home), "CLOUD_KEY": "in the daemons' variables"},
            )
        starter = Starter(
            ours, on_message, on_exit, lambda: self.loop.call_soon(lambda: (process.wait(), on_exit()))
        )
        starter.send(read_settings(self.config))
        return starter


@pytest.fixture(scope="module", params=[Isolation.NAMESPACES, Isolation.LANDLOCK], ids=lambda way: way.value)
def claim(request):
    if request.param is Isolation.LANDLOCK and landlock.version() < landlock.OLDEST_USABLE:
        pytest.skip("this kernel has no Landlock")
    if request.param is Isolation.NAMESPACES and subprocess.call(["unshare", "-Um", "true"], **AS_USER):
        pytest.skip("ordinary users have no namespaces here")
    with tempfile.TemporaryDirectory(dir="/tmp") as name, OrdinaryMachine(Path(name)) as machine:
        with Claim(machine, Path(name)) as opened:
            opened.isolation, opened.fingerprint = request.param, "a schedd's"
            yield opened
        assert machine.scratches() == []


def run(claim, body, **attributes):
    """Its output is read while it waits, since there is no schedd to take it."""
    script = f"({body}) >said 2>&1; touch done; until [ -e go ]; do sleep 0.01; done; rm said done go"
    claim.start(arguments=["-c", script], Out="/dev/null", TransferOutput="", **SHELL | attributes)
    claim.work = claim.machine.scratches()[0]
    until((claim.work / "done").exists, "the job")
    said = claim.lines("said")
    (claim.work / "go").touch()
    assert claim.next(Ended).exit_code == 0
    return said


def test_it_reads_neither_home_keys_nor_other_scratch_folders_by_any_path(claim):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=claim.machine.user_home, **AS_USER) as owners:
        roots = ["", f"/proc/{owners.pid}/root", "/proc/$PPID/root", "/proc/self/root"]
        paths = [f"{root}{path}" for root in roots for path in claim.machine.secrets]
        paths += [f"/proc/{owners.pid}/cwd/diary", f"/proc/{owners.pid}/environ", "/proc/$PPID/environ"]
        assert run(claim, f"cat {' '.join(paths)} 2>&-; id -u") == [str(UID)]


def test_it_cannot_take_the_cover_off(claim):
    home = claim.machine.user_home
    attempt = f"umount -l {home}; cat {home}/diary"
    assert "diary" not in run(claim, f"{attempt}; unshare -Urm sh -c '{attempt}'")


def test_it_reads_what_is_shown_but_writes_only_its_own(claim):
    machine = claim.machine
    writes = "; ".join(
        f"echo x >>{path}" for path in (machine.shown / "tool", machine.user_home / ".profile")
    )
    own = "mkdir a; echo mine >a/f; mv a/f $HOME; cat $HOME/f; rmdir a; echo x >/dev/shm/$$ && rm /dev/shm/$$"
    assert run(claim, f"({writes}) 2>&-; cat {machine.shown}/tool; {own}") == ["tool", "mine"]
    assert not (machine.user_home / ".profile").exists()


@pytest.mark.skipif(landlock.version() < landlock.WITH_SCOPES, reason="this kernel cannot scope signals")
def test_it_cannot_signal_the_accounts_processes(claim):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **AS_USER) as owners:
        assert "not permitted" in run(claim, f"kill -0 {owners.pid}")[0]


def test_its_starter_fetches_and_opens_nothing_that_the_job_could_not(claim):
    diary, job = claim.machine.secrets[0], SHELL | {"Out": "/dev/null", "arguments": ["-c", "true"]}
    for path in (diary, f"/proc/self/root{diary}", "/proc/self/environ"):
        assert claim.run(TransferInput=f"file://{path}", **job).failure.hold_code == HoldCode.INPUT_TRANSFER
    assert claim.run(In=str(diary), TransferIn=False, **job).failure.hold_code == HoldCode.CANNOT_OPEN_INPUT
    assert "failed in stage-in" in (claim.machine.home / "log" / "StarterLog").read_text()


def test_a_job_that_expects_shared_files_is_told_why_not(claim):
    failure = claim.run(Cmd="/bin/true", Iwd=str(claim.machine.user_home)).failure
    assert "STARTER_HIDE_HOME" in failure.reason and failure.retry


def test_a_container_that_cannot_run_there_is_the_machines_fault_and_landlock_is_named(claim):
    failure = claim.run(
        ContainerImage="/any", Out="/dev/null", **SHELL | {"TransferContainer": False}
    ).failure
    assert (failure.blame, failure.retry) == ("machine", True)
    assert ("Landlock" in failure.reason) == (claim.isolation is Isolation.LANDLOCK)
