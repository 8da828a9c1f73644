"""The life of a daemon: it starts, rereads its configuration, proves to its master that it lives, and stops."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import time
from enum import IntEnum
from typing import Any, ClassVar

import uvloop
from setproctitle import setproctitle

from kuntur import CONDOR_VERSION, __version__
from kuntur.classad import AdText, quote
from kuntur.classad.usermaps import use_config
from kuntur.config import Config, load_config
from kuntur.daemon.logs import open_log
from kuntur.errors import KunturError
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Request
from kuntur.wire.server import Server

MASTER_PIPE_VARIABLE = "KUNTUR_MASTER_PIPE"
LOG_TO_TERMINAL_VARIABLE = "KUNTUR_LOG_TO_TERMINAL"
HEARTBEAT_SECONDS = 3.0
EXIT_CANNOT_START = 4

log = logging.getLogger("kuntur.daemon")


class Shutdown(IntEnum):
    """In rising order of haste."""

    PEACEFUL = 1  # jobs finish first
    GRACEFUL = 2  # jobs are asked to leave
    FAST = 3  # jobs are killed


SHUTDOWN_SIGNALS = {
    signal.SIGUSR2: Shutdown.PEACEFUL,
    signal.SIGTERM: Shutdown.GRACEFUL,
    signal.SIGQUIT: Shutdown.FAST,
    signal.SIGINT: Shutdown.FAST,
}


class Daemon:
    subsystem: ClassVar[str]

    def __init__(self, config: Config) -> None:
        self.config = config
        use_config(config)
        self.machine = config.require("FULL_HOSTNAME")
        name = config.get(f"{self.subsystem}_NAME") or self.machine
        self.name = name if "@" in name or name == self.machine else f"{name}@{self.machine}"
        self.incarnation = os.urandom(8).hex()
        self.started_at = int(time.time())
        self.server = Server(config)
        self.server.operation("ping", Request, self._ping)
        self.stopping: Shutdown | None = None
        self._exit_status: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def start(self) -> None:
        """Get ready to serve. Requests are answered only afterwards."""

    def reconfigure(self, config: Config) -> None:
        """Take up a new configuration, or raise KunturError and keep the old one."""

    def stop(self, how: Shutdown) -> None:
        """Begin to stop, and call `exit` when done. It is called again if more haste is wanted."""
        self.exit()

    async def close(self) -> None:
        """Let go of links, files and helpers, just before the process ends."""

    def exit(self, status: int = 0) -> None:
        if not self._exit_status.done():
            self._exit_status.set_result(status)

    def own_ad(self, kind: str) -> AdText:
        ad = {"MyType": kind, "Name": self.name, "Machine": self.machine, "CondorVersion": CONDOR_VERSION}
        if self.server.address:
            ad |= {"MyAddress": f"<{self.server.address}>", "Fingerprint": self.server.fingerprint}
        return {name: quote(value) for name, value in ad.items()} | {"DaemonStartTime": str(self.started_at)}

    def shut_down(self, how: Shutdown) -> None:
        if self.stopping is None or how > self.stopping:
            log.info("%s shutdown", how.name.lower())
            self.stopping = how
            self.stop(how)

    def reread_config(self) -> None:
        try:
            config = load_config(self.subsystem)
            self.reconfigure(config)
            self.server.reconfigure(config)
        except KunturError as error:
            log.error("keeping the old configuration: %s", error)
            return
        self.config = config
        use_config(config)
        log.info("the configuration was read again")

    def _ping(self, caller: Caller, request: Request) -> dict[str, object]:
        return {
            "name": self.name,
            "address": self.server.address,
            "version": __version__,
            "pid": os.getpid(),
            "time": int(time.time()),
            "caller": str(caller),
        }

    async def _live(self) -> int:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._on_bug)
        if descriptor := os.environ.pop(MASTER_PIPE_VARIABLE, None):
            os.set_inheritable(int(descriptor), False)
        await self.start()
        await self.server.serve()
        for number, how in SHUTDOWN_SIGNALS.items():
            loop.add_signal_handler(number, self.shut_down, how)
        loop.add_signal_handler(signal.SIGHUP, self.reread_config)
        if descriptor:
            self._attend_master(socket.socket(fileno=int(descriptor)))
        log.info("%s is up (pid %d, Kuntur %s)", self.name, os.getpid(), __version__)
        gc.freeze()
        status = await self._exit_status
        await self.close()
        await self.server.close()
        log.info("exiting with status %d", status)
        return status

    def _attend_master(self, pipe: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        pipe.setblocking(False)

        def on_master_gone() -> None:
            loop.remove_reader(pipe)
            self.shut_down(Shutdown.FAST)

        def beat() -> None:
            try:
                pipe.send(b".")
            except OSError:
                log.debug("the master is not listening")
            loop.call_later(HEARTBEAT_SECONDS, beat)

        loop.add_reader(pipe, on_master_gone)
        beat()

    def _on_bug(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """State may be half changed, so the daemon leaves, and its master starts a sound one."""
        error = context.get("exception")
        if error is None or isinstance(error, OSError):
            log.warning("%s: %s", context["message"], error)
            return
        log.critical("internal error: %s", context["message"], exc_info=error)
        self.exit(1)


def run(daemon_type: type[Daemon]) -> int:
    """Run a daemon in this process until it stops, and return its exit status."""
    os.environ["SPT_NOENV"] = "1"  # leave /proc/PID/environ intact
    setproctitle(f"condor_{daemon_type.subsystem.lower()}")
    del os.environ["SPT_NOENV"]
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    log_to_terminal = LOG_TO_TERMINAL_VARIABLE in os.environ

    async def live(config: Config) -> int:
        return await daemon_type(config)._live()

    try:
        config = load_config(daemon_type.subsystem)
        open_log(config, log_to_terminal)
        return uvloop.run(live(config))
    except (KunturError, OSError) as error:
        if logging.getLogger().handlers and not log_to_terminal:
            log.critical("cannot start: %s", error)
        print(f"ERROR: the {daemon_type.subsystem.lower()} cannot start: {error}", file=sys.stderr)
        return EXIT_CANNOT_START
