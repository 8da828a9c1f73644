"""The machine's cache of inputs."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

from transfer.relay import Relay
from transfer.rig import Machine, make, until

from kuntur.transfer.listing import is_settled

MIB = 1 << 20
BLOB = random.Random(2).randbytes(MIB)


def settled(folder, **contents):
    make(folder, **contents)
    until(lambda: all(is_settled((folder / name).stat()) for name in contents))


def fetch(machine, name="blob", **attributes):
    return machine.run(TransferInput=name, **attributes).staged_in().scratch / name


def test_starters_that_want_one_input_at_once_fetch_it_once(access, tmp_path):
    machines = [Machine(access, tmp_path, endpoint=Relay(access)) for _ in range(6)]
    settled(machines[0].work, blob=BLOB * 4)
    with ThreadPoolExecutor(6) as pool:
        assert {path.read_bytes() for path in pool.map(fetch, machines)} == {BLOB * 4}
    assert sum(machine.endpoint.counts["down"] for machine in machines) < 5 * MIB
    for machine in machines:
        machine.transfers.close()


def test_a_file_changed_without_a_new_size_or_date_is_not_served_from_the_cache(machine):
    settled(machine.work, blob=BLOB)
    fetch(machine)
    before = (machine.work / "blob").stat()
    make(machine.work, blob=BLOB[::-1])
    os.utime(machine.work / "blob", ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(0.05)
    assert fetch(machine).read_bytes() == BLOB[::-1]


def test_neither_a_jobs_changes_nor_damage_to_the_cache_reach_the_next_job(machine):
    settled(machine.work, blob=BLOB)
    for _ in range(2):
        with fetch(machine).open("r+b") as copy:
            assert copy.read() == BLOB
            copy.seek(0)
            copy.write(b"scribble")
    (entry,) = machine.cache.iterdir()
    entry.write_bytes(bytes(MIB))
    assert fetch(machine).read_bytes() == BLOB


def test_one_users_entry_is_not_anothers(far_machine, relay):
    settled(far_machine.work, blob=BLOB)
    for user in ("ana@lab", "bo@lab", "ana@lab"):
        fetch(far_machine, User=user)
    assert relay.counts["down"] // MIB == 2


def test_the_cache_stays_within_its_bound_by_dropping_what_was_used_longest_ago(access, relay, tmp_path):
    machine = Machine(access, tmp_path, "TRANSFER_CACHE_MB = 2", relay)
    settled(machine.work, a=BLOB, b=BLOB, c=BLOB, huge=BLOB * 3)
    for name in ("a", "b", "a", "c", "huge", "a"):
        fetch(machine, name)
    assert relay.counts["down"] // MIB == 6
    assert sum(entry.stat().st_size for entry in machine.cache.iterdir()) == 2 * MIB
    machine.transfers.close()


def test_a_cache_that_cannot_be_made_costs_no_job(machine):
    machine.cache.write_text("a file in its way")
    settled(machine.work, blob=BLOB)
    assert fetch(machine).read_bytes() == BLOB
