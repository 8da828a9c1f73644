"""An I/O error gives a clear refusal or hold, loses nothing, and work resumes once it is mended."""

import errno
import os
import resource

from faults.rig import HELD, TERMINATED, Waiter, completes, needs_fuse, queued
from pool import until

from kuntur.jobs.codes import HoldCode

DEAD_SERVER = os.strerror(errno.ENOTCONN)


def test_a_queue_whose_writes_fail_refuses_submissions_and_costs_a_running_job_nothing(pool):
    running, schedd = Waiter(pool).running(), pool.pid("schedd")
    pool.write("late.sub", "executable = /bin/true\nqueue\n")
    soft, hard = resource.prlimit(schedd, resource.RLIMIT_FSIZE)

    resource.prlimit(schedd, resource.RLIMIT_FSIZE, (0, hard))  # every write fails, to its own log too
    refused = pool.run("condor_submit", "late.sub", check=False)
    running.let_go()
    until(lambda: (pool.work / "result").exists(), "the job to end")
    assert (TERMINATED, f"{running.cluster}.0") not in pool.events("job.log")
    resource.prlimit(pool.pid("schedd"), resource.RLIMIT_FSIZE, (soft, hard))

    assert refused.returncode != 0
    assert "I/O error" in refused.stderr and "job_queue.db" in refused.stderr
    completes(pool, running.cluster)
    assert running.starts() == 1
    assert pool.out("condor_q", "-af", "ClusterId") == ""
    completes(pool, pool.submit("executable = /bin/true\nqueue"))


@needs_fuse
def test_a_machine_with_a_broken_scratch_disk_takes_no_job_until_that_is_mended(confined):
    pool = confined
    pool.start()

    with pool.broken(pool.home / "execute"):
        until(lambda: DEAD_SERVER in pool.out("condor_status", "-af", "ClosedReason"), "the machine to close")
        job = Waiter(pool)
        assert DEAD_SERVER in pool.out("kuntur", "why", f"{job.cluster}.0")

    job.let_go()
    completes(pool, job.cluster)
    assert job.starts() == 1


@needs_fuse
def test_a_broken_submit_folder_holds_the_job_and_its_events_wait(confined):
    pool, folder = confined, confined.home / "results"
    folder.mkdir()
    pool.start()
    job = Waiter(pool, f"initialdir = {folder}").running()

    with pool.broken(folder):
        job.let_go()
        until(lambda: queued(pool, job.cluster, "JobStatus") == HELD, "the job to be held")
        assert queued(pool, job.cluster, "HoldReasonCode") == f"{HoldCode.OUTPUT_TRANSFER:d}"
        assert DEAD_SERVER in queued(pool, job.cluster, "HoldReason")

    pool.run("condor_release", str(job.cluster))
    completes(pool, job.cluster)
    assert (folder / "result").stat().st_size == 100_000
    codes = [code for code, _ in pool.events(folder / "job.log")]
    assert [codes.count(code) for code in (0, 12, 13, TERMINATED)] == [1, 1, 1, 1]
