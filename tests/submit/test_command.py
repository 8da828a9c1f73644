"""condor_submit as a process, where no pool is needed."""

import os
import subprocess
import sys

import pytest

SUBMIT = os.path.join(os.path.dirname(sys.executable), "condor_submit")
SLOW_MODULES = {"argparse", "asyncio", "dataclasses", "difflib", "logging", "msgspec", "subprocess", "typing"}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "job.sub").write_text("executable = /bin/true\narguments = $(Process)\nqueue 2\n")

    def run(*words, stdin="", **variables):
        environment = {"PATH": os.environ["PATH"], "KUNTUR_HOME": str(tmp_path / "home"), **variables}
        return subprocess.run(
            [SUBMIT, *words], cwd=tmp_path, env=environment, input=stdin, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize(
    ("flags", "stdout"),
    [
        (["-dry-run", "ads"], "Dry-Run job(s)..\n2 job(s) dry-run to cluster 1.\n"),
        (["-dry", "ads", "--terse"], "1.0 - 1.1\n"),
        (["-dump", "ads"], "Storing job ClassAd(s)..\n2 job(s) submitted to cluster 1.\n"),
        (["-dry-run", "ads", "-factory"], "Dry-Run job(s)\n2 job(s) dry-run to cluster 1.\n"),
    ],
)
def test_warnings_go_to_stderr_and_leave_stdout_as_programs_expect(run, flags, stdout):
    done = run(*flags, "request_memroy=8", "job.sub")
    assert (done.returncode, done.stdout) == (0, stdout)
    assert done.stderr.startswith("WARNING: the command line:1: request_memroy")


def test_ads_are_written_in_the_old_syntax(run):
    lines = run("-dry-run", "-", "+Part=2.50", r'+Path="C:\new"', "job.sub").stdout.splitlines()
    assert {"Part=2.5", r'Path="C:\new"', 'Args="0"', 'Args="1"'} <= set(lines)


def test_items_can_come_from_standard_input(run):
    done = run(
        "-dry-run", "-", "executable=/bin/true", "arguments=$(x)", "-queue", "x", "from", "-", stdin="a\nb\n"
    )
    assert [line for line in done.stdout.splitlines() if line.startswith("Args")] == ['Args="a"', 'Args="b"']


def test_an_error_comes_with_the_warning_that_explains_it(run):
    done = run("-dry-run", "ads", stdin="exectuable = /bin/true\nqueue\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert "standard input:1: exectuable is not a submit command: did you mean executable?" in done.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["job.sub"], "kuntur up"),
        (["-interactive"], "does not support -interactive"),
        (["-pool", "127.0.0.1:1", "job.sub"], "Add -name"),
        (["job.sub", "other.sub"], "two submit files"),
        (["-dry-run", "no/such/folder", "job.sub"], "no/such/folder"),
        (["-a", "nonsense", "job.sub"], "-append:1:"),
        (["-dry-run", "ads", "-single-cluster", "-"], "second cluster"),
    ],
)
def test_a_refusal_is_a_message_and_status_1(run, words, said):
    done = run(*words, stdin="executable = /bin/true\nqueue\nexecutable = /bin/false\nqueue\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert said in done.stderr and "Traceback" not in done.stderr


def test_an_ordinary_submission_loads_nothing_slow(run):
    def loaded(done):
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    bare = subprocess.run([sys.executable, "-X", "importtime", "-c", ""], capture_output=True, text=True)
    for flags in (["-dry-run", "ads"], []):
        words = [*flags, "request_memory=1GB", "log=job.log", "transfer_executable=false", "job.sub"]
        modules = loaded(run(*words, PYTHONPROFILEIMPORTTIME="1")) - loaded(bare)
        assert "kuntur.submit.recipe" in modules
        assert not modules & {*SLOW_MODULES, "kuntur.classad.parser"}
