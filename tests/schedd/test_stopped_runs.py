"""A run that goes on after its job was held or removed."""

import pytest
from schedd.bench import Bench

from kuntur.wire.messages.runs import Cause, Stop


@pytest.mark.parametrize(("action", "cause"), [("hold", Cause.HOLD), ("remove", Cause.REMOVE)])
def test_a_fast_vacate_ends_its_grace_and_it_may_still_return_its_stdout(tmp_path, action, cause):
    bench = Bench(tmp_path)
    job, run = bench.submit(), bench.start()
    bench.act(action)
    bench.act("vacate-fast")
    assert bench.to_startd[-1] == Stop(run.claim, run.run, cause, True)
    assert job.queued and job.run
