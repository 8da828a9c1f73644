"""The scratch disk's room: a full machine takes no jobs, and no slot offers more than is free."""

from __future__ import annotations

from kuntur.startd import emptying, reclaiming
from kuntur.startd.state import Haste, Machine

CHANGE_WORTH_TELLING = 0.05


def on_reading(machine: Machine, complaint: str, free_kib: int) -> None:
    if machine.free_disk is None or is_worth_telling(machine.free_disk, free_kib):
        least = free_kib if machine.free_disk is None else min(machine.free_disk, free_kib)
        machine.free_disk = free_kib
        for slot in machine.slots.values():
            if slot.claim is None and slot.ad.get_int("Disk", 0) > least:
                machine.touch(slot, urgent=True)
    reclaiming.on_disk_reading(machine, free_kib, is_full=bool(complaint))
    was_full, machine.disk_complaint = machine.disk_complaint, complaint
    if complaint:
        machine.note_full_disk()
        if not was_full:
            machine.log(f"taking no jobs: {complaint}")
            emptying.close_machine(machine, Haste.PEACEFUL)
    elif was_full:
        machine.log("the scratch disk has room again")
        emptying.announce_change(machine)


def is_worth_telling(before_kib: int, now_kib: int) -> bool:
    return abs(now_kib - before_kib) > CHANGE_WORTH_TELLING * before_kib
