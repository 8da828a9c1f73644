"""The machine's cache of inputs."""

import mmap
import os
import random
from concurrent.futures import ThreadPoolExecutor

from transfer.relay import Relay
from transfer.rig import Machine, make

MIB = 1 << 20
BLOB = random.Random(2).randbytes(MIB)


def fetch(machine, name="blob", **attributes):
    return machine.run(TransferInput=name, **attributes).staged_in().scratch / name


def test_starters_that_want_one_input_at_once_fetch_it_once(access, tmp_path):
    machines = [Machine(access, tmp_path, endpoint=Relay(access)) for _ in range(6)]
    make(machines[0].work, blob=BLOB * 4)
    with ThreadPoolExecutor(6) as pool:
        assert {path.read_bytes() for path in pool.map(fetch, machines)} == {BLOB * 4}
    assert sum(machine.endpoint.counts["down"] for machine in machines) < 5 * MIB
    for machine in machines:
        machine.transfers.close()


def test_a_file_changed_without_a_new_size_or_date_is_not_served_from_the_cache(machine):
    make(machine.work, blob=BLOB)
    fetch(machine)
    before = (machine.work / "blob").stat()
    make(machine.work, blob=BLOB[::-1])
    os.utime(machine.work / "blob", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fetch(machine).read_bytes() == BLOB[::-1]


def test_neither_a_jobs_changes_nor_damage_to_the_cache_reach_the_next_job(machine):
    make(machine.work, blob=BLOB)
    for _ in range(2):
        with fetch(machine).open("r+b") as copy:
            assert copy.read() == BLOB
            copy.seek(0)
            copy.write(b"scribble")
    (entry,) = machine.cache.iterdir()
    entry.write_bytes(bytes(MIB))
    assert fetch(machine).read_bytes() == BLOB


def test_one_users_entry_is_not_anothers(far_machine, relay):
    make(far_machine.work, blob=BLOB)
    for user in ("ana@lab", "bo@lab", "ana@lab"):
        fetch(far_machine, User=user)
    assert relay.counts["down"] // MIB == 2


def test_the_cache_stays_within_its_bound_by_dropping_what_was_used_longest_ago(access, relay, tmp_path):
    machine = Machine(access, tmp_path, "TRANSFER_CACHE_MB = 2", relay)
    make(machine.work, a=BLOB, b=BLOB[::-1], c=bytes(MIB), huge=BLOB * 3)
    for name in ("a", "b", "a", "c", "huge", "a"):
        fetch(machine, name)
    assert relay.counts["down"] // MIB == 6
    assert sum(entry.stat().st_size for entry in machine.cache.iterdir()) == 2 * MIB
    machine.transfers.close()


def test_a_cache_that_cannot_be_made_costs_no_job(machine):
    machine.cache.write_text("a file in its way")
    make(machine.work, blob=BLOB)
    assert fetch(machine).read_bytes() == BLOB


def test_a_file_changed_through_a_memory_map_arrives_as_it_is_now(machine):
    make(machine.work, blob=BLOB)
    with open(machine.work / "blob", "r+b") as file, mmap.mmap(file.fileno(), 0) as array:
        for word in (b"first", b"later"):
            array[-5:] = word
            assert fetch(machine).read_bytes() == BLOB[:-5] + word


def test_a_file_changed_through_a_memory_map_during_a_cut_is_neither_spliced_nor_kept(far_machine, relay):
    make(far_machine.work, blob=BLOB * 4)
    with open(far_machine.work / "blob", "r+b") as file, mmap.mmap(file.fileno(), 0) as array:
        array[:5] = b"first"
        relay.mishaps = [("down", 2.5 * MIB, lambda: array.write(b"later"))]
        assert fetch(far_machine).read_bytes() == array[:] and array[:5] == b"later"
        array[:5] = b"first"
        assert fetch(far_machine).read_bytes() == array[:]
