"""The negotiator's process: its link to the collector, its timer and its store."""

from __future__ import annotations

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from kuntur.classad.usermaps import use_config
from kuntur.config import Config
from kuntur.daemon.alarm import Alarm
from kuntur.daemon.base import Daemon
from kuntur.daemon.clock import now
from kuntur.daemon.uplink import Uplink
from kuntur.negotiator.core import NegotiatorCore
from kuntur.negotiator.effects import Log, Save
from kuntur.negotiator.policy import Policy, read_policy
from kuntur.negotiator.store import AccountStore
from kuntur.wire.messages.matching import ToNegotiator
from kuntur.wire.messages.pool import Advertise

log = logging.getLogger("kuntur.negotiator")


class Negotiator(Daemon):
    subsystem = "NEGOTIATOR"

    async def start(self) -> None:
        policy = _checked_policy(self.config)
        self._store = AccountStore(self.config.require("SPOOL"))
        self._writer = ThreadPoolExecutor(1)
        records = await asyncio.get_running_loop().run_in_executor(self._writer, self._store.load)
        self._core = NegotiatorCore(policy, records, self.incarnation, now())
        self._alarm = Alarm(self._on_time)
        self._due_now = False
        self._uplink = Uplink(
            self,
            on_connect=self._on_connect,
            incoming=ToNegotiator,
            on_message=self._on_message,
            on_disconnect=self._on_disconnect,
        )

    def reconfigure(self, config: Config) -> None:
        self._core.on_policy(_checked_policy(config), now())
        self._perform()

    async def close(self) -> None:
        await self._uplink.close()

    def _on_connect(self) -> None:
        self._uplink.send(Advertise([self.own_ad("Negotiator")]))

    def _on_message(self, message: ToNegotiator) -> None:
        self._core.on_message(message, now())
        self._perform()

    def _on_disconnect(self) -> None:
        self._core.on_disconnect(now())
        self._perform()

    def _on_time(self) -> None:
        self._due_now = False
        self._core.on_time(now())
        self._perform()

    def _perform(self) -> None:
        for effect in self._core.take_effects():
            if isinstance(effect, Log):
                log.info("%s", effect.text)
            elif isinstance(effect, Save):
                self._writer.submit(self._store.write, effect.records, effect.deleted)
            else:
                self._uplink.send(effect)
        due = self._core.next_deadline()
        if due is None or due > now().steady:
            self._alarm.no_later_than(due)
        elif not self._due_now:
            self._due_now = True
            asyncio.get_running_loop().call_soon(self._on_time)


def _checked_policy(config: Config) -> Policy:
    policy = read_policy(config)
    use_config(config)
    for warning in policy.warnings:
        log.warning("%s", warning)
    return policy
