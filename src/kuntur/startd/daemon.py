"""The startd's shell: links, starters and timers become the core's events, and its effects are performed."""

from __future__ import annotations

import asyncio
import logging
import os
import pwd
import signal
from collections import Counter
from contextlib import suppress
from functools import lru_cache

from kuntur.classad import AdText, is_true, parse, quote, references
from kuntur.classad.usermaps import use_config
from kuntur.config import Config
from kuntur.daemon.alarm import Alarm
from kuntur.daemon.base import Daemon, Shutdown
from kuntur.daemon.clock import now
from kuntur.daemon.figures import Figures
from kuntur.daemon.pipe import PIPE_VARIABLE
from kuntur.daemon.starters import Starter, Starters
from kuntur.daemon.uplink import Uplink
from kuntur.errors import KunturError
from kuntur.startd import effects, requests
from kuntur.startd.accounts import ISOLATION_ATTRIBUTE
from kuntur.startd.borrowing import borrowed
from kuntur.startd.core import FromCollector, StartdCore
from kuntur.startd.cron import Cron, read_probes
from kuntur.startd.disk import is_worth_telling
from kuntur.startd.disk_watch import DiskWatch
from kuntur.startd.hardware import system_facts, take_inventory
from kuntur.startd.layout import Layout, plan_layout
from kuntur.startd.memory import missing_memory_mib
from kuntur.startd.policy import Policy, read_policy
from kuntur.startd.sensors import Sensors
from kuntur.startd.state import CronOutput, Haste
from kuntur.starter.isolation import trial
from kuntur.starter.messages import Footprint, FromStarter
from kuntur.wire.access import Caller
from kuntur.wire.dialer import Dialer
from kuntur.wire.link import Link
from kuntur.wire.messages.claims import ToStartd
from kuntur.wire.messages.runs import Ended

log = logging.getLogger("kuntur.startd")


@lru_cache(maxsize=4096)
def _uid_of(name: str) -> int | None:
    try:
        return pwd.getpwnam(name).pw_uid
    except (KeyError, ValueError):
        return None


def _warn(policy: Policy, layout: Layout) -> None:
    for warning in (*policy.warnings, *layout.warnings):
        log.warning("%s", warning)


async def _test_isolation() -> AdText:
    verdict = await asyncio.to_thread(trial.try_isolation)
    facts = {ISOLATION_ATTRIBUTE: quote(verdict.isolation.value)}
    if verdict.shortfall:
        log.warning("other people's jobs: %s", verdict.shortfall)
        facts[f"{ISOLATION_ATTRIBUTE}Shortfall"] = quote(verdict.shortfall)
    return facts


class ScheddLink:
    """Once it is hung up, the core hears nothing more of it."""

    def __init__(self, startd: Startd, dial: effects.Dial) -> None:
        self._startd, self._key = startd, dial.schedd
        self._wanted = True
        self.link: Link | None = None
        self.dialer = Dialer(startd.config, dial.address, "claims", ToStartd, self._accept, dial.fingerprint)

    def hang_up(self) -> None:
        self._wanted = False
        self.dialer.close()

    def _accept(self, link: Link) -> ScheddLink:
        self.link = link
        self._startd.core.on_schedd_up(self._key, link.local, now())
        self._startd.perform()
        return self

    def on_message(self, message: ToStartd) -> None:
        self._startd.core.on_schedd_message(self._key, message, now())
        self._startd.perform()

    def on_close(self) -> None:
        self.link = None
        if self._wanted:
            self._startd.core.on_schedd_down(self._key, now())
            self._startd.perform()


