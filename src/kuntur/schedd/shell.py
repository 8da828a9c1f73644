"""The schedd's shell: it turns the world into events for the core, and performs the core's effects."""

from __future__ import annotations

import asyncio
import errno
import gc
import logging
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from kuntur.classad import AdText
from kuntur.config import Config
from kuntur.daemon.alarm import Alarm
from kuntur.daemon.base import Daemon, Shutdown
from kuntur.daemon.cedar_port import CedarPort
from kuntur.daemon.clock import now
from kuntur.daemon.figures import Figures
from kuntur.daemon.garbage import keep_pauses_short
from kuntur.daemon.tasks import in_background
from kuntur.daemon.uplink import Uplink
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status
from kuntur.schedd.committer import Committer
from kuntur.schedd.core import ScheddCore
from kuntur.schedd.effects import (
    LOCAL_LINK,
    Append,
    Effect,
    ForgetFiles,
    HangUp,
    Note,
    ToCollector,
    ToGridManager,
    ToStartd,
)
from kuntur.schedd.elsewhere.shell import ElsewhereShell
from kuntur.schedd.files import FileService
from kuntur.schedd.history_file import HistoryFile, HistorySettings
from kuntur.schedd.local import LocalJobs
from kuntur.schedd.operations import Operations
from kuntur.schedd.store import Store
from kuntur.wire.access import Caller
from kuntur.wire.link import Link
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.claims import Resume, ToSchedd
from kuntur.wire.messages.pool import Barred, Incarnation, Overflow, Significant
from kuntur.wire.messages.runs import Answer

LAST_WRITES_SECONDS = 3.0
GATHER_SECONDS = 0.01
BACKLOG_JOBS = 16

log = logging.getLogger("kuntur.schedd")
shadow_log = logging.getLogger("kuntur.shadow")


