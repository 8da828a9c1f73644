"""A pool driven from outside, through whichever `condor_*` commands are first on PATH."""

from __future__ import annotations

import getpass
import os
import random
import re
import shlex
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import forkserver

T = TypeVar("T")
_reservations: list[socket.socket] = []

PERSONAL = "MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD"
# What puts this process's clock off, as under `make test-clock`. A job whose time is compared needs it too.
CLOCK = {name: value for name, value in os.environ.items() if name.startswith(("LD_PRELOAD", "FAKETIME"))}
DATE = shlex.join(["env", *map("=".join, CLOCK.items()), "date", "+%s"])

# Given to HTCondor alone: where its files are, and its timers turned down as far as they help.
# The project gets none of this, so it is measured on its own defaults, security included.
HTCONDOR_KNOBS = """
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
ENABLE_KERNEL_TUNING = false
RUNBENCHMARKS = false
BIND_ALL_INTERFACES = false
DAGMAN_USE_STRICT = 0
ALLOW_READ = *
ALLOW_WRITE = {user}@* condor@*
ALLOW_DAEMON = $(ALLOW_WRITE)
ALLOW_NEGOTIATOR = $(ALLOW_WRITE)
ALLOW_ADMINISTRATOR = $(ALLOW_WRITE)
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 0
UPDATE_INTERVAL = 2
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
DAGMAN_MAX_SUBMITS_PER_INTERVAL = 1000
"""


def is_htcondor() -> bool:
    """HTCondor's master is a compiled program beside a `condor_procd`."""
    master = shutil.which("condor_master")
    if master is None:
        raise RuntimeError("no condor_master on PATH")
    return Path(master).with_name("condor_procd").exists()


def free_port() -> int:
    """One below those that the kernel hands out, and that no other test gets while this process lives."""
    for port in random.SystemRandom().sample(range(10_000, 32_768), 100):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            _reservations.append(socket.socket(socket.AF_UNIX))
            _reservations[-1].bind(f"\0kuntur-tests/port/{port}")
            return port
    raise RuntimeError("no port is free")


def until(check: Callable[[], T], what: str, timeout: float = 60, every: float = 0.2) -> T:
    """Poll until `check` gives something true, and return that. A long wait polls less often."""
    began = time.monotonic()
    while not (result := check()):
        if (waited := time.monotonic() - began) > timeout:
            raise TimeoutError(f"after {timeout} s, still waiting for {what}")
        time.sleep(every * min(3, 1 + waited / 2))
    return result


def processes() -> dict[int, tuple[int, str]]:
    """Every live process: pid -> (parent, command line)."""
    table = {}
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        # One that ends meanwhile gives an error, or an empty file.
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb", 0) as status:
            state, parent = status.read().rpartition(b")")[2].split(None, 2)[:2]
            if state != b"Z":
                with open(f"/proc/{pid}/cmdline", "rb", 0) as words:
                    command = words.read().replace(b"\0", b" ").decode(errors="replace")
                table[int(pid)] = (int(parent), command.strip())
    return table


class Pool:
    """One `condor_master` and its daemons. Several that share a `collector` make one pool."""

    def __init__(
        self, home: Path, knobs: str = "", daemons: str = PERSONAL, collector: str | None = None
    ) -> None:
        self.home, self.daemons = home, daemons.split()
        self.work = home / "work"
        self.config = home / "condor_config"
        self.collector = collector or f"127.0.0.1:{free_port()}"
        self.env = {**os.environ, "CONDOR_CONFIG": str(self.config)}
        self.master: subprocess.Popen[bytes] | forkserver.Process | None = None
        for folder in ("log", "spool", "execute", "run", "lock", "work"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        port = self.collector.rpartition(":")[2] if "COLLECTOR" in self.daemons else 0
        self.config.write_text(
            f"LOCAL_DIR = {home}\nLOCK = {home}/lock\nRUN = {home}/run\n"
            f"DAEMON_LIST = {daemons}\nCONDOR_HOST = 127.0.0.1\nNETWORK_INTERFACE = 127.0.0.1\n"
            f"COLLECTOR_HOST = {self.collector}\nSHARED_PORT_PORT = {port}\n"
            + (HTCONDOR_KNOBS.format(user=getpass.getuser()) if is_htcondor() else "")
            + knobs
            + "\n"
        )

    def __enter__(self) -> Pool:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self.master = forkserver.start(["condor_master", "-f"], env=self.env, cwd=self.home)
        if "SCHEDD" in self.daemons:
            until(
                lambda: self.run("condor_q", "-totals", check=False).returncode == 0, "the schedd", 300, 0.1
            )
        if "COLLECTOR" in self.daemons:
            until(lambda: self.run("condor_status", check=False).returncode == 0, "the collector", every=0.1)
        if self.daemons == PERSONAL.split():
            until(lambda: self.out("condor_status", "-af", "Name"), "a slot", every=0.1)

    def stop(self) -> None:
        """Fast shutdown; whatever of the master's family is left after 20 s is killed."""
        if self.master is None or self.master.poll() is not None:
            return
        family = self.family()
        self.master.send_signal(signal.SIGQUIT)
        try:
            self.master.wait(20)
        except subprocess.TimeoutExpired:
            for pid in family.keys() & processes().keys():
                os.kill(pid, signal.SIGKILL)
            self.master.wait()

    def family(self) -> dict[int, str]:
        """The master and all its descendants: pid -> command line."""
        assert self.master is not None
        table = processes()
        found = {self.master.pid: table[self.master.pid][1]} if self.master.pid in table else {}
        while more := {p: c for p, (up, c) in table.items() if up in found and p not in found}:
            found |= more
        return found

    def pid(self, daemon: str) -> int | None:
        """The process that `ps` shows as `condor_<daemon>`, if there is one."""
        name = re.compile(rf"\bcondor_{daemon.lower()}\b")
        return min((pid for pid, command in self.family().items() if name.search(command)), default=None)

    def run(
        self, *command: str, check: bool = True, timeout: float = 300
    ) -> subprocess.CompletedProcess[str]:
        done = forkserver.run(command, env=self.env, cwd=self.work, text=True, timeout=timeout)
        if check and done.returncode:
            raise AssertionError(f"{' '.join(command)} exited {done.returncode}\n{done.stdout}{done.stderr}")
        return done

    def out(self, *command: str) -> str:
        return self.run(*command).stdout.strip()

    def write(self, name: str, text: str) -> Path:
        """A file in the work folder; one that starts with #! gets its run bit."""
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)
        return path

    def submit(self, description: str, *flags: str) -> int:
        """Submit a description and return its cluster id."""
        self.write("job.sub", description + "\n")
        return int(self.out("condor_submit", "-terse", *flags, "job.sub").partition(".")[0])

    def wait(self, log: str, timeout: int = 60) -> None:
        self.run("condor_wait", "-wait", str(timeout), log, timeout=timeout + 30)

    def events(self, log: str) -> list[tuple[int, str]]:
        """A job event log as (event number, "cluster.proc")."""
        path = self.work / log
        heads = re.findall(r"^(\d{3}) \((\d+)\.(-?\d+)\.", path.read_text() if path.exists() else "", re.M)
        return [(int(code), f"{int(cluster)}.{int(proc)}") for code, cluster, proc in heads]
