"""Where a glidein lands: it runs a master in a folder of its own, ends it in time, and leaves nothing."""

from __future__ import annotations

import ctypes
import fcntl
import glob
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

from kuntur.classad import quote
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint, Interrupted, Unreachable
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.federation.glidein.allocation import end_time, resource_knobs
from kuntur.federation.glidein.orders import FAILURE_MARK, Orders, config_lines, drain_seconds
from kuntur.federation.glidein.script import FOLDER_PREFIX
from kuntur.wire.trust.files import write_secret

ARRIVAL_SECONDS = 120.0
BOOT_SECONDS = 600.0  # that an annex's manager gives its first machine
FAREWELL_SECONDS = 20.0
_SIGNALS = {signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP}
_PR_SET_PDEATHSIG = 1


class Pilot:
    def __init__(self, orders: Orders, folder: str, began: int, job: str) -> None:
        self._orders, self._folder, self._job = orders, folder, job
        self._host = os.uname().nodename
        self._name = f"{re.sub(r'[^A-Za-z0-9.-]', '-', self._host)[:64]}_{folder[-8:]}@{orders.machine}"
        self._end = end_time(orders, began, os.environ)
        self._drain = drain_seconds(self._end - began)
        self._told_to_stop = False

    def fly(self) -> None:
        self._hold_folder()
        # Those of the batch system around it would be taken for knobs.
        variables = {name: text for name, text in os.environ.items() if name[:8].lower() != "_condor_"}
        variables["CONDOR_CONFIG"] = self._write_config()
        self._config = load_config(environ=variables)
        with open(f"{self._folder}/output", "wb") as output:
            self._master = subprocess.Popen(
                [sys.executable, "-P", "-m", "kuntur.master"],
                env=variables,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=_end_with_parent,
            )
        try:
            self._await_arrival()
            self._serve()
        finally:
            self._master.send_signal(signal.SIGQUIT)
            with suppress(subprocess.TimeoutExpired):
                self._master.wait(FAREWELL_SECONDS)
            self._master.kill()

    def _hold_folder(self) -> None:
        """A glidein that was killed outright leaves its folder, unlocked, for the next one here to remove."""
        lock = f"lock.{self._host}"
        fcntl.flock(os.open(f"{self._folder}/new", os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX)
        os.rename(f"{self._folder}/new", f"{self._folder}/{lock}")
        for other in glob.glob(f"{glob.escape(os.path.dirname(self._folder))}/{FOLDER_PREFIX}*"):
            with suppress(OSError):
                if other != self._folder and os.lstat(other).st_uid == os.getuid():
                    with open(f"{other}/{lock}", "r+b") as file:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove(other)

    def _write_config(self) -> str:
        if os.getuid() == 0:
            os.chmod(self._folder, 0o711)  # jobs run as other accounts
        for path, text in self._orders.secrets.items():
            write_secret(f"{self._folder}/spool/keys/{path}", text.encode())
        published = {
            "GLIDEIN_Job": quote(self._job),
            "GLIDEIN_ToRetire": str(self._end - self._drain),
            "GLIDEIN_ToDie": str(self._end),
        }
        own = {"LOCAL_DIR": self._folder, "MASTER_NAME": self._name, "STARTD_NAME": self._name}
        own |= published | resource_knobs(self._orders, os.environ) | {"USER_CONFIG_FILE": ""}
        if os.path.isdir(commands := f"{self._folder}/kuntur/bin"):
            own["BIN"] = commands
        with open(path := f"{self._folder}/condor_config", "w") as file:
            file.write(config_lines(own) + self._orders.config)
            file.write(f"STARTD_ATTRS = $(STARTD_ATTRS) {' '.join(published)}\n")
        return path

    def _await_arrival(self) -> None:
        """The daemons would try for ever, and home would never hear why."""
        deadline = min(time.time() + ARRIVAL_SECONDS, self._end - self._drain)
        problem, pause = "the pool did not list it", 0.5
        while self._waits(pause):
            pause = min(1.3 * pause, 5)
            try:
                if any(
                    each["cannot_start"]
                    for each in Endpoint(self._config, "MASTER").call("daemons")["daemons"]
                ):
                    break
            except (Unreachable, Interrupted):
                pass
            try:
                if self._lists(f"StartdName == {quote(self._name)}") or self._orders.is_manager:
                    print(f"{self._name} has joined the pool.", file=sys.stderr)
                    return
            except (Unreachable, Interrupted) as error:
                problem = str(error)
            if time.time() > deadline:
                break
        if not self._told_to_stop:
            raise KunturError(self._complaint() or problem)

    def _serve(self) -> None:
        retire = self._end - self._drain
        lonely_at = time.time() + BOOT_SECONDS
        while (left := min(retire, lonely_at) - time.time()) > 0 and self._waits(min(left, 1.0 + left / 60)):
            if not self._orders.is_manager:
                lonely_at = retire
            else:
                with suppress(KunturError):
                    lonely_at = time.time() + self._orders.idle_seconds if self._lists("") else lonely_at
        if self._master.returncode and not self._told_to_stop:
            raise KunturError(self._complaint() or f"its master ended with status {self._master.returncode}")
        self._master.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._master.wait(0.8 * self._drain)

    def _waits(self, seconds: float) -> bool:
        """Whether it is still to go on afterwards."""
        if (caught := signal.sigtimedwait(_SIGNALS, seconds)) and caught.si_signo != signal.SIGCHLD:
            self._told_to_stop = True
        return not self._told_to_stop and self._master.poll() is None

    def _lists(self, constraint: str) -> bool:
        collector = Collector(self._config)
        collector.endpoint.timeout = 10
        return bool(collector.ads("Machine", constraint, ["Name"], limit=1))

    def _complaint(self) -> str:
        with open(f"{self._folder}/output", errors="replace") as file:
            said = file.read(1 << 16).strip()
        return said.rpartition("ERROR: ")[2][-800:]


def _end_with_parent() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGQUIT))


def _remove(folder: str) -> None:
    """The daemons have removed what their jobs left, unless they were killed."""
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        subprocess.run([*command, "--", folder], stderr=subprocess.DEVNULL)


def main() -> int:
    folder, began, job = sys.argv[1:]
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    os.umask(0o022)
    try:
        Pilot(Orders.from_json(sys.stdin.read()), os.path.abspath(folder), int(began), job).fly()
    except (KunturError, OSError) as error:
        print(f"{FAILURE_MARK}{' '.join(str(error).split())} (on {os.uname().nodename})", file=sys.stderr)
        return 1
    finally:
        _remove(folder)
    return 0
