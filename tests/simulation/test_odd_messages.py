"""An exception in a core ends its daemon, so no message that a peer can encode may cause one."""

import traceback
from random import Random

import msgspec
from faults.odd_values import spoil

from simulation import network, scenario, world

SEEDS = 15
SHARE_SPOILT = 0.2


def test_no_core_raises_at_a_message_with_an_odd_part(monkeypatch):
    random, receive, spoilt = Random(0), network.End._receive, set()

    def receive_spoilt(end, message):
        end.owner.world.checks.clear()  # the laws do not hold among liars
        if message is not None and random.random() < SHARE_SPOILT:
            try:
                message = msgspec.msgpack.decode(
                    msgspec.msgpack.encode(spoil(message, random)), type=type(message)
                )
                spoilt.add(type(message).__name__)
            except msgspec.ValidationError:
                pass  # a link hangs up on that
        receive(end, message)

    monkeypatch.setattr(network.End, "_receive", receive_spoilt)
    monkeypatch.setattr(world, "MAX_STEPS", 3000)
    for seed in range(SEEDS):
        try:
            scenario.run_seed(seed)
        except Exception as error:
            if "/simulation/" not in traceback.extract_tb(error.__traceback__)[-1].filename:
                raise  # the models may be fooled, and the cores may not
    assert {"Advertise", "Demand", "Match", "Offer", "Resume", "Activate", "Ended"} <= spoilt
