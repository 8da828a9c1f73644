"""Hostile jobs beside a good one, in root's pool and in an ordinary user's."""

import os
import signal

import pytest
from vm_pool import Pool, alive, cgroup_of, daemon_pids, kuntur_cgroups, shell, text_of, until

PYTHON = "#!/usr/bin/python3 -IS\n"
NEIGHBOUR = PYTHON + (
    "import os, time\n"
    "held = bytearray(b'n') * (60 << 20)\n"
    "print(os.getpid(), flush=True)\n"
    "while not os.path.exists('stop'): time.sleep(0.5)\n"
    "open(os.environ['TMPDIR'] + '/result', 'wb').write(bytes(5 << 20))\n"
    "assert os.system('echo unharmed') == 0 and held.count(b'n') == 60 << 20\n"
)
HOGS = {
    "heap": "held = []\nwhile True: held.append(bytearray(b'h') * (8 << 20))\n",
    "memfd": "import os\nfile = os.memfd_create('hog')\nwhile True: os.write(file, bytes(1 << 20))\n",
}
KNOBS = "NUM_CPUS = 2\nMEMORY = 800\nMAX_PROCESSES_PER_CPU = 64\nJOB_DEFAULT_REQUESTDISK = 10240\n"


@pytest.fixture(scope="module", params=["root", "ana"])
def pool(request):
    # Without root, a stated request is a limit only if the pool's owner says so.
    pool = Pool(request.param, KNOBS + "CGROUP_MEMORY_LIMIT_POLICY = stated" * (request.param != "root"))
    execute = pool.home / "execute"
    shell(pool.owner, f"mkdir -p {execute}")
    shell("root", f"truncate -s 200M /tmp/disk && mkfs.ext4 -qm0 /tmp/disk && mount /tmp/disk {execute}")
    shell("root", f"rmdir {execute}/lost+found && chown {pool.owner}: {execute}")
    try:
        pool.up()
        yield pool
    finally:
        shell(pool.owner, "kuntur down --fast", check=False)
        shell("root", f"umount -l {execute}; rm /tmp/disk")
        pool.discard()
    until(lambda: not kuntur_cgroups(), "the pool's cgroups to go")


@pytest.fixture(scope="module")
def neighbour(pool):
    job = pool.submit("neighbour", NEIGHBOUR, "request_memory = 128\nrequest_cpus = 1", pool.neighbour)
    job.pid = int(job.lines()[0])
    return job


def is_unharmed(neighbour):
    return alive(neighbour.pid) and "\n004 " not in neighbour.text("log")


def job_cgroups(neighbour):
    """Those of other starters than the neighbour's."""
    own = cgroup_of(neighbour.pid)
    return [path for path in own.parent.glob("job_*") if path.name.split("_")[1] != own.name.split("_")[1]]


def test_the_doctor_and_the_slots_ad_say_cgroup(pool):
    assert shell("ana", "condor_status -af Containment").split()[0] == "cgroup"
    assert "Containment: a cgroup for each job" in shell(pool.owner, "kuntur doctor", check=False)


def test_a_job_has_a_cgroup_to_itself_with_its_limits_and_yields_to_others(pool, neighbour):
    cgroup = cgroup_of(neighbour.pid)
    assert text_of(cgroup / "cgroup.procs").split() == [str(neighbour.pid)]
    assert 128 <= int(text_of(cgroup / "memory.max")) >> 20 < 136
    assert [int(text_of(cgroup / name)) for name in ("pids.max", "cpu.weight")] == [64, 100]
    assert int(text_of(cgroup.parent / "cpu.weight")) == 20
    assert len(os.sched_getaffinity(neighbour.pid)) == 1
    assert int(text_of(f"/proc/{neighbour.pid}/oom_score_adj")) == 800


@pytest.mark.parametrize("kind", HOGS)
def test_a_memory_hog_is_held_at_its_request(pool, neighbour, kind):
    hog = pool.submit(kind, PYTHON + HOGS[kind], "request_memory = 128")
    event = hog.event(12)
    assert "over its memory limit of 128 megabytes" in event and "Code 34 Subcode 102" in event
    assert 128 <= int(hog.attributes("MemoryUsage")[0]) < 150
    assert is_unharmed(neighbour)


@pytest.mark.parametrize("kind", HOGS)
def test_a_hog_that_states_no_request_borrows_until_the_machine_runs_short(pool, neighbour, kind):
    hog = pool.submit(f"borrowed-{kind}", PYTHON + HOGS[kind])
    hog.event(4)
    assert int(hog.attributes("RequestMemory")[0]) > 800 - 128  # so it waits for the neighbour, or is held
    hog.remove()
    assert is_unharmed(neighbour)


