"""Without root, another person's job is isolated and has a cgroup, both at once."""

from pathlib import Path

import pytest
from vm_pool import Pool, shell

HOG = """#!/bin/sh
cat /home/ana/diary 2>&- || echo hidden
cat /proc/self/cgroup
exec tail /dev/zero
"""


@pytest.mark.parametrize("way", ["namespaces", "landlock"])
def test_a_strangers_hog_sees_no_home_folder_and_is_held_at_its_limit(way):
    limit = Path("/proc/sys/user/max_user_namespaces")
    before = limit.read_text()
    pool = Pool("ana", "STARTD.USERNAME = somebody\nCGROUP_MEMORY_LIMIT_POLICY = stated")
    try:
        limit.write_text("0" if way == "landlock" else before)
        shell("ana", "echo private >diary")
        pool.up()
        job = pool.submit(way, HOG, "request_memory = 128\nshould_transfer_files = yes")
        assert "over its memory limit of 128 megabytes" in job.event(12)
        hidden, cgroup = job.lines(2)
        assert hidden == "hidden" and "/job_" in cgroup
        assert shell("ana", "condor_status -af JobIsolation Containment").split()[:2] == [way, "cgroup"]
    finally:
        limit.write_text(before)
        pool.discard()
