"""The router's process, a client of the schedd on its own host."""

from __future__ import annotations

import asyncio
import logging

import msgspec

from kuntur.classad import AdText, ClassAd
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.daemon.base import Daemon
from kuntur.daemon.clock import now
from kuntur.daemon.tasks import in_background
from kuntur.errors import KunturError
from kuntur.federation.router.core import RouterCore
from kuntur.federation.router.routes import RoutingTable
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Request

REST_FACTOR = 5  # looking through a long queue may take only a part of the schedd's time
TIMEOUT_SECONDS = 30.0

log = logging.getLogger("kuntur.router")


class RoutesRequest(Request, frozen=True):
    job: AdText


class JobRouter(Daemon):
    subsystem = "JOB_ROUTER"

    async def start(self) -> None:
        self._table = _read_table(self.config)
        self._core = RouterCore(self._table)
        self._problem = ""
        self.server.operation("routes", RoutesRequest, self._prospects)
        self._task = in_background(self._keep_routing())

    def reconfigure(self, config: Config) -> None:
        self._table = _read_table(config)

    async def close(self) -> None:
        self._task.cancel()

    def _prospects(self, caller: Caller, request: RoutesRequest) -> list[dict[str, str]]:
        return self._core.prospects(ClassAd(request.job))

    async def _keep_routing(self) -> None:
        while True:
            self._core.table, looking = self._table, 0.0
            try:
                looking = await self._cycle()
                self._problem = ""
            except KunturError as error:
                if error.cause != self._problem:
                    log.info("cannot route for now: %s", error.cause)
                self._problem = error.cause
            for note in self._core.notes:
                log.info("%s", note)
            self._core.notes.clear()
            await asyncio.sleep(max(self._table.period, min(REST_FACTOR * looking, TIMEOUT_SECONDS)))

    async def _cycle(self) -> float:
        """The seconds spent on looking for jobs."""
        core, schedd = self._core, Schedd(self.config.overlay({"SCHEDD_HOST": ""}))
        schedd.endpoint.timeout = TIMEOUT_SECONDS
        state = await asyncio.to_thread(schedd.endpoint.call, "elsewhere")
        queries, began = core.on_state(state["routes"], now().steady), now().steady
        jobs = await asyncio.to_thread(
            lambda: [job for wanted, most in queries for job in schedd.jobs(constraint=wanted, limit=most)]
        )
        looking = now().steady - began
        if wishes := await asyncio.to_thread(core.on_candidates, jobs, now().steady):
            reply = await asyncio.to_thread(schedd.endpoint.call, "route", jobs=msgspec.to_builtins(wishes))
            core.on_refused(reply["refused"], now().steady)
        return looking


def _read_table(config: Config) -> RoutingTable:
    table = RoutingTable(config)
    for warning in table.warnings:
        log.warning("%s", warning)
    log.info("the routes are: %s", ", ".join(route.name for route in table.routes) or "none")
    return table
