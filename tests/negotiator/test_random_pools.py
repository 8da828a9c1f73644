"""Everything at once, at random. The models assert that nothing is overbooked or offered twice."""

import random
from collections import Counter

import pytest
from negotiator.simulated import Pool

KNOBS = """
GROUP_NAMES = lab, lab.a, art
GROUP_QUOTA_lab = 12
GROUP_QUOTA_DYNAMIC_lab.a = 0.5
GROUP_ACCEPT_SURPLUS_lab.a = true
GROUP_QUOTA_art = 8
LICENCE_LIMIT = 3
PRIORITY_HALFLIFE = 300
NEGOTIATOR_HOLD_AFTER = 20
PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 3
"""
USERS = ("lab.a.alice", "lab.bob", "art.carol", "dave", "erin")


def disturb(pool, chance):
    roll = chance.random()
    if roll < 0.7:
        extra = chance.choice([{}, {}, {"ConcurrencyLimits": '"licence"'}, {"Rank": "TARGET.Memory"}])
        pool.queue(
            chance.choice(USERS),
            chance.randint(1, 8),
            cores=chance.choice([1, 1, 2, 8]),
            seconds=chance.uniform(1, 40),
            priority=chance.randint(0, 2),
            **extra,
        )
    elif roll < 0.8:
        pool.set(chance.choice(USERS), "factor", chance.choice([10, 1000, 50_000]))
    elif roll < 0.87:
        pool.core.on_disconnect(pool.now)
        pool.send_snapshot()
    elif roll < 0.94:
        pool.reconfigure(KNOBS)
    else:
        pool.start_negotiator()


@pytest.mark.parametrize("seed", range(12))
def test_caps_hold_throughout_every_job_runs_and_nothing_stays_counted(seed):
    chance, pool = random.Random(seed), Pool(KNOBS)
    pool.machine(8, Rank='TARGET.Owner == "erin"')
    pool.machine(8)
    pool.machine(12)
    pool.machine(4, static=True)
    for _ in range(60):
        disturb(pool, chance)
        running = pool.run(chance.uniform(0, 8)).running()
        assert running["lab.a.alice"] + running["lab.bob"] <= 12 and running["art.carol"] <= 8
        assert sum("ConcurrencyLimits" in claim.jobs.ad for claim in pool.claims.values()) <= 3
    market = pool.run(5000).core.market
    assert (pool.running(), sum(jobs.idle for jobs in pool.classes.values())) == (Counter(), 0)
    assert not any(
        submitter.load or submitter.account.held for submitter in market.ledger.submitters.values()
    )
    assert not (market.offers.open or market.ledger.limits_in_use or pool.core.holds.by_slot)
    assert len(market.slots.free.rooms) == 7
    assert pool.core.next_deadline() is None
