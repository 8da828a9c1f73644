"""What holds a job on any machine. Cgroups are tested by `make test-vm`."""

import ctypes
import os
import random
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest
from starter.machine import Claim, Machine, alive, state_of, until, value

from kuntur.daemon.cores import CoreAllocator
from kuntur.starter import cgroup_files, delegation
from kuntur.starter.messages import Lease
from kuntur.starter.watch import steady
from kuntur.wire.messages.runs import Ended, Outcome, Pause, Paused

PTRACE_ATTACH = 16
CORES = os.sched_getaffinity(0)
KNOBS = "CGROUP_MEMORY_LIMIT_POLICY = stated\nMAX_PROCESSES_PER_CPU = 8\nSTARTER_LIMIT_INTERVAL = 0.05"
LINGER = "setsid sleep 300 & echo $!; echo $$; wait"
WHAT_IT_SEES = (
    "env -i nproc; echo ${PYTHON_CPU_COUNT:--} ${LOKY_MAX_CPU_COUNT:--}; nice; cat /proc/self/oom_score_adj"
)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine"), KNOBS) as started:
        yield started


def python(text):
    return f"#!{sys.executable} -IS\nimport os, time\n{text}\n"


def test_the_machine_says_that_it_samples_and_why(machine):
    ad = machine.starters.capabilities()
    assert (ad["Containment"], ad["ContainmentDetail"]) == ('"sampling"', '"USE_CGROUPS is false"')


def test_a_job_sees_the_cores_that_it_asked_for_and_comes_last(machine, tmp_path):
    own_score = int(Path("/proc/self/oom_score_adj").read_text())
    niceness = str(min(os.nice(0) + 10, 19))
    with Claim(machine, tmp_path, cpus=1, Cpus=1) as claim:
        claim.run(WHAT_IT_SEES, RequestCpus=1, ImplicitRequestCpus=False, RequestMemory=500)
        assert claim.lines() == ["1", "1 1", niceness, str(max(800, own_score))]
        claim.run(WHAT_IT_SEES, RequestCpus=1)
        unstated = ["1", "1 1"] if os.getuid() == 0 else [str(len(CORES)), "1 -"]
        assert claim.lines() == [*unstated, niceness, "1000"]
        assert int(Path(f"/proc/{claim.starter.pid}/oom_score_adj").read_text()) == own_score


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
def test_a_running_job_moves_off_a_shared_core_when_another_falls_free(machine, tmp_path):
    stated = {"RequestCpus": 1, "ImplicitRequestCpus": False}
    (tmp_path / "second").mkdir()
    with Claim(machine, tmp_path, cpus=1) as first:
        others = Claim(machine, tmp_path, cpus=len(CORES) - 1)
        with Claim(machine, tmp_path / "second", cpus=1) as second:
            first.start(LINGER, **stated)
            second.start(LINGER, **stated)
            pids = [int(pid) for claim in (first, second) for pid in claim.written("job.out", 2)]
            others.close()
            until(
                lambda: sorted(Counter(min(os.sched_getaffinity(pid)) for pid in pids).values()) == [2, 2],
                "it",
            )
            assert all(len(os.sched_getaffinity(pid)) == 1 for pid in pids)


def test_cores_stay_evenly_shared_as_claims_come_and_go():
    dice, allocator, held, wanted = random.Random(1), CoreAllocator(range(6)), {}, {}
    for holder in range(2000):
        if held and dice.random() < len(held) / 16:
            del held[leaver := dice.choice(list(held))]
            held |= allocator.release(leaver)
        else:
            wanted[holder] = dice.choice([1, 1, 2, 4, 9])
            held[holder] = allocator.assign(holder, wanted[holder])
        assert all(len(set(cores)) == min(wanted[each], 6) for each, cores in held.items())
        load = [sum(core in cores for cores in held.values()) for core in range(6)]
        assert max(load) - min(load) <= 1


