"""The negotiator's core with 1,000 and 10,000 machines: the CPU time of its passes."""

import gc
import random
import time
from collections import Counter

from rig import run_sizes, show  # isort: skip
from msgspec.structs import replace
from negotiator.simulated import job_ad, policy_of, slot_ad

from kuntur.daemon.clock import Now
from kuntur.daemon.garbage import collect_seldom
from kuntur.negotiator.core import NegotiatorCore
from kuntur.wire.messages.matching import Match, ScheddDemand, Slots, SnapshotEnded
from kuntur.wire.messages.pool import ClassDemand, Demand, OfferAnswer

MACHINE_KINDS = 20
CORES = 10
PADDING = {f"Attribute{number}": str(number) for number in range(60)}  # as a real slot ad has


class Bench:
    def __init__(self, machines, submitters, classes):
        self.now = Now(1.8e9, 1000.0)
        self.core = NegotiatorCore(policy_of(""), [], "bench", self.now)
        chance = random.Random(1)
        self.ads = {f"node{number}": self.machine(number, chance) for number in range(machines)}
        self.classes = [self.jobs(number, submitters, chance) for number in range(classes)]
        self.taken = Counter()

    def machine(self, number, chance):
        kind = {"Kind": str(number % MACHINE_KINDS), "Disk": str(chance.randrange(10**8, 10**9))}
        return slot_ad(f"slot1@node{number}", CORES, 40_000, PartitionableSlot="true", **kind, **PADDING)

    def jobs(self, number, submitters, chance):
        user, requirements = f"user{number % submitters}", f"TARGET.Kind != {chance.randrange(MACHINE_KINDS)}"
        ad = job_ad(user, 1, chance.randrange(100, 4000), requirements, Rank=f"TARGET.Kind == {number % 7}")
        return ClassDemand(number, 100, f"{user}@site", (0, number, 0), ad)

    def tell(self, message):
        self.core.on_message(message, self.now)

    def demand(self, classes, settled=()):
        version = self.core.market.significant.version
        return ScheddDemand("access", Demand(classes, list(settled), False, version))

    def settle(self):
        matches = []
        while (due := self.core.next_deadline()) is not None and due <= self.now.steady:
            self.core.on_time(self.now)
            matches += [effect for effect in self.core.take_effects() if isinstance(effect, Match)]
        return matches

    def snapshot(self):
        for name, ad in self.ads.items():
            self.tell(Slots(name, [ad]))
        self.tell(self.demand(self.classes))
        self.tell(SnapshotEnded(100))

    def answers(self, matches):
        """Each startd's, and then the schedd's."""
        by_startd = {}
        for match in matches:
            by_startd.setdefault(match.startd, []).append(match)
        for name, its in by_startd.items():
            ads = [self.ads[name] | {"Cpus": str(CORES - self.taken[name] - len(its))}]
            for number, match in enumerate(its, self.taken[name]):
                claim = {
                    "ClaimName": f'"{match.claim}"',
                    "RemoteUser": f'"{match.submitter}"',
                } | match.accounting
                ads.append(
                    slot_ad(
                        f"slot1_{number}@{name}", 1, 100, ParentSlot=f'"slot1@{name}"', **claim, **PADDING
                    )
                )
            self.taken[name] += len(its)
            yield Slots(name, ads, answers=[OfferAnswer(match.claim) for match in its])
        counts = []
        for number, count in Counter(match.class_id for match in matches).items():
            jobs = self.classes[number]
            order = (0, number, jobs.order[2] + count)
            jobs = self.classes[number] = replace(jobs, idle=jobs.idle - count, order=order, ad=None)
            counts.append(jobs)
        yield self.demand(counts, [match.claim for match in matches])

    def fill(self):
        """The CPU seconds of matching and of taking the answers, which alternate."""
        matching = answering = 0
        while True:
            began = time.process_time()
            matches = self.settle()
            matching += time.process_time() - began
            if not matches:
                return matching, answering
            answers = list(self.answers(matches))
            began = time.process_time()
            for answer in answers:
                self.tell(answer)
            answering += time.process_time() - began

    def new_machine(self):
        """Every waiting class is tried on it, and none fits."""
        self.tell(Slots("new", [slot_ad("slot1@new", 1, 50, Kind="99")]))
        assert not self.settle()

    def one_new_job(self):
        """Its submitter is last in line."""
        ad = job_ad("last", 1, 10, "TARGET.Kind != 0")
        self.tell(self.demand([ClassDemand(10**6, 1, "nice-user.last@site", (0, 10**6, 0), ad)]))
        assert len(self.settle()) == 1

    def review(self):
        self.now = Now(self.now.wall + 1, self.now.steady + 1)
        self.settle()


def timed(name, action):
    gc.collect()
    gc.freeze()
    began = time.process_time()
    action()
    show(name, (time.process_time() - began) * 1000, "ms")


def measure(home, size):
    machines, submitters, classes = int(1000 * size), int(50 * size), int(200 * size)
    print(f"{machines} machines, {machines * CORES} slots, {submitters} submitters, {classes} classes")
    collect_seldom()  # as the negotiator does
    bench = Bench(machines, submitters, classes)
    timed("taking the snapshot", bench.snapshot)
    matching, answering = bench.fill()
    assert bench.taken.total() == machines * CORES
    show("matching, until the pool is full", matching * 1000, "ms")
    show("taking the answers meanwhile", answering * 1000, "ms")
    timed("a pass for a new kind of machine", bench.new_machine)
    timed("a pass for one new job", bench.one_new_job)
    timed("a review", bench.review)


if __name__ == "__main__":
    run_sizes(measure)
