"""The negotiator's process: its link to the collector, its timer, its store and its operations."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kuntur.classad import AdText
from kuntur.classad.usermaps import use_config
from kuntur.config import Config
from kuntur.daemon.alarm import Alarm
from kuntur.daemon.base import Daemon
from kuntur.daemon.clock import now
from kuntur.daemon.figures import Figures
from kuntur.daemon.garbage import collect_seldom
from kuntur.daemon.uplink import Uplink
from kuntur.errors import KunturError
from kuntur.negotiator import edits, reports
from kuntur.negotiator.core import NegotiatorCore
from kuntur.negotiator.effects import Log, Save
from kuntur.negotiator.explain import Explain, explain
from kuntur.negotiator.policy import Policy, read_policy
from kuntur.negotiator.store import load_accounts, write_accounts
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Request
from kuntur.wire.messages.matching import Match, ToNegotiator
from kuntur.wire.messages.pool import Advertise

ADS_A_MESSAGE = 1000
OWN_AD_SECONDS = 2.0

log = logging.getLogger("kuntur.negotiator")
match_log = logging.getLogger("kuntur.match")


class Negotiator(Daemon):
    subsystem = "NEGOTIATOR"

    async def start(self) -> None:
        collect_seldom()
        policy = _checked_policy(self.config)
        self._loop = asyncio.get_running_loop()
        self._spool = self.config.require("SPOOL")
        self._writer = ThreadPoolExecutor(1)  # one thread, so writes land in the order they were made
        self._saving = False
        self._store_problem = ""
        self._editing = asyncio.Lock()
        records = await self._loop.run_in_executor(self._writer, load_accounts, self._spool)
        self._core = NegotiatorCore(policy, records, self.incarnation, now())
        self._market = self._core.market
        self._alarm = Alarm(self._on_time)
        self._due_now = False
        self._own_ad_alarm = Alarm(self._advertise_self)
        self._matches_advertised = 0
        self._seconds_deciding = 0.0
        self.server.operation("explain", Explain, self._explain)
        self.server.operation("priorities", reports.Priorities, self._priorities)
        self.server.operation("set_priority", edits.SetPriority, self._set_priority)
        self.server.operation("back_up", Request, self._back_up)
        self._uplink = Uplink(
            self,
            on_connect=self._on_connect,
            incoming=ToNegotiator,
            on_message=self._on_message,
            on_disconnect=self._on_disconnect,
        )

    def figures(self) -> Figures:
        market = self._market
        return {
            "negotiator_matches_total": market.offers.count,
            "negotiator_open_offers": len(market.offers.open),
            "negotiator_waiting_jobs": sum(jobs.idle for jobs in market.demands.all_classes()),
            "negotiator_waiting_submitters": len(market.demands.waiting),
        }

    def reconfigure(self, config: Config) -> None:
        self._core.on_policy(_checked_policy(config), now())
        self._perform()

    async def close(self) -> None:
        await self._uplink.close()
        self._alarm.cancel()
        try:
            if (save := self._core.save(now())).records:
                await self._write(save)
        except KunturError as error:
            log.error("%s", error)

    def _on_connect(self) -> None:
        self._advertise_self()
        self._advertise(self._market.ledger.submitters)

    def _on_message(self, message: ToNegotiator) -> None:
        self._core.on_message(message, now())
        self._perform()

    def _on_disconnect(self) -> None:
        self._core.on_disconnect(now())
        self._perform()

    def _on_time(self) -> None:
        self._due_now = False
        began = now()
        self._core.on_time(began)
        self._seconds_deciding += now().steady - began.steady
        self._own_ad_alarm.no_later_than(began.steady + OWN_AD_SECONDS)
        self._perform()

    def _explain(self, caller: Caller, request: Explain) -> dict[str, object]:
        return explain(self._market, self._core.holds, request, now())

    def _priorities(self, caller: Caller, request: reports.Priorities) -> list[AdText]:
        return reports.priorities(self._market, request, now())

    async def _set_priority(self, caller: Caller, request: edits.SetPriority) -> dict[str, object]:
        ledger = self._market.ledger
        async with self._editing:
            edit = edits.apply(ledger, request, now())
            try:
                await self._write(edit.save)
            except KunturError:
                edit.take_back(ledger)
                raise
            finally:
                self._core.on_change(now())
                self._perform()
        log.info("%s changed an account: %s %s %g", caller, request.change, request.submitter, request.value)
        ledger.drop_blank(edit.save.deleted)
        self._uplink.send(Advertise(gone=[("Accounting", name) for name in edit.save.deleted]))
        self._advertise(record.name for record in edit.save.records)
        return {"changed": len(edit.earlier)}

    async def _back_up(self, caller: Caller, request: Request) -> dict[str, object]:
        """Bring the file up to date; the caller then copies it."""
        save = self._core.save(now())
        try:
            await self._write(save)
        except KunturError:
            self._core.on_not_saved(save, now())
            raise
        return {}

    def _perform(self) -> None:
        for effect in self._core.take_effects():
            if isinstance(effect, Log):
                log.info("%s", effect.text)
            elif isinstance(effect, Save):
                self._save(effect)
            else:
                if isinstance(effect, Match):
                    match_log.info(
                        "matched %s of %s with %s, for job %s or one like it",
                        *(effect.submitter, effect.schedd, effect.slot, effect.next_job),
                    )
                self._uplink.send(effect)
        due = self._core.next_deadline()
        if due is None or due > now().steady:
            self._alarm.no_later_than(due)
        elif not self._due_now:
            self._due_now = True
            self._loop.call_soon(self._on_time)

    def _write(self, save: Save) -> asyncio.Future[None]:
        return self._loop.run_in_executor(
            self._writer, write_accounts, self._spool, save.records, save.deleted
        )

    def _save(self, save: Save) -> None:
        """Behind a disk that hangs, saves do not pile up."""
        if self._saving:
            self._core.on_not_saved(save, now())
        else:
            self._saving = True
            self._write(save).add_done_callback(partial(self._on_saved, save))
        self._advertise(record.name for record in save.records)

    def _on_saved(self, save: Save, outcome: asyncio.Future[None]) -> None:
        self._saving = False
        problem = str(outcome.exception() or "")
        if problem != self._store_problem:
            log.warning("%s", problem or "the accounts are being written again")
        self._store_problem = problem
        if problem:
            self._core.on_not_saved(save, now())
            self._perform()

    def _advertise_self(self) -> None:
        matches = self._market.offers.count - self._matches_advertised
        cycle = reports.cycle_ad(self._market, matches, self._seconds_deciding, now())
        self._matches_advertised += matches
        self._seconds_deciding = 0.0
        self._uplink.send(Advertise([self.own_ad("Negotiator") | cycle]))

    def _advertise(self, names: Iterable[str]) -> None:
        submitters, moment = self._market.ledger.submitters, now()
        ads = [
            reports.submitter_ad(self._market, submitters[name], moment)
            for name in names
            if name in submitters
        ]
        for start in range(0, len(ads), ADS_A_MESSAGE):
            self._uplink.send(Advertise(ads[start : start + ADS_A_MESSAGE]))


def _checked_policy(config: Config) -> Policy:
    policy = read_policy(config)
    use_config(config)
    for warning in policy.warnings:
        log.warning("%s", warning)
    return policy
