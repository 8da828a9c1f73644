"""One daemon under the master: started, listened to, restarted when it dies and replaced when it hangs."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from kuntur.config import Config
from kuntur.daemon.base import EXIT_CANNOT_START, MASTER_PIPE_VARIABLE, SHUTDOWN_SIGNALS, Shutdown

FREE_RESTARTS = 2
FIRST_PAUSE_SECONDS = 0.25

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
        return cls(
            silence=number(f"{subsystem}_NOT_RESPONDING_TIMEOUT", number("NOT_RESPONDING_TIMEOUT")),
            constant=number("MASTER_BACKOFF_CONSTANT"),
            factor=number("MASTER_BACKOFF_FACTOR"),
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


class Child:
    def __init__(self, subsystem: str, patience: Patience, on_change: Callable[[], None]) -> None:
        self.subsystem = subsystem
        self.patience = patience
        self.ready = False
        self.cannot_start = False
        self.process: subprocess.Popen[bytes] | None = None
        self._name = f"the {subsystem.lower()}"
        self._on_change = on_change
        self._loop = asyncio.get_running_loop()
        self._wanted = False
        self._stopping: Shutdown | None = None
        self._deaths = 0
        self._started = self._heard = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self._wanted = True
        if self.process is None:
            self._spawn()

    def stop(self, how: Shutdown) -> None:
        self._wanted = False
        if self.process is None:
            self._set_timer(None)
        elif self._stopping is None or how > self._stopping:
            self._stopping = how
            self.signal(next(number for number, meaning in SHUTDOWN_SIGNALS.items() if meaning is how))
            if how is Shutdown.GRACEFUL:
                self._set_timer(self.patience.graceful, self._hurry)
            elif how is Shutdown.FAST:
                self._set_timer(self.patience.fast, lambda: self._kill("did not stop in time"))

    def signal(self, number: int) -> None:
        """One that is still starting has no handlers yet, and nothing to save."""
        if self.process and (self.ready or number != signal.SIGHUP):
            os.kill(self.process.pid, number if self.ready else signal.SIGKILL)

    def _spawn(self) -> None:
        ours, theirs = socket.socketpair()
        self._started = self._heard = self._loop.time()
        try:
            with theirs:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"kuntur.{self.subsystem.lower()}"],
                    env=os.environ | {MASTER_PIPE_VARIABLE: str(theirs.fileno())},
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    process_group=0,  # a terminal's Ctrl-C is for the master, which stops them in order
                )
        except OSError as error:
            ours.close()
            self._restart_later(f"could not be started: {error}")
            return
        ours.setblocking(False)
        ended = os.pidfd_open(self.process.pid)
        self._loop.add_reader(ours.fileno(), self._listen, ours)
        self._loop.add_reader(ended, self._on_exit, ended, ours)
        self._set_timer(self.patience.silence, lambda: self._check_pulse(ours))
        log.info("started %s (pid %d)", self._name, self.process.pid)

    def _listen(self, pipe: socket.socket) -> None:
        try:
            alive = pipe.recv(4096)
        except BlockingIOError:
            return
        except OSError:
            alive = b""
        if not alive:
            self._loop.remove_reader(pipe.fileno())
            return
        self._heard = self._loop.time()
        if not self.ready:
            self.ready, self.cannot_start = True, False
            self._on_change()

    def _check_pulse(self, pipe: socket.socket) -> None:
        self._listen(pipe)  # it may be the master that was frozen
        left = self._heard + self.patience.silence - self._loop.time()
        if left > 0:
            self._set_timer(left, lambda: self._check_pulse(pipe))
        else:
            self._kill(f"has not responded for {self.patience.silence:g} s")

    def _hurry(self) -> None:
        wanted = self._wanted
        self.stop(Shutdown.FAST)
        self._wanted = wanted

    def _kill(self, why: str) -> None:
        log.error("%s %s; killing it", self._name, why)
        self.signal(signal.SIGKILL)

    def _on_exit(self, ended: int, pipe: socket.socket) -> None:
        assert self.process is not None
        self._loop.remove_reader(ended)
        self._loop.remove_reader(pipe.fileno())
        os.close(ended)
        pipe.close()
        status, was_asked = self.process.wait(), self._stopping is not None
        self.process, self.ready, self._stopping = None, False, None
        self.cannot_start = status == EXIT_CANNOT_START
        self._set_timer(None)
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        if was_asked or not self._wanted:
            log.info("%s %s", self._name, how)
            if self._wanted:
                self._spawn()
        else:
            self._restart_later(how)
        self._on_change()

    def _restart_later(self, what_happened: str) -> None:
        had_recovered = self._loop.time() - self._started > self.patience.recovery
        self._deaths = 1 if had_recovered else self._deaths + 1
        pause = self.patience.pause_after(self._deaths + (FREE_RESTARTS if self.cannot_start else 0))
        log.error("%s %s; restarting it in %g s", self._name, what_happened, pause)
        self._set_timer(pause, self.start)

    def _set_timer(self, seconds: float | None, ring: Callable[[], None] | None = None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, ring) if ring and seconds is not None else None
