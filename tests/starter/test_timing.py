"""What the starter does for a job's limits and delays."""

import time

from pool import DATE

from kuntur.classad import parse
from kuntur.wire.messages.runs import Progress


def test_a_job_with_an_execute_limit_says_when_its_program_has_ended(claim):
    assert claim.run("true", AllowedExecuteDuration=60).exit_code == 0
    reports = [message.attributes for message in claim.heard if isinstance(message, Progress)]
    assert any("JobCurrentStartTransferOutputDate" in report for report in reports)


def test_a_deferral_that_reads_the_clock_counts_from_the_jobs_arrival(claim):
    earliest = int(time.time()) + 1
    claim.run(DATE, DeferralTime=parse("time() + 1"), DeferralWindow=60)
    assert int(claim.lines()[0]) >= earliest
