"""Offers, and the room that they take."""

import pytest
from msgspec.structs import replace
from startd.bench import Bench, inventory, job_ad

from kuntur.classad import ClassAd, matches
from kuntur.jobs.resources import carve, restore, subtract
from kuntur.startd.layout import Inventory
from kuntur.wire.messages.claims import Resume


def amounts(ad):
    return [ad.evaluate(name) for name in ("Cpus", "Memory", "Disk")]


def test_a_claim_is_carved_to_measure_and_its_room_comes_back():
    bench = Bench()
    claim = bench.offer(RequestCpus=3, RequestMemory=130)
    assert bench.answers == {claim: ""}
    assert amounts(bench.slot("slot1_1")) == [3, 256, 1024]
    assert amounts(bench.slot()) == [1, 4096 - 256, (1 << 20) - 1024]
    assert bench.slot("slot1_1").evaluate("RemoteUser") == "alice@lab"

    bench.release(claim)
    assert list(bench.ads) == ["slot1@node"]
    assert amounts(bench.slot()) == [4, 4096, 1 << 20]


def test_offers_beyond_the_machine_are_refused():
    bench = Bench()
    claims = [bench.offer() for _ in range(6)]
    assert ["fit" in bench.answers[claim] for claim in claims] == [False] * 4 + [True] * 2


@pytest.mark.parametrize("request_text", ["-1", '"many"', "undefined", 'real("NaN")', "1e300", "1 +"])
def test_a_senseless_request_is_refused(request_text):
    bench = Bench()
    assert "does not fit" in bench.answers[bench.offer(RequestMemory=request_text)]


def test_an_offer_of_an_unknown_slot_or_address_is_refused():
    bench = Bench()
    assert "no such slot" in bench.answers[bench.offer("slot9")]
    assert "not an address" in bench.answers[bench.offer(address="host:port")]


def test_a_repeated_offer_takes_no_more_room():
    bench = Bench()
    claim = bench.offer()
    bench.from_collector(bench.offers[claim])
    assert (bench.answers[claim], bench.slot().evaluate("Cpus")) == ("", 3)


def test_rounding_does_not_keep_a_job_from_the_last_memory():
    bench = Bench("MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {3000})")
    bench.offer(), bench.offer(RequestMemory=1000)
    assert [bench.slot(name).evaluate("Memory") for name in ("slot1_1", "slot1_2")] == [3000, 1096]


def test_a_request_may_read_the_slot():
    bench = Bench()
    bench.offer(RequestCpus="TARGET.Cpus - 1")
    assert bench.slot("slot1_1").evaluate("Cpus") == 3


def test_named_units_go_to_one_claim_at_a_time():
    bench = Bench(machine=inventory(Dongles=["red", "green"], Seats=3))
    first, _, third = (bench.offer(RequestDongles=1) for _ in range(3))
    assert [bench.slot(f"slot1_{n}").evaluate("AssignedDongles") for n in (1, 2)] == ["red", "green"]
    assert bench.answers[third]
    bench.release(first)
    bench.offer(RequestDongles=1, RequestSeats=2)
    assert bench.slot("slot1_1").evaluate("AssignedDongles") == "red"
    assert bench.answers[bench.offer(RequestSeats=2)]


def test_require_gpus_picks_among_unlike_gpus():
    properties = {("GPUs", "GPU-old"): {"Capability": "6.1"}, ("GPUs", "GPU-new"): {"Capability": "9.0"}}
    bench = Bench(machine=Inventory(inventory(GPUs=["GPU-old", "GPU-new"]).total, properties))
    wants = {"RequestGPUs": 1, "RequireGPUs": "Capability > 8"}
    job = ClassAd(job_ad(**wants, Requirements="countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= 1"))
    assert matches(job, bench.slot())

    bench.offer(**wants)
    assert bench.slot("slot1_1").evaluate("AssignedGPUs") == "GPU-new"
    assert bench.slot("slot1_1").evaluate("GPUs_Capability") == 9.0
    assert not matches(job, bench.slot())
    assert bench.answers[bench.offer(**wants)]


def test_a_negotiator_that_carves_the_ad_foresees_what_the_startd_does():
    bench = Bench(machine=inventory(Dongles=["red", "green"]))
    foreseen, whole = bench.slot(), bench.slot().texts()
    share = carve(ClassAd(job_ad(RequestDongles=1)), foreseen)
    subtract(foreseen, share)
    bench.offer(RequestDongles=1)
    for name in ("Cpus", "Memory", "Disk", "Dongles", "FreeDongles", "AvailableDongles"):
        assert foreseen.text(name) == bench.slot().text(name)
    restore(foreseen, share)
    assert foreseen.texts() == whole


def test_a_static_slot_is_claimed_whole_and_once():
    bench = Bench("NUM_SLOTS = 2")
    claim = bench.offer("slot2")
    assert amounts(bench.slot("slot2")) == [2, 2048, 1 << 19]
    assert bench.answers[bench.offer("slot2")] == "the slot is claimed"
    bench.release(claim)
    assert bench.state("slot2") == "Unclaimed/Idle"
    assert "RemoteUser" not in bench.slot("slot2")


def test_start_is_asked_of_the_part_as_well_as_of_the_whole():
    bench = Bench('START = TARGET.Owner == "alice" && Memory > 500')
    assert "START is not true" in bench.answers[bench.offer(owner="bob")]
    assert "once it had claimed" in bench.answers[bench.offer()]
    assert not bench.answers[bench.offer(RequestMemory=600)]


def test_the_negotiators_accounting_is_carried_but_cannot_change_the_slot():
    bench = Bench()
    claim = bench.offer(RequestCpus=9)
    accounting = {"RemoteGroup": '"art"', "Cpus": "0"}
    bench.from_collector(replace(bench.offers[claim], job=job_ad(), accounting=accounting))
    assert [bench.slot("slot1_1").evaluate(name) for name in accounting] == ["art", 1]


def test_no_ad_holds_a_claims_secret():
    bench = Bench()
    claim = bench.offer(RequestCpus=9)
    bench.from_collector(replace(bench.offers[claim], job=job_ad(), secret=b"open sesame"))
    assert bench.reports(Resume)[0].claims[0].secret == b"open sesame"
    assert "sesame" not in str(bench.ads)


def test_new_slots_wait_until_the_machine_is_empty():
    bench = Bench()
    claim = bench.offer()
    bench.reconfigure("NUM_SLOTS = 4")
    assert sorted(bench.ads) == ["slot1@node", "slot1_1@node"]
    bench.release(claim)
    assert [bench.slot(f"slot{n}").evaluate("SlotType") for n in range(1, 5)] == ["Static"] * 4
    bench.reconfigure("")
    assert list(bench.ads) == ["slot1@node"]


def test_a_new_collector_is_told_every_slot():
    bench = Bench()
    bench.run_job()
    bench.ads.clear()
    bench.step(bench.core.on_collector_up)
    assert bench.slot("slot1_1").evaluate("Activity") == "Busy"
    assert bench.slot().evaluate("ChildState") == ["Claimed"]
