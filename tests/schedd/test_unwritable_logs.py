"""Events wait for a log that cannot be written, and then are in it once and in order."""

import errno
import os

import pytest
from schedd.bench import Bench

from kuntur.classad import quote
from kuntur.eventlog import Event, LogFollower, LogReader, append_events
from kuntur.eventlog.events import LOG_PROBLEM
from kuntur.insight.explanation import Situation, explain
from kuntur.jobs.codes import HoldCode, Status
from kuntur.schedd import journal, unwritable_logs
from kuntur.schedd.effects import Append
from kuntur.wire.messages.runs import Question

STORY = [Event.SUBMIT, Event.EXECUTE, Event.TERMINATE]
DAY = 86400


class Logging(Bench):
    """Its events go to a real file, unless `error` is set."""

    def __init__(self, folder):
        self.folder, self.error, self.tries = folder / "logs", 0, 0
        self.folder.mkdir()
        self.log = self.folder / "job.log"
        super().__init__(folder)

    def settle(self):
        take = self.core.take_effects

        def take_and_append():
            effects = take()
            return [self._append(each) if isinstance(each, Append) else each for each in effects]

        self.core.take_effects = take_and_append
        super().settle()
        del self.core.take_effects

    def _append(self, effect):
        self.tries += 1
        try:
            if self.error:
                raise OSError(self.error, os.strerror(self.error))
            end = append_events(effect.log.path, effect.texts, check_from=effect.check_from, fsync=False)
        except OSError as error:
            self.core.on_append_failed(effect.log, error.errno, error.strerror, self.now)
        else:
            self.core.on_appended(effect.log, end)

    def submit(self, jobs=({},), **attributes):
        return super().submit(jobs, UserLog=quote(str(self.log)), **attributes)

    def logged(self):
        return [entry.code for entry in LogReader(str(self.log)).read()]

    def waiting(self):
        return len(self.store.load().events)

    def chirp(self, run, count):
        for number in range(count):
            self.tell(Question(run.claim, run.run, number, "ulog", {"text": f"line {number}"}))


@pytest.fixture
def bench(tmp_path):
    return Logging(tmp_path)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("error", [errno.EACCES, errno.EROFS, errno.ENOENT, errno.ENOTDIR, errno.ENOSPC])
def test_a_job_runs_and_its_events_wait_until_the_log_is_back(bench, error, restarts):
    bench.submit()
    bench.error = error
    bench.end(bench.start())
    if restarts:
        bench.restart()
    bench.advance(3600)

    [job] = bench.core.jobs()
    assert job.status == Status.COMPLETED and bench.logged() == [Event.SUBMIT]
    assert f"{bench.log} cannot be written: {os.strerror(error)}" in explain(job.ad, Situation(0))[-2]
    bench.error = 0
    bench.advance(journal.LONGEST_RETRY_SECONDS)
    assert bench.logged() == STORY and bench.waiting() == 0
    assert [LOG_PROBLEM in row.ad for row in bench.history()] == [False]


def test_an_idle_job_is_not_held_for_a_log_that_has_worked(bench):
    bench.submit()
    away = bench.folder.rename(bench.folder.with_name("away"))
    job = bench.submit()
    bench.advance(600)
    assert job.status == Status.IDLE

    away.rename(bench.folder)
    bench.advance(5)
    assert bench.logged() == [Event.SUBMIT] * 2 and LOG_PROBLEM not in job.ad


@pytest.mark.parametrize("restarts", [False, True])
def test_a_job_whose_log_never_worked_is_held_until_it_does(bench, restarts):
    bench.folder.rmdir()
    job = bench.submit()
    assert job.ad.get_int("HoldReasonCode") == HoldCode.CANNOT_WRITE_LOG

    bench.folder.mkdir()
    bench.restart() if restarts else bench.advance(1)
    bench.end(bench.start())
    assert bench.logged() == [Event.SUBMIT, Event.HOLD, Event.RELEASE, *STORY[1:]]


