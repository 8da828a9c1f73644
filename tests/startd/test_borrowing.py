"""The bench's machine has 4 cores, 4096 MiB of memory and 1 GiB of disk."""

from startd.bench import Bench

from kuntur.startd.hardware import cgroup_memory
from kuntur.startd.memory import missing_memory_mib
from kuntur.starter.messages import Footprint
from kuntur.wire.messages.runs import Ended, Failure, Outcome

MIB = 1024  # in KiB
RAISED = {"RequestMemory": 2048, "RaisedRequestMemory": 2048, "MemoryUsageWhenRaised": 1500}


def holds(bench, claim, memory=1, disk=0):
    bench.from_starter(Footprint(claim, bench.runs[claim], memory, disk))


def stopped(bench):
    return [claim for claim in bench.offers if bench.graces(claim)]


def requests(bench):
    return [tuple(request) for request in bench.reports(Ended)[-1].larger_requests]


def test_borrowed_memory_is_counted_until_it_is_given_back():
    bench = Bench()
    claim = bench.run_job()
    holds(bench, claim, 3000)
    bench.advance(1)
    assert (bench.slot().get_int("Memory"), bench.slot().get_int("LentMemory")) == (1096, 2872)
    assert [bench.slot("slot1_1").get_int(name) for name in ("Memory", "BorrowedMemory")] == [128, 2872]
    assert "does not fit" in bench.answers[bench.offer(RequestMemory=2000)]
    assert not stopped(bench) and not bench.reports(Footprint)

    bench.ends(claim)
    bench.advance(1)
    assert bench.slot().get_int("Memory") == 3968 and "LentMemory" not in bench.slot()
    assert requests(bench) == []


def test_only_the_job_furthest_over_its_request_is_stopped():
    bench = Bench()
    within, furthest, last = (bench.run_job(RequestMemory=size) for size in (2048, 128, 512))
    holds(bench, within, 10)  # the rest is kept for it all the same
    holds(bench, furthest, 1200)
    holds(bench, last, 800)
    assert not stopped(bench)
    holds(bench, last, 900)
    holds(bench, last, 1000)
    assert stopped(bench) == [furthest] and 0 < bench.graces(furthest)[0] < 1

    bench.leaves(furthest)
    assert requests(bench) == [("Memory", 1200, 1500)] and stopped(bench) == [furthest]


def test_a_job_asks_for_no_more_than_the_machine_has_until_it_has_outgrown_that():
    for peak, job, request in ((4000, {}, 4096), (2100, RAISED, 4096), (4100, {}, 4506)):
        bench = Bench()
        claim = bench.run_job(**job)
        holds(bench, claim, peak)
        bench.step(bench.core.on_memory, 1)
        bench.leaves(claim)
        assert requests(bench) == [("Memory", peak, request)]


def test_a_shortage_that_other_programs_cause_stops_one_borrower_and_no_other_job():
    bench = Bench()
    within, small, large = (bench.run_job(RequestMemory=size) for size in (2048, 128, 128))
    for claim, memory in ((within, 2000), (small, 200), (large, 500)):
        holds(bench, claim, memory)
    for _ in range(2):  # the second reading is from before it has gone
        bench.step(bench.core.on_memory, 300)
        assert stopped(bench) == [large]
    bench.step(bench.core.on_memory, 5000)
    assert stopped(bench) == [small, large]


def test_a_raised_request_does_not_let_a_job_exhaust_the_machine():
    bench = Bench()
    claim = bench.run_job(**RAISED)
    holds(bench, claim, 1400)
    bench.step(bench.core.on_memory, 100)
    assert not stopped(bench)
    holds(bench, claim, 1800)
    bench.step(bench.core.on_memory, 100)
    bench.leaves(claim)
    failure = bench.reports(Ended)[-1].failure
    assert (failure.hold_code, failure.hold_subcode, failure.retry) == (34, 102, True)


def test_a_borrower_that_the_kernel_killed_asks_for_more_and_one_at_its_limit_does_not():
    for retry, outcome in ((True, Outcome.EVICTED), (False, Outcome.FAILED)):
        bench = Bench()
        claim = bench.run_job()
        failure = Failure("run", "job", "out of memory", 34, 102, retry)
        run = bench.running.pop(claim)
        bench.from_starter(Ended(claim, run, Outcome.FAILED, None, 9, {"MemoryUsage": "800"}, failure))
        assert bench.reports(Ended)[-1].outcome is outcome
        assert requests(bench) == [("Memory", 800, 1000)] * retry


def test_a_job_that_takes_back_borrowed_room_starts_once_the_borrower_has_left():
    bench = Bench()
    borrower = bench.run_job()
    holds(bench, borrower, 3000)
    newcomer = bench.offer(preempts=[borrower], RequestMemory=3072)
    holds(bench, borrower, 3010)
    assert bench.answers[newcomer] == "" and newcomer not in bench.starters
    assert bench.graces(borrower) == [600]

    bench.leaves(borrower)
    assert newcomer in bench.starters and requests(bench) == [("Memory", 3010, 3763)]


def test_static_slots_lend_what_their_jobs_did_not_ask_for():
    bench = Bench("NUM_SLOTS = 4")
    borrower = bench.run_job()
    holds(bench, borrower, 3000)
    for slot in ("slot2", "slot3"):
        bench.run_job(slot=slot)
    assert not stopped(bench)
    bench.run_job(slot="slot4", RequestMemory=1000)
    assert stopped(bench) == [borrower]


def test_disk_that_a_neighbour_asked_for_is_kept_for_it():
    bench = Bench()
    neighbour, hog = bench.run_job(RequestDisk=300 * MIB), bench.run_job()
    holds(bench, neighbour, disk=100 * MIB)
    holds(bench, hog, disk=400 * MIB)
    bench.step(bench.core.on_disk, "", 210 * MIB)
    assert not stopped(bench) and bench.slot().get_int("Disk") == 210 * MIB
    bench.step(bench.core.on_disk, "", 190 * MIB)
    assert stopped(bench) == [hog]
    bench.leaves(hog)
    assert requests(bench) == [("Disk", 400 * MIB, 500 * MIB)]


def test_caches_do_not_count_against_the_limit_of_the_startds_cgroup(tmp_path):
    files = {
        "proc/self/cgroup": "0::/batch/job\n",
        "sys/fs/cgroup/batch/job/memory.max": "max\n",
        "sys/fs/cgroup/batch/memory.max": "1000\n",
        "sys/fs/cgroup/batch/memory.stat": "anon 300\nfile 650\nshmem 50\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_memory(tmp_path)) == [(1000, 350)]

    (tmp_path / "sys/fs/cgroup/batch/memory.max").write_text(f"{3200 << 20}\n")
    (tmp_path / "sys/fs/cgroup/batch/memory.stat").write_text(f"anon {3160 << 20}\n")
    assert missing_memory_mib(tmp_path) >= 60
