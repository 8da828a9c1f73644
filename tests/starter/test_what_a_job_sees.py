import errno
import os
import subprocess
import time
from pathlib import Path

import pytest
from pool import DATE
from starter.machine import Claim, Machine, value

from kuntur.config import Config
from kuntur.daemon.starters import Starters
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode
from kuntur.wire.messages.runs import Ended, Outcome, Started


def variables(claim):
    return dict(line.split("=", 1) for line in claim.lines() if "=" in line)


def test_one_starter_runs_job_after_job_and_tells_codes_from_signals(claim):
    ends = [claim.run(body) for body in ("exit 0", "exit 255", "kill -USR1 $$; sleep 60")]
    assert [(end.exit_code, end.signal) for end in ends] == [(0, None), (255, None), (None, 10)]
    assert {end.outcome for end in ends} == {Outcome.EXITED}
    assert [type(message) for message in claim.heard if isinstance(message, Started | Ended)] == [
        Started,
        Ended,
    ] * 3
    assert Path(f"/proc/{claim.starter.pid}/cmdline").read_bytes().rstrip(b"\0 ") == b"condor_starter"


def test_streams_and_arguments_arrive_and_old_output_is_replaced(claim):
    (claim.work / "words").write_text("pear\napple\n")
    (claim.work / "job.out").write_text("from an earlier run\n")
    claim.run('sort; printf "<%s>\\n" "$@"; pwd >&2', ["a b", "", "it's"], In="words")
    assert claim.lines() == ["apple", "pear", "<a b>", "<>", "<it's>"]
    assert claim.lines("job.err") == [str(claim.work)]


def test_stdout_and_stderr_can_share_a_file(claim):
    claim.run("echo one; echo two >&2; echo three", Err="job.out")
    assert claim.lines() == ["one", "two", "three"]


def test_the_environment_is_the_jobs_and_htcondors_but_not_the_daemons(claim):
    claim.run("env", Environment="MKL_NUM_THREADS=7 TMPDIR=/elsewhere TOOLS=$$(CondorScratchDir)/tools")
    seen = variables(claim)
    scratch = seen["_CONDOR_SCRATCH_DIR"]
    assert Path(scratch).parent == claim.machine.execute
    assert (seen["TOOLS"], seen["PWD"]) == (f"{scratch}/tools", str(claim.work))
    assert os.path.realpath(seen["TMPDIR"]) == scratch
    assert (seen["OMP_NUM_THREADS"], seen["MKL_NUM_THREADS"], seen["_CONDOR_SLOT"]) == ("2", "7", "slot1_3")
    assert not {"PYTEST_VERSION", "CUDA_VISIBLE_DEVICES"} & seen.keys()


def test_each_job_reads_its_own_ad_with_every_attribute_once(claim):
    claim.run('cat "$_CONDOR_JOB_AD"', err="other.err", Path="C:\\temp")
    assert [line for line in claim.lines() if line.lower().startswith("err ")] == ['err = "other.err"']
    assert {"ProcId = 0", 'Path = "C:\\temp"'} <= set(claim.lines())
    claim.run('cat "$_CONDOR_JOB_AD" "$_CONDOR_MACHINE_AD"')
    assert {"ProcId = 1", 'Err = "job.err"', "Cpus = 2"} <= set(claim.lines())


def test_a_job_inherits_no_descriptor_and_no_ignored_signal(claim):
    claim.run(Cmd="/bin/ls", Arguments="/proc/self/fd")
    assert claim.lines() == ["0", "1", "2", "3"]  # the last is ls's own
    claim.run(Cmd="/bin/grep", Arguments="-E SigIgn|SigBlk /proc/self/status")
    assert [int(line.split()[1], 16) & 0x7FFFFFFF for line in claim.lines()] == [0, 0]


def test_assigned_resources_and_gpus_are_named_and_other_gpus_hidden(machine, tmp_path):
    with Claim(machine, tmp_path, AssignedGPUs="GPU-aa,GPU-bb", AssignedDongles="red", TotalGPUs=4) as claim:
        claim.run("env", Environment="CUDA_VISIBLE_DEVICES=0,1,2,3")
        assert variables(claim)["CUDA_VISIBLE_DEVICES"] == "GPU-aa,GPU-bb"
        assert variables(claim)["_CONDOR_AssignedDongles"] == "red"
    with Claim(machine, tmp_path, TotalGPUs=4) as claim:
        claim.run("env")
        assert variables(claim)["CUDA_VISIBLE_DEVICES"] == ""
    with Claim(machine, tmp_path, TotalGPUs=4, GPUs=1) as claim:  # counted, and not named
        claim.run("env")
        assert "CUDA_VISIBLE_DEVICES" not in variables(claim)


def test_a_site_sets_variables_and_niceness_and_a_job_its_stack(tmp_path):
    knobs = (
        "STARTER_JOB_ENVIRONMENT = \"SITE='north campus' MODE=site\"\nJOB_RENICE_INCREMENT = TARGET.Kindness"
    )
    with Machine(tmp_path, knobs) as machine, Claim(machine, tmp_path) as claim:
        claim.run(
            'echo "$SITE $MODE"; nice; ulimit -s', Environment="MODE=job", Kindness=3, StackSize=1 << 20
        )
        assert claim.lines() == ["north campus job", str(min(os.nice(0) + 3, 19)), "1024"]


