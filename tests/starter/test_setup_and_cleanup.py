import pytest
from starter.machine import Claim, Machine, alive, value

from kuntur.jobs.codes import HoldCode
from kuntur.wire.messages.runs import Cause, Ended, Outcome, Started


def test_the_commands_run_in_order_each_with_its_own_output(claim):
    for name in ("setup", "pre", "post", "cleanup"):
        claim.script(name, f'echo "{name} $* $MODE" >> order; echo {name} says; echo {name} warns >&2')
    ended = claim.run(
        "echo job >> order; echo job says",
        SetupCommand="setup 'a b'",
        SetupOut="setup.out",
        PreCmd="pre",
        PreArguments="1",
        PreEnvironment="MODE=early",
        PostCmd="post",
        PostArgs="2",
        CleanupCommand="./cleanup c",
        CleanupErr="cleanup.err",
    )
    assert (ended.outcome, ended.exit_code, ended.failure) == (Outcome.EXITED, 0, None)
    assert claim.lines("order") == ["setup a b ", "pre 1 early", "job", "post 2 ", "cleanup c "]
    assert claim.lines("setup.out") == ["setup says", "pre says"]
    assert claim.lines("cleanup.err") == ["post warns", "cleanup warns"]
    assert (claim.lines(), claim.lines("job.err")) == (["job says"], [])


def test_set_up_exports_variables_as_plain_text_to_the_job_and_the_clean_up(claim):
    claim.script(
        "setup", """printf '%s\\n' '# a note' '' 'DATA=$(reboot) "a=b"' MODE=late >> "$KUNTUR_ENV" """
    )
    claim.run(
        'echo "$DATA"; echo $MODE',
        Environment="MODE=early",
        SetupCommand="setup",
        CleanupCommand="printenv MODE",
        CleanupOut="job.out",
    )
    assert claim.lines() == ['$(reboot) "a=b"', "late", "late"]


def test_a_faulty_export_names_its_line_and_is_not_retried(claim):
    claim.script("setup", 'printf "A=1\\nexport B=2\\n" > "$KUNTUR_ENV"')
    failure = claim.run("true", SetupCommand="setup").failure
    assert (failure.phase, failure.blame, failure.retry) == ("setup", "job", False)
    assert "$KUNTUR_ENV:2: 'export B=2' is not NAME=VALUE" in failure.reason


def test_a_failed_set_up_stops_the_job_quotes_its_stderr_and_is_cleaned_up_after(claim):
    claim.script("setup", "echo fetching >&2; echo no licence server >&2; exit 3")
    ended = claim.run("touch ran", SetupCommand="setup", CleanupCommand="touch cleaned")
    failure = ended.failure
    assert (ended.outcome, failure.phase, failure.blame, failure.retry) == (
        Outcome.FAILED,
        "setup",
        "machine",
        True,
    )
    assert (failure.hold_code, failure.hold_subcode) == (HoldCode.SETUP_FAILED, 3)
    assert failure.reason.endswith("exited with code 3; its stderr ends: fetching | no licence server")
    assert [(claim.work / name).exists() for name in ("ran", "cleaned")] == [False, True]
    assert not any(isinstance(message, Started) for message in claim.heard)


@pytest.mark.parametrize(
    ("text", "cause", "retry"),
    [
        (None, "no setup in the job's folder", True),
        ("#!/bin/sh\r\n", "CRLF", False),
        ("#!/usr/bin/env sh\r\n", "CRLF", False),
    ],
)
def test_a_set_up_that_cannot_start_is_retried_only_if_another_machine_could_help(claim, text, cause, retry):
    if text:
        claim.script("setup", text)
    failure = claim.run("true", SetupCommand="setup").failure
    assert (failure.phase, failure.hold_code, failure.retry) == ("setup", HoldCode.SETUP_FAILED, retry)
    assert cause in failure.reason


def test_what_the_set_up_leaves_running_ends_with_it(claim):
    claim.script("setup", "sleep 300 & echo $! > helper")
    assert claim.run("kill -0 $(cat helper)", SetupCommand="setup").exit_code == 1


def test_clean_up_learns_how_the_job_ended_and_never_replaces_that(claim):
    claim.script(
        "cleanup",
        'echo "$_CONDOR_MAINJOB_EXIT_CODE/$_CONDOR_MAINJOB_EXIT_SIGNAL" >> told; echo busy >&2; exit 9',
    )
    ends = [claim.run(body, CleanupCommand="cleanup") for body in ("exit 0", "exit 5", "kill -9 $$")]
    assert [(end.outcome, end.exit_code, end.signal) for end in ends] == [
        (Outcome.EXITED, 0, None),
        (Outcome.EXITED, 5, None),
        (Outcome.EXITED, None, 9),
    ]
    assert claim.lines("told") == ["0/", "5/", "/9"]
    assert (ends[0].failure.phase, value(ends[0], "CleanupExitCode")) == ("cleanup", 9)
    assert "busy" in ends[0].failure.reason


def test_a_failed_post_command_fails_the_run_but_keeps_the_exit_code(claim):
    ended = claim.run("exit 2", PostCmd="/bin/false", CleanupCommand="touch cleaned")
    assert (ended.outcome, ended.exit_code, ended.failure.hold_code) == (
        Outcome.FAILED,
        2,
        HoldCode.CLEANUP_FAILED,
    )
    assert (claim.work / "cleaned").exists()


@pytest.mark.parametrize("stopped", ["job", "setup"])
def test_clean_up_runs_after_a_removal_even_when_the_grace_is_spent(claim, stopped):
    stubborn = "trap '' TERM; echo $$ > pid; exec sleep 300"
    claim.script("setup", stubborn if stopped == "setup" else "true")
    claim.launch(stubborn, SetupCommand="setup", CleanupCommand="sh -c 'sleep 0.1; touch cleaned'")
    (pid,) = claim.written("pid")
    claim.evict(Cause.REMOVE, grace=0.1)
    assert claim.next(Ended).outcome is Outcome.EVICTED
    assert (claim.work / "cleaned").exists() and not alive(pid)


def test_the_clean_up_of_a_stopped_job_cannot_keep_the_machine(tmp_path):
    with Machine(tmp_path, "STARTER_CLEANUP_GRACE = 0.2") as machine, Claim(machine, tmp_path) as claim:
        claim.start("exec sleep 300", CleanupCommand="sleep 300")
        claim.evict()
        assert claim.next(Ended).outcome is Outcome.EVICTED
