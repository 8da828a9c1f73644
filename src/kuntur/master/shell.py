"""The master daemon."""

from __future__ import annotations

import asyncio
import fcntl
import logging
import os
import resource
import signal
from typing import Literal

from kuntur.config import Config
from kuntur.config.check import check_config
from kuntur.daemon.base import Daemon, Shutdown
from kuntur.daemon.descendants import become_subreaper, kill_orphans
from kuntur.daemon.logs import log_is_full
from kuntur.daemon.uplink import Uplink
from kuntur.errors import KunturError
from kuntur.master.child import Child, Patience
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Request
from kuntur.wire.messages.pool import Advertise

DAEMONS = ("COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD")
BUILT_IN = ("MASTER", "SHARED_PORT")  # every listener has a port of its own
FOLDERS = ("LOG", "SPOOL", "EXECUTE", "LOCK", "RUN")
# What a dead daemon leaves notices that by itself and tidies up, which is better than being killed.
ORPHAN_GRACE_SECONDS = 3.0
MOST_OPEN_FILES = 1 << 16
EXIT_DISK_FULL = 44

log = logging.getLogger("kuntur.master")


class ShutDownRequest(Request, frozen=True):
    how: Literal["peaceful", "graceful", "fast"] = "graceful"


class Master(Daemon):
    subsystem = "MASTER"

    async def start(self) -> None:
        config = self.config
        wanted = _daemon_list(config)
        for knob in FOLDERS:
            os.makedirs(config.require(knob), exist_ok=True)
        self._lock = _lock_instance(config.require("LOCK"))
        log.info("starting %s", ", ".join(wanted).lower() or "no daemons")
        if log_is_full():
            raise KunturError(
                "its disk is full", file=config.require("MASTER_LOG"), remedy="Make room there."
            )
        for finding in check_config(config):
            log.warning("configuration: %s", finding)
        become_subreaper()
        _raise_open_files_limit()
        self._status = 0
        self._children = {name: Child(name, Patience.of(config, name), self._on_change) for name in DAEMONS}
        self._wanted = wanted
        self.server.operation("daemons", Request, self._daemons)
        self.server.operation("shut_down", ShutDownRequest, self._shut_down)
        self._uplink = Uplink(self, on_connect=self._advertise) if config.get("COLLECTOR_HOST") else None
        for name in wanted:
            self._children[name].start()

    def reconfigure(self, config: Config) -> None:
        wanted = _daemon_list(config)
        patience = {name: Patience.of(config, name) for name in DAEMONS}
        for name, child in self._children.items():
            child.patience = patience[name]
            child.signal(signal.SIGHUP)
            if name in self._wanted and name not in wanted:
                child.stop(Shutdown.GRACEFUL)
            elif name in wanted and not self.stopping:
                child.start()
        self._wanted = wanted

    def stop(self, how: Shutdown) -> None:
        self._stop_in_order()

    async def close(self) -> None:
        for child in self._children.values():
            child.signal(signal.SIGKILL)  # only after an internal error is one left
        deadline = asyncio.get_running_loop().time() + ORPHAN_GRACE_SECONDS
        while _has_children() and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.02)
        kill_orphans(set())
        if self._uplink:
            await self._uplink.close()

    def _stop_in_order(self) -> None:
        """Unless in haste, the central daemons go last, so that the rest can be seen to stop."""
        assert self.stopping is not None
        has_jobs = any(self._children[name].process for name in ("SCHEDD", "STARTD"))
        for name, child in self._children.items():
            if name in ("SCHEDD", "STARTD") or not has_jobs or self.stopping is Shutdown.FAST:
                child.stop(self.stopping)
        if not any(child.process for child in self._children.values()):
            self.exit(self._status)

    def _on_change(self) -> None:
        asyncio.get_running_loop().call_later(ORPHAN_GRACE_SECONDS, self._kill_orphans)
        if log_is_full() and not self._status:
            self._status = EXIT_DISK_FULL
            self.shut_down(Shutdown.FAST)
        if self.stopping:
            self._stop_in_order()

    def _kill_orphans(self) -> None:
        if left := kill_orphans({child.process.pid for child in self._children.values() if child.process}):
            log.error("%d processes that a daemon left behind could not be ended", left)

    def _advertise(self) -> None:
        if self._uplink:
            self._uplink.send(Advertise([self.own_ad("DaemonMaster") | {"PID": str(os.getpid())}]))

    def _daemons(self, caller: Caller, request: Request) -> dict[str, object]:
        children = [self._children[name] for name in self._wanted]
        return {
            "pid": os.getpid(),
            "since": self.started_at,
            "stopping": self.stopping is not None,
            "daemons": [
                {
                    "name": child.subsystem,
                    "pid": child.process and child.process.pid,
                    "ready": child.ready,
                    "cannot_start": child.cannot_start,
                }
                for child in children
            ],
        }

    def _shut_down(self, caller: Caller, request: ShutDownRequest) -> dict[str, int]:
        log.info("%s asks for a shutdown", caller)
        self.shut_down(Shutdown[request.how.upper()])
        return {"pid": os.getpid()}


def _daemon_list(config: Config) -> list[str]:
    names = [name.upper() for name in config.get_list("DAEMON_LIST")]
    for name in names:
        if name not in DAEMONS and name not in BUILT_IN:
            raise config.error(
                "DAEMON_LIST", f"Kuntur has no daemon {name}", f"It has MASTER, {', '.join(DAEMONS)}."
            )
    return [name for name in DAEMONS if name in names]


def _lock_instance(folder: str) -> int:
    descriptor = os.open(os.path.join(folder, "InstanceLock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise KunturError(
            f"another master is running on {folder}", remedy="Use that one, or stop it with: kuntur down"
        ) from None
    return descriptor


def _raise_open_files_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_OPEN_FILES)), hard))


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
