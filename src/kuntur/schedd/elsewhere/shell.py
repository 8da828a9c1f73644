"""The schedd's shell for jobs that run elsewhere: grid managers, links to other pools, and operations."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from kuntur.config import Config
from kuntur.daemon.clock import now
from kuntur.daemon.pacing import Pacer
from kuntur.daemon.tasks import in_background
from kuntur.daemon.uplink import Uplink
from kuntur.errors import KunturError
from kuntur.schedd.elsewhere.flock import HOME
from kuntur.schedd.elsewhere.managers import Managers
from kuntur.schedd.selection import parse_id
from kuntur.transfer.worker import spool
from kuntur.wire.access import Caller, Denied
from kuntur.wire.messages.base import Message, Request
from kuntur.wire.messages.grid import GridReport, RouteRequest
from kuntur.wire.messages.pool import Barred, Incarnation, Overflow, Significant
from kuntur.wire.trust import abroad

if TYPE_CHECKING:
    from kuntur.daemon.base import Daemon
    from kuntur.schedd.committer import Committer
    from kuntur.schedd.core import ScheddCore

VISA_SECONDS = 10.0

log = logging.getLogger("kuntur.schedd")


class VisaRequest(Request, frozen=True):
    purpose: Literal["flock", "forward"]
    pool: str


class ElsewhereShell:
    def __init__(
        self, daemon: Daemon, core: ScheddCore, committer: Committer, turn: Callable[[], None]
    ) -> None:
        self._daemon, self._core, self._committer, self._turn = daemon, core, committer, turn
        folder = os.path.abspath(os.path.join(daemon.config.require("SPOOL"), spool.FOLDER))
        self.managers = Managers(folder, self._on_report)
        self._uplinks: dict[str, Uplink] = {}
        daemon.server.operation("elsewhere", Request, self._describe)
        daemon.server.operation("route", RouteRequest, self._route)
        daemon.server.operation("visa", VisaRequest, self._visa)
        self.reconfigure(daemon.config)

    def reconfigure(self, config: Config) -> None:
        """A link that is down is dialled afresh, since there may be a new token for it."""
        self.managers.renew()
        wanted = [pool for pool in self._core.elsewhere.flock.pools if pool != HOME]
        for pool, uplink in list(self._uplinks.items()):
            if pool not in wanted or not uplink.is_up:
                in_background(self._uplinks.pop(pool).close())
        for pool in wanted:
            if pool not in self._uplinks:
                self._uplinks[pool] = Uplink(
                    self._daemon,
                    on_connect=partial(self._on_link, pool, True),
                    incoming=Significant | Incarnation | Overflow | Barred,
                    on_message=partial(self._on_message, pool),
                    on_disconnect=partial(self._on_link, pool, False),
                    match_key=self._core.shadows.key_for(pool),
                    foreign=(abroad.for_flocking(config, pool), pool),
                )

    def send(self, pool: str, message: Message) -> None:
        if uplink := self._uplinks.get(pool):
            uplink.send(message)

    async def close(self) -> None:
        await asyncio.gather(self.managers.close(), *(uplink.close() for uplink in self._uplinks.values()))

    def _on_link(self, pool: str, is_connected: bool) -> None:
        log.info("%s %s", "flocking to" if is_connected else "lost contact with the pool at", pool)
        self._core.on_flock_link(pool, is_connected=is_connected)
        self._turn()

    def _on_message(self, pool: str, message: Significant | Incarnation | Overflow | Barred) -> None:
        self._core.on_collector_message(message, now(), pool)
        self._turn()

    def _on_report(self, owner: str, resource: str, report: GridReport) -> None:
        self._core.elsewhere.grid.on_report(owner, resource, report, now())
        self._turn()

    def _describe(self, caller: Caller, request: Request) -> dict[str, Any]:
        elsewhere = self._core.elsewhere
        pools = [
            {"pool": pool, "problem": "" if uplink.is_up else uplink.problem or "it has not answered yet"}
            for pool in elsewhere.flock.pools
            if (uplink := self._uplinks.get(pool))
        ]
        return {
            "pools": pools,
            "resources": elsewhere.grid.describe(),
            "routes": elsewhere.routing.describe(),
        }

    async def _route(self, caller: Caller, request: RouteRequest) -> dict[str, Any]:
        if not self._core.actions.rights.is_super_user(caller):
            raise Denied(f"only a queue super user may route jobs, and you were taken for {caller}")
        self._committer.check_writable()
        refused, pacer = {}, Pacer()
        for wish in request.jobs:
            try:
                self._check_reach(caller, wish.job)
                self._core.elsewhere.routing.route(wish, now())
            except KunturError as error:
                refused[wish.job] = error.cause
            self._turn()
            await pacer.breathe()
        await self._committer.flush()
        return {"refused": refused}

    def _check_reach(self, caller: Caller, job_id: str) -> None:
        cluster = self._core.queue.clusters.get(parse_id(job_id)[0])
        if cluster and self._core.actions.rights.is_out_of_reach(caller, cluster.ad):
            raise Denied("root's jobs are handled from this host only")

    async def _visa(self, caller: Caller, request: VisaRequest) -> Any:
        """A brief token with which a user can look at the other pool, and do nothing there."""
        from kuntur.client.collector import Collector

        config, elsewhere = self._daemon.config, self._core.elsewhere
        if request.purpose == abroad.FLOCK:
            known, config = request.pool in self._uplinks, abroad.for_flocking(config, request.pool)
        else:
            known = any(lane["resource"].endswith(f" {request.pool}") for lane in elsewhere.grid.describe())
            config = abroad.for_forwarding(config)
        if not known or not os.path.exists(
            abroad.token_file(self._daemon.config, request.purpose, request.pool)
        ):
            raise KunturError(f"this schedd was not invited by {request.pool[:300]}")
        collector = Collector(config, request.pool).endpoint
        collector.timeout = VISA_SECONDS
        return await asyncio.to_thread(
            collector.call, "token", confidential=True, scopes=["READ"], brief=True
        )
