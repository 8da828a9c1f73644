"""Values that users can store, each of which must neither stop the schedd nor keep it from starting again."""

import msgspec
import pytest
from schedd.bench import Bench

from kuntur.errors import KunturError
from kuntur.jobs.codes import Status
from kuntur.wire.messages.runs import Failure, Outcome


@pytest.mark.parametrize(
    "attributes",
    [
        {"JobPrio": "random(1000000)"},
        {"JobLeaseDuration": 'real("INF")'},
        {"AccountingGroup": '"caf\\351"', "Requirements": "false"},
        {"CronMinute": '"*"', "DeferralWindow": "-100000"},
        {"NumHoldsByReason": '"many"', "JobMachineAttrs": '"a-b, \\351"'},
    ],
    ids=lambda attributes: next(iter(attributes)),
)
def test_a_job_with_an_odd_value_survives_a_restart_and_can_be_removed(tmp_path, attributes):
    bench = Bench(tmp_path)
    bench.submit([{}, {}], **attributes)
    bench.offer()
    bench.restart()
    bench.act("hold")
    assert bench.act("remove") == {"done": 2}
    for message in bench.to_collector + bench.to_startd:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=type(message))


def test_a_memory_step_that_is_no_amount_is_passed_over(tmp_path):
    bench = Bench(tmp_path)
    job = bench.submit(RequestMemory="100", RetryRequestMemory='{real("INF"), 100.5, 200}')
    bench.end(bench.start(), Outcome.FAILED, failure=Failure("run", "job", "too big", 34, 102))
    assert (job.status, job.ad.get_int("RequestMemory")) == (Status.IDLE, 200)


def test_a_job_cannot_claim_to_have_failed_on_a_machine(tmp_path):
    bench = Bench(tmp_path)
    job = bench.submit([{"NumFailedTries": "1"}], FailedOnStartds='{"innocent"}')
    assert "NumFailedTries" not in job.ad and "FailedOnStartds" not in job.ad
    with pytest.raises(KunturError, match="cannot be edited"):
        bench.edit(FailedOnStartds='{"innocent"}')
