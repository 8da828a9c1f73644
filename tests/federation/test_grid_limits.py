"""Limits on the run time of a job that runs in another system."""

import pytest
from federation.test_grid import Home

from kuntur.classad import ClassAd
from kuntur.jobs.codes import Status

LIMIT = {"PeriodicRemove": "RemoteWallClockTime > 100"}


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def test_only_the_time_for_which_it_runs_there_counts(home):
    job = home.sent(**LIMIT)
    for status, seconds in (
        (Status.IDLE, 500),
        (Status.RUNNING, 60),
        (Status.IDLE, 500),
        (Status.RUNNING, 30),
    ):
        home.sight(job, status)
        home.advance(seconds)
    assert job.status == Status.RUNNING
    home.advance(60)
    assert job.status == Status.REMOVED


def test_a_job_that_kept_its_limit_while_the_schedd_was_down_keeps_its_result(home):
    home.sight(home.sent(**LIMIT, AllowedJobDuration="100"), Status.RUNNING)
    home.now = home.now._replace(wall=home.now.wall + 1000)
    home.restart()
    job = next(home.core.jobs())

    home.sight(job, Status.COMPLETED, attributes={"ExitCode": "0", "LastRemoteWallClockTime": "90.0"})
    home.answer("collect")
    home.answer("cancel", is_gone=True)

    ad = ClassAd(home.history()[0].ad)
    assert [ad.get_int(name) for name in ("JobStatus", "RemoteWallClockTime")] == [Status.COMPLETED, 90]
