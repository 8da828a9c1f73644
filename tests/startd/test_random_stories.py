"""Whatever arrives, in whatever order, the bench's invariants hold and the machine ends up whole."""

import random
from contextlib import suppress

import pytest
from startd.bench import Bench, inventory

from kuntur.errors import KunturError
from kuntur.jobs.resources import share_of
from kuntur.startd.state import Haste, Readings
from kuntur.wire.messages.pool import Blame, EndClaim
from kuntur.wire.messages.runs import Cause, Outcome, Pause, Stop

LAYOUT = """
SLOT_TYPE_1 = cpus=6, dongles=3
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1_PARTITIONABLE = true
NUM_SLOTS_TYPE_2 = 2
"""
POLICIES = [
    "",
    "MAXJOBRETIREMENTTIME = 40\nMachineMaxVacateTime = 10\nRANK = TARGET.RequestCpus",
    "WANT_SUSPEND = TARGET.RequestCpus > 1\nSUSPEND = KeyboardIdle < 5\n"
    "CONTINUE = !SUSPEND\nPREEMPT = SUSPEND",
]


def offer(bench, dice):
    claims = list(bench.core.machine.claims)
    claim = bench.offer(
        dice.choice(["slot1"] * 4 + ["slot1_1", "slot2", "slot3"]),
        preempts=dice.sample(claims, min(len(claims), dice.choice([0, 0, 1, 2]))),
        RequestCpus=dice.choice([1, 1, 1, 2, 4]),
        RequestDongles=dice.choice([0, 0, 1, 2]),
    )
    if dice.random() < 0.7:
        bench.start(claim, lease=30)


def about_a_claim(bench, dice):
    claim = dice.choice(
        [*bench.core.machine.claims, *bench.core.machine.successors, *list(bench.offers)[-1:]]
    )
    moves = [
        lambda: bench.from_collector(bench.offers[claim]),
        lambda: bench.from_collector(EndClaim(claim, "enough")),
        lambda: bench.release(claim),
        lambda: bench.start(claim, lease=30),
    ]
    if run := bench.runs.get(claim):
        moves += [lambda: bench.collect(claim)] * 3
        moves.append(lambda: bench.from_schedd(Stop(claim, run, Cause.HOLD, dice.random() < 0.5)))
        moves.append(lambda: bench.from_schedd(Pause(claim, run, dice.random() < 0.5)))
    if claim in bench.running.keys() - bench.closing:
        moves += [lambda: bench.ends(claim, dice.choice([Outcome.EXITED, Outcome.EVICTED]))] * 6
    if claim in bench.starters:
        moves += [lambda: bench.starter_exits(claim)] * (9 if claim in bench.closing else 1)
    dice.choice(moves)()


def about_the_machine(bench, dice):
    haste = dice.choice([Haste.GRACEFUL, Haste.QUICK, Haste.FAST])
    bench.readings = Readings(keyboard_idle=dice.choice([0, 100]))
    moves = [
        bench.schedd_leaves,
        *[bench.schedd_returns] * 3,
        lambda: bench.step(bench.core.on_vacate, dice.choice(["", "slot1_2", "slot2"]), haste),
        lambda: bench.step(bench.core.on_drain, haste, "because", True, None),
        *[lambda: bench.step(bench.core.on_cancel_drain, "")] * 3,
        lambda: bench.from_collector(Blame("node", str(dice.random()), "broken")),
        lambda: bench.reconfigure(LAYOUT + dice.choice(POLICIES)),
    ]
    with suppress(KunturError):
        dice.choice(moves)()


def wait(bench, dice):
    bench.advance(dice.choice([0.1, 1, 5, 25]))


@pytest.mark.parametrize("seed", range(25))
def test_nothing_is_overbooked_or_left_behind(seed):
    dice = random.Random(seed)
    bench = Bench(LAYOUT + dice.choice(POLICIES), inventory(8, Dongles=["a", "b", "c"]))
    offer(bench, dice)
    for _ in range(200):
        dice.choices([offer, about_a_claim, about_the_machine, wait], [4, 10, 2, 2])[0](bench, dice)

    bench.schedd_leaves()
    for _ in range(3):
        bench.advance(40)
        for claim in sorted(bench.closing):
            bench.starter_exits(claim)
    bench.schedd_returns()
    bench.advance(11)
    assert not bench.starters and not bench.dialled
    assert sorted(bench.ads) == ["slot1@node", "slot2@node", "slot3@node"]
    assert share_of(bench.slot()) == bench.core.machine.layout.slots[0].share
    assert bench.answers.keys() == bench.offers.keys()
