"""What every command does with -help, a mistake, a closed pipe or no pool."""

import subprocess

import pytest
from tools.fixtures import BIN, job

NEED_A_POOL = [
    ["condor_q"],
    ["condor_q", "-json"],
    ["condor_q", "-global"],
    ["condor_status"],
    ["condor_history"],
    ["condor_rm", "1"],
    ["condor_hold", "1.0"],
    ["condor_release", "-all"],
    ["condor_vacate_job", "1"],
    ["condor_suspend", "1"],
    ["condor_continue", "1"],
    ["condor_qedit", "1", "A", "2"],
    ["condor_prio", "+1", "1"],
    ["condor_tail", "1.0"],
]
COMMANDS = sorted({words[0] for words in NEED_A_POOL} | {"condor_version"})


@pytest.mark.parametrize("command", COMMANDS)
def test_help_describes_the_command_and_an_unknown_flag_points_to_it(shell, command):
    assert shell.out(command, "-help").startswith(f"Usage: {command} ")
    done = shell.run(command, "-zebra")
    assert (done.returncode, done.stdout) == (1, "")
    assert "unknown flag -zebra" in done.stderr and "-help" in done.stderr


@pytest.mark.parametrize("words", NEED_A_POOL, ids=" ".join)
def test_with_no_pool_a_command_says_how_to_start_one(shell, words):
    done = shell.run(*words)
    assert (done.returncode, done.stdout) == (1, "")
    assert "kuntur up" in done.stderr


@pytest.mark.parametrize(
    "words, cause",
    [
        (["condor_q", "-jobset"], "does not support -jobset"),
        (["condor_status", "-merge", "file"], "does not support -merge"),
        (["condor_history", "-epochs"], "does not support -epochs"),
        (["condor_q", "-analyze:priority"], "does not support -analyze:priority"),
        (["condor_q", "-constraint", "Owner =="], "cannot parse the expression Owner =="),
        (["condor_q", "-constraint"], "-constraint needs an expression"),
        (["condor_q", "-constraint", "(" * 50_000], "cannot parse"),
        (["condor_q", "1.2.3"], "1.2.3 is not a job id"),
        (["condor_q", "9" * 5000], "is not a job id"),
        (["condor_q", "-af"], "at least one attribute"),
        (["condor_q", "-af:z", "Owner"], "no option 'z'"),
        (["condor_q", "-format", "%d %d", "A"], "one -format for each value"),
        (["condor_q", "-format", "%n", "A"], "unknown conversion, %n"),
        (["condor_q", "-format", "%99999999999d", "A"], "limit of 10,000"),
        (["condor_q", "-hold", "-run"], "exclude each other"),
        (["condor_q", "-limit", "few"], "not 'few'"),
        (["condor_q", "-wide:x"], "must be a number"),
        (["condor_q", "-long:yaml"], "no such form"),
        (["condor_status", "-schedd", "-master"], "a second kind of ad"),
        (["condor_rm"], "did not specify any jobs"),
        (["condor_rm", ""], "an argument is empty"),
        (["condor_rm", "-all", "7"], "-all cannot be used with"),
        (["condor_qedit", "7", "RequestMemory"], "RequestMemory needs a value"),
        (["condor_qedit", "7", "Limit", "2 GB"], "A number takes no unit"),
        (["condor_qedit", "A=1"], "name the jobs first"),
        (["condor_prio", "7"], "give a priority"),
        (["condor_prio", "+5"], "give a priority"),
        (["condor_prio", "-p", "99999999999", "7"], "out of range"),
        (["condor_tail", "-maxbytes", "0", "7.0"], "from 1 to"),
    ],
    ids=lambda value: " ".join(value)[:50] if isinstance(value, list) else "",
)
def test_a_mistake_is_named_before_any_daemon_is_asked(shell, words, cause):
    done = shell.run(*words)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_a_closed_pipe_ends_the_listing_quietly(shell):
    shell.save("jobs.ads", *(job(proc=proc) for proc in range(1000)))
    with subprocess.Popen(
        [BIN / "condor_q", "-jobads", "jobs.ads", "-long"],
        cwd=shell.folder,
        env=shell.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as listing:
        assert listing.stdout.readline() == b"ClusterId = 7\n"
        listing.stdout.close()
        assert listing.stderr.read() == b""


def test_the_version_is_in_the_form_that_clients_parse(shell):
    version, platform = shell.out("condor_version").splitlines()
    assert version.startswith("$CondorVersion: 25.7.2 ") and "Kuntur" in version
    architecture, system = shell.out("condor_version", "-arch", "-opsys").split()
    assert platform == f"$CondorPlatform: {architecture}-{system} $"
    assert shell.out("condor_q", "-version") == f"{version}\n{platform}\n"
