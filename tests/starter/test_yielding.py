"""Where the kernel shares the CPU out by session, jobs yield only if their sessions do."""

import os
from pathlib import Path

import pytest
from starter.machine import Claim, Machine, until

from kuntur.starter.placement import session_niceness

WEIGHTS = {10: 110, 11: 87, 12: 70, 13: 56, 14: 45, 15: 36, 16: 29, 17: 23, 18: 18, 19: 15}  # 0 has 1,024


@pytest.mark.parametrize("cpus, cores", [(1, 1), (1, 2), (1, 8), (1, 16), (4, 16), (32, 64), (8, 2)])
def test_a_machine_full_of_jobs_leaves_its_owner_four_fifths(cpus, cores):
    jobs = max(cores // cpus, 1)
    assert jobs * WEIGHTS[session_niceness(10, cpus, cores)] <= 1024 / 4
    assert session_niceness(0, cpus, cores) == 0


@pytest.mark.skipif(not os.path.exists("/proc/self/autogroup"), reason="this kernel has no autogroups")
def test_a_jobs_session_gets_that_niceness(tmp_path):
    wanted = str(session_niceness(10, 1, len(os.sched_getaffinity(0))))
    with Machine(tmp_path) as machine, Claim(machine, tmp_path, Cpus=1) as claim:
        group = Path(f"/proc/{claim.start('exec sleep 300').attributes['JobPid']}/autogroup")
        until(lambda: group.read_text().split()[-1] == wanted, f"niceness {wanted}")
