"""Starting and stopping this machine's daemons in the background."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint, Interrupted, OtherRelease, Unreachable
from kuntur.config import Config
from kuntur.errors import KunturError, describe_exit
from kuntur.wire.address import peer_pid

START_SECONDS = 120.0
SLOT_SECONDS = 10.0
POLL_SECONDS = 0.02
RIVAL_SECONDS = 5.0
MAX_OUTPUT = 100_000


class LocalPool:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.started_here = False
        self._master = Endpoint(config, "MASTER")

    def state(self) -> Any:
        """The master's account of its daemons, or None if there is no master."""
        try:
            return self._master.call("daemons")
        except (Unreachable, Interrupted):
            return None

    def is_up(self) -> bool:
        """Whether there is a master, of whichever release."""
        try:
            return bool(self.state())
        except OtherRelease:
            return True

    def start(self, lifeline: int | None = None) -> int:
        """Start a master, wait until its daemons are up, and return its pid.

        With `lifeline`, one end of a socket pair, it stops fast when the other end is closed.
        """
        from kuntur.daemon.ownership import check_folders

        check_folders(self.config)
        environment = _anchored(self.config.environ)
        if lifeline is not None:
            from kuntur.daemon.pipe import PIPE_VARIABLE

            environment[PIPE_VARIABLE] = str(lifeline)
        folder = self.config.require("LOG")
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, "MasterOutput"), "a+", errors="replace") as output:
            if not self.state():
                output.truncate(0)
            begin = output.seek(0, os.SEEK_END)
            master = subprocess.Popen(
                [sys.executable, "-P", "-m", "kuntur.master"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env=environment,
                pass_fds=[] if lifeline is None else [lifeline],
                start_new_session=True,
            )
            try:
                if not (failure := self._await_daemons(master)):
                    self.started_here = True
                    return master.pid
            except BaseException:
                _end(master)
                raise
            _end(master)
            output.seek(begin)
            cause = _cause(failure, output.read(MAX_OUTPUT))
        raise KunturError(cause, remedy=f"The logs are in {folder}")

    def ensure(self) -> None:
        """Start the daemons unless they are up. Another command may be starting or stopping them just now."""
        deadline = time.monotonic() + START_SECONDS
        while (state := self.state()) and time.monotonic() < deadline:
            if not state["stopping"] and all(d["ready"] or d["cannot_start"] for d in state["daemons"]):
                return
            time.sleep(POLL_SECONDS)
        try:
            self.start()
        except KunturError as error:
            deadline = time.monotonic() + RIVAL_SECONDS
            while "another master" in error.cause and time.monotonic() < deadline:
                if self.state():
                    return self.ensure()
                time.sleep(POLL_SECONDS)
            raise

    def stop(self, how: str, wait: float | None = None) -> bool:
        """Whether the master and all its processes were gone within `wait` seconds."""
        from kuntur.starter.processes import describe, is_running

        try:
            master = describe(self._master.call("daemons")["pid"])
            with suppress(Interrupted, Unreachable):  # it was quicker to leave than to answer
                self._master.call("shut_down", how=how)
        except OtherRelease:
            master = describe(self._signal_master(how))
        began = time.monotonic()
        while master and is_running(master):
            waited = time.monotonic() - began
            if wait is not None and waited > wait:
                return False
            time.sleep(min(max(waited / 10, 0.005), 1))
        return True

    def _signal_master(self, how: str) -> int:
        """Every release understands the signals, so an upgraded installation can stop its old daemons."""
        from kuntur.daemon.base import SHUTDOWN_SIGNALS

        with closing(self._master.connect(confidential=True)) as connection:
            pid = peer_pid(connection)
        if not pid:
            raise KunturError("the master runs outside this container", remedy="Stop it from there.")
        os.kill(pid, next(number for number, mode in SHUTDOWN_SIGNALS.items() if mode.name == how.upper()))
        return pid

    def _await_daemons(self, master: subprocess.Popen[bytes]) -> str | None:
        """What became of the one that did not come up, if any."""
        deadline = time.monotonic() + START_SECONDS
        late = ["master"]
        while (status := master.poll()) is None and time.monotonic() < deadline:
            state = self.state()
            if state and state["pid"] == master.pid:
                for daemon in state["daemons"]:
                    if daemon["cannot_start"]:
                        return _failed(daemon["name"].lower(), daemon["exit_status"])
                late = [daemon["name"].lower() for daemon in state["daemons"] if not daemon["ready"]]
                if not late:
                    self._await_slots({daemon["name"] for daemon in state["daemons"]})
                    return None
            time.sleep(POLL_SECONDS)
        if status is None:
            return f"the {late[0]} was not ready after {START_SECONDS:g} s"
        return _failed("master", status)

    def _await_slots(self, daemons: set[str]) -> None:
        deadline = time.monotonic() + SLOT_SECONDS
        while daemons >= {"COLLECTOR", "STARTD"} and time.monotonic() < deadline:
            if Collector(self.config).ads("Machine", projection=["Name"], limit=1):
                return
            time.sleep(POLL_SECONDS)


def _failed(daemon: str, status: int) -> str:
    return f"the {daemon} {describe_exit(status)} as it started"


def _cause(failure: str, output: str) -> str:
    """From the daemons' output: an exception, which may be the reason for a refusal, or else that."""
    if raised := re.findall(r"^[\w.]+(?:Error|Exception)\b.*", output, re.M):
        return f"{failure}: {raised[-1]}"
    if refusal := re.search(r"^ERROR: (.*?)(?=^ERROR: |\Z)", output, re.M | re.S):
        return refusal[1].strip()
    return ": ".join([failure, *output.strip().splitlines()[-1:]])


def _anchored(variables: Mapping[str, str]) -> dict[str, str]:
    """The daemons leave the current folder, so that it can be removed or unmounted."""
    environment = dict(variables)
    for name in ("CONDOR_CONFIG", "KUNTUR_HOME"):
        if os.path.exists(path := environment.get(name, "")):
            environment[name] = os.path.abspath(path)
    return environment


def _end(master: subprocess.Popen[bytes]) -> None:
    master.terminate()
    master.wait()
