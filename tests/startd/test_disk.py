"""A machine whose scratch disk fills."""

import errno

from startd.bench import Bench, inventory

from kuntur.wire.messages.runs import Ended, Failure, Outcome

FULL = "its scratch disk /scratch is full"


def test_a_full_machine_says_why_it_takes_no_jobs_and_opens_when_there_is_room():
    bench = Bench()
    running = bench.run_job()
    bench.step(bench.core.on_disk, FULL, 0)
    assert (bench.slot().evaluate("Requirements"), bench.slot().evaluate("ClosedReason")) == (False, FULL)
    assert bench.answers[bench.offer()] == FULL
    assert not bench.graces(running)

    bench.step(bench.core.on_disk, "", 1 << 20)
    assert "ClosedReason" not in bench.slot()
    assert bench.answers[bench.offer()] == ""


def test_a_slot_offers_no_more_disk_than_is_free():
    bench = Bench()
    bench.run_job()
    bench.step(bench.core.on_disk, "", 5000)
    assert bench.slot().evaluate("Disk") == 5000
    assert "does not fit" in bench.answers[bench.offer(RequestDisk=6000)]
    bench.step(bench.core.on_disk, "", 1 << 30)
    assert bench.slot().evaluate("Disk") == (1 << 20) - 1024


def test_jobs_that_fail_beside_one_that_found_the_disk_full_are_not_to_blame():
    bench = Bench(machine=inventory(8))
    finder, failed, succeeded, limited = (bench.run_job() for _ in range(4))
    bench.uses(finder, LastDiskFullTime=1)
    later = bench.run_job()
    over_memory = Failure("run", "job", "too much memory", 34, 102)
    for claim, outcome, code, failure in [
        (failed, Outcome.EXITED, 1, None),
        (succeeded, Outcome.EXITED, 0, None),
        (limited, Outcome.FAILED, None, over_memory),
        (later, Outcome.EXITED, 1, None),
    ]:
        bench.from_starter(Ended(claim, bench.running.pop(claim), outcome, code, failure=failure))
    first, *others = bench.reports(Ended)
    assert (first.outcome, first.closing, first.failure.disk_full) == (Outcome.FAILED, True, True)
    assert (first.failure.blame, first.failure.hold_subcode) == ("machine", errno.ENOSPC)
    assert [report.failure for report in others] == [None, over_memory, None]
