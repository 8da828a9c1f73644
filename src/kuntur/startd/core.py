"""The startd's decisions, with no I/O: events and the time go in, and effects come out."""

from __future__ import annotations

from math import exp, inf

from kuntur.classad import AdText, ClassAd, Expr
from kuntur.daemon.clock import ClockSteps, Now
from kuntur.startd import ads, checkpoints, disk, emptying, links, offers, reclaiming, runs
from kuntur.startd.claims import dismiss_successor
from kuntur.startd.effects import Effect, Exit, TakeReadings
from kuntur.startd.layout import Layout
from kuntur.startd.policing import latch, police, police_idle_slot
from kuntur.startd.policy import Policy
from kuntur.startd.slots import install_layout, share_attributes
from kuntur.startd.state import CronOutput, Haste, Machine, Readings, UserLookup
from kuntur.starter.messages import FromStarter
from kuntur.wire.messages.claims import ToStartd
from kuntur.wire.messages.pool import Blame, EndClaim, Offer

FromCollector = Offer | EndClaim | Blame

LOAD_AVERAGE_SECONDS = 60.0  # the kernel's


class StartdCore:
    def __init__(
        self,
        name: str,
        incarnation: str,
        policy: Policy,
        layout: Layout,
        now: Now,
        facts: AdText | None = None,
        uid_of: UserLookup | None = None,
    ) -> None:
        """`facts` go into every slot's ad. Only a startd that can change user has `uid_of`."""
        self.machine = Machine(name, incarnation, facts or {}, policy, layout, uid_of, now)
        self.machine.last_claimed = now.steady
        self._clock = ClockSteps(now)
        install_layout(self.machine, layout)
        self._review()

    def take_effects(self) -> list[Effect]:
        effects, self.machine.effects = self.machine.effects, []
        return effects

    def next_deadline(self) -> float | None:
        due = min(self.machine.review_at, self.machine.publish_at)
        return due if due < inf else None

    def on_time(self, now: Now) -> None:
        machine = self._at(now)
        while machine.review_at <= now.steady:
            self._review()
        if machine.publish_at <= now.steady:
            ads.publish(machine)

    # The collector

    def on_collector_up(self, now: Now) -> None:
        machine = self._at(now)
        machine.changed |= dict.fromkeys(machine.slots)  # other collectors are still owed what has gone
        ads.publish(machine)

    def on_collector_message(self, message: FromCollector, now: Now) -> None:
        machine = self._at(now)
        if isinstance(message, Offer):
            offers.on_offer(machine, message)
        elif isinstance(message, Blame):
            if machine.health.take_blame(message, machine.policy, now.steady):
                rest = machine.health.rest_until - now.steady
                machine.log(f"taking no jobs for {rest:.0f} s: {machine.health.complaint}")
                emptying.close_machine(machine, Haste.PEACEFUL)
        elif successor := machine.successors.get(message.claim):
            dismiss_successor(machine, successor)
        elif claim := machine.claims.get(message.claim):
            claim.ending = claim.ending or message.reason or "the negotiator ended it"
            machine.touch(claim.slot, urgent=True)
            police(machine, claim)

    # Schedds, by the key in Dial

    def on_schedd_up(self, key: str, local: bool, now: Now) -> None:
        if schedd := self.machine.schedds.get(key):
            links.on_up(self._at(now), schedd, local)

    def on_schedd_down(self, key: str, now: Now) -> None:
        if schedd := self.machine.schedds.get(key):
            links.on_down(self._at(now), schedd)

    def on_schedd_message(self, key: str, message: ToStartd, now: Now) -> None:
        if (schedd := self.machine.schedds.get(key)) and schedd.connected:
            links.on_message(self._at(now), schedd, message)

    # Starters, by their claim's name

    def on_starter_message(self, name: str, message: FromStarter, now: Now) -> None:
        if claim := self.machine.claims.get(name):
            runs.on_report(self._at(now), claim, message)

    def on_starter_exit(self, name: str, now: Now) -> None:
        """Of the starter that was spawned last under that name."""
        if claim := self.machine.claims.get(name):
            runs.on_starter_exit(self._at(now), claim)

    # The machine

    def on_readings(self, readings: Readings, now: Now) -> None:
        machine = self._at(now)
        # Smoothed as the kernel's figure is, or jobs that have just ended would pass for the owner's work.
        memory = exp((machine.job_load_at - now.steady) / LOAD_AVERAGE_SECONDS)
        in_use = sum(ads.cpus_in_use(slot) for slot in machine.slots.values() if slot.parent is None)
        machine.job_load = min(readings.load, max(in_use, memory * machine.job_load))
        machine.readings, machine.job_load_at = readings, now.steady
        refresh = now.steady >= machine.refresh_at
        if refresh:
            machine.refresh_at = now.steady + machine.policy.update_interval
        for slot in machine.slots.values():
            if machine.policy.latches:
                latch(machine, slot)
            if refresh or machine.watches_machine:
                machine.touch(slot)
        self._review(poll=True)

    def on_disk(self, complaint: str, free_kib: int, now: Now) -> None:
        disk.on_reading(self._at(now), complaint, free_kib)

    def on_memory(self, missing_mib: int, now: Now) -> None:
        reclaiming.on_memory_reading(self._at(now), missing_mib)

    def on_cron_output(self, job: str, output: CronOutput | None, now: Now) -> None:
        """A probe's findings replace its earlier ones. None withdraws them."""
        machine = self._at(now)
        if machine.cron.get(job) != output:
            if output is None:
                del machine.cron[job]
            else:
                machine.cron[job] = output
            self._apply_settings()

    def on_policy(self, policy: Policy, now: Now) -> None:
        self._at(now).policy = policy
        self._apply_settings()

    def on_layout(self, layout: Layout, now: Now) -> None:
        """Slots change only while none is claimed."""
        machine = self._at(now)
        machine.next_layout = None if layout == machine.layout else layout
        self._review()

    # Administrators

    def slot_ads(self, now: Now) -> list[ClassAd]:
        return [ads.describe(self._at(now), slot) for slot in self.machine.slots.values()]

    def on_vacate(self, slot: str, haste: Haste, now: Now) -> int:
        return emptying.vacate(self._at(now), slot, haste)

    def on_checkpoint(self, slot: str, dry_run: bool, now: Now) -> list[dict[str, object]]:
        claims = emptying.claims_on(self._at(now), slot)
        if not dry_run:
            checkpoints.ask_for_checkpoints(self.machine, claims)
        return checkpoints.describe_runs(self.machine, claims)

    def on_drain(self, haste: Haste, reason: str, resume: bool, check: Expr | None, now: Now) -> str:
        return emptying.drain(self._at(now), haste, reason, resume, check)

    def on_cancel_drain(self, request_id: str, now: Now) -> None:
        emptying.cancel_drain(self._at(now), request_id)

    def on_shutdown(self, haste: Haste, now: Now) -> None:
        emptying.shut_down(self._at(now), haste)

    def _at(self, now: Now) -> Machine:
        self.machine.now = now
        if step := self._clock.take(now):
            self.machine.shift_dates(step)
        return self.machine

    def _apply_settings(self) -> None:
        share_attributes(self.machine)
        emptying.announce_change(self.machine)
        self._review(poll=True)

    def _review(self, poll: bool = False) -> None:
        """Do all that is due, and work out when something is due next."""
        machine = self.machine
        machine.review_at = inf
        if machine.health.complaint and machine.is_due(machine.health.rest_until):
            machine.health.complaint = ""
            machine.log("trying jobs again")
            emptying.announce_change(machine)
        for claim in list(machine.claims.values()):
            links.expire(machine, claim)
            police(machine, claim, poll)
        for schedd in list(machine.schedds.values()):
            links.review(machine, schedd)
        if not machine.claims:
            self._on_empty()
        for slot in machine.slots.values():
            if slot.claim is None:
                police_idle_slot(machine, slot)
        self._plan_readings()

    def _on_empty(self) -> None:
        machine = self.machine
        if machine.stopping:
            machine.effects.append(Exit())
        elif machine.is_due(machine.last_claimed + machine.policy.noclaim_shutdown):
            machine.log(f"no claim for {machine.policy.noclaim_shutdown:g} s (STARTD_NOCLAIM_SHUTDOWN)")
            emptying.shut_down(machine, Haste.PEACEFUL)
            machine.effects.append(Exit(with_master=True))
        if machine.next_layout:
            install_layout(machine, machine.next_layout)
        if machine.drain and machine.drain.resume:
            emptying.cancel_drain(machine, "")

    def _plan_readings(self) -> None:
        machine, policy = self.machine, self.machine.policy
        watching = machine.watches_machine or any(
            claim.slot.watches_jobs and claim.live_run for claim in machine.claims.values()
        )
        interval = min(policy.polling_interval if watching else inf, policy.update_interval)
        if machine.is_due(machine.read_at + interval):
            machine.read_at = machine.now.steady
            machine.wake_by(machine.read_at + interval)
            machine.effects.append(TakeReadings())
