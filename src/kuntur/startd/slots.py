"""Making slots, and the part of their ads that outlasts a job."""

from __future__ import annotations

from itertools import count

from kuntur.classad import AdText, ClassAd, quote, references, unparse
from kuntur.jobs.resources import STANDARD, Share, set_available_units, set_free_units, unit_attribute
from kuntur.startd.layout import Layout, SlotPlan
from kuntur.startd.state import Machine, Slot

# Attributes that change with no event to tell of it.
_DRIFTING = {
    *("loadavg", "condorloadavg", "totalloadavg", "totalcondorloadavg", "keyboardidle", "consoleidle"),
    *("clockday", "clockmin", "mycurrenttime", "currenttime"),
}


def install_layout(machine: Machine, layout: Layout) -> None:
    """Only while there are no claims."""
    before, machine.slots, machine.layout, machine.next_layout = machine.slots, {}, layout, None
    for slot in before.values():
        machine.touch(slot, urgent=True)
    for plan in layout.slots:
        name = f"slot{plan.number}@{machine.name}"
        ad = _own_ad(machine, name, plan, plan.share, "Partitionable" if plan.partitionable else "Static")
        slot = machine.slots[name] = before.get(name) or Slot(name, plan, plan.share, ad)
        slot.plan, slot.share, slot.ad = plan, plan.share, ad
        if plan.partitionable:
            ad.set("PartitionableSlot", True)
            for resource, units in plan.share.units.items():
                set_free_units(ad, resource, units)
        machine.restate(slot)
        machine.touch(slot, urgent=True)
    share_attributes(machine)


def dynamic_slot(machine: Machine, parent: Slot, share: Share) -> Slot:
    """A slot that is not yet part of the machine."""
    number = next(number for number in count(1) if number not in parent.children)
    name = f"{parent.short_name}_{number}@{machine.name}"
    ad = _own_ad(machine, name, parent.plan, share, "Dynamic")
    ad.parent = parent.ad.parent
    ad.update({"DynamicSlot": "true", "DSlotId": str(number), "ParentSlot": quote(parent.name)})
    ad.set("ParentSlotId", parent.plan.number)
    slot = Slot(name, parent.plan, share, ad, parent, number, latched=dict(parent.latched))
    slot.starts_anything, slot.watches_jobs = parent.starts_anything, parent.watches_jobs
    return slot


def share_attributes(machine: Machine) -> None:
    """Put the facts, the policy and the probes' findings under every slot's ad."""
    common = ClassAd(machine.facts)
    for texts in (_totals(machine.layout), machine.policy.attributes):
        common.update(texts)
    machine.revision += 1
    machine.watches_machine = False
    for slot in machine.slots.values():
        # A parent comes before its children.
        slot.ad.parent = slot.parent.ad.parent if slot.parent else _settings(machine, slot.plan, common)
        slot.starts_anything = slot.ad.text("Start") == "true"
        slot.watches_jobs = any(slot.ad.text(name) != "false" for name in ("SUSPEND", "PREEMPT", "KILL"))
        if slot.parent is None:
            read = references(slot.ad, ("Start", "Rank", "IS_OWNER", *machine.policy.latches))
            machine.watches_machine |= read.volatile or not read.own.isdisjoint(_DRIFTING)


def _settings(machine: Machine, plan: SlotPlan, common: ClassAd) -> ClassAd:
    ad = common.copy()
    for output in machine.cron.values():
        if not output.slots or plan.number in output.slots:
            ad.update(output.attributes)
    ad.update(machine.policy.expressions)
    for prefix in (f"slot_type_{plan.type_number}", f"slot{plan.number}"):
        ad.update(machine.policy.overrides.get(prefix, {}))
    return ad


def _totals(layout: Layout) -> AdText:
    amounts = layout.inventory.total.amounts
    return layout.inventory.facts | {f"Total{name}": str(amount) for name, amount in amounts.items()}


def _own_ad(machine: Machine, name: str, plan: SlotPlan, share: Share, kind: str) -> ClassAd:
    ad = ClassAd({"MyType": '"Machine"', "TargetType": '"Job"', "Name": quote(name), "SlotType": quote(kind)})
    ad.set("StartdName", machine.name)
    ad.set("SlotID", plan.number)
    ad.set("SlotTypeID", plan.type_number)
    ad.set("MachineResources", " ".join(share.amounts))
    for resource, amount in share.amounts.items():
        ad.set(resource, amount)
        ad.set(f"TotalSlot{resource}", amount)
    for resource, units in share.units.items():
        if units:
            ad.set(f"Assigned{resource}", ",".join(units))
        set_available_units(ad, resource, units)
        _describe_units(machine, ad, resource, units)
    ad.set_text("WithinResourceLimits", " && ".join(map(_limit, share.amounts)))
    return ad


def _describe_units(machine: Machine, ad: ClassAd, resource: str, units: list[str]) -> None:
    """Each unit gets an ad, and what all of them agree on is also given as in GPUs_Capability."""
    known = machine.layout.inventory.properties
    each = [{"Id": quote(unit)} | known.get((resource, unit), {}) for unit in units]
    for unit, properties in zip(units, each, strict=True):
        ad.set_text(unit_attribute(resource, unit), unparse(ClassAd(properties)))
    for name, text in each[0].items() if each else ():
        if name != "Id" and all(other.get(name) == text for other in each):
            ad.set_text(f"{resource}_{name}", text)


def _limit(resource: str) -> str:
    fits = f"(TARGET.Request{resource} =?= undefined || TARGET.Request{resource} <= MY.{resource})"
    return f"MY.{resource} > 0 && {fits}" if resource in STANDARD else fits
