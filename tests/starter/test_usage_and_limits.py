import sys
import tempfile

import pytest
from starter.machine import Claim, Machine, value

from kuntur.jobs.codes import HoldCode
from kuntur.wire.messages.runs import Ended, Outcome, Progress

BURN = "import time\nwhile time.process_time() < 0.3: pass"
HOLD_MEMORY = "import time; block = b'x' * (60 << 20); print(flush=True); time.sleep(300)"
TWO_HOLDERS = f"""for n in 1 2; do (setsid {sys.executable} -c "{HOLD_MEMORY}" &); done; sleep 300"""


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    knobs = (
        "CGROUP_MEMORY_LIMIT_POLICY = hard\nSTARTD_ENFORCE_DISK_LIMITS = true\nSTARTER_LIMIT_INTERVAL = 0.05"
    )
    with Machine(tmp_path_factory.mktemp("strict"), knobs) as machine:
        yield machine


def test_cpu_counts_children_that_nobody_waited_for(claim):
    orphan = f"""( ({sys.executable} -c "{BURN}"; echo >> done) & )"""
    ended = claim.run(f"touch done; {orphan}; {orphan}; until [ $(wc -l < done) = 2 ]; do sleep 0.05; done")
    assert value(ended, "RemoteUserCpu") + value(ended, "RemoteSysCpu") >= 0.6
    assert value(ended, "CpusUsage") > 0


def test_memory_and_disk_of_the_whole_tree_are_reported_while_it_runs_and_not_enforced_by_default(
    machine, tmp_path
):
    with Claim(machine, tmp_path, Memory=16, Disk=16) as claim:
        claim.start(f"mkdir $TMPDIR/sub; head -c 3000000 /dev/urandom > $TMPDIR/sub/data; {TWO_HOLDERS}")
        while value(report := claim.next(Progress), "MemoryUsage") < 120 or value(report, "DiskUsage") < 2930:
            pass
        assert value(report, "MemoryUsage") < 160 and value(report, "DiskUsage") < 3100
        claim.evict()
        assert value(claim.next(Ended), "MemoryUsage") >= 120


def test_a_short_job_reports_its_own_peak_and_not_the_starters(claim):
    assert value(claim.run(Cmd="/bin/true"), "MemoryUsage") < 5
    assert value(claim.run(Cmd=sys.executable, arguments=["-c", "b'x' * (80 << 20)"]), "MemoryUsage") >= 80
    assert value(claim.run("head -c 500000 /dev/urandom > $TMPDIR/data"), "DiskUsage") >= 488


def test_a_tree_over_its_memory_is_stopped_with_the_figures_and_cleaned_up_after(strict, tmp_path):
    with Claim(strict, tmp_path, Memory=100) as claim:
        ended = claim.run(TWO_HOLDERS, CleanupCommand="touch cleaned")
    failure = ended.failure
    assert (ended.outcome, failure.phase, failure.blame) == (Outcome.FAILED, "run", "job")
    assert (failure.hold_code, failure.hold_subcode) == (HoldCode.OUT_OF_RESOURCES, 102)
    assert "limit of 100 megabytes" in failure.reason and value(ended, "MemoryUsage") > 100
    assert f"usage: {value(ended, 'MemoryUsage')} megabytes" in failure.reason
    assert (tmp_path / "cleaned").exists()


def test_forked_workers_are_not_charged_again_for_what_they_share(strict, tmp_path):
    program = "import os, time; block = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(0.5)"
    with Claim(strict, tmp_path, Memory=100) as claim:
        assert claim.run(Cmd=sys.executable, arguments=["-c", program]).exit_code == 0


def test_a_job_with_a_larger_request_to_fall_back_on_is_held_to_its_limit_anywhere(machine, tmp_path):
    with Claim(machine, tmp_path, Memory=100) as claim:
        assert claim.run(TWO_HOLDERS, RetryRequestMemory=[200]).failure.hold_subcode == 102


def test_a_job_over_its_disk_is_stopped_and_its_clean_up_still_runs(strict, tmp_path):
    with Claim(strict, tmp_path, Disk=1000) as claim:
        cleanup = "sh -c 'sleep 0.3; touch cleaned'"
        failure = claim.run(
            "head -c 2000000 /dev/urandom > $TMPDIR/data; sleep 300", CleanupCommand=cleanup
        ).failure
    assert (failure.hold_code, failure.hold_subcode) == (HoldCode.OUT_OF_RESOURCES, 104)
    assert "limit of 1000 KiB" in failure.reason and "request_disk" in failure.reason
    assert (tmp_path / "cleaned").exists()


@pytest.fixture(scope="module")
def large_file():
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:  # /tmp may be a tmpfs, which is memory
        file.truncate(120 << 20)
        yield file.name


@pytest.mark.parametrize("then", ["pass", "time.sleep(0.2)", "os.fork(); m[::4096]; time.sleep(0.2)"])
def test_a_mapped_file_is_not_the_jobs_memory(strict, tmp_path, large_file, then):
    (tmp_path / "data").symlink_to(large_file)
    program = "import mmap, os, time; f = open('data'); m = mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)"
    with Claim(strict, tmp_path, Memory=100) as claim:
        ended = claim.run(Cmd=sys.executable, arguments=["-c", f"{program}; m[::4096]; {then}"])
    assert ended.exit_code == 0
    assert value(ended, "MemoryUsage") < 50


def test_shared_memory_is_the_jobs_memory(strict, tmp_path):
    program = "import mmap, time; m = mmap.mmap(-1, 64 << 20); m[::4096] = bytes(16384); time.sleep(300)"
    with Claim(strict, tmp_path, Memory=50) as claim:
        assert claim.run(Cmd=sys.executable, arguments=["-c", program]).failure.hold_subcode == 102


def test_a_quick_job_uses_no_more_than_a_core(claim):
    assert max(value(claim.run(Cmd="/bin/true"), "CpusUsage") for _ in range(30)) < 1


@pytest.mark.parametrize("universe", [5, 7, 12])
def test_soft_limits_are_raised_to_the_hard_ones_but_for_core_files(claim, universe):
    claim.run(Cmd="/bin/cat", Arguments="/proc/self/limits", JobUniverse=universe)
    limits = {line[:26].strip(): line[26:].split()[:2] for line in claim.lines()}
    for name in ("cpu time", "file size", "data size", "stack size"):
        soft, hard = limits[f"Max {name}"]
        assert soft == hard
    assert limits["Max core file size"][0] == "0"
