"""The production negotiator core among model startds and schedds, on a simulated clock.

The models keep to the protocol: a startd carves or refuses, and a schedd reuses a claim for jobs of the
same submitter and size until it is told to stop.
"""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from dataclasses import dataclass, field
from math import inf

from kuntur.classad import ClassAd, quote
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.negotiator import edits
from kuntur.negotiator.core import NegotiatorCore
from kuntur.negotiator.effects import Log, Save
from kuntur.negotiator.explain import Explain, explain
from kuntur.negotiator.policy import read_policy
from kuntur.wire.messages.matching import EndClaimAt, Match, ScheddDemand, Slots, SnapshotEnded
from kuntur.wire.messages.pool import ClassDemand, Demand, OfferAnswer, Significant

EPOCH = 1_800_000_000
HOUR, DAY = 3600, 86400
SCHEDD = "access"
FITS = "(TARGET.Cpus >= RequestCpus) && (TARGET.Memory >= RequestMemory) && (TARGET.Disk >= RequestDisk)"


def policy_of(knobs):
    return read_policy(Config.from_text(knobs, "NEGOTIATOR"))


def job_ad(user, cores=1, memory=100, requirements="true", **attributes):
    sizes = {"RequestCpus": str(cores), "RequestMemory": str(memory), "RequestDisk": "1"}
    return {"Requirements": f"({requirements}) && {FITS}", "Owner": quote(user)} | sizes | attributes


def slot_ad(name, cores, memory, **attributes):
    sizes = {"Cpus": str(cores), "Memory": str(memory), "Disk": "1000000"}
    return (
        {"MyType": '"Machine"', "Name": quote(name), "MachineResources": '"Cpus Memory Disk"'}
        | {
            "Requirements": "START && (WithinResourceLimits)",
            "Start": "true",
            "Rank": "0",
            "SlotWeight": "Cpus",
        }
        | sizes
        | {f"TotalSlot{resource}": amount for resource, amount in sizes.items()}
        | attributes
    )


@dataclass(eq=False)
class Jobs:
    number: int
    user: str
    ad: dict
    cores: int
    memory: int
    idle: int
    priority: int
    seconds: object  # a number, or a function that gives one
    started: int = 0

    @property
    def order(self):
        return (-self.priority, self.number, self.started)

    @property
    def shape(self):
        return self.user, self.cores, self.memory, self.ad.get("ConcurrencyLimits")


@dataclass(eq=False)
class Claim:
    match: Match
    machine: Machine
    slot: str
    jobs: Jobs
    opened: float
    ending: bool = False
    successor: Match | None = None


