"""A pool of three machines is stopped in the middle of its work, and restored into new folders."""

import re

import pytest
from lab import Lab, until

OLD, NEW = "/var/lib/kuntur", "/var/lib/moved"
SMALL = "request_memory = 16\nrequest_disk = 1024\nlog = all.log\n"

# It counts for as long as it is in its first home, and says from where each start goes on.
COUNTER = f"""#!/bin/sh
step=$(cat state 2>/dev/null || echo 0)
trap 'echo $step >state; echo "saved $step"; exit 85' USR1
echo "from $step"
case $PWD in {NEW}/*) exit 0 ;; esac
while sleep 0.1; do step=$((step + 1)); echo "at $step"; done
"""
PLAIN = f"""#!/bin/sh
echo started
case $PWD in {NEW}/*) exit 0 ;; esac
exec sleep 600
"""


@pytest.fixture
def pool():
    with Lab() as lab:
        manager, access, worker = hosts = [lab.host(name) for name in ("cm", "ap", "ep")]
        manager.write("/etc/condor/config.d/20-role", "DAEMON_LIST = MASTER\nuse ROLE : CentralManager\n")
        worker.write("/etc/condor/config.d/10-small", "NUM_CPUS = 2\n")
        manager.run("kuntur", "up", "--system", "--listen", manager.address)
        access.run("kuntur", "join", "--system", "--submit", manager.out("kuntur", "invite", "--submit"))
        worker.run("kuntur", "join", "--system", manager.out("kuntur", "invite"))
        yield hosts


def submit(host, user, text):
    host.write("job.sub", f"{SMALL}{text}\n", user)
    return host.out("condor_submit", "-terse", "job.sub", user=user).partition(".")[0]


def await_words(host, user, cluster, words):
    until(lambda: words in host.run("condor_tail", cluster, user=user, check=False).stdout, words)


def test_a_pool_stopped_in_mid_job_resumes_in_new_folders(pool):
    manager, access, worker = pool
    submit(access, "bob", "executable = /bin/true\nqueue")
    access.run("condor_wait", "-wait", "120", "all.log", user="bob")
    access.write("counter.sh", COUNTER, "alice")
    access.write("plain.sh", PLAIN, "bob")
    counter = submit(
        access,
        "alice",
        "executable = counter.sh\noutput = counter.out\ncheckpoint_signal = SIGUSR1\n"
        "checkpoint_exit_code = 85\ntransfer_checkpoint_files = state\nqueue",
    )
    await_words(access, "alice", counter, "at ")
    plain = submit(access, "bob", "executable = plain.sh\noutput = plain.$(Process)\nqueue 5")
    await_words(access, "bob", f"{plain}.0", "started")
    manager.run("condor_userprio", "-setfactor", "alice@ap", "42")
    for host in pool:
        assert "0 problem(s)" in host.out("kuntur", "doctor")

    assert "2 job(s) are running" in manager.out("kuntur", "down", "--pool", "--dry-run")
    said = manager.out("kuntur", "down", "--pool")
    steps = ["stored a checkpoint", "startd ep has", "schedd ap has", "the collector has", "The pool is down"]
    assert sorted(steps, key=said.index) == steps
    until(lambda: not any(host.processes() for host in pool), "every process to end")
    [state] = access.path(f"{OLD}/spool/files/alice").glob(f"{counter}.0/checkpoint.*/state")
    saved = int(state.read_text())
    assert saved > 0

    for host in pool:
        host.run("kuntur", "backup", "/home/backup.tar.gz")
        host.run("rm", "-r", OLD, "/etc/condor/config.d/50-kuntur-pool.conf")
        host.write("/etc/condor/config.d/30-moved", f"LOCAL_DIR = {NEW}\n")
        host.run("kuntur", "restore", "--system", "/home/backup.tar.gz")
        assert host.run("find", f"{NEW}/spool/keys", "-perm", "/077").stdout == ""
    assert access.out("find", f"{NEW}/spool/files/alice", "!", "-user", "alice") == ""
    for host in pool:
        host.run("kuntur", "up")

    for user in ("alice", "bob"):
        access.run("condor_wait", "-wait", "150", "all.log", user=user)
    output = access.path("/home/alice/counter.out").read_text()
    assert re.findall(r"from (\d+)", output)[-1] == str(saved)
    assert [access.path(f"/home/bob/plain.{n}").read_text() for n in range(5)] == ["started\n"] * 5
    history = ("condor_history", "-af", "JobStatus", "ExitCode")
    until(lambda: access.out(*history).splitlines() == ["4 0"] * 7, "each job to be in the history once")
    assert "alice@ap 42" in manager.out("condor_userprio", "-allusers", "-af", "Name", "PriorityFactor")
    assert not worker.path(OLD).exists()


def test_a_users_pool_is_backed_up_and_restored_by_root_and_stays_the_users():
    with Lab() as lab:
        host, home = lab.host("desk"), {"KUNTUR_HOME": "/home/alice/pool"}
        host.run("kuntur", "up", user="alice", env=home)
        host.write("job.sub", "executable = /bin/true\nrequirements = false\nqueue\n", "alice")
        host.run("condor_submit", "-spool", "job.sub", user="alice", env=home)
        host.run("kuntur", "backup", "own.tar.gz", user="alice", env=home)
        host.run("kuntur", "down", user="alice", env=home)
        host.run("kuntur", "backup", "/home/roots.tar.gz", env=home)
        for user, file in (("root", "/home/roots.tar.gz"), ("alice", "own.tar.gz")):
            host.run("kuntur", "restore", "--replace", file, user=user, env=home)
            assert host.out("find", "/home/alice/pool/spool", "!", "-user", "alice") == ""
            host.run("kuntur", "up", user="alice", env=home)
            assert host.out("condor_q", "-af", "Owner", user="alice", env=home) == "alice"
            host.run("kuntur", "down", user="alice", env=home)
