"""What a starter makes outside its job's folder, and what it removes."""

import os
import signal
import sys
from pathlib import Path

import pytest
from starter.machine import Claim, Machine, value

MANAGER = f"{sys.executable} -c 'import multiprocessing as m; m.Manager().shutdown()'"
FOREIGN = ("dir_4242", "dir_17_0", "dir_4242_kfffff0_1", "slot1_1", ".cache")


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    home = tmp_path_factory.mktemp("deep") / ("login01.cluster.physics.example.edu" * 4)
    for name in FOREIGN:
        (home / "execute" / name).mkdir(parents=True)
        (home / "execute" / name / "result").write_text("a week's work")
    with Machine(home) as machine:
        yield machine


def link_folder(claim):
    return Path(claim.written("job.out")[0]).parents[1]


def test_a_socket_fits_in_a_tmpdir_that_is_the_jobs_own_and_is_counted(deep, tmp_path):
    with Claim(deep, tmp_path) as claim:
        body = "echo $TMPDIR; cd $TMPDIR; pwd -P; head -c 500000 /dev/urandom > data; find $TMPDIR -name data"
        ended = claim.run(f"{body}; {MANAGER}")
        short, real, found = claim.lines()
    assert ended.exit_code == 0 and value(ended, "DiskUsage") >= 488
    assert len(short) < 64 and Path(real).parent == deep.execute and found == f"{short}/data"
    assert not Path(short).parents[1].exists()


def test_the_next_job_has_a_tmpdir_though_the_last_removed_the_link(deep, tmp_path):
    with Claim(deep, tmp_path) as claim:
        claim.run("echo $TMPDIR")
        (link_folder(claim) / "x").unlink()
        assert claim.run("touch $TMPDIR/file").exit_code == 0


def test_a_killed_starters_link_goes_and_all_that_is_not_its_own_stays(deep, tmp_path, tmp_path_factory):
    with Claim(deep, tmp_path) as doomed, Claim(deep, tmp_path_factory.mktemp("other")) as other:
        for claim in (doomed, other):
            claim.start("echo $TMPDIR; exec sleep 300")
        gone, kept = link_folder(doomed), link_folder(other)
        os.kill(doomed.starter.pid, signal.SIGKILL)
        doomed.exits()
        assert not gone.exists() and (kept / "x").is_dir()
    assert sorted(path.parent.name for path in deep.execute.glob("*/result")) == sorted(FOREIGN)