def test_a_sites_wrapper_starts_the_program_and_its_failures_are_the_machines(tmp_path):
    wrapper = tmp_path / "wrapper"
    with Machine(tmp_path, f"USER_JOB_WRAPPER = {wrapper}") as machine, Claim(machine, tmp_path) as claim:
        absent = claim.run("true").failure
        assert (absent.blame, absent.phase, absent.retry) == ("machine", "launch", True)
        assert "No such file" in absent.reason
    wrapper.write_text(
        '#!/bin/sh\nif [ "$BREAK" ]; then echo no modules > "$_CONDOR_WRAPPER_ERROR_FILE"; exit 1; fi\n'
        'SITE=north exec "$@"\n'
    )
    wrapper.chmod(0o755)
    (home := tmp_path / "again").mkdir()
    with Machine(home, f"USER_JOB_WRAPPER = {wrapper}") as machine, Claim(machine, home) as claim:
        assert claim.run('echo "$SITE $1"; exit 3', Arguments="'a b'").exit_code == 3
        assert claim.lines() == ["north a b"]
        broken = claim.run("true", Environment="BREAK=1").failure
        assert (broken.blame, broken.reason) == ("machine", "USER_JOB_WRAPPER failed: no modules")


def test_a_faulty_knob_is_refused_with_its_line(tmp_path):
    config = Config.from_text(f"LOCAL_DIR = {tmp_path}\nCGROUP_MEMORY_LIMIT_POLICY = soft\n")
    with pytest.raises(KunturError, match=r":2: Kuntur does not support CGROUP_MEMORY_LIMIT_POLICY = soft"):
        Starters(config, str(tmp_path))


def test_a_failed_job_brings_the_end_of_its_stderr_and_a_good_one_does_not(claim):
    tail = value(claim.run("seq 1000 >&2; printf 'bad \\377 byte' >&2; exit 3"), "StderrTail")
    assert tail.endswith("1000\nbad \ufffd byte") and len(tail) < 1100
    assert "StderrTail" not in claim.run("echo chatter >&2").attributes


@pytest.mark.parametrize(
    ("text", "number", "cause"),
    [
        ("#!/bin/sh\r\necho hello\r\n", errno.ENOENT, "CRLF"),
        ("#!/usr/bin/env sh\r\necho hello\r\n", errno.ENOENT, "CRLF"),
        ("#!/no/such/shell -e\n", errno.ENOENT, "interpreter /no/such/shell,"),
        ("echo hello\n", errno.ENOEXEC, "#!/bin/sh"),
        ("\ufeff#!/bin/sh\n", errno.ENOEXEC, "byte-order mark"),
    ],
)
def test_a_script_that_cannot_start_is_explained(claim, text, number, cause):
    script = claim.work / "odd.sh"
    script.write_bytes(text.encode())
    script.chmod(0o755)
    ended = claim.run(Cmd=str(script))
    failure = ended.failure
    assert (ended.outcome, failure.phase, failure.blame, failure.retry) == (
        Outcome.FAILED,
        "launch",
        "job",
        False,
    )
    assert (failure.hold_code, failure.hold_subcode) == (HoldCode.CANNOT_START, number)
    assert "odd.sh" in failure.reason and cause in failure.reason


@pytest.mark.parametrize(
    ("attributes", "code", "named"),
    [
        ({"In": "absent"}, HoldCode.CANNOT_OPEN_INPUT, "absent"),
        ({"Out": "no/folder/out"}, HoldCode.CANNOT_OPEN_OUTPUT, "no/folder/out"),
        (
            {"Iwd": "/no/where", "Out": "/dev/null", "Err": "/dev/null"},
            HoldCode.NO_INITIAL_FOLDER,
            "/no/where",
        ),
        ({"Arguments": "'unclosed"}, HoldCode.CANNOT_START, "never closed"),
        ({"Arguments": "x" * 200_000}, HoldCode.CANNOT_START, "longer than Linux allows"),
        ({"account": "no-such-user"}, HoldCode.UNKNOWN_USER, "no-such-user"),
    ],
)
def test_a_job_that_cannot_start_gets_its_hold_code_and_the_starter_carries_on(
    claim, attributes, code, named
):
    failure = claim.run("true", **attributes).failure
    assert failure.hold_code == code and named in failure.reason
    assert claim.run("true").exit_code == 0


def test_an_execute_folder_that_takes_no_scratch_is_the_machines_fault(tmp_path):
    with Machine(tmp_path) as machine, Claim(machine, tmp_path) as claim:
        machine.execute.rmdir()
        failure = claim.run("true").failure
    assert (failure.phase, failure.blame, failure.retry) == ("stage-in", "machine", True)


def test_a_deferred_job_waits_and_a_late_one_is_held(claim):
    start = int(time.time()) + 2
    claim.run(DATE, DeferralTime=start, DeferralWindow=60)
    assert int(claim.lines()[0]) >= start
    assert claim.run("true", DeferralTime=start - 600, DeferralWindow=3600).exit_code == 0
    assert claim.run("true", DeferralTime=start - 600).failure.hold_code == HoldCode.MISSED_DEFERRAL


def test_a_job_at_the_access_point_runs_in_its_folder_and_knows_its_id(claim):
    claim.run("pwd; echo $CONDOR_ID", JobUniverse=7, ShouldTransferFiles="YES")
    assert claim.lines() == [str(claim.work), "7.0"]


def test_a_starter_stays_small_however_many_jobs_it_has_run(claim):
    for _ in range(200):
        claim.run(Cmd="/bin/true", Out="/dev/null", Err="/dev/null")
    rollup = subprocess.check_output(["grep", "Private_Dirty", f"/proc/{claim.starter.pid}/smaps_rollup"])
    assert int(rollup.split()[1]) < 3072
    assert len(os.listdir(f"/proc/{claim.starter.pid}/fd")) < 12
