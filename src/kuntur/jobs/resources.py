"""The arithmetic of carving a slot, on which the negotiator and the startd must agree.

It reads slot ads alone. MachineResources names the resources, and the attribute of each name is the amount
at hand. A resource whose units have names also has Assigned<Name>, and on a partitionable slot Free<Name>.
"""

from __future__ import annotations

from math import ceil, isfinite

from kuntur.classad import ClassAd, is_true

STANDARD = ("Cpus", "Memory", "Disk")  # in cores, MiB and KiB
BORROWABLE: tuple[str, ...] = ("Memory", "Disk")
# Free disk space drifts, so a request for all of it might never fit again.
USABLE_PART = {"Memory": 1.0, "Disk": 0.9}


class Share:
    """An amount of each of a slot's resources, and for those with named units, which ones."""

    __slots__ = ("amounts", "units")

    def __init__(self, amounts: dict[str, int], units: dict[str, list[str]]) -> None:
        self.amounts = amounts
        self.units = units

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Share) and (self.amounts, self.units) == (other.amounts, other.units)

    def __repr__(self) -> str:
        return f"Share({self.amounts}, {self.units})"


def resource_names(slot: ClassAd) -> list[str]:
    listed = slot.get_str("MachineResources", "").split()
    return [*STANDARD, *(name for name in listed if name not in STANDARD and name != "Swap")]


def unit_attribute(resource: str, unit: str) -> str:
    """The slot attribute that holds a unit's own ad, as a GPU has one."""
    return f"{resource}_{''.join(c if c.isascii() and c.isalnum() else '_' for c in unit)}"


def share_of(slot: ClassAd) -> Share:
    """What a slot has at hand: all of a static or dynamic one, and the rest of a partitionable one."""
    share = Share({}, {})
    for name in resource_names(slot):
        share.amounts[name] = slot.get_int(name, 0)
        units = slot.get_str(f"Free{name}", slot.get_str(f"Assigned{name}", None))
        if units is not None:
            share.units[name] = units.split(",") if units else []
    return share


def carve(job: ClassAd, slot: ClassAd) -> Share | None:
    """What `job` would take of `slot`, or None if it does not fit. Only a partitionable slot is divided."""
    at_hand = share_of(slot)
    taken = Share({}, {})
    for name, free in at_hand.amounts.items():
        amount = _request(job, slot, name)
        if amount is None or amount > free:
            return None
        # Rounding up is a courtesy, which must not keep a job from the last of a resource.
        taken.amounts[name] = amount = min(free, max(amount, _rounded(job, slot, name)))
        if name in at_hand.units:
            suitable = (
                [unit for unit in at_hand.units[name] if _suits(job, slot, name, unit)] if amount else []
            )
            if len(suitable) < amount:
                return None
            taken.units[name] = suitable[:amount]
    return taken if slot.get_bool("PartitionableSlot", False) else at_hand


def subtract(slot: ClassAd, share: Share) -> None:
    """Take `share` out of a partitionable slot's ad."""
    for name, amount in share.amounts.items():
        slot.set(name, slot.get_int(name, 0) - amount)
    for name, units in share.units.items():
        free = slot.get_str(f"Free{name}", "").split(",")
        set_free_units(slot, name, [unit for unit in free if unit and unit not in units])


def restore(slot: ClassAd, share: Share) -> None:
    """Give `share` back to a partitionable slot's ad."""
    for name, amount in share.amounts.items():
        slot.set(name, slot.get_int(name, 0) + amount)
    for name, units in share.units.items():
        free = {*slot.get_str(f"Free{name}", "").split(","), *units}
        every = slot.get_str(f"Assigned{name}", "").split(",")
        set_free_units(slot, name, [unit for unit in every if unit and unit in free])


def restore_borrowed(slot: ClassAd, leaving: list[ClassAd]) -> None:
    """Give back to a partitionable slot's ad what it has lent to the jobs of these slots."""
    for name in BORROWABLE:
        if lent := slot.get_int(f"Lent{name}", 0):
            returned = min(lent, sum(each.get_int(f"Borrowed{name}", 0) for each in leaving))
            slot.set(name, slot.get_int(name, 0) + returned)


def whole_size(slot: ClassAd, resource: str) -> int:
    """A partitionable slot advertises what it has left, and beside that what it has in all."""
    return slot.get_int(f"TotalSlot{resource}", slot.get_int(resource, 0))


def size_text(resource: str, amount: int) -> str:
    """An amount of Memory or Disk, for people."""
    return f"{amount if resource == 'Memory' else -(-amount // 1024):,} MiB"


def set_free_units(slot: ClassAd, resource: str, units: list[str]) -> None:
    slot.set(f"Free{resource}", ",".join(units))
    set_available_units(slot, resource, units)


def set_available_units(slot: ClassAd, resource: str, units: list[str]) -> None:
    """The list that jobs read with countMatches(RequireGPUs, AvailableGPUs)."""
    slot.set_text(f"Available{resource}", f"{{{','.join(unit_attribute(resource, unit) for unit in units)}}}")


def _request(job: ClassAd, slot: ClassAd, name: str) -> int | None:
    if f"Request{name}" not in job:
        return int(name in STANDARD)
    value = job.get_float(f"Request{name}", None, slot)
    if value is None or not isfinite(value) or value < 0:
        return None
    return max(ceil(value), int(name in STANDARD))


def _rounded(job: ClassAd, slot: ClassAd, name: str) -> int:
    rule = slot.lookup(f"ModifyRequest{name}")
    value = rule.evaluate(job, slot) if rule else 0
    return ceil(value) if isinstance(value, int | float) and isfinite(value) else 0


def _suits(job: ClassAd, slot: ClassAd, resource: str, unit: str) -> bool:
    condition = job.lookup(f"Require{resource}")
    if condition is None:
        return True
    properties = slot.evaluate(unit_attribute(resource, unit))
    return isinstance(properties, ClassAd) and is_true(condition.evaluate(properties, job))