def test_idle_physical_cores_are_taken_before_second_threads_and_cores_that_others_keep_busy():
    allocator = CoreAllocator(range(6), siblings=lambda core: core // 2, busy=lambda: {0, 1})
    assert [allocator.assign(holder, 1) for holder in range(6)] == [[2], [4], [3], [5], [0], [1]]


@pytest.mark.parametrize(
    "hog", ["held = bytearray(b'h') * (40 << 20)", "for _ in range(40): os.write(file, bytes(1 << 20))"]
)
def test_a_stated_request_is_a_limit_on_the_heap_and_on_a_memfd(machine, tmp_path, hog):
    memfd = "import ctypes; file = ctypes.CDLL(None).memfd_create(b'hog', 0)"
    with Claim(machine, tmp_path, Memory=32) as claim:
        failure = claim.run(python(f"{memfd}\n{hog}\ntime.sleep(300)"), RequestMemory=32).failure
    assert (failure.hold_code, failure.hold_subcode, failure.retry) == (34, 102, False)


def test_a_job_that_states_no_request_has_no_limit(machine, tmp_path):
    with Claim(machine, tmp_path, Memory=32) as claim:
        hog = python("held = bytearray(b'h') * (40 << 20)\nwhile not os.path.exists('end'): time.sleep(0.01)")
        claim.start(hog, RequestMemory=128)
        until(lambda: any(value(each, "MemoryUsage") > 40 for each in progress(claim)), "a report")
        (tmp_path / "end").touch()
        assert claim.next(Ended).exit_code == 0


def progress(claim):
    return [each for each in list(claim.inbox.queue) if "MemoryUsage" in getattr(each, "attributes", ())]


def test_a_job_with_too_many_processes_is_held(machine, tmp_path):
    with Claim(machine, tmp_path, Cpus=2) as claim:
        failure = claim.run("for i in $(seq 20); do sleep 300 & done; wait").failure
    assert failure.hold_code == 34 and "limit of 16 processes and threads" in failure.reason


def shorten_lease(claim):
    """The answer to the second Pause shows that the starter has heard."""
    claim.send(Pause("claim", claim.id, True))
    claim.next(Paused)
    claim.send(Lease(deadline := steady() + 1.5))
    claim.send(Pause("claim", claim.id, False))
    claim.next(Paused)
    return deadline


def test_a_job_ends_with_its_lease_although_its_starter_is_stopped(machine, tmp_path):
    with Claim(machine, tmp_path) as claim:
        claim.start(LINGER, deadline=steady() + 300)
        family = claim.written("job.out", 2)
        deadline = shorten_lease(claim)
        os.kill(claim.starter.pid, signal.SIGSTOP)
        until(lambda: state_of(claim.starter.pid) == "T" or steady() > deadline, "the starter to stop")
        ended = claim.next(Ended)
        assert steady() >= deadline and not any(map(alive, family))
        assert ended.outcome is Outcome.EVICTED and "lease ended" in ended.reason


def test_a_job_ends_soon_after_its_lease_although_nothing_can_resume_its_starter(machine, tmp_path):
    with Claim(machine, tmp_path) as claim:
        claim.start(LINGER, deadline=steady() + 300)
        family = claim.written("job.out", 2)
        shorten_lease(claim)
        if ctypes.CDLL(None).ptrace(PTRACE_ATTACH, claim.starter.pid, 0, 0):
            pytest.skip("ptrace is not allowed here")
        while os.WIFSTOPPED(status := os.waitpid(claim.starter.pid, 0)[1]):
            pass
        claim.exits()
        assert os.WTERMSIG(status) == signal.SIGKILL and not any(map(alive, family))


@pytest.mark.parametrize(
    ("own", "limited", "refusal"),
    [
        ("user.slice/user-7.slice/session-3.scope", None, None),
        ("user.slice/user-7.slice/session-3.scope", "user.slice/user-7.slice", None),
        ("user.slice/user-7.slice/user@7.service/app.slice/terminal.scope", None, None),
        ("system.slice/lab.service", "system.slice/lab.service", "memory.max of lab.service"),
        ("system.slice/slurmstepd.scope/job_5/step_batch/user/task_0", None, "another system"),
        ("system.slice/condor.service/slot1.slice/slot1.scope", None, "another system"),
    ],
)
def test_jobs_do_not_leave_another_systems_job_or_the_daemons_limits(
    tmp_path, monkeypatch, own, limited, refusal
):
    monkeypatch.setattr(cgroup_files, "MOUNT", str(tmp_path))
    monkeypatch.setattr(os, "getuid", lambda: 7)
    (tmp_path / own).mkdir(parents=True)
    if limited:
        (tmp_path / limited / "memory.max").write_text("1073741824\n")
    try:
        delegation.check_may_leave(f"{tmp_path}/{own}")
    except delegation.Unavailable as reason:
        assert refusal and refusal in str(reason)
    else:
        assert refusal is None
