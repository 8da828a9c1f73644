"""The startd's core among a pretend collector, schedd and starters, with invariants checked at each step."""

from collections import Counter, defaultdict

import msgspec

from kuntur.classad import ClassAd, quote
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.jobs.resources import Share, share_of
from kuntur.startd import effects
from kuntur.startd.core import StartdCore
from kuntur.startd.layout import Inventory, plan_layout
from kuntur.startd.policy import read_policy
from kuntur.startd.state import Readings
from kuntur.starter.messages import Evict, Launch, Lease
from kuntur.wire.messages.claims import Collected, Ping, Pong, Release, Resume
from kuntur.wire.messages.pool import Offer
from kuntur.wire.messages.runs import Activate, Ended, Outcome, Pause, Paused, Progress, RunId, Started

EPOCH = 1_800_000_000
SCHEDD = "access"


def inventory(cpus=4, **custom):
    units = {name: value for name, value in custom.items() if isinstance(value, list)}
    counts = {name: len(value) if name in units else value for name, value in custom.items()}
    return Inventory(Share({"Cpus": cpus, "Memory": 1024 * cpus, "Disk": 1 << 20} | counts, units))


def job_ad(owner="alice", **attributes):
    usual = {"RequestCpus": 1, "RequestMemory": 100, "RequestDisk": 10, "JobUniverse": 5}
    texts = {name: str(value) for name, value in (usual | attributes).items()}
    return {"Owner": quote(owner), "User": quote(f"{owner}@lab")} | texts


