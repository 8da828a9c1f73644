"""A slot's ad as it is at this moment, and telling the collector of those that changed."""

from __future__ import annotations

from math import inf

from kuntur.classad import AdText, ClassAd, unparse
from kuntur.jobs.privacy import public_job
from kuntur.startd.borrowing import describe_borrowing
from kuntur.startd.effects import TellCollector
from kuntur.startd.state import Claim, Machine, Run, Slot, Successor
from kuntur.wire.messages.pool import Advertise

ADS_PER_MESSAGE = 500
MAX_JOB_VALUE_LENGTH = 10_000
LONGEST_SECONDS = 2.0**31
REQUIREMENTS = "START && (WithinResourceLimits)"


def describe(machine: Machine, slot: Slot) -> ClassAd:
    """Built only when it is read, so that a job's turnover pays for none of it."""
    ad = ClassAd(slot.latched, slot.ad)
    if claim := slot.claim:
        if run := claim.live_run:
            _describe_run(machine, ad, run)
        _describe_claim(machine, ad, claim)
    else:
        ad.set("CurrentRank", 0.0)
        if machine.free_disk is not None and machine.free_disk < ad.get_int("Disk", 0):
            ad.set("Disk", machine.free_disk)
    if machine.borrowers:
        describe_borrowing(machine, ad, slot)
    _describe_machine(machine, ad, slot)
    ad.set("State", slot.state)
    ad.set("Activity", slot.activity)
    ad.set("EnteredCurrentState", int(slot.entered_state))
    ad.set("EnteredCurrentActivity", int(slot.entered_activity))
    ad.set("JobStarts", slot.job_starts)
    if slot.partitionable:
        _describe_children(ad, list(slot.children.values()))
    closed = machine.why_closed() or ("its owner is using it" if slot.state == "Owner" else "")
    ad.set_text("Requirements", "false" if closed else REQUIREMENTS)
    if closed:
        ad.set("ClosedReason", closed)
    return ad


def publish(machine: Machine) -> None:
    ads: list[AdText] = []
    gone = []
    for name in machine.changed:
        if len(ads) == ADS_PER_MESSAGE:
            machine.effects.append(TellCollector(Advertise(ads)))
            ads = []
        if slot := machine.slots.get(name):
            ads.append(describe(machine, slot).texts())
        else:
            gone.append(("Machine", name))
    machine.effects.append(TellCollector(Advertise(ads, gone, machine.answers)))
    machine.changed, machine.answers, machine.publish_at = {}, [], inf


def retirement_seconds(slot_ad: ClassAd, run: Run) -> float:
    """The machine's promise, unless the job has settled for less."""
    promised = slot_ad.get_float("MaxJobRetirementTime", 0.0, run.job)
    return max(0.0, min(promised, run.job.get_float("MaxJobRetirementTime", promised, slot_ad)))


def cpus_in_use(slot: Slot) -> float:
    run = slot.claim and slot.claim.live_run
    if not run:
        return sum(map(cpus_in_use, slot.children.values()))
    return 0.0 if run.suspended else ClassAd(run.usage).get_float("CpusUsage", 0.0)


def _describe_machine(machine: Machine, ad: ClassAd, slot: Slot) -> None:
    readings = machine.readings
    own_load = round(0.0 if slot.partitionable else cpus_in_use(slot), 2)
    others_load = max(0.0, readings.load - machine.job_load)
    ad.set("CondorLoadAvg", own_load)
    ad.set("LoadAvg", round(own_load + min(others_load, slot.share.amounts["Cpus"]), 2))
    ad.set("TotalLoadAvg", round(readings.load, 2))
    ad.set("TotalCondorLoadAvg", round(machine.job_load, 2))
    ad.set("KeyboardIdle", readings.keyboard_idle)
    ad.set("ConsoleIdle", readings.console_idle)
    ad.set("ClockDay", readings.clock_day)
    ad.set("ClockMin", readings.clock_minute)
    ad.set("MyCurrentTime", int(machine.now.wall))
    ad.set("TotalSlots", len(machine.slots))
    if machine.drain:
        ad.set("Draining", True)
        ad.set("DrainReason", machine.drain.reason)
        ad.set("DrainingRequestId", machine.drain.request_id)
    if machine.health.complaint:
        ad.set("UnhealthyReason", machine.health.complaint)
        ad.set("UnhealthyUntil", round(machine.now.wall + machine.health.rest_until - machine.now.steady))


