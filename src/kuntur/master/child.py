"""One daemon under the master: started, listened to, restarted when it dies and replaced when it hangs."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from kuntur.config import Config
from kuntur.daemon.base import EXIT_CANNOT_START, SHUTDOWN_SIGNALS, Shutdown
from kuntur.daemon.limits import inherited_open_files
from kuntur.daemon.pipe import HEARTBEAT_SECONDS, PIPE_VARIABLE, RECONFIG, Reconfigured
from kuntur.errors import describe_exit
from kuntur.master.forks import Fork
from kuntur.master.orders import DAEMONS

FREE_RESTARTS = 2
FIRST_PAUSE_SECONDS = 0.25
RECONFIG_SECONDS = 30.0

log = logging.getLogger("kuntur.master")


@dataclass(frozen=True, slots=True)
class Patience:
    silence: float
    constant: float
    factor: float
    ceiling: float
    recovery: float
    graceful: float
    fast: float

    @classmethod
    def of(cls, config: Config, subsystem: str) -> Patience:
        number = config.get_float
        silence = number(f"{subsystem}_NOT_RESPONDING_TIMEOUT", number("NOT_RESPONDING_TIMEOUT"))
        return cls(
            silence=max(silence, 2 * HEARTBEAT_SECONDS),
            constant=number("MASTER_BACKOFF_CONSTANT"),
            factor=min(max(number("MASTER_BACKOFF_FACTOR"), 1), 1000),
            ceiling=number("MASTER_BACKOFF_CEILING"),
            recovery=number("MASTER_RECOVER_FACTOR"),
            graceful=number("SHUTDOWN_GRACEFUL_TIMEOUT"),
            fast=number("SHUTDOWN_FAST_TIMEOUT"),
        )

    def pause_after(self, deaths: int) -> float:
        """How long to wait before a restart, after that many deaths in a row."""
        if deaths <= FREE_RESTARTS:
            return 0.0
        growth = self.factor ** min(deaths - FREE_RESTARTS - 1, 64)
        return min(self.ceiling, self.constant + FIRST_PAUSE_SECONDS * growth)


class _Timer:
    def __init__(self) -> None:
        self._handle: asyncio.TimerHandle | None = None

    def set(self, seconds: float, ring: Callable[[], None]) -> None:
        self.cancel()
        self._handle = asyncio.get_running_loop().call_later(seconds, ring)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()


class Child:
    def __init__(
        self, subsystem: str, patience: Patience, on_change: Callable[[], None], fork: Fork | None = None
    ) -> None:
        self._fork = fork
        self.subsystem = subsystem
        self.patience = patience
        self.wanted = False
        self.ready = False
        self.cannot_start = False
        self.process: subprocess.Popen[bytes] | Fork | None = None
        self.exit_status: int | None = None
        self._name = f"the {subsystem.lower()}"
        self._on_change = on_change
        self._loop = asyncio.get_running_loop()
        self._stopping: Shutdown | None = None
        self.starts = 0
        self._deaths = 0
        self._started = self._heard = 0.0
        self._pulse, self._next_step = _Timer(), _Timer()
        self._unread = b""
        self._askers: deque[asyncio.Future[Reconfigured]] = deque()

    def start(self) -> None:
        """At once, even if it was waiting out its back-off."""
        self.wanted = True
        if self.process is None:
            self._next_step.cancel()
            self._spawn()

    def stop(self, how: Shutdown) -> None:
        self.wanted = False
        if self.process is None:
            self._next_step.cancel()
        else:
            self._tell_to_stop(how)

    def kill(self) -> None:
        if self.process:
            os.kill(self.process.pid, signal.SIGKILL)

    def reconfigure(self) -> asyncio.Future[Reconfigured]:
        """One that is still starting finds the order waiting. One that starts later reads the files."""
        answer: asyncio.Future[Reconfigured] = self._loop.create_future()
        if self.process is None:
            answer.set_result(Reconfigured())
            return answer
        try:
            self._pipe.send(RECONFIG)
            self._askers.append(answer)
        except OSError as error:
            log.debug("%s takes no orders: %s", self._name, error)
        silence = Reconfigured(problem=f"it has not answered in {RECONFIG_SECONDS:g} s")
        self._loop.call_later(RECONFIG_SECONDS, _settle, answer, silence)
        return answer

    def _tell_to_stop(self, how: Shutdown) -> None:
        if self.process is None or (self._stopping and how <= self._stopping):
            return
        self._stopping = how
        self._listen()
        log.debug("telling %s to make a %s shutdown", self._name, how.name.lower())
        number = next(number for number, meaning in SHUTDOWN_SIGNALS.items() if meaning is how)
        # One that is still starting has no handlers yet, and nothing to save.
        os.kill(self.process.pid, number if self.ready else signal.SIGKILL)
        if how is Shutdown.GRACEFUL:
            self._next_step.set(self.patience.graceful, lambda: self._tell_to_stop(Shutdown.FAST))
        elif how is Shutdown.FAST:
            self._next_step.set(self.patience.fast, lambda: self._give_up("did not stop in time"))

    def _spawn(self) -> None:
        self.starts += 1
        self._started = self._heard = self._loop.time()
        if self._fork:
            self.process, self._pipe = self._fork, self._fork.pipe
            self._fork.go()
            self._fork = None
        else:
            try:
                self.process = self._run_afresh()
            except OSError as error:
                self._pipe.close()
                self._restart_later(f"could not be started: {error}")
                return
        self._pipe.setblocking(False)
        self._loop.add_reader(self._pipe.fileno(), self._listen)
        threading.Thread(target=self._await_exit, args=(self.process.pid,), daemon=True).start()
        self._pulse.set(self.patience.silence, self.check_pulse)
        log.info("started %s (pid %d)", self._name, self.process.pid)

    def _run_afresh(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = socket.socketpair()
        with theirs, inherited_open_files():
            return subprocess.Popen(
                [sys.executable, "-P", "-m", DAEMONS[self.subsystem]],
                env=os.environ | {PIPE_VARIABLE: str(theirs.fileno())},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # a terminal's Ctrl-C is for the master, which stops them in order
            )

    def _listen(self) -> None:
        try:
            data = self._pipe.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(self._pipe.fileno())
            return
        self._heard = self._loop.time()
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in filter(None, lines):
            _settle(self._askers.popleft(), msgspec.json.decode(line, type=Reconfigured))
        if not self.ready:
            log.debug("%s is ready, after %.2f s", self._name, self._heard - self._started)
            self.ready, self.cannot_start = True, False

    def check_pulse(self) -> None:
        if self.process is None:
            return
        self._listen()  # it may be the master that was frozen
        left = self._heard + self.patience.silence - self._loop.time()
        if left > 0:
            self._pulse.set(left, self.check_pulse)
        else:
            self._give_up(f"has not responded for {self.patience.silence:g} s")

    def _give_up(self, why: str) -> None:
        log.error("%s %s; killing it", self._name, why)
        self.kill()

    def _await_exit(self, pid: int) -> None:
        """It is reaped on the loop, so that its pid is its own for as long as the loop may signal it."""
        with suppress(ChildProcessError, RuntimeError):  # a master that is leaving has reaped it
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            self._loop.call_soon_threadsafe(self._on_exit)

    def _on_exit(self) -> None:
        assert self.process is not None
        self._loop.remove_reader(self._pipe.fileno())
        self._pipe.close()
        status = self.exit_status = self.process.wait()
        was_asked = self._stopping is not None
        was_killed = -status in (signal.SIGKILL, signal.SIGTERM)  # which says nothing of the next try
        self.cannot_start = not (self.ready or was_asked or was_killed) or status == EXIT_CANNOT_START
        self.process, self.ready, self._stopping, self._unread = None, False, None, b""
        self._pulse.cancel()
        self._next_step.cancel()
        while self._askers:
            _settle(self._askers.popleft(), Reconfigured())
        how = describe_exit(status)
        if was_asked:
            log.info("%s %s", self._name, how)
            self.wanted, self._deaths = False, 0
        else:
            self._restart_later(how)
        self._on_change()

    def _restart_later(self, what_happened: str) -> None:
        had_recovered = self._loop.time() - self._started > self.patience.recovery
        self._deaths = 1 if had_recovered else self._deaths + 1
        pause = self.patience.pause_after(self._deaths + (FREE_RESTARTS if self.cannot_start else 0))
        log.error("%s %s; restarting it in %g s", self._name, what_happened, pause)
        self._next_step.set(pause, self.start)


def _settle(answer: asyncio.Future[Reconfigured], outcome: Reconfigured) -> None:
    if not answer.done():
        answer.set_result(outcome)
