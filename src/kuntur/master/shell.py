"""The master daemon."""

from __future__ import annotations

import asyncio
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from kuntur.config import Config
from kuntur.config.check import check_config
from kuntur.daemon import ownership, spool_format
from kuntur.daemon.base import EXIT_CANNOT_START, Daemon, Shutdown, run
from kuntur.daemon.descendants import become_subreaper, kill_orphans
from kuntur.daemon.figures import Figures
from kuntur.daemon.limits import restore_open_files
from kuntur.daemon.logs import log_is_full
from kuntur.daemon.personal_folders import close_folders
from kuntur.daemon.pipe import PIPE_VARIABLE, Reconfigured
from kuntur.daemon.reconfig import read_config, refuse_new_mistakes
from kuntur.daemon.uplink import Uplink
from kuntur.errors import KunturError
from kuntur.master import log_reading
from kuntur.master.child import Child, Patience
from kuntur.master.disk import DiskWatch
from kuntur.master.forks import Fork, fork_daemons
from kuntur.master.instance import lock_execute, lock_instance
from kuntur.master.orders import DAEMONS, Orders, daemon_list
from kuntur.master.tuning import tune_kernel
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Request
from kuntur.wire.messages.pool import Advertise

FOLDERS = ("LOG", "SPOOL", "EXECUTE", "LOCK", "RUN")
# What a dead daemon leaves notices that by itself and tidies up, which is better than being killed.
ORPHAN_GRACE_SECONDS = 3.0
# An order may have come through this machine's collector, which must then live to pass on the reply.
REPLY_SECONDS = 0.5
EXIT_DISK_FULL = 44
EXIT_TO_RESTART = 100

log = logging.getLogger("kuntur.master")


class ShutDownRequest(Request, frozen=True):
    how: Literal["peaceful", "graceful", "fast"] = "graceful"

    @property
    def haste(self) -> Shutdown:
        return Shutdown[self.how.upper()]


class DaemonOrder(ShutDownRequest, frozen=True):
    daemon: Annotated[str, Meta(max_length=100)] = ""

    @property
    def is_for_master(self) -> bool:
        return self.daemon.upper() == "MASTER"