def test_a_disk_hog_is_stopped_and_its_files_are_removed(pool, neighbour):
    program = (
        "#!/bin/sh\nwhile head -c 4000000 /dev/zero >>$_CONDOR_SCRATCH_DIR/hog; do sleep 0.1; done; exit 1\n"
    )
    hog = pool.submit("disk", program)
    hog.event(4)
    assert int(hog.attributes("RequestDisk")[0]) > 100_000
    hog.remove()
    assert shell("root", f"find {pool.home}/execute -name hog") == ""
    assert is_unharmed(neighbour)


def test_retry_request_memory_runs_a_job_again_with_more(pool, neighbour):
    program = PYTHON + "held = bytearray(b'r') * (180 << 20)\nprint('done')\n"
    job = pool.submit("retry", program, "request_memory = 128\nretry_request_memory = 256")
    assert "return value 0" in job.event(5)
    assert job.attributes("RequestMemory", "NumJobStarts", command="condor_history") == ["256", "2"]


def test_a_fork_storm_is_bounded_and_held_and_leaves_nothing(pool, neighbour):
    storm = "import os, time\nwhile True:\n try: os.fork() or os.setsid()\n except OSError: time.sleep(0.2)\n"
    job = pool.submit("storm", PYTHON + storm, "request_memory = 512")
    event = job.event(12)
    assert "over its limit of 64 processes and threads" in event and "Code 34" in event
    until(lambda: not job_cgroups(neighbour), "the storm's cgroup to go")
    assert shell("root", f"pgrep -f '^/usr/bin/python3 -IS {job.folder}'", check=False) == ""
    assert is_unharmed(neighbour)


def test_usage_has_shared_memory_and_unwaited_children_but_no_cached_files(pool, neighbour):
    program = PYTHON + (
        "import os, signal, time\n"
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"  # so that no wait() ever sees the child's time
        "if not (child := os.fork()):\n"
        "    while time.process_time() < 6: pass\n"
        "    os._exit(0)\n"
        "os.write(os.memfd_create('m'), bytes(40 << 20))\n"
        "with open('big', 'wb') as file:\n"
        "    for _ in range(200): file.write(bytes(1 << 20))\n"
        "while os.path.exists(f'/proc/{child}'): time.sleep(0.2)\n"
        "print(time.process_time())\n"
        "os.unlink('big')\n"
    )
    job = pool.submit("usage", program, "request_memory = 128")
    assert "return value 0" in job.event(5)
    memory, user, system = job.attributes(
        "MemoryUsage", "RemoteUserCpu", "RemoteSysCpu", command="condor_history"
    )
    assert 40 <= int(memory) < 100
    assert abs(float(user) + float(system) - 6 - float(job.lines()[0])) < 1


def test_a_suspended_job_is_frozen_and_a_removed_one_leaves_no_process(pool, neighbour):
    daemonised = "setsid env -i sh -c 'trap : TERM; echo $$; while :; do sleep 9; done'"
    program = f"#!/bin/sh\n({daemonised} &)\nsleep 999\n"
    job = pool.submit("frozen", program)
    cgroup = cgroup_of(stray := int(job.lines()[0]))
    shell("ana", f"condor_suspend {job.id}")
    until(lambda: "frozen 1" in text_of(cgroup / "cgroup.events"), "the freeze")
    shell("ana", f"condor_continue {job.id}")
    until(lambda: "frozen 0" in text_of(cgroup / "cgroup.events"), "the thaw")
    job.remove()
    until(lambda: not cgroup.exists() and not alive(stray), "the job to go")


def test_the_neighbour_ends_well_after_one_start(neighbour):
    (neighbour.folder / "stop").touch()
    assert "return value 0" in neighbour.event(5)
    assert neighbour.lines() == [str(neighbour.pid), "unharmed"]


def test_what_outlives_a_crash_of_all_daemons_is_ended_at_the_next_start(pool):
    # By changing `ulimit -x` it hides from the search that works without cgroups.
    job = pool.submit("crash", "#!/bin/bash\nulimit -x 5; echo $$; exec sleep 999\n")
    cgroup = cgroup_of(pid := int(job.lines()[0]))
    daemons = daemon_pids()
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for each in daemons:
            os.kill(each, number)
    until(lambda: not daemon_pids(), "the crash")
    assert alive(pid)
    pool.up()
    assert not alive(pid) and not cgroup.exists()
