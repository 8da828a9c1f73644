"""Real pools for tests of faults, some in a mount namespace where a folder can be made small or dead."""

import errno
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from pool import Pool, until

IS_ROOT = os.getuid() == 0
needs_fuse = pytest.mark.skipif(
    not (IS_ROOT and os.path.exists("/dev/fuse")), reason="a dead file server takes root, and FUSE"
)
QUERIES = ("condor_q", "condor_status", "condor_history")
KNOBS = "NUM_CPUS = 2\n"
COMPLETED, HELD = "4", "5"
STARTED, TERMINATED = 1, 5

# It says that it has started, and runs until it is let go.
WAITER = """#!/bin/sh
echo $$ >>"$1/starts"
while [ -d "$1" ] && [ ! -e "$1/go" ]; do sleep 0.05; done
head -c 100000 /dev/zero >result
"""


class Waiter:
    def __init__(self, pool, commands=""):
        self.board = pool.home / f"board{len(list(pool.home.glob('board*')))}"
        self.board.mkdir()
        script = self.board / "waiter.sh"
        script.write_text(WAITER)
        script.chmod(0o755)
        self.cluster = pool.submit(
            f"executable = {script}\narguments = {self.board}\nshould_transfer_files = YES\n"
            f"request_disk = 1024\nlog = job.log\n{commands}\nqueue"
        )

    def starts(self):
        starts = self.board / "starts"
        return len(starts.read_text().splitlines()) if starts.exists() else 0

    def running(self):
        until(self.starts, "the job to start", every=0.05)
        return self

    def let_go(self):
        (self.board / "go").touch()


def queued(pool, cluster, *attributes):
    return pool.run("condor_q", str(cluster), "-af", *attributes, check=False).stdout.strip()


def completes(pool, cluster):
    """Wait for the cluster's one job to be in the history, once, as a success."""
    command = ("condor_history", str(cluster), "-af", "JobStatus", "ExitCode")
    history = until(lambda: pool.run(*command, check=False).stdout, f"job {cluster} to reach the history")
    assert history.split() == [COMPLETED, "0"]


def worker_of(pool):
    """The process through which the schedd reaches the one user's files."""
    found = until(
        lambda: [pid for pid, command in pool.family().items() if command.startswith("condor_files")],
        "the worker",
    )
    return found[0]


class ConfinedPool(Pool):
    """Its daemons and commands share a mount namespace, which goes when the pool does."""

    def __init__(self, home, knobs=KNOBS):
        super().__init__(home, knobs)
        own_user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
        # The keeper holds the right to mount, and runs each line that it is given.
        self._keeper = subprocess.Popen(
            ["unshare", *own_user, "--mount", "sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        if not self._keeper_does("true"):
            pytest.skip("this host allows no mount namespaces")
        own_user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        self._enter = ["nsenter", f"--target={self._keeper.pid}", *own_user, "--mount"]

    def close(self):
        self.stop()
        self._keeper.communicate()

    def start(self):
        self.master = subprocess.Popen([*self._enter, "condor_master", "-f"], env=self.env)
        until(lambda: self.run("condor_q", "-totals", check=False).returncode == 0, "the schedd", 120)
        until(lambda: self.run("condor_status", "-af", "Name", check=False).stdout, "a slot", 120)

    def run(self, *command, **options):
        if command[0] in QUERIES:  # they only ask a daemon, and are much cheaper outside
            return super().run(*command, **options)
        return super().run(*self._enter, "env", "-C", str(self.work), *command, **options)

    def inside(self, folder):
        """A path by which this process sees that folder as the pool does."""
        return Path(f"/proc/{self._keeper.pid}/root{folder}")

    def make_small(self, folder, options="rw"):
        folder.mkdir(exist_ok=True)
        assert self._keeper_does(f"mount -t tmpfs -o size=8m,mode=755,{options} small '{folder}'")

    @contextmanager
    def full(self, folder):
        ballast = self.inside(folder) / "ballast"
        with ballast.open("wb", buffering=0) as file, pytest.raises(OSError) as refusal:
            while True:
                file.write(bytes(1 << 16))
        assert refusal.value.errno == errno.ENOSPC
        yield
        ballast.unlink()

    @contextmanager
    def broken(self, folder):
        """A file system whose server has died, so that every use of it is an error."""
        self._mount_unserved(folder)
        assert self._keeper_does("exec 7>&-")
        try:
            yield
        finally:
            assert self._keeper_does(f"umount -c -i -l '{folder}'")

    @contextmanager
    def hung(self, folder):
        """A file system whose server never answers. When that goes, whoever waited gets an I/O error."""
        self._mount_unserved(folder)
        try:
            yield
        finally:
            assert self._keeper_does(f"exec 7>&- && umount -c -i -l '{folder}'")

    def _mount_unserved(self, folder):
        options = "fd=7,rootmode=40000,user_id=0,group_id=0,allow_other"
        assert self._keeper_does(f"exec 7<>/dev/fuse && mount -c -i -t fuse -o {options} dead '{folder}'")

    def _keeper_does(self, line):
        try:
            print(f"{line}; echo $?", file=self._keeper.stdin, flush=True)
        except BrokenPipeError:
            return False
        return self._keeper.stdout.readline() == "0\n"
