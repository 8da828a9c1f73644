"""What hangs holds up only those who need it."""

import os
import pwd
import signal
import subprocess
from contextlib import contextmanager

from faults.rig import KNOBS, STARTED, TERMINATED, Waiter, completes, needs_fuse, queued, worker_of
from pool import Pool, until

from kuntur.cli.submission import submit
from kuntur.config import load_config
from kuntur.submit import Description

COPYING_JOB = """executable = /bin/echo
arguments = hello
output = out
log = job.log
should_transfer_files = YES
queue"""


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def submit_as(user, pool, folder):
    """The kernel tells the schedd who calls, by the effective id."""
    config = load_config(environ=pool.env)
    description = Description.from_text(COPYING_JOB, config, cwd=str(folder))
    os.seteuid(user.pw_uid)
    try:
        return submit(description, config).counts[0][0]
    finally:
        os.seteuid(0)


@needs_fuse
def test_one_users_hung_file_system_stalls_nobody_else(confined):
    pool, nobody = confined, pwd.getpwnam("nobody")
    stuck_folder, other_folder = pool.home / "stuck", pool.home / "other"
    stuck_folder.mkdir()
    other_folder.mkdir()
    pool.config.write_text(f"{pool.config.read_text()}ALLOW_WRITE = root@*, nobody@*\n")
    pool.start()
    completes(pool, submit_as(pwd.getpwuid(0), pool, pool.work))
    os.chown(other_folder, nobody.pw_uid, nobody.pw_gid)
    stuck = Waiter(pool, f"initialdir = {stuck_folder}").running()

    with pool.hung(stuck_folder):
        stuck.let_go()
        pool.run("condor_qedit", str(stuck.cluster), "Note", "1")
        others = submit_as(nobody, pool, other_folder)
        completes(pool, others)
        completes(pool, pool.submit(COPYING_JOB))  # the same user's, in a sound folder
        assert queued(pool, stuck.cluster, "JobStatus") == "2"

    assert (other_folder / "out").read_text() == "hello\n"
    assert (other_folder / "out").stat().st_uid == nobody.pw_uid
    until(lambda: queued(pool, stuck.cluster, "JobStatus") != "2", "the stuck job to end or be held")
    pool.run("condor_release", str(stuck.cluster), check=False)
    completes(pool, stuck.cluster)
    assert (stuck_folder / "result").stat().st_size == 100_000


def test_the_queue_serves_while_a_users_files_are_out_of_reach(pool):
    stuck = Waiter(pool).running()

    with frozen(worker_of(pool)):
        stuck.let_go()
        completes(pool, pool.submit("executable = /bin/true\nshould_transfer_files = NO\nqueue"))
        assert not (pool.work / "result").exists()

    completes(pool, stuck.cluster)
    assert stuck.starts() == 1


def test_a_submission_whose_reply_was_lost_is_queued_once(pool):
    completes(pool, pool.submit(COPYING_JOB))
    pool.write("three.sub", "executable = /bin/true\nlog = three.log\nhold = true\nqueue 3\n")

    # The reply waits for the log, so with its writer stopped there is time to kill the schedd.
    os.kill(worker := worker_of(pool), signal.SIGSTOP)
    command = ["condor_submit", "-terse", "three.sub"]
    with subprocess.Popen(command, env=pool.env, cwd=pool.work, stdout=subprocess.PIPE, text=True) as client:
        cluster = until(lambda: pool.out("condor_q", "-af", "ClusterId"), "the commit", every=0.01).split()[0]
        assert client.poll() is None
        os.kill(pool.pid("schedd"), signal.SIGKILL)
        os.kill(worker, signal.SIGKILL)
        assert client.communicate(timeout=60)[0].strip() == f"{cluster}.0 - {cluster}.2"

    assert client.returncode == 0
    assert pool.out("condor_q", "-af", "ClusterId").split() == [cluster] * 3
    until(lambda: pool.events("three.log"), "the submission to be logged")
    assert pool.events("three.log") == [(0, f"{cluster}.{proc}") for proc in range(3)]


def test_a_frozen_machine_gets_no_jobs_until_it_thaws(tmp_path):
    def machines():
        return set(head.out("condor_status", "-af", "StartdName").split())

    with (
        Pool(tmp_path / "head", f"{KNOBS}STARTD_NAME = sound@localhost") as head,
        Pool(
            tmp_path / "other", f"{KNOBS}STARTD_NAME = icy@localhost", "MASTER STARTD", head.collector
        ) as other,
    ):
        until(lambda: len(machines()) == 2, "both machines")
        eager = 'executable = /bin/true\nrank = StartdName == "icy@localhost"\nqueue'

        def machine_of(cluster):
            completes(head, cluster)
            return head.out("condor_history", str(cluster), "-af", "LastRemoteHost").partition("@")[2]

        with frozen(other.pid("startd")):
            assert machine_of(head.submit(eager)) == "sound@localhost"
            until(lambda: machines() == {"sound@localhost"}, "the frozen machine to leave the pool")

        until(lambda: len(machines()) == 2, "the thawed machine to return")
        until(lambda: "Claimed" not in head.out("condor_status", "-af", "State"), "all slots to be free")
        assert machine_of(head.submit(eager)) == "icy@localhost"


def test_a_job_reruns_after_its_startd_is_killed_without_waiting_out_its_lease(pool):
    job = Waiter(pool, "job_lease_duration = 86400").running()
    until(lambda: (STARTED, f"{job.cluster}.0") in pool.events("job.log"), "the start to be logged")

    os.kill(pool.pid("startd"), signal.SIGKILL)

    until(lambda: job.starts() == 2, "the second run")
    job.let_go()
    completes(pool, job.cluster)
    codes = [code for code, _ in pool.events("job.log") if code not in (6, 40)]
    assert codes == [0, STARTED, 22, 24, 4, STARTED, TERMINATED]