class Schedd(Daemon):
    subsystem = "SCHEDD"

    async def start(self) -> None:
        sys.setswitchinterval(0.0005)  # the store's thread needs the interpreter between any two rows
        config, loop = self.config, asyncio.get_running_loop()
        self._loop = loop
        self._turn_is_due = self._is_closed = False
        self._appended_at = 0.0
        gc.disable()  # loading a queue makes no garbage
        self._alarm = Alarm(self._turn)
        self._links: dict[int, Link] = {}
        self._link_numbers = count(LOCAL_LINK + 1)
        self._thread = ThreadPoolExecutor(1, "store")
        in_thread = partial(loop.run_in_executor, self._thread)
        store: Store = await in_thread(Store, config.require("SPOOL"), config.get_int("MAX_HISTORY_JOBS"))
        saved, key, last_port = await in_thread(
            lambda: (store.load(), store.setting("key"), store.setting("port"))
        )
        self._local = LocalJobs(config, self.server, partial(self._on_startd_message, LOCAL_LINK))
        await self._local.start()

        port = await self._reserve_port(last_port)
        await in_thread(store.set_setting, "port", port)
        self._core = ScheddCore(config, self._ad(config), key, saved, now())
        history_file = HistoryFile(store, HistorySettings.of(config, self.server.access))
        in_thread(history_file.bring_up_to_date)
        self._committer = Committer(store, history_file, self._thread, self._core, self._wake)
        self._operations = Operations(self.name, self.server, self._core, self._committer, self._wake)
        self._files = FileService(config, self.server, self._operations)
        await self._files.start()
        self._cedar = CedarPort(self.server, self._files)
        self.server.link("claims", ToSchedd, self._accept_startd, proof=Resume)
        self._uplink = Uplink(
            self,
            on_connect=self._on_collector_connected,
            incoming=Significant | Overflow | Incarnation | Barred,
            on_message=self._on_collector_message,
            match_key=self._core.shadows.match_key,
        )
        self._elsewhere = ElsewhereShell(self, self._core, self._committer, self._wake)
        log.info(
            "%d jobs are in the queue; listening on %s", sum(self._core.queue.counts), self.server.address
        )
        keep_pauses_short()
        self._wake()

    def figures(self) -> Figures:
        queue, jobs = self._core.queue, self._core.queue.sample(now().steady)
        return {
            "schedd_jobs": {"idle": jobs.idle, "running": jobs.running, "held": jobs.held},
            "schedd_jobs_submitted_total": queue.activity.submitted,
            "schedd_runs_started_total": queue.activity.runs,
            "schedd_holds_total": queue.activity.holds,
            "schedd_jobs_ended_total": {
                "succeeded": jobs.succeeded,
                "failed": jobs.failed,
                "removed": jobs.removed,
            },
            "schedd_machine_links": len(self._links),
        }

    def reconfigure(self, config: Config) -> None:
        history_limit = config.get_int("MAX_HISTORY_JOBS")
        history_file = HistorySettings.of(config, self.server.access)
        self._cedar.reconfigure(config)
        self._core.reconfigure(config, self._ad(config), now())
        self._committer.store.history_limit = history_limit
        self._committer.history_file.settings = history_file
        self._loop.run_in_executor(self._thread, self._committer.history_file.bring_up_to_date)
        self._files.reconfigure(config)
        self._local.reconfigure(config)
        self._elsewhere.reconfigure(config)
        self._wake()

    def stop(self, how: Shutdown) -> None:
        """After a fast stop, jobs run on under their leases, and the next schedd finds them."""
        self._core.wind_down(now(), vacate=how is Shutdown.GRACEFUL)
        if how is Shutdown.FAST:
            self._loop.call_later(LAST_WRITES_SECONDS, self.exit)
        self._wake()

    async def close(self) -> None:
        self._cedar.close()
        await asyncio.gather(
            self._local.close(), self._files.close(), self._uplink.close(), self._elsewhere.close()
        )
        self._is_closed = True
        self._alarm.cancel()
        await self._loop.run_in_executor(self._thread, self._committer.store.close)

    async def _reserve_port(self, last_port: int) -> int:
        """Startds redial the address that they know, so the port is kept from one start to the next."""
        has_collector = "COLLECTOR" in map(str.upper, self.config.get_list("DAEMON_LIST"))
        if (
            not has_collector
            and self.config.is_set("SHARED_PORT_PORT")
            and (port := self.config.get_int("SHARED_PORT_PORT"))
        ):
            return await self.server.listen_on_network(port)
        try:
            return await self.server.listen_on_network(last_port)
        except KunturError as error:
            log.warning("%s. Taking another port; jobs that were running will start over.", error.cause)
            return await self.server.listen_on_network(0)

    def _ad(self, config: Config) -> AdText:
        extra = {
            name: value.text for name in config.get_list("SCHEDD_ATTRS") if (value := config.get_expr(name))
        }
        return extra | self.own_ad("Scheduler")

    # Events

    def _accept_startd(self, link: Link, caller: Caller) -> _StartdListener:
        number = next(self._link_numbers)
        self._links[number] = link
        return _StartdListener(
            partial(self._on_startd_message, number), partial(self._on_startd_gone, number)
        )

    def _on_startd_message(self, link: int, message: Message) -> None:
        if not isinstance(message, Answer):
            self._core.on_startd_message(link, message, now())
            self._wake()
        elif self._core.shadows.job_of_report(link, message):
            self._operations.on_answer(message)

    def _on_startd_gone(self, link: int) -> None:
        del self._links[link]
        self._core.shadows.on_link_closed(link)
        self._wake()

    def _on_collector_connected(self) -> None:
        self._core.on_collector_connected()
        self._wake()

    def _on_collector_message(self, message: Significant | Overflow | Incarnation | Barred) -> None:
        self._core.on_collector_message(message, now())
        self._wake()

    # Turns

    def _wake(self) -> None:
        """A burst of events costs one turn."""
        if not self._turn_is_due:
            self._turn_is_due = True
            self._loop.call_soon(self._turn)

    def _turn(self) -> None:
        if self._is_closed:
            return
        self._turn_is_due = False
        core, moment = self._core, now()
        core.advance(moment)
        self._committer.start_next()
        for effect in core.take_effects():
            self._perform(effect)
        self._alarm.no_later_than(core.next_deadline(moment))
        if self.stopping and self._may_leave():
            self.exit()

    def _may_leave(self) -> bool:
        if self.stopping is not Shutdown.FAST and self._core.shadows.running_jobs(reachable_only=True):
            return False
        return self._committer.is_idle and self._core.journal.is_empty

    def _perform(self, effect: Effect) -> None:
        match effect:
            case ToStartd(number, message):
                if link := self._local if number == LOCAL_LINK else self._links.get(number):
                    link.send(message)
            case Append():
                in_background(self._append(effect))
            case ForgetFiles(cluster, proc):
                self._files.forget(cluster, proc)
            case ToCollector(message, ""):
                self._uplink.send(message)
            case ToCollector(message, pool):
                self._elsewhere.send(pool, message)
            case ToGridManager():
                self._elsewhere.managers.perform(effect)
            case HangUp(number):
                if number in self._links:
                    self._links[number].close()
            case Note(text, about_run):
                (shadow_log if about_run else log).info("%s", text)

    async def _append(self, effect: Append) -> None:
        has_backlog = self._core.queue.counts[Status.IDLE] > BACKLOG_JOBS
        if has_backlog and self._loop.time() < self._appended_at + GATHER_SECONDS:
            await asyncio.sleep(GATHER_SECONDS)  # while jobs wait for slots, fewer flushes mean more jobs
        try:
            offset = await self._files.append_log(*effect.log, effect.texts, effect.check_from, effect.umask)
        except OSError as error:
            self._core.on_append_failed(
                effect.log, error.errno or errno.EIO, error.strerror or str(error), now()
            )
        else:
            self._core.on_appended(effect.log, offset)
        self._appended_at = self._loop.time()
        self._operations.on_appended()
        self._wake()


@dataclass(slots=True)
class _StartdListener:
    on_message: Callable[[Any], None]
    on_close: Callable[[], None]