class Master(Daemon):
    subsystem = "MASTER"
    forks: ClassVar[dict[str, Fork]] = {}

    async def start(self) -> None:
        config = self.config
        self._loop = asyncio.get_running_loop()
        self._orders = Orders(daemon_list(config))
        forks = {name: fork for name, fork in self.forks.items() if name in self._orders.listed}
        for unwanted in self.forks.keys() - forks.keys():
            self.forks[unwanted].dismiss()
        self._children = {
            name: Child(name, Patience.of(config, name), self._on_exit, forks.get(name)) for name in DAEMONS
        }
        self._status = 0
        self._replied_by = 0.0
        self._take_folders(config)
        if config.get_bool("ENABLE_KERNEL_TUNING"):
            for line in tune_kernel("/proc/sys", os.geteuid()):
                log.warning("%s", line)
        become_subreaper()
        self.server.operation("daemons", Request, self._daemons)
        self.server.operation("shut_down", ShutDownRequest, self._shut_down)
        self.server.operation("turn_on", DaemonOrder, self._turn_on)
        self.server.operation("turn_off", DaemonOrder, self._turn_off)
        self.server.operation("restart", DaemonOrder, self._restart)
        self.server.operation("fetch_log", log_reading.FetchLog, self._fetch_log)
        self._ad = self._describe(config)
        self._disk = DiskWatch(config, self._on_disk_full)
        self._uplink = Uplink(self, on_connect=self._advertise) if config.get("COLLECTOR_HOST") else None
        _log_findings(config)
        self._converge()

    def figures(self) -> Figures:
        children = {name.lower(): self._children[name] for name in self._orders.listed}
        return {
            "master_daemon_ready": {name: int(child.ready) for name, child in children.items()},
            "master_daemon_starts_total": {name: child.starts for name, child in children.items()},
        }

    def reconfigure(self, config: Config) -> None:
        listed, ad = daemon_list(config), self._describe(config)
        patience = {name: Patience.of(config, name) for name in DAEMONS}
        self._take_execute(config)
        self._disk.reconfigure(config)
        self._orders.listed, self._ad = listed, ad
        for name, child in self._children.items():
            child.patience = patience[name]
            child.check_pulse()
        self._answers = {name: child.reconfigure() for name, child in self._children.items()}
        _log_findings(config)
        self._converge(at_once=listed)
        self._advertise()

    async def reconfigured(self, own: Reconfigured) -> dict[str, Reconfigured]:
        if own.problem:
            return {self.subsystem: own}
        return {self.subsystem: own} | {name: await answer for name, answer in self._answers.items()}

    def stop(self, how: Shutdown) -> None:
        self._orders.leaving = how
        self._converge()

    def shut_down(self, how: Shutdown) -> None:
        if self._status == EXIT_TO_RESTART:
            self._status = 0  # an order to stop wins over a restart that is under way
        super().shut_down(how)

    async def close(self) -> None:
        self._disk.close()
        for child in self._children.values():
            child.stop(Shutdown.FAST)  # only after an internal error is one left
        deadline = self._loop.time() + ORPHAN_GRACE_SECONDS
        while (self._running() or _has_children()) and self._loop.time() < deadline:
            await asyncio.sleep(0.02)
        kill_orphans(set())
        if self._uplink:
            await self._uplink.close()

    def _take_folders(self, config: Config) -> None:
        spool = config.require("SPOOL")
        has_format = spool_format.check_format(spool)
        for knob in FOLDERS:
            os.makedirs(config.require(knob), exist_ok=True)
        close_folders(config)
        # A second master may differ in LOCK and still share SPOOL.
        self._locks = lock_instance([config.require("LOCK"), spool])
        self._execute_folders: set[str] = set()
        self._take_execute(config)
        log.info("starting %s", ", ".join(self._orders.listed).lower() or "no daemons")
        if log_is_full():
            raise KunturError(
                "its disk is full", file=config.require("MASTER_LOG"), remedy="Make room there."
            )
        if not has_format:
            spool_format.write_format(spool)

    def _take_execute(self, config: Config) -> None:
        """Also when a later configuration adds a startd or moves its folder, since a startd sweeps it."""
        folder = os.path.realpath(config.require("EXECUTE"))
        if "STARTD" in daemon_list(config) and folder not in self._execute_folders:
            try:
                os.makedirs(folder, exist_ok=True)
                self._locks += lock_execute(folder)
            except OSError as error:
                raise config.error("EXECUTE", f"cannot use {folder}: {error.strerror}") from error
            self._execute_folders.add(folder)

    def _running(self) -> dict[str, int]:
        return {name: child.process.pid for name, child in self._children.items() if child.process}

    def _converge(self, at_once: list[str] | None = None) -> None:
        """Make the processes agree with the orders. Those in `at_once` skip what is left of a back-off."""
        staying, going = self._orders.plan(self._running())
        for name in staying:
            if not self._children[name].wanted or name in (at_once or ()):
                self._children[name].start()
        if "COLLECTOR" in going and (left := self._replied_by - self._loop.time()) > 0:
            self._loop.call_later(left + 0.01, self._converge)
            del going["COLLECTOR"]
        for name, how in going.items():
            self._children[name].stop(how)
        if self.stopping and not self._running():
            self.exit(self._status)

    def _on_exit(self) -> None:
        self._loop.call_later(ORPHAN_GRACE_SECONDS, self._kill_orphans)
        self._converge()

    def _kill_orphans(self) -> None:
        if left := kill_orphans(self._running().values()):
            log.error("%d processes that a daemon left behind could not be ended", left)

    def _on_disk_full(self, folder: str) -> None:
        try:
            print(f"ERROR: the master stops, since the disk of {folder} is full", file=sys.stderr)
        except OSError:
            pass  # that may be on the same disk; the exit status still tells
        self._status = EXIT_DISK_FULL
        self.shut_down(Shutdown.FAST)

    def _describe(self, config: Config) -> dict[str, str]:
        names = config.get_list("MASTER_ATTRS")
        extra = {name: value.text for name in names if (value := config.get_expr(name))}
        facts = {
            "PID": os.getpid(),
            "RealUid": os.getuid(),
            "DetectedCpus": config.get_int("DETECTED_CPUS"),
            "DetectedMemory": config.get_int("DETECTED_MEMORY"),
        }
        return extra | self.own_ad("DaemonMaster") | {name: str(value) for name, value in facts.items()}

    def _advertise(self) -> None:
        if self._uplink:
            self._uplink.send(Advertise([self._ad]))

    # Operations

    def _daemons(self, caller: Caller, request: Request) -> dict[str, object]:
        children = [self._children[name] for name in self._orders.listed]
        return {
            "pid": os.getpid(),
            "parent": os.getppid(),
            "name": self.name,
            "since": self.started_at,
            "stopping": self.stopping is not None,
            "daemons": [
                {
                    "name": child.subsystem,
                    "pid": child.process and child.process.pid,
                    "ready": child.ready,
                    "cannot_start": child.cannot_start,
                    "off": child.subsystem in self._orders.off,
                    "exit_status": child.exit_status,
                }
                for child in children
            ],
        }

    def _shut_down(self, caller: Caller, request: ShutDownRequest) -> dict[str, int]:
        log.info("%s asks for a shutdown", caller)
        self.shut_down(request.haste)
        return {"pid": os.getpid()}

    def _turn_on(self, caller: Caller, order: DaemonOrder) -> dict[str, int]:
        self._refuse_if_stopping()
        names = self._orders.select("" if order.is_for_master else order.daemon)
        log.info("%s turns on: %s", caller, ", ".join(names).lower())
        self._orders.turn_on(names)
        self._converge(at_once=names)
        return {}

    def _turn_off(self, caller: Caller, order: DaemonOrder) -> dict[str, int]:
        self._replied_by = self._loop.time() + REPLY_SECONDS
        if order.is_for_master:
            return self._shut_down(caller, order)
        names = self._orders.select(order.daemon)
        log.info("%s turns off (%s): %s", caller, order.how, ", ".join(names).lower())
        self._orders.turn_off(names, order.haste)
        self._converge()
        return {}

    def _restart(self, caller: Caller, order: DaemonOrder) -> dict[str, int]:
        if self._status != EXIT_TO_RESTART:
            self._refuse_if_stopping()
        name = self._orders.select(order.daemon)[0] if order.daemon and not order.is_for_master else ""
        try:
            config = read_config(self.subsystem)
            refuse_new_mistakes(self.config, config)
            self._take_execute(config)
        except KunturError as error:
            raise KunturError(f"nothing was restarted, as it would not start again: {error}") from error
        log.info("%s restarts the %s (%s)", caller, name.lower() or "master", order.how)
        self._replied_by = self._loop.time() + REPLY_SECONDS
        if name:
            self._orders.restart(name, order.haste)
            self._converge(at_once=[name])
        else:
            self._status = EXIT_TO_RESTART
            super().shut_down(order.haste)
        return {}

    async def _fetch_log(self, caller: Caller, request: log_reading.FetchLog) -> dict[str, object]:
        path = log_reading.log_path(self.config, request.name)
        return await asyncio.to_thread(log_reading.read_piece, path, request)

    def _refuse_if_stopping(self) -> None:
        if self.stopping:
            raise KunturError("the master is shutting down", remedy="Start it again when it has gone.")


def main() -> int:
    """A master that restarts keeps its pid, for the sake of whatever started it."""
    with suppress(KunturError, OSError):  # `run` reports a faulty configuration
        config = read_config(Master.subsystem)
        try:
            ownership.check_folders(config)  # before `run` opens a log there
        except KunturError as error:
            print(f"ERROR: the master cannot start: {error}", file=sys.stderr)
            return EXIT_CANNOT_START
        Master.forks = fork_daemons(daemon_list(config))
    lifeline = os.dup(int(number)) if (number := os.environ.get(PIPE_VARIABLE)) else None
    status = run(Master)
    for fork in Master.forks.values():
        fork.dismiss()
    if status == EXIT_TO_RESTART:
        if lifeline is not None:  # the next master, too, ends with the process that holds the other end
            os.set_inheritable(lifeline, True)
            os.environ[PIPE_VARIABLE] = str(lifeline)
        restore_open_files()
        os.execv(sys.executable, [sys.executable, "-P", "-m", "kuntur.master"])
    return status


def _log_findings(config: Config) -> None:
    for finding in check_config(config):
        log.warning("configuration: %s", finding)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
