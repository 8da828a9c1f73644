"""A full disk gives a clear refusal or hold, loses nothing, and work resumes when there is room."""

import errno
import os
import signal

from faults.rig import COMPLETED, HELD, TERMINATED, Waiter, completes, queued
from pool import until

from kuntur.jobs.codes import HoldCode

WAITING_JOB = "executable = /bin/true\nhold = true\nqueue"


def test_a_full_spool_refuses_changes_and_loses_none_that_it_acknowledged(confined):
    pool, spool = confined, confined.home / "spool"
    pool.make_small(spool)
    pool.start()
    running, waiting = Waiter(pool).running(), pool.submit(WAITING_JOB)

    with pool.full(spool):
        pool.write("many.sub", f"{WAITING_JOB} 1000\n")
        refused = pool.run("condor_submit", "many.sub", check=False)
        running.let_go()
        until(lambda: "cannot write" in (pool.home / "log/SchedLog").read_text(), "the schedd to say so")
        removal = pool.run("condor_rm", str(waiting), check=False)
        assert queued(pool, waiting, "JobStatus") == HELD
        assert (TERMINATED, f"{running.cluster}.0") not in pool.events("job.log")

    for failed in (refused, removal):
        assert failed.returncode != 0
        assert "disk is full" in failed.stderr and str(spool) in failed.stderr
        assert "Traceback" not in failed.stderr
    completes(pool, running.cluster)
    assert running.starts() == 1
    assert pool.out("condor_q", "-af", "ClusterId") == str(waiting)
    completes(pool, pool.submit("executable = /bin/true\nqueue"))


def test_a_schedd_that_dies_on_a_full_spool_comes_back_with_its_queue(confined):
    pool, spool = confined, confined.home / "spool"
    pool.make_small(spool)
    pool.start()
    running, waiting = Waiter(pool).running(), pool.submit(WAITING_JOB)

    with pool.full(spool):
        os.kill(old := pool.pid("schedd"), signal.SIGKILL)
        running.let_go()
        until(lambda: pool.pid("schedd") not in (None, old), "a new schedd")
        until(lambda: queued(pool, waiting, "JobStatus") == HELD, "the queue to be readable")

    completes(pool, running.cluster)
    assert running.starts() == 1
    assert pool.events("job.log").count((TERMINATED, f"{running.cluster}.0")) == 1


def test_a_machine_with_a_full_scratch_disk_takes_no_job_until_there_is_room(confined):
    pool, execute = confined, confined.home / "execute"
    pool.make_small(execute)
    pool.start()

    with pool.full(execute):
        until(lambda: "is full" in pool.out("condor_status", "-af", "ClosedReason"), "the machine to close")
        job = Waiter(pool)
        why = pool.out("kuntur", "why", f"{job.cluster}.0")
        assert str(execute) in why and os.strerror(errno.ENOSPC) in why
        assert queued(pool, job.cluster, "JobStatus") == "1"

    job.let_go()
    completes(pool, job.cluster)
    assert job.starts() == 1


def test_a_full_submit_folder_holds_the_job_and_it_delivers_when_there_is_room(confined):
    pool, folder = confined, confined.home / "results"
    pool.make_small(folder)
    pool.start()
    job = Waiter(pool, f"initialdir = {folder}").running()

    with pool.full(folder):
        job.let_go()
        until(lambda: queued(pool, job.cluster, "JobStatus") == HELD, "the job to be held")
        codes = queued(pool, job.cluster, "HoldReasonCode", "HoldReasonSubCode")
        assert codes == f"{HoldCode.OUTPUT_TRANSFER:d} {errno.ENOSPC}"
        assert str(folder) in queued(pool, job.cluster, "HoldReason")
        assert sorted(os.listdir(pool.inside(folder))) == ["ballast", "job.log"]

    pool.run("condor_release", str(job.cluster))
    completes(pool, job.cluster)
    assert (pool.inside(folder) / "result").stat().st_size == 100_000


def test_events_wait_for_room_in_their_log_and_then_each_is_there_once(confined):
    pool, folder = confined, confined.home / "logs"
    pool.make_small(folder)
    pool.start()
    log = folder / "job.log"

    cluster = pool.submit(f"executable = /bin/true\nlog = {log}\nhold = true\nqueue 20")
    with pool.full(folder):
        pool.run("condor_release", str(cluster))
        until(lambda: set(queued(pool, cluster, "JobStatus").split()) == {COMPLETED}, "the jobs to end")
        assert str(log) in (pool.home / "log/SchedLog").read_text()

    until(lambda: not pool.out("condor_q", "-af", "ProcId"), "the jobs to leave the queue")
    events = pool.events(pool.inside(log))
    for code in (0, 13, 1, TERMINATED):
        assert sorted(job for each, job in events if each == code) == sorted(
            f"{cluster}.{n}" for n in range(20)
        )