class Startd(Daemon):
    subsystem = "STARTD"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._master = os.getppid() if PIPE_VARIABLE in os.environ else None

    async def start(self) -> None:
        config = self.config
        policy, probes = read_policy(config), read_probes(config)
        os.makedirs(config.require("EXECUTE"), exist_ok=True)
        plan_layout(config, take_inventory(config))  # a mistake is named before any helper starts
        trial.check_knobs(config)
        self._starters = Starters(config, config.require("EXECUTE"))
        await self._starters.start()
        layout = plan_layout(config, take_inventory(config))  # with the room that the sweep freed
        facts = self.own_ad("Machine") | system_facts(config) | self._starters.capabilities()
        facts |= await _test_isolation()
        uid_of = _uid_of if os.geteuid() == 0 else None
        use_config(config)
        _warn(policy, layout)
        self.core = StartdCore(self.name, self.incarnation, policy, layout, now(), facts, uid_of)
        self._links: dict[str, ScheddLink] = {}
        self._claim_starters: dict[str, Starter] = {}
        self._sensors = Sensors(config.get_list("CONSOLE_DEVICES"))
        self._alarm = Alarm(self._on_time)
        self._closing = False
        further = [
            (config, address) for address in list(dict.fromkeys(config.get_list("COLLECTOR_HOST")))[1:]
        ]
        self._uplinks = [
            Uplink(
                self,
                on_connect=self._on_collector_up,
                incoming=FromCollector,
                on_message=self._on_collector_message,
                foreign=foreign,
            )
            for foreign in (None, *further)
        ]
        self._disk = DiskWatch(config, self._on_disk)
        self._cron = Cron(self._on_cron_output)
        self._cron.configure(probes)
        self.server.operation("slots", requests.Slots, self._slots)
        self.server.operation("vacate", requests.Vacate, self._vacate)
        self.server.operation("checkpoint", requests.Checkpoint, self._checkpoint)
        self.server.operation("drain", requests.Drain, self._drain)
        self.server.operation("cancel_drain", requests.CancelDrain, self._cancel_drain)
        amounts = ", ".join(f"{name} {amount}" for name, amount in layout.inventory.total.amounts.items())
        log.info("%d slot(s) share %s", len(layout.slots), amounts)
        self.perform()

    def figures(self) -> Figures:
        slots = self.core.machine.slots.values()
        states: Counter[str] = Counter(Owner=0, Unclaimed=0, Claimed=0, Preempting=0, Drained=0)
        cores, memory = states.copy(), states.copy()
        for slot in slots:
            states[state := slot.state] += 1
            cores[state] += slot.ad.get_int("Cpus", 0)
            memory[state] += slot.ad.get_int("Memory", 0) << 20
        return {
            "startd_slots": states,
            "startd_cores": cores,
            "startd_memory_bytes": memory,
            "startd_jobs_started_total": self.core.machine.job_starts,
        }

    def reconfigure(self, config: Config) -> None:
        policy, probes, inventory = read_policy(config), read_probes(config), take_inventory(config)
        if self.core.machine.claims and not config.is_set("DISK"):
            # What running jobs have written is part of their shares.
            inventory.total.amounts["Disk"] = self.core.machine.layout.inventory.total.amounts["Disk"]
        layout = plan_layout(config, inventory)
        trial.check_knobs(config)
        self._starters.reconfigure(config)
        use_config(config)
        _warn(policy, layout)
        _uid_of.cache_clear()
        self._sensors.console_devices = config.get_list("CONSOLE_DEVICES")
        self.core.on_policy(policy, now())
        self.core.on_layout(layout, now())
        if self.core.machine.next_layout:
            log.warning(
                "the new slots and resources take effect once no slot is claimed; a drain brings that about"
            )
        self.config = self._disk.config = config
        self._cron.configure(probes)
        self.perform()

    def stop(self, how: Shutdown) -> None:
        self.core.on_shutdown(Haste[how.name], now())
        self.perform()

    async def close(self) -> None:
        self._closing = True
        self._alarm.cancel()
        self._disk.close()
        await asyncio.gather(*(uplink.close() for uplink in self._uplinks))
        await self._starters.close()
        for link in self._links.values():
            link.hang_up()
        await asyncio.gather(
            self._cron.close(), *(link.dialer.wait_closed() for link in self._links.values())
        )

    def perform(self) -> None:
        while not self._closing and (pending := self.core.take_effects()):
            for effect in pending:
                self._perform(effect)
        if not self._closing:
            self._alarm.no_later_than(self.core.next_deadline())

    def _perform(self, effect: effects.Effect) -> None:
        match effect:
            case effects.TellSchedd():
                if link := self._links[effect.schedd].link:
                    link.send(effect.message)
            case effects.TellStarter():
                self._claim_starters[effect.claim].send(effect.message)
            case effects.TellCollector():
                for uplink in self._uplinks:
                    uplink.send(effect.message)
            case effects.SpawnStarter():
                self._spawn(effect.claim, effect.cpus)
            case effects.CloseStarter():
                self._claim_starters[effect.claim].close()
            case effects.Dial():
                self._links[effect.schedd] = ScheddLink(self, effect)
            case effects.HangUp():
                self._links.pop(effect.schedd).hang_up()
            case effects.TakeReadings():
                self._take_readings()
            case effects.Log():
                log.info("%s", effect.text)
            case effects.Exit():
                if effect.with_master and os.getppid() == self._master:
                    os.kill(os.getppid(), signal.SIGTERM)
                self.exit()

    def _spawn(self, claim: str, cpus: int) -> None:
        def on_message(message: FromStarter) -> None:
            if isinstance(message, Ended) and message.failure and message.failure.disk_full:
                self._disk.check_now()
            self.core.on_starter_message(claim, message, now())
            if isinstance(message, Footprint):
                self._look_for_shortage(message)
            self.perform()

        def on_exit() -> None:
            if self._claim_starters.get(claim) is starter:
                del self._claim_starters[claim]
                self.core.on_starter_exit(claim, now())
                self.perform()

        starter = self._claim_starters[claim] = self._starters.spawn(on_message, on_exit, cpus)

    def _look_for_shortage(self, report: Footprint) -> None:
        self.core.on_memory(missing_memory_mib(), now())
        if (claim := self.core.machine.claims.get(report.claim)) and borrowed(claim, "Disk"):
            self._disk.check_now()

    def _take_readings(self) -> None:
        _uid_of.cache_clear()
        self.core.on_readings(self._sensors.read(now().wall), now())

    def _on_disk(self, complaint: str, free_kib: int) -> None:
        machine = self.core.machine
        self.core.on_disk(complaint, free_kib, now())
        if machine.claims:
            self.core.on_memory(missing_memory_mib(), now())
        is_news = is_worth_telling(machine.layout.inventory.total.amounts["Disk"], free_kib)
        if is_news and not (complaint or machine.claims):
            # Slots with amounts of disk of their own may not fit in less, and then stay as they are.
            with suppress(KunturError, OSError):
                self.core.on_layout(plan_layout(self.config, take_inventory(self.config)), now())
        self.perform()

    def _on_time(self) -> None:
        self.core.on_time(now())
        self.perform()

    def _on_collector_up(self) -> None:
        self.core.on_collector_up(now())
        self.perform()

    def _on_collector_message(self, message: FromCollector) -> None:
        self.core.on_collector_message(message, now())
        self.perform()

    def _on_cron_output(self, job: str, output: CronOutput | None) -> None:
        self.core.on_cron_output(job, output, now())
        self.perform()

    async def _slots(self, caller: Caller, request: requests.Slots) -> list[AdText]:
        constraint = parse(request.constraint or "true")
        chosen = []
        for ad in list(self.core.slot_ads(now())):
            await asyncio.sleep(0)  # leases are renewed meanwhile
            if (verdict := constraint.attempt(ad)) is None:
                raise KunturError("the constraint is circular or too costly", remedy="Simplify it.")
            if is_true(verdict):
                wanted = references(ad, request.attributes).own
                chosen.append(
                    {name: text for name, text in ad.texts().items() if not wanted or name.lower() in wanted}
                )
        return chosen

    def _vacate(self, caller: Caller, request: requests.Vacate) -> dict[str, int]:
        count = self.core.on_vacate(request.slot, Haste(request.how), now())
        log.info("%s vacated %d claim(s)", caller, count)
        self.perform()
        return {"claims": count}

    def _checkpoint(self, caller: Caller, request: requests.Checkpoint) -> list[dict[str, object]]:
        runs = self.core.on_checkpoint(request.slot, request.dry_run, now())
        self.perform()
        return runs

    def _drain(self, caller: Caller, request: requests.Drain) -> dict[str, str]:
        check = parse(request.check) if request.check else None
        reason = request.reason or f"ordered by {caller}"
        request_id = self.core.on_drain(Haste(request.how), reason, request.resume, check, now())
        self.perform()
        return {"request_id": request_id}

    def _cancel_drain(self, caller: Caller, request: requests.CancelDrain) -> dict[str, str]:
        self.core.on_cancel_drain(request.request_id, now())
        self.perform()
        return {}
