"""The life of a daemon: it starts, rereads its configuration, shows its master that it lives, and stops."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from enum import IntEnum
from typing import Any, ClassVar

import uvloop
from setproctitle import setproctitle

from kuntur import CONDOR_VERSION, __version__
from kuntur.classad import AdText, quote
from kuntur.classad.usermaps import use_config
from kuntur.config import Config
from kuntur.daemon import overrides, reconfig
from kuntur.daemon.figures import Figures, process_figures
from kuntur.daemon.limits import raise_open_files
from kuntur.daemon.logs import Logs
from kuntur.daemon.pipe import PIPE_VARIABLE, PipeToMaster, Reconfigured
from kuntur.daemon.unprivileged import Demotion, wanted_ids
from kuntur.errors import KunturError
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Request
from kuntur.wire.server import Server

LOG_TO_TERMINAL_VARIABLE = "KUNTUR_LOG_TO_TERMINAL"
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
        self.server.operation("metrics", Request, self._metrics)
        self.server.operation("config", reconfig.ShowConfig, self._show_config)
        self.server.operation("set_config", overrides.SetConfig, self._set_config)
        self.server.operation("reconfig", Request, self._reconfig)
        self.stopping: Shutdown | None = None
        self._runtime_settings: overrides.Values = {}
        self._setting = asyncio.Lock()
        self._exit_status: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def start(self) -> None:
        """Get ready to serve. Requests are answered only afterwards."""

    def reconfigure(self, config: Config) -> None:
        """Take up a new configuration, or raise KunturError and keep the old one."""

    def stop(self, how: Shutdown) -> None:
        """Begin to stop, and call `exit` when done. It is called again if more haste is wanted."""
        self.exit()

    def figures(self) -> Figures:
        """Its own metrics, beside those of its process."""
        return {}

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

    def reread_config(self) -> Reconfigured:
        try:
            config = reconfig.read_config(self.subsystem, self._runtime_settings)
            reconfig.refuse_new_mistakes(self.config, config)
            needs_restart = reconfig.keep_until_restart(self.config, config)
            self._take_up(config)
        except (KunturError, OSError) as error:
            log.error("keeping the old configuration: %s", error)
            return Reconfigured(problem=str(error))
        log.info("the configuration was read again")
        if needs_restart:
            log.warning("these take effect only after a restart: %s", ", ".join(needs_restart))
        return Reconfigured(needs_restart)

    async def reconfigured(self, own: Reconfigured) -> dict[str, Reconfigured]:
        """The outcome of the reconfig just made, by subsystem: a master adds its daemons'."""
        return {self.subsystem: own}

    def _take_up(self, config: Config) -> None:
        old, logs = self.config, Logs(config, LOG_TO_TERMINAL_VARIABLE in os.environ)
        try:
            self.server.reconfigure(config)
            self.reconfigure(config)
        except (KunturError, OSError):
            logs.close()
            self.server.reconfigure(old)
            use_config(old)
            raise
        self.config = config
        use_config(config)
        logs.install()

    async def _reconfig(self, caller: Caller, request: Request) -> dict[str, Reconfigured]:
        log.info("%s asks for a reconfig", caller)
        return await self.reconfigured(self.reread_config())

    def _show_config(self, caller: Caller, request: reconfig.ShowConfig) -> dict[str, object]:
        return reconfig.show_config(self.config, request)

    async def _set_config(self, caller: Caller, request: overrides.SetConfig) -> dict[str, object]:
        """The setting is tried, so that it cannot spoil the next reconfig, at which it takes effect."""
        async with self._setting:
            config, runtime, stored = self.config, self._runtime_settings, None
            overrides.check_permitted(config, request, lambda level: self.server.access.allows(caller, level))
            if request.persistent:
                stored = overrides.changed(overrides.read_persistent(config), request)
            else:
                runtime = overrides.changed(runtime, request)
            if request.value is not None:
                reconfig.refuse_new_mistakes(config, reconfig.read_config(self.subsystem, runtime, stored))
            if stored is not None:
                await asyncio.to_thread(overrides.write_persistent, config, stored)
            self._runtime_settings = runtime
        log.info("%s %s %s", caller, "withdrew" if request.value is None else "set", request.name)
        return {}

    def _metrics(self, caller: Caller, request: Request) -> dict[str, object]:
        return {"name": self.name, "figures": process_figures(self.started_at) | self.figures()}

    def _ping(self, caller: Caller, request: Request) -> dict[str, object]:
        return {
            "name": self.name,
            "address": self.server.address,
            "version": __version__,
            "pid": os.getpid(),
            "time": int(time.time()),
            "caller": str(caller),
        }

    async def _live(self, demotion: Demotion | None) -> int:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._on_bug)
        descriptor = os.environ.pop(PIPE_VARIABLE, None)
        patience = self.config.get_float("SHUTDOWN_FAST_TIMEOUT")
        master = PipeToMaster(int(descriptor), patience) if descriptor else None
        await self.start()
        await self.server.serve()
        if demotion:
            demotion.complete()  # only now, since callers trust a local socket by who opened it
            self.server.reconfigure(self.config)  # to count its new account among the owners
        for number, how in SHUTDOWN_SIGNALS.items():
            loop.add_signal_handler(number, self.shut_down, how)
        loop.add_signal_handler(signal.SIGHUP, self.reread_config)
        if master:
            master.attend(self.reread_config, lambda: self.shut_down(Shutdown.FAST))
        log.info("%s is up (pid %d, Kuntur %s)", self.name, os.getpid(), __version__)
        log.debug("its configuration is from: %s", ", ".join(self.config.files) or "the defaults")
        gc.freeze()
        status = await self._exit_status
        await self.close()
        await self.server.close()
        log.info("exiting with status %d", status)
        return status

    def _on_bug(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """State may be half changed, so the daemon ends as if killed, and the next starts from its store.

        An orderly exit would let the loop run on, and commit or act on that state.
        """
        error = context.get("exception")
        is_about_a_connection = not context.keys().isdisjoint(("transport", "protocol", "socket"))
        is_unread_result = "future" in context and isinstance(error, OSError | KunturError)
        if error is None or is_about_a_connection or is_unread_result:
            log.warning("%s: %r", context["message"], error)
            return
        try:
            log.critical("internal error: %s", context["message"], exc_info=error)
        finally:
            os._exit(1)


def run(daemon_type: type[Daemon]) -> int:
    """Run a daemon in this process until it stops, and return its exit status."""
    os.environ["SPT_NOENV"] = "1"  # leave /proc/PID/environ intact
    setproctitle(f"condor_{daemon_type.subsystem.lower()}")
    del os.environ["SPT_NOENV"]
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    log_to_terminal = LOG_TO_TERMINAL_VARIABLE in os.environ

    async def live(config: Config, demotion: Demotion | None) -> int:
        return await daemon_type(config)._live(demotion)

    try:
        config = reconfig.read_config(daemon_type.subsystem)
        Logs(config, log_to_terminal).install()
        raise_open_files(config)
        ids = wanted_ids(config)
        return uvloop.run(live(config, Demotion(config, ids) if ids else None))
    except (KunturError, OSError) as error:
        if logging.getLogger().handlers and not log_to_terminal:
            log.critical("cannot start: %s", error)
        print(f"ERROR: the {daemon_type.subsystem.lower()} cannot start: {error}", file=sys.stderr)
        return EXIT_CANNOT_START
    except Exception:
        log.critical("internal error", exc_info=True)  # standard error may lead nowhere
        if logging.getLogger().handlers and not log_to_terminal:
            with suppress(OSError):
                sys.stderr.write(traceback.format_exc())  # for whoever is starting it
        return 1
