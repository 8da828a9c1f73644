"""A large submission is written ahead in pieces, and is still queued whole or not at all."""

import os
import signal
import subprocess

import pytest
from faults.rig import KNOBS, completes
from pool import Pool, until

from kuntur.client.schedd import Schedd
from kuntur.config import load_config
from kuntur.schedd.operations import JOBS_PER_COMMIT

JOBS = 3 * JOBS_PER_COMMIT
ONE_JOB = "executable = /bin/true\nqueue"


def many(count, padding=0):
    arguments = f"$(ProcId){'x' * padding}"
    return f"executable = /bin/true\nhold = true\narguments = {arguments}\nlog = many.log\nqueue {count}\n"


def refusal(pool, description):
    pool.write("many.sub", description)
    done = pool.run("condor_submit", "many.sub", check=False)
    assert done.returncode == 1 and "Nothing was queued" in done.stderr and "Traceback" not in done.stderr
    return done.stderr


def kill_schedd(pool):
    os.kill(old := pool.pid("schedd"), signal.SIGKILL)
    until(lambda: pool.pid("schedd") not in (None, old), "a new schedd")
    until(lambda: pool.run("condor_q", "-totals", check=False).returncode == 0, "its queue")


def jobs_after_a_restart(pool):
    kill_schedd(pool)
    return pool.out("condor_q", "-af", "ClusterId", "ProcId").splitlines()


@pytest.fixture
def access_point(tmp_path):
    rule = f"SUBMIT_REQUIREMENT_NAMES = Few\nSUBMIT_REQUIREMENT_Few = ProcId != {JOBS} || Big =?= true\n"
    with Pool(tmp_path, KNOBS + rule, daemons="MASTER COLLECTOR SCHEDD") as started:
        yield started


def test_one_that_is_refused_half_way_leaves_nothing_to_the_next_owner_of_its_id(access_point):
    pool = access_point
    assert f"job 1.{JOBS} was refused" in refusal(pool, many(JOBS + 1))
    assert pool.submit(many(2)) == 1
    assert jobs_after_a_restart(pool) == ["1 0", "1 1"]
    assert pool.events("many.log") == [(0, "1.0"), (0, "1.1")]


def test_one_that_is_cut_by_a_kill_leaves_nothing_either(access_point):
    pool = access_point
    pool.write("many.sub", f"+Big = true\n{many(20 * JOBS_PER_COMMIT)}")
    wal = pool.home / "spool/job_queue.db-wal"
    with subprocess.Popen(
        ["condor_submit", "many.sub"], env=pool.env, cwd=pool.work, stderr=subprocess.PIPE, text=True
    ) as submitter:
        until(lambda: wal.stat().st_size > 500_000, "some pieces to be on disk", 120, every=0.002)
        kill_schedd(pool)
        assert "Nothing was queued" in submitter.communicate()[1] and submitter.returncode == 1
    assert pool.submit(many(2)) == 1
    assert jobs_after_a_restart(pool) == ["1 0", "1 1"]
    assert pool.events("many.log") == [(0, "1.0"), (0, "1.1")]


def test_submissions_that_come_together_share_their_owners_limit(tmp_path):
    with Pool(tmp_path, "MAX_JOBS_PER_OWNER = 5", daemons="MASTER SCHEDD COLLECTOR") as pool:
        schedd = Schedd(load_config(environ=pool.env)).endpoint
        submissions = [
            {"key": f"key {number}", "clusters": [{"id": number, "ad": {"JobStatus": "5"}, "jobs": [{}]}]}
            for number in schedd.call("new_clusters", count=20)["clusters"]
        ]
        answers = schedd.call("submit_each", submissions=submissions)["answers"]
        assert sum("MAX_JOBS_PER_OWNER" in answer.get("refusal", "") for answer in answers) == 15
        assert len(pool.out("condor_q", "-af", "ClusterId").split()) == 5
        pool.run("condor_rm", "-all")
        until(lambda: not pool.out("condor_q", "-af", "ClusterId"), "the queue to be empty")
        pool.submit(many(5))


@pytest.mark.parametrize(("count", "padding"), [(4 * JOBS, 400), (JOBS + 1999, 0)])
def test_one_that_is_too_large_for_the_spool_leaves_room_for_the_others(confined, count, padding):
    pool = confined
    pool.make_small(pool.home / "spool")
    pool.start()
    assert "disk is full" in refusal(pool, many(count, padding))
    assert pool.out("condor_q", "-af", "ProcId") == ""
    completes(pool, pool.submit(ONE_JOB))
    pool.submit(many(500))
    assert len(jobs_after_a_restart(pool)) == 500
