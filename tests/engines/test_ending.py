"""What the execute side does for a glidein's sake."""

import os
import signal

from pool import Pool
from startd.bench import Bench
from starter.machine import Claim, Machine, alive, until

from kuntur.starter.processes import describe
from kuntur.wire.messages.runs import Ended, Outcome


def test_the_time_without_a_claim_counts_from_the_end_of_the_last():
    bench = Bench("STARTD_NOCLAIM_SHUTDOWN = 100")
    bench.advance(90)
    bench.offer()
    bench.advance(20)  # the claim gets no job, and is given up
    assert not bench.core.machine.claims
    bench.advance(95)
    assert not bench.exited
    bench.advance(10)
    assert bench.exited


def test_a_startd_that_nobody_claims_takes_its_master_with_it(tmp_path):
    with Pool(tmp_path, "STARTD_NOCLAIM_SHUTDOWN = 0.5", "MASTER STARTD") as pool:
        assert pool.master.wait(120) == 0
    assert (tmp_path / "log/MasterLog").read_text().count("started the startd") == 1


def test_a_job_that_slurm_signals_before_its_starter_is_evicted_whatever_its_exit_code(tmp_path):
    (tmp_path / "work").mkdir()
    with Machine(tmp_path) as machine, Claim(machine, tmp_path / "work") as claim:
        claim.start("trap 'exit 0' TERM; echo $$ > top; sleep 300 & wait")
        job = int(claim.written("top")[0])
        starter = describe(job).parent
        os.kill(starter, signal.SIGCONT)
        os.kill(job, signal.SIGTERM)
        until(lambda: not alive(job), "the job to exit")
        os.kill(starter, signal.SIGTERM)
        assert claim.next(Ended).outcome is Outcome.EVICTED
