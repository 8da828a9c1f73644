"""What a flocking schedd asks of each pool, and whose claims it takes."""

import pytest
from schedd.bench import ANA, SLOT, Bench

from kuntur.jobs.codes import Status
from kuntur.schedd.effects import ToCollector
from kuntur.wire.claim_secrets import claim_secret
from kuntur.wire.messages.claims import ClaimOpened, Resume
from kuntur.wire.messages.pool import Demand, Incarnation, Overflow, Significant


class Flocker(Bench):
    def __init__(self, folder):
        self.asked, self.ads = {"near": {}, "far": {}}, {}
        super().__init__(folder, "FLOCK_TO = near, far")
        for pool in self.asked:
            self.core.on_flock_link(pool, is_connected=True)

    def settle(self):
        self.core.advance(self.now)
        for effect in list(self.core.queue.effects):
            if isinstance(effect, ToCollector) and effect.pool:
                self.core.queue.effects.remove(effect)
                if isinstance(demand := effect.message, Demand):
                    known = {} if demand.snapshot else self.asked[effect.pool]
                    self.asked[effect.pool] = known | {each.class_id: each.idle for each in demand.classes}
                    self.ads |= {each.class_id: each.ad for each in demand.classes if each.ad}
        super().settle()

    def wanted(self):
        self.advance(0.2)
        return [sum(counts.values()) for counts in self.asked.values()]

    def cannot_place(self, count, pool=""):
        self.core.on_collector_message(
            Overflow("access", dict.fromkeys(self.demand(), count)), self.now, pool
        )

    def claim(self, link, via, key_of=None):
        key = self.core.shadows.key_for(via if key_of is None else key_of)
        secret = claim_secret(key, f"claim{link}", str(ANA), "one")
        opened = ClaimOpened(f"claim{link}", secret, str(ANA), min(self.demand()), SLOT)
        self.core.on_startd_message(link, Resume("one", f"life{link}", 0.0, [opened], via), self.now)
        self.settle()
        return self.core.queue.counts[Status.RUNNING]


@pytest.fixture
def schedd(tmp_path):
    schedd = Flocker(tmp_path)
    schedd.submit([{}] * 5, Colour='"red"')
    return schedd


def test_each_pool_is_asked_for_what_the_one_before_cannot_place(schedd):
    assert schedd.wanted() == [0, 0]
    schedd.cannot_place(3)
    assert schedd.wanted() == [3, 0]
    schedd.cannot_place(1, "near")
    assert schedd.wanted() == [3, 1]
    schedd.act("hold")
    assert schedd.wanted() == [0, 0]


def test_a_pool_that_is_down_is_passed_over_and_a_silent_home_is_not_waited_for_for_ever(schedd):
    schedd.core.on_flock_link("near", is_connected=False)
    assert schedd.wanted() == [0, 0]
    schedd.advance(16)
    assert schedd.wanted() == [0, 5]


def test_another_pool_is_told_the_attributes_that_its_machines_read(schedd):
    schedd.core.on_collector_message(Significant(4, ["colour"]), schedd.now, "near")
    schedd.core.on_collector_message(Significant(9, ["size"]), schedd.now)
    schedd.settle()
    schedd.cannot_place(5)
    assert schedd.wanted() == [5, 0]
    assert schedd.ads[min(schedd.demand())]["Colour"] == '"red"'


def test_machines_of_one_name_in_two_pools_do_not_end_each_others_jobs(schedd):
    assert (schedd.claim(1, ""), schedd.claim(2, "near")) == (1, 2)
    schedd.core.on_startd_message(3, Resume("one", "other", 0.0, [], "far"), schedd.now)
    schedd.core.shadows.on_link_closed(1)
    schedd.core.on_collector_message(Incarnation("one", "other"), schedd.now, "far")
    assert schedd.core.queue.counts[Status.RUNNING] == 2


def test_a_pool_cannot_claim_in_anothers_name_nor_after_it_was_dropped(schedd):
    assert schedd.claim(1, "", key_of="near") == schedd.claim(2, "far", key_of="near") == 0
    schedd.core.reconfigure(schedd.config.overlay({"FLOCK_TO": "far"}), {"Name": '"access"'}, schedd.now)
    assert (schedd.claim(3, "near"), schedd.claim(4, "far")) == (0, 1)
