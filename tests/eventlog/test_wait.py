import os
import subprocess
import sysconfig

import pytest
from eventlog.samples import HOST, event

from kuntur.eventlog import Event, append_events

WAIT = os.path.join(sysconfig.get_path("scripts"), "condor_wait")


@pytest.fixture
def log(tmp_path):
    """7.0 has ended, and 7.1 has not."""
    path = str(tmp_path / "job.log")
    append_events(
        path, [event(Event.SUBMIT), event(Event.SUBMIT, 1), event(Event.EXECUTE), event(Event.TERMINATE)]
    )
    return path


def wait(*arguments):
    done = subprocess.run([WAIT, *arguments], capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


def test_it_returns_for_the_jobs_asked_about(log):
    assert wait(log, "7.0") == (0, "All jobs done.\n")
    assert wait("-num", "1", log) == (0, "Specifed number of jobs (1) done.\n")
    assert wait("-wait", "0", log) == wait("-wait", "0", log, "7") == (1, "Time expired.\n")


def test_it_sleeps_until_the_last_job_ends(log):
    with subprocess.Popen(
        [WAIT, "-wait", "60", "-status", log], stdout=subprocess.PIPE, text=True
    ) as process:
        assert [process.stdout.readline() for _ in range(4)] == [
            "7.0.0 submitted\n",
            "7.1.0 submitted\n",
            f"7.0.0 executing on host {HOST}\n",
            "7.0.0 completed\n",
        ]
        append_events(log, [event(Event.ABORT, 1)])
        assert process.stdout.read() == "7.1.0 aborted\nAll jobs done.\n"
    assert process.returncode == 0


def test_a_long_log_is_read_to_its_end_before_the_answer(tmp_path):
    log = str(tmp_path / "job.log")
    append_events(log, [event(Event.SUBMIT), event(Event.ABORT)] * 20_000 + [event(Event.SUBMIT, 1)])
    assert wait("-wait", "0", log) == (1, "Time expired.\n")


def test_it_waits_for_jobs_that_are_yet_to_materialize(tmp_path):
    log = str(tmp_path / "job.log")
    append_events(log, [event(Event.CLUSTER_SUBMIT, -1), event(Event.SUBMIT), event(Event.TERMINATE)])
    assert [wait("-wait", "0", log, *job)[0] for job in ([], ["7"], ["7.1"], ["7.0"])] == [1, 1, 1, 0]
    append_events(log, [event(Event.CLUSTER_REMOVE, -1, jobs=1)])
    assert wait(log)[0] == 0


def test_a_job_that_the_log_lacks_counts_as_done_with_a_warning(log):
    status, output = wait("-wait", "0", log, "9")
    assert status == 0 and "has no job 9" in output


def test_events_can_be_echoed(log):
    assert wait("-all", "-echo:UTC,ISO_DATE", log, "7.1") == (
        0,
        f"000 (007.001.000) 2027-01-15 08:00:00Z Job submitted from host: {HOST}\n...\n",
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["{}.gone"], "Couldn't open"),
        (["{}", "seven"], "Couldn't understand job number"),
        (["-num", "0", "{}"], "above zero"),
        (["-echo:JSON", "{}"], "does not support -echo:JSON"),
        (["-wait", "0", __file__], "not a job event log"),
        ([], "name one log"),
    ],
)
def test_a_mistake_is_explained(log, arguments, words):
    status, output = wait(*(word.format(log) for word in arguments))
    assert status == 1 and words in output and "Traceback" not in output