class Bench:
    """The schedd answers pings while it is up, and the starters obey pauses. The story does the rest."""

    def __init__(self, knobs="", machine=None, uid_of=None, local=True):
        self.time = 1000.0
        self.inventory = machine or inventory()
        self.readings = Readings(keyboard_idle=100_000)
        self.schedd_up, self.local = True, local
        self.dialled, self.connected = {}, set()
        self.ads, self.answers = {}, {}
        self.heard = []  # by the schedd
        self.told = defaultdict(list)  # to each claim's starter
        self.starters, self.closing = set(), set()
        self.running, self.deadlines = {}, {}
        self.counts = Counter()
        self.exited = False
        self.offers, self.runs = {}, {}
        self.core = StartdCore("node", "first", *self._settings(knobs), self.now, uid_of=uid_of)
        self.step(self.core.on_collector_up)

    @property
    def now(self):
        return Now(EPOCH + self.time, self.time)

    def _settings(self, knobs):
        config = Config.from_text(f"UID_DOMAIN = lab\n{knobs}", "STARTD")
        return read_policy(config), plan_layout(config, self.inventory)

    def reconfigure(self, knobs):
        policy, layout = self._settings(knobs)
        self.step(self.core.on_policy, policy)
        self.step(self.core.on_layout, layout)

    def step(self, event, *arguments):
        result = event(*arguments, self.now)
        while True:
            while pending := self.core.take_effects():
                for effect in pending:
                    self.counts[type(effect)] += 1
                    self._perform(effect)
            if self.exited or self.core.next_deadline() > self.time:
                self._check()
                return result
            self.core.on_time(self.now)

    def advance(self, seconds):
        end = self.time + seconds
        while not self.exited and self.core.next_deadline() <= end:
            self.time = self.core.next_deadline()
            self.counts["wake"] += 1
            self.step(self.core.on_time)
        self.time = end

    # The negotiator

    def offer(self, slot="slot1", preempts=(), owner="alice", address="127.0.0.1:1", guest="", **attributes):
        name = f"claim{len(self.offers) + 1}"
        job = job_ad(owner, **attributes)
        offer = Offer(name, b"?", f"{slot}@node", SCHEDD, address, "", f"{owner}@lab", 1, job, list(preempts))
        offer = self.offers[name] = msgspec.structs.replace(offer, guest=guest)
        self.from_collector(offer)
        return name

    def from_collector(self, message):
        self.step(self.core.on_collector_message, message)

    def slot(self, name="slot1"):
        """As the collector has it."""
        return ClassAd(self.ads[f"{name}@node"])

    def state(self, name="slot1_1"):
        self.advance(1)
        return "/".join(self.slot(name).evaluate(attribute) for attribute in ("State", "Activity"))

    # The schedd

    def from_schedd(self, message):
        self.step(self.core.on_schedd_message, SCHEDD, message)

    def activate(self, claim, lease=2400, **attributes):
        self.counts["job"] += 1
        run = self.runs[claim] = RunId(self.counts["job"], 0, 1)
        texts = {name: str(value) for name, value in attributes.items()}
        self.from_schedd(Activate(claim, run, self.offers[claim].job, texts, "ticket", lease))
        return run

    def run_job(self, lease=2400, **offer):
        claim = self.offer(**offer)
        self.start(claim, lease)
        return claim

    def start(self, claim, lease=2400):
        self.from_starter(Started(claim, self.activate(claim, lease)))

    def collect(self, claim):
        self.from_schedd(Collected(claim, self.runs[claim]))

    def release(self, claim):
        self.from_schedd(Release(claim))

    def schedd_leaves(self):
        self.schedd_up = False
        while self.connected:
            self.step(self.core.on_schedd_down, self.connected.pop())

    def schedd_returns(self):
        self.schedd_up = True
        for key in self.dialled.keys() - self.connected:
            self.connected.add(key)
            self.step(self.core.on_schedd_up, key, self.local)

    def reports(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    # The starters

    def from_starter(self, message):
        self.step(self.core.on_starter_message, message.claim, message)

    def uses(self, claim, **usage):
        self.from_starter(Progress(claim, self.runs[claim], {name: str(n) for name, n in usage.items()}))

    def ends(self, claim, outcome=Outcome.EXITED):
        self.from_starter(Ended(claim, self.running.pop(claim), outcome))

    def leaves(self, claim):
        """The job obeys its eviction, and the schedd takes note."""
        self.ends(claim, Outcome.EVICTED)
        self.collect(claim)

    def starter_exits(self, claim):
        self.starters.remove(claim)
        self.closing.discard(claim)
        self.running.pop(claim, None)
        self.step(self.core.on_starter_exit, claim)

    def orders(self, claim, kind):
        return [message for message in self.told[claim] if isinstance(message, kind)]

    def graces(self, claim):
        return [order.grace for order in self.orders(claim, Evict)]

    def _perform(self, effect):
        match effect:
            case effects.TellCollector(message):
                self.ads |= {ClassAd(ad).evaluate("Name"): ad for ad in message.ads}
                for _, name in message.gone:
                    self.ads.pop(name, None)
                self.answers |= {answer.claim: answer.refusal for answer in message.answers}
            case effects.Dial(key, address, _):
                assert key not in self.dialled
                self.dialled[key] = address
                if self.schedd_up:
                    self.connected.add(key)
                    self.core.on_schedd_up(key, self.local, self.now)
            case effects.HangUp(key):
                del self.dialled[key]
                self.connected.discard(key)
            case effects.TellSchedd(key, message):
                assert key in self.dialled
                self.heard.append(message)
                if isinstance(message, Resume | Ping):
                    self.core.on_schedd_message(key, Pong(message.stamp), self.now)
            case effects.SpawnStarter(claim):
                assert claim not in self.running
                self.starters.add(claim)
                self.closing.discard(claim)
            case effects.CloseStarter(claim):
                assert claim in self.starters
                self.closing.add(claim)
            case effects.TellStarter(claim, message):
                self._tell_starter(claim, message)
            case effects.TakeReadings():
                self.core.on_readings(self.readings, self.now)
            case effects.Exit():
                self.exited = True

    def _tell_starter(self, claim, message):
        assert claim in self.starters
        self.told[claim].append(message)
        if isinstance(message, Launch):
            assert claim not in self.running, "a starter runs one job at a time"
            self.running[claim] = message.job.run
        if isinstance(message, Launch | Lease):
            self.deadlines[claim] = message.deadline
        if isinstance(message, Pause):
            self.core.on_starter_message(claim, Paused(claim, message.run, message.suspend), self.now)

    def _check(self):
        machine = self.core.machine
        assert self.running.keys() <= machine.claims.keys(), "a job outlives its claim"
        assert not (self.exited and machine.claims)
        for name in self.running.keys() - self.closing:
            claim = machine.claims[name]
            assert self.deadlines[name] <= claim.schedd.confirmed_at + claim.run.lease, "past its lease"
            assert self.time < claim.schedd.confirmed_at + claim.run.lease, "past its lease"
        assert self.starters - self.closing <= machine.claims.keys(), "a starter was forgotten"
        for slot in machine.slots.values():
            assert slot.claim or not slot.parent
            assert not slot.claim or machine.claims[slot.claim.name].slot is slot
            if slot.partitionable:
                held = [share for s in machine.successors.values() if s.slot is slot for share in s.held]
                _check_books(slot, [share_of(slot.ad), *held, *(c.share for c in slot.children.values())])


def _check_books(slot, parts):
    for name, whole in slot.share.amounts.items():
        amounts = [part.amounts[name] for part in parts]
        assert min(amounts) >= 0 and sum(amounts) == whole, f"{name} is overbooked or lost"
    for name, units in slot.share.units.items():
        assert sorted(unit for part in parts for unit in part.units[name]) == sorted(units)
        assert all(len(part.units[name]) == part.amounts[name] for part in parts)
