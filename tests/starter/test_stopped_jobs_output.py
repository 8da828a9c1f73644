"""Stdout and stderr of a run that is stopped. They go to URLs, since no schedd is at hand."""

import socket

import pytest
from starter.machine import Claim, Machine, value

from kuntur.wire.messages.runs import Cause, Ended, Outcome

DEAF = "trap '' TERM;"


def start(claim, prelude="", **attributes):
    body = f"{prelude} echo step 7; echo growing >&2; echo up > {claim.work}/up; sleep 300"
    job = {"Cmd": "/bin/sh", "TransferExecutable": False, "ShouldTransferFiles": "YES"}
    job |= {"Out": f"file://{claim.work}/job.out", "Err": f"file://{claim.work}/job.err"}
    claim.start(arguments=["-c", body], **job | attributes)
    claim.written("up")


@pytest.mark.parametrize(
    ("prelude", "orders"),
    [
        ("", [(Cause.REMOVE, 60)]),
        (DEAF, [(Cause.HOLD, 0.05)]),
        (DEAF, [(Cause.REMOVE, 0)]),
        (DEAF, [(Cause.VACATE, 60), (Cause.HOLD, 60), (Cause.VACATE, 0), (Cause.VACATE, 0)]),
    ],
)
def test_a_held_or_removed_job_returns_what_it_printed_however_it_is_stopped(claim, prelude, orders):
    start(claim, prelude)
    for cause, grace in orders:
        claim.evict(cause, grace, "as ordered")
    ended = claim.next(Ended)
    assert (claim.lines(), claim.lines("job.err")) == (["step 7"], ["growing"])
    assert (ended.outcome, ended.reason) == (Outcome.EVICTED, "as ordered")
    assert value(ended, "StderrTail") == "growing"


def test_a_vacated_job_returns_nothing_since_it_will_run_again(claim):
    start(claim)
    claim.evict(Cause.VACATE)
    claim.next(Ended)
    assert not (claim.work / "job.out").exists()


def test_a_destination_that_does_not_answer_delays_the_end_for_a_limited_time(tmp_path):
    with Machine(tmp_path, "STARTER_OUTPUT_GRACE = 0.1") as machine, Claim(machine, tmp_path) as claim:
        with socket.create_server(("127.0.0.1", 0)) as silent:
            start(claim, Out=f"http://127.0.0.1:{silent.getsockname()[1]}/job.out")
            claim.evict(Cause.REMOVE)
            assert claim.next(Ended).outcome is Outcome.EVICTED
        assert "could not be returned in full" in (tmp_path / "log/StarterLog").read_text()
