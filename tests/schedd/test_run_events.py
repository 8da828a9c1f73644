"""The events of lost contact, of transfers and of a machine's errors."""

import pytest
from schedd.bench import ANA, SLOT
from schedd.test_unwritable_logs import Logging

from kuntur.eventlog import LogReader
from kuntur.wire.claim_secrets import claim_secret
from kuntur.wire.messages.claims import ClaimOpened, Resume
from kuntur.wire.messages.runs import Failure, Outcome, Progress, Started

INPUT = {"TransferInStarted": "5", "TransferInFinished": "6"}
OUTPUT = {"TransferOutStarted": "7", "TransferOutFinished": "8"}


@pytest.fixture
def bench(tmp_path):
    made = Logging(tmp_path)
    made.submit()
    return made


def bodies(bench, *codes):
    return [entry.body for entry in LogReader(str(bench.log)).read() if entry.code in codes]


def cut(bench):
    bench.core.shadows.on_link_closed(bench._links.pop("one"))
    bench.settle()


def resume(bench, run, startd="one"):
    secret = claim_secret(bench.core.shadows.match_key, run.claim, str(ANA), startd)
    opened = ClaimOpened(run.claim, secret, str(ANA), 0, SLOT, run.run)
    bench.tell(Resume(startd, "first", 0.0, [opened]), startd)


def test_a_broken_link_and_its_return_are_logged_in_htcondors_words(bench):
    run = bench.start()
    cut(bench)
    resume(bench, run)
    bench.end(run)
    assert bench.logged() == [0, 1, 22, 23, 5]
    assert bodies(bench, 22, 23) == [
        "Job disconnected, attempting to reconnect\n"
        "    Socket between submit and execute hosts closed unexpectedly\n"
        "    Trying to reconnect to slot1@one <one>",
        "Job reconnected to slot1@one\n    startd address: <one>\n    starter address: <one>",
    ]
    assert bench.history()[0].ad["NumJobReconnects"] == "1"


def test_restarts_of_the_schedd_in_one_outage_log_it_once(bench):
    run = bench.start()
    bench.restart()
    bench.restart()
    resume(bench, run)
    assert bench.logged() == [0, 1, 22, 23]
    assert "schedd now running again" in bodies(bench, 22)[0]


@pytest.mark.parametrize("is_cut", [True, False])
def test_the_end_of_a_lease_is_logged_and_the_next_run_starts_afresh(bench, is_cut):
    bench.start()
    if is_cut:
        cut(bench)
    bench.advance(63)
    bench.advance(5)

    bench.end(bench.start("two"), startd="two")
    assert bench.logged() == [0, 1, 22, 24, 4, 1, 5]
    assert bodies(bench, 24)[0].startswith(
        "Job reconnection failed\n    Job disconnected too long: JobLeaseDuration (60 seconds) expired\n"
        "    Can not reconnect to slot1@one, rescheduling job"
    )


def test_a_machine_that_returns_without_the_job_is_a_failed_reconnection(bench):
    bench.start()
    cut(bench)
    bench.tell(Resume("one", "first", 0.0, []))
    assert bench.logged() == [0, 1, 22, 24, 4] and "Job not found" in bodies(bench, 24)[0]


def test_each_stage_of_a_transfer_is_logged_once_though_reports_repeat(bench):
    run = bench.offer()
    bench.tell(Progress(run.claim, run.run, {"TransferInStarted": "5"}))
    assert bench.logged() == [0, 40]
    bench.tell(Started(run.claim, run.run, INPUT))
    bench.restart()
    resume(bench, run)
    bench.tell(Started(run.claim, run.run, INPUT))
    bench.tell(Progress(run.claim, run.run, INPUT))
    bench.end(run, attributes=INPUT | OUTPUT)
    assert bench.logged() == [0, 40, 40, 1, 22, 23, 40, 40, 5]
    assert bodies(bench, 40) == [
        "Started transferring input files\n\tTransferring to host: <one>",
        "Finished transferring input files",
        "Started transferring output files",
        "Finished transferring output files",
    ]


def test_a_run_that_is_evicted_during_its_input_is_seen_to_leave_and_the_next_logs_its_own(bench):
    run = bench.offer()
    bench.end(run, Outcome.EVICTED, attributes=INPUT, closing=True)
    bench.advance(5)
    run = bench.offer()
    bench.tell(Started(run.claim, run.run, INPUT))
    assert bench.logged() == [0, 40, 40, 4, 40, 40, 1]


def test_a_program_that_cannot_be_started_is_a_remote_error(bench):
    bench.end(bench.offer(), Outcome.FAILED, failure=Failure("launch", "job", "no such program", 6, 2))
    assert bench.logged() == [0, 21, 12]
    assert bodies(bench, 21) == ["Error from starter on slot1@one:\n\tno such program\n\tCode 6 Subcode 2"]