def test_a_hold_of_the_owners_outlasts_the_logs_return(bench):
    job = bench.submit()
    bench.error = errno.EACCES
    bench.act("hold")
    bench.error = 0
    bench.advance(1)
    assert job.status == Status.HELD and bench.logged() == [Event.SUBMIT, Event.HOLD]


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_removed_job_leaves_the_queue_and_its_events_still_arrive(bench, has_ended):
    job = bench.submit()
    bench.error = errno.ENOENT
    if has_ended:
        bench.end(bench.start())
        bench.advance(60)
    bench.act("remove")
    bench.advance(1)
    assert not job.queued

    bench.restart()
    bench.error = 0
    bench.advance(1)
    assert bench.logged() == (STORY if has_ended else [Event.SUBMIT, Event.ABORT])


def test_a_log_that_is_gone_for_good_is_tried_seldom_and_given_up_after_ten_days(bench):
    job = bench.submit()
    bench.error = errno.ENOENT
    bench.end(bench.start())
    bench.advance(9 * DAY)
    tries = bench.tries
    for _ in range(59):
        bench.advance(1)
    assert job.queued and bench.tries == tries

    bench.advance(DAY)
    assert not job.queued and bench.waiting() == 0 and bench.core.journal.due is None


def test_the_events_of_jobs_that_have_left_are_bounded_for_each_user(bench, monkeypatch):
    monkeypatch.setattr(journal, "MAX_WAITING_PER_OWNER", 30)
    bench.submit()
    bench.error = errno.ENOENT
    for _ in range(10):
        bench.submit([{}] * 5)
        bench.act("remove")
        bench.advance(1)
        bench.advance(1)
        assert 0 <= bench.waiting() <= 30 and not list(bench.core.jobs())


def test_a_job_that_piles_up_events_is_held_and_loses_none(bench, monkeypatch):
    monkeypatch.setattr(unwritable_logs, "MAX_WAITING_PER_JOB", 20)
    job, run = bench.submit(), bench.start()
    bench.error = errno.ENOSPC
    bench.chirp(run, 20)
    bench.advance(1)
    assert job.status == Status.HELD

    bench.error = 0
    bench.advance(1)
    assert job.status == Status.IDLE and bench.logged().count(Event.GENERIC) == 20


def test_a_spooled_job_does_not_wait_for_a_log_on_another_host(bench):
    bench.folder.rmdir()
    job = bench.submit(JobStatus="5", HoldReasonCode=f"{HoldCode.SPOOLING_INPUT:d}")
    bench.core.on_input_spooled(job, {"StageInFinish": "1"}, bench.now)
    bench.settle()
    bench.end(bench.start())
    assert job.status == Status.COMPLETED and not job.queued and bench.waiting() == 0


def test_a_crash_after_several_appends_that_were_not_committed_repeats_none(bench, monkeypatch):
    monkeypatch.setattr(journal, "MAX_EVENTS_PER_APPEND", 3)
    bench.submit()
    bench.error = errno.EACCES
    bench.submit([{}] * 10)
    bench.error = 0
    with monkeypatch.context() as crash:
        crash.setattr(bench.store, "commit", lambda changes: None)
        bench.advance(1)
    bench.restart()
    assert bench.logged() == [Event.SUBMIT] * 11 and bench.waiting() == 0


def test_a_follower_waits_for_a_folder_and_says_so_once(bench):
    bench.submit()
    problems = []
    with LogFollower(str(bench.log), poll_seconds=0.01, on_problem=problems.append) as follower:
        assert len(follower.wait(0)) == 1
        away = bench.folder.rename(bench.folder.with_name("away"))
        bench.folder.touch()  # which root cannot enter either
        while not problems:
            assert follower.wait(0.03) == []
        bench.folder.unlink()
        away.rename(bench.folder)
        bench.submit()
        assert [entry.cluster for entry in follower.wait(30)] == [2]
    assert problems == [f"cannot read {bench.log}: Not a directory"]
