"""Functions as jobs."""

import concurrent.futures
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import cloudpickle
import pytest
from pool import until

import kuntur


@pytest.fixture
def executor(pool):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with kuntur.Executor(pool, request_memory=64) as executor:
        yield executor
    until(lambda: not pool.jobs(), "an empty queue", every=0.02)


def test_closures_run_as_jobs_and_their_results_come_in_order(executor):
    offset = 100
    assert list(executor.map(lambda n: n + offset, range(12), timeout=120)) == list(range(100, 112))


def test_a_call_gets_the_resources_and_files_that_it_asks_for(executor):
    Path("data").write_text("42")

    def look():
        return os.environ["OMP_NUM_THREADS"], Path("data").read_text()

    future = executor.submit_with({"request_cpus": 3, "transfer_input_files": ["data"]}, look)
    assert future.result(60) == ("3", "42")


def test_one_path_is_an_input_and_a_value_of_the_wrong_type_fails_only_its_call(executor):
    Path("data").write_text("42")
    wrong = executor.submit_with({"transfer_input_files": 5}, int)
    right = executor.submit_with({"transfer_input_files": Path("data")}, lambda: Path("data").read_text())
    assert isinstance(wrong.exception(60), TypeError)
    assert right.result(60) == "42"


def test_a_schedd_that_cannot_write_the_events_fails_the_call(executor, monkeypatch):
    monkeypatch.setattr("kuntur.api.executor.PING_SECONDS", 0.1)
    future = executor.submit_with({"MY.UserLog": '"/no/such/folder/events"', "requirements": False}, int)
    assert "on the access point" in future.exception(60).remedy


def test_an_exception_comes_back_with_its_traceback(executor):
    def look_up_nothing():
        return {}["absent"]

    error = executor.submit(look_up_nothing).exception(60)
    assert isinstance(error, KeyError) and "in look_up_nothing" in str(error.__cause__)
    assert isinstance(executor.submit(threading.Lock).exception(60), TypeError)  # it cannot be pickled


def test_a_crash_a_hold_and_a_refusal_are_typed_errors(executor):
    crash = executor.submit(lambda: (os.write(2, b"dying"), os._exit(7)))
    hold = executor.submit_with({"setup_command": "/bin/false"}, int)
    refusal = executor.submit_with({"request_cpus": "2 +"}, int)
    assert isinstance(crash.exception(60), kuntur.JobFailed) and "dying" in str(crash.exception())
    assert isinstance(hold.exception(60), kuntur.JobHeld) and hold.exception().phase == "setup"
    assert isinstance(refusal.exception(60), kuntur.SubmitError)
    with pytest.raises(kuntur.KunturError, match="sets executable itself"):
        executor.submit_with({"Executable": "/bin/true"}, int)


def test_cancelling_removes_the_job_and_a_removal_fails_the_future(pool, executor):
    cancelled, removed = executor.submit(time.sleep, 300), executor.submit(time.sleep, 300)
    until(lambda: cancelled.running() and removed.running(), "both to run", every=0.02)
    assert cancelled.cancel() and concurrent.futures.wait([cancelled], 60).done
    until(lambda: pool.job(cancelled.job_id).state == "removed", "its removal", every=0.02)
    pool.job(removed.job_id).remove("by hand")
    assert isinstance(removed.exception(60), kuntur.JobRemoved)


def test_an_exception_in_the_block_removes_all_jobs(pool):
    with pytest.raises(ZeroDivisionError), kuntur.Executor(pool) as executor:
        futures = [executor.submit(time.sleep, 300) for _ in range(30)]
        until(futures[0].running, "one to run", every=0.02)
        raise ZeroDivisionError
    assert all(future.cancelled() for future in futures)
    until(lambda: not pool.jobs(), "an empty queue", every=0.02)
    with pytest.raises(RuntimeError):
        executor.submit(int)


def test_the_example_search_gets_better_with_each_round(tmp_path):
    example = Path(__file__).parents[2] / "examples/search/search.py"
    lines = subprocess.check_output([sys.executable, example], cwd=tmp_path, text=True).splitlines()
    metres = [float(line.split()[0]) for line in lines]
    assert len(metres) == 3 and metres == sorted(metres) and metres[0] < metres[-1]
    assert not list(tmp_path.iterdir())
