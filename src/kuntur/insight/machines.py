"""The pool's machines, each with the sum of its slots."""

from __future__ import annotations

from typing import Any

from kuntur.classad import ClassAd
from kuntur.client.collector import Collector
from kuntur.insight.job import amount

_AMOUNTS = {"cpus": "Cpus", "memory": "Memory", "gpus": "GPUs"}
_ATTRIBUTES = ("StartdName", "Machine", "State", "RemoteUser", "ClosedReason", "TotalLoadAvg", "OpSysAndVer")
_IN_USE = ("Claimed", "Preempting")


def machines(collector: Collector) -> list[dict[str, Any]]:
    slots: dict[str, list[ClassAd]] = {}
    for ad in map(ClassAd, collector.ads("Machine", projection=[*_ATTRIBUTES, *_AMOUNTS.values()])):
        slots.setdefault(ad.get_str("StartdName") or ad.get_str("Machine", ""), []).append(ad)
    return [_machine(name, slots[name]) for name in sorted(slots)]


def totals(found: list[dict[str, Any]]) -> dict[str, Any]:
    sums = {
        name: {part: sum(machine[name][part] for machine in found) for part in ("used", "total")}
        for name in _AMOUNTS
    }
    return {"machines": len(found), **sums}


def _machine(name: str, slots: list[ClassAd]) -> dict[str, Any]:
    busy = [slot for slot in slots if slot.get_str("State") in _IN_USE]
    amounts = {
        key: {
            "used": sum(slot.get_int(attribute, 0) for slot in busy),
            "total": sum(slot.get_int(attribute, 0) for slot in slots),
        }
        for key, attribute in _AMOUNTS.items()
    }
    closed = next(filter(None, (slot.get_str("ClosedReason") for slot in slots)), "")
    if not closed and all(slot.get_str("State") == "Owner" for slot in slots):
        closed = "its owner has it"
    is_full = amounts["cpus"]["used"] >= amounts["cpus"]["total"]
    return {
        "name": name,
        "state": "closed" if closed else "free" if not busy else "full" if is_full else "busy",
        "detail": closed,
        "system": slots[0].get_str("OpSysAndVer", ""),
        "load": amount(slots[0], "TotalLoadAvg"),
        "jobs": len(busy),
        "users": sorted({slot.get_str("RemoteUser", "") for slot in busy} - {""}),
        **amounts,
    }