@dataclass(eq=False)
class Machine:
    name: str
    cores: int
    memory: int
    attributes: dict
    static: bool
    claims: dict = field(default_factory=dict)  # by slot name
    frozen: bool = False
    refusal: str = ""
    retirement: float = 0

    def free(self, victims=()):
        staying = [claim.jobs for claim in self.claims.values() if claim not in victims]
        return self.cores - sum(jobs.cores for jobs in staying), self.memory - sum(
            jobs.memory for jobs in staying
        )

    def slots(self):
        return [f"slot{number + 1}@{self.name}" for number in range(self.cores if self.static else 1)]

    def ad(self, slot):
        claim = self.claims.get(slot)
        attributes = {"Machine": quote(self.name)} | self.attributes
        if self.static:
            ad = slot_ad(slot, 1, self.memory // self.cores, **attributes)
        elif claim:
            ad = slot_ad(slot, claim.jobs.cores, claim.jobs.memory, **attributes, Disk="1")
            ad["ParentSlot"] = quote(f"slot1@{self.name}")
        else:
            ad = slot_ad(slot, self.cores, self.memory, **attributes, PartitionableSlot="true")
            ad["Cpus"], ad["Memory"] = map(str, self.free())
        if claim:
            rank = ClassAd(ad).get_float("Rank", 0.0, ClassAd(claim.jobs.ad)) if "Rank" in attributes else 0
            ad |= claim.match.accounting | {"CurrentRank": str(rank), "JobStart": str(int(claim.opened))}
            ad |= {"ClaimName": quote(claim.match.claim), "RemoteUser": quote(claim.match.submitter)}
            if successor := claim.successor:
                ad |= {
                    "PreemptingClaim": quote(successor.claim),
                    "PreemptingUser": quote(successor.submitter),
                }
        return ad


class Pool:
    def __init__(self, knobs="", worklife=inf):
        self.time = 0.0
        self.worklife = worklife
        self.policy = policy_of(knobs)
        self.machines, self.classes, self.claims, self.stored = {}, {}, {}, {}
        self.matches, self.evictions, self.endings = 0, Counter(), 0
        self.core_seconds = Counter()
        self.log, self.significant = [], Significant(0, [])
        self.schedd_frozen = False
        self.schedd_releases = False  # hands every claim straight back
        self._busy, self._counted_at = Counter(), Counter()
        self._events, self._serial = [], itertools.count()
        self.start_negotiator()

    @property
    def now(self):
        return Now(EPOCH + self.time, self.time)

    def start_negotiator(self, collector_age=100):
        """As after a crash: it has what was saved, and a snapshot."""
        self.core = NegotiatorCore(
            self.policy, list(self.stored.values()), f"n{next(self._serial)}", self.now
        )
        self.send_snapshot(collector_age)

    def send_snapshot(self, collector_age=100):
        for machine in self.machines.values():
            self.advertise(machine, {*machine.slots(), *machine.claims})
        self.send_classes()
        self.tell(SnapshotEnded(collector_age))

    def machine(self, cores, name=None, memory=None, static=False, **attributes):
        name = name or f"node{len(self.machines)}"
        machine = self.machines[name] = Machine(name, cores, memory or cores * 1000, attributes, static)
        self.advertise(machine, machine.slots())
        return machine

    def queue(self, user, count, cores=1, memory=100, seconds=inf, priority=0, **attributes):
        number = len(self.classes) + 1
        ad = job_ad(user, cores, memory, **attributes)
        jobs = self.classes[number] = Jobs(number, user, ad, cores, memory, 0, priority, seconds)
        self.add(jobs, count)
        return jobs

    def add(self, jobs, count):
        jobs.idle += count
        self.report(jobs, appears=jobs.idle == count)

    def set(self, user, change, value=0):
        request = edits.SetPriority(change, f"{user}@site", value)
        self._store(edits.apply(self.core.market.ledger, request, self.now).save)
        self.core.on_change(self.now)

    def reconfigure(self, knobs):
        self.policy = policy_of(knobs)
        self.core.on_policy(self.policy, self.now)

    def running(self):
        """Cores in use, by user."""
        return +self._busy

    def used(self):
        for user in self._busy:
            self._count(user, 0)
        return self.core_seconds.copy()

    def where(self, jobs):
        return [claim.machine.name for claim in self.claims.values() if claim.jobs is jobs]

    def account(self, user):
        ledger = self.core.market.ledger
        submitter = ledger.submitters[f"{user}@site"]
        ledger.refresh(submitter, self.now)
        return submitter.account.record

    def explain(self, jobs):
        request = Explain(f"{jobs.user}@site", SCHEDD, (jobs.number, 10**6), jobs.ad)
        return explain(self.core.market, self.core.holds, request, self.now)

    def at(self, time, action, *arguments):
        if time < inf:
            heapq.heappush(self._events, (time, next(self._serial), action, arguments))

    def run(self, seconds=0.0):
        """Messages take no time, so `run()` shows what happens without any timer."""
        end, steps = self.time + seconds, 0
        while True:
            self._perform()
            due = self.core.next_deadline()
            due, event = inf if due is None else due, self._events[0][0] if self._events else inf
            if min(due, event) > end:
                self.time = end
                return self
            steps = steps + 1 if min(due, event) <= self.time else 0
            assert steps < 100_000, "a busy loop"
            self.time = max(self.time, min(due, event))
            if event <= self.time:
                _, _, action, arguments = heapq.heappop(self._events)
                action(*arguments)
            else:
                self.core.on_time(self.now)

    def tell(self, message):
        self.core.on_message(message, self.now)

    def advertise(self, machine, slots, gone=(), answers=()):
        if not machine.frozen:
            self.tell(
                Slots(machine.name, [machine.ad(slot) for slot in sorted(slots)], list(gone), list(answers))
            )

    def report(self, jobs, settled=(), appears=False):
        if not self.schedd_frozen:
            demand = Demand([self._demand(jobs, appears)], list(settled), False, self.significant.version)
            self.tell(ScheddDemand(SCHEDD, demand))

    def send_classes(self):
        if not self.schedd_frozen:
            classes = [self._demand(jobs, True) for jobs in self.classes.values()]
            self.tell(ScheddDemand(SCHEDD, Demand(classes, [], True, self.significant.version)))

    def _demand(self, jobs, appears):
        return ClassDemand(
            jobs.number, jobs.idle, f"{jobs.user}@site", jobs.order, jobs.ad if appears else None
        )

    def _perform(self):
        for effect in self.core.take_effects():
            if isinstance(effect, Match):
                self.matches += 1
                self.at(self.time, self._offer, effect)
            elif isinstance(effect, EndClaimAt) and effect.claim in self.claims:
                self.endings += 1
                self.claims[effect.claim].ending = True
            elif isinstance(effect, Significant):
                self.significant = effect
                self.at(self.time, self.send_classes)
            elif isinstance(effect, Save):
                self._store(effect)
            elif isinstance(effect, Log):
                self.log.append(effect.text)

    def _store(self, save):
        self.stored |= {record.name: record for record in save.records}

    def _offer(self, match):
        machine = self.machines[match.startd]
        victims = [self.claims[name] for name in match.preempts]
        if machine.frozen:
            return
        if machine.refusal or self.schedd_frozen or self.schedd_releases:
            self.advertise(machine, [match.slot], answers=[OfferAnswer(match.claim, machine.refusal)])
            if self.schedd_releases:
                self.report(self.classes[match.class_id], [match.claim])
        elif victims:
            for victim in victims:
                assert victim.successor is None, "a claim was preempted twice"
                victim.successor = match
            self.advertise(machine, [victim.slot for victim in victims], answers=[OfferAnswer(match.claim)])
            self.at(self.time + machine.retirement, self._evict, match, victims)
        else:
            self._open(match)

    def _evict(self, match, victims):
        for victim in victims:
            self.evictions[victim.jobs.user] += 1
            self._close(victim)
            self.add(victim.jobs, 1)
        self._open(match)

    def _open(self, match):
        machine, jobs = self.machines[match.startd], self.classes[match.class_id]
        slot = match.slot if machine.static else f"slot1_{next(self._serial)}@{machine.name}"
        assert slot not in machine.claims, "a slot was offered twice"
        claim = self.claims[match.claim] = machine.claims[slot] = Claim(match, machine, slot, jobs, self.time)
        assert min(machine.free()) >= 0, "a machine was overbooked"
        assert jobs.idle > 0, "more slots were offered than jobs were idle"
        self._count(jobs.user, jobs.cores)
        self.advertise(machine, {slot, match.slot}, answers=[OfferAnswer(match.claim)])
        self._start(claim, jobs, [match.claim])

    def _start(self, claim, jobs, settled=()):
        claim.jobs = jobs
        jobs.idle -= 1
        jobs.started += 1
        self.report(jobs, settled)
        self.at(self.time + (jobs.seconds() if callable(jobs.seconds) else jobs.seconds), self.finish, claim)

    def finish(self, claim):
        if claim.match.claim not in self.claims:
            return
        alike = [jobs for jobs in self.classes.values() if jobs.idle and jobs.shape == claim.jobs.shape]
        if alike and not claim.ending and self.time - claim.opened < self.worklife:
            self._start(claim, min(alike, key=lambda jobs: jobs.order))
        else:
            self._close(claim)

    def _close(self, claim):
        machine = claim.machine
        del self.claims[claim.match.claim], machine.claims[claim.slot]
        self._count(claim.jobs.user, -claim.jobs.cores)
        self.advertise(machine, [claim.match.slot], [] if machine.static else [claim.slot])

    def _count(self, user, change):
        self.core_seconds[user] += self._busy[user] * (self.time - self._counted_at[user])
        self._counted_at[user] = self.time
        self._busy[user] += change