def _describe_children(ad: ClassAd, children: list[Slot]) -> None:
    ad.set("NumDynamicSlots", len(children))
    ad.set("ChildName", [child.name for child in children])
    ad.set("ChildState", [child.state for child in children])
    ad.set("ChildActivity", [child.activity for child in children])
    for resource in ("Cpus", "Memory", "Disk"):
        ad.set(f"Child{resource}", [child.share.amounts[resource] for child in children])


def _describe_claim(machine: Machine, ad: ClassAd, claim: Claim) -> None:
    offer = claim.offer
    for name, text in offer.accounting.items():
        if name not in claim.slot.ad:
            ad.set_text(name, text)
    job = ClassAd(offer.job)
    ad.set("ClaimName", offer.claim)
    ad.set("RemoteUser", offer.submitter)
    ad.set("RemoteOwner", (claim.run.job if claim.run else job).get_str("User", offer.submitter))
    ad.set("RemoteScheddName", offer.schedd)
    ad.set("ClientMachine", offer.schedd.rpartition("/")[2].rpartition("@")[2])
    ad.set("TotalClaimRunTime", int(machine.now.steady - claim.opened.steady))
    if job.get_str("AccountingGroup"):
        ad.set("AccountingGroup", offer.submitter)
    if limits := job.get_str("ConcurrencyLimits", "", claim.slot.ad):
        ad.set("ConcurrencyLimits", limits)
    run = claim.live_run
    ad.set("CurrentRank", ad.get_float("Rank", 0.0, run.job) if run else claim.rank)
    if claim.closed or machine.why_ending(claim):
        ad.set("ClaimEnding", True)
    if claim.successor:
        _describe_successor(ad, claim.successor)


def _describe_successor(ad: ClassAd, successor: Successor) -> None:
    offer, job = successor.offer, ClassAd(successor.offer.job)
    ad.set("PreemptingClaim", offer.claim)
    ad.set("PreemptingUser", offer.submitter)
    ad.set("PreemptingOwner", job.get_str("User", offer.submitter))
    ad.set("PreemptingScheddName", offer.schedd)
    ad.set("PreemptingRank", successor.rank)
    if limits := job.get_str("ConcurrencyLimits", "", successor.slot.ad):
        ad.set("PreemptingConcurrencyLimits", limits)


def _describe_run(machine: Machine, ad: ClassAd, run: Run) -> None:
    # As values, so that a job cannot put an expression of its own into the slot's ad.
    for name in machine.policy.job_attributes:
        if name in run.job and name not in ad:
            text = unparse(public_job(run.job).evaluate(name))
            ad.set_text(name, text if len(text) <= MAX_JOB_VALUE_LENGTH else "error")
    ran_for = machine.now.steady - run.began.steady
    ad.set("JobId", str(run.id))
    if run.started and (pid := run.usage.get("JobPid") or run.started.attributes.get("JobPid")):
        ad.set_text("JobPid", pid)
    ad.set("JobStart", int(run.began.wall))
    ad.set("TotalJobRunTime", int(ran_for))
    left = min(retirement_seconds(ad, run) - ran_for, LONGEST_SECONDS)
    until = int(machine.now.wall + left) if left > 0 else 0
    ad.set_text("RetirementTimeRemaining", f"max({{0, {until} - time()}})" if until else "0")
