"""The grid manager's core, with the test playing the resource."""

import pytest
from schedd.bench import Bench

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.federation.backends.condor import ad_abroad
from kuntur.jobs.codes import Status
from kuntur.schedd.effects import ToGridManager
from kuntur.schedd.elsewhere.grid import OBSTACLE_SECONDS
from kuntur.wire.messages.grid import GridJob, GridReport, Sighting

GRID = {"JobUniverse": "9", "GridResource": '"condor far central"'}
DOWN = GridReport(unavailable="it is down")


class Home(Bench):
    def restart(self):
        self.orders = []
        super().restart()

    def settle(self):
        take = self.core.take_effects

        def take_and_note():
            effects = take()
            self.orders += [each for each in effects if isinstance(each, ToGridManager) and each.order]
            return effects

        self.core.take_effects = take_and_note
        super().settle()
        del self.core.take_effects

    def answer(self, action, report=None, **fields):
        """The order that was answered. Time passes until there is one."""
        for _ in range(100):
            if not self.orders:
                self.advance(0.25)
        effect = self.orders.pop(0)
        assert effect.order.action == action
        self.core.elsewhere.grid.on_report(*effect[:2], report or GridReport(**fields), self.now)
        self.settle()
        return effect.order

    def sent(self, **attributes):
        job = self.submit(**GRID, **attributes)
        self.answer("poll")
        self.answer("submit", remote_id="7.0")
        return job

    def sight(self, job, status, **details):
        self.answer("poll", sightings={job.run.claim: Sighting(status, **details)})


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def test_a_job_is_let_go_there_only_once_its_result_is_on_disk_here(home):
    job = home.sent()
    home.sight(job, Status.COMPLETED, attributes={"ExitCode": "3", "LastRemoteWallClockTime": "500.0"})
    home.answer("collect")
    assert home.orders[0].order.action == "cancel"

    home.restart()
    assert home.answer("poll").jobs == []
    home.answer("cancel", is_gone=True)

    ad = ClassAd(home.history()[0].ad)
    assert [ad.get_int(name) for name in ("JobStatus", "ExitCode", "RemoteWallClockTime")] == [4, 3, 500]
    assert home.events == [Event.SUBMIT, Event.GRID_SUBMIT, Event.EXECUTE, Event.TERMINATE]


def test_a_submission_whose_answer_was_lost_is_repeated_under_its_key(home):
    home.submit(**GRID)
    home.answer("poll")
    key = home.orders[0].order.jobs[0].key
    home.restart()
    home.answer("poll")
    assert home.answer("submit", remote_id="7.0").jobs[0].key == key


def test_a_job_is_not_handed_to_a_resource_that_is_down_and_so_is_removed_at_once(home):
    home.submit(**GRID)
    home.answer("poll", DOWN)
    assert home.core.elsewhere.grid.describe()[0]["problem"] == "it is down"
    home.act("remove")
    assert home.events == [Event.SUBMIT, Event.ABORT]
    assert len(home.history()) == 1


def test_a_released_job_is_sent_again_only_when_its_earlier_copy_is_gone(home):
    job = home.sent()
    first = job.run.claim
    home.act("hold")
    home.answer("cancel", DOWN)
    home.act("release")
    home.answer("poll")
    home.answer("cancel", is_gone=False)
    home.answer("poll")
    assert home.answer("cancel", is_gone=True).jobs[0].key == first
    assert home.answer("submit", remote_id="8.0").jobs[0].key != first
    assert home.events.count(Event.GRID_RESOURCE_DOWN) == home.events.count(Event.GRID_RESOURCE_UP) == 1


@pytest.mark.parametrize("action", ["cancel", "collect"])
def test_a_job_that_is_out_of_reach_holds_up_no_other_and_is_tried_again(home, action):
    stuck = home.sent()
    done = {stuck.run.claim: Sighting(Status.COMPLETED)}
    if action == "cancel":
        home.act("remove")
    else:
        home.answer("poll", sightings=done)
    home.answer(action, obstacle="not yours")
    assert home.core.elsewhere.grid.describe()[0]["obstacles"] == {str(stuck): "not yours"}
    home.answer("poll", sightings=done)

    other = home.submit(**GRID)
    assert home.answer("submit", remote_id="8.0").jobs[0].key == other.run.claim
    assert Event.GRID_RESOURCE_DOWN not in home.events

    home.advance(OBSTACLE_SECONDS)
    home.answer("poll", sightings=done)
    if action == "collect":
        home.answer("collect")
    home.answer("cancel", is_gone=True)
    assert (len(home.history()), home.core.elsewhere.grid.describe()[0]["obstacles"]) == (1, {})


def test_a_back_end_that_no_longer_opens_is_not_polled_without_a_pause(home):
    home.sent()
    home.act("remove")
    home.answer("cancel", DOWN)
    home.answer("poll", refusal=Sighting(Status.HELD, reason="no such program"))
    assert [effect.order.action for effect in home.orders] == ["cancel"]


def test_force_forgets_a_job_whose_resource_never_answers(home):
    job = home.sent()
    home.act("remove")
    assert job.queued
    home.act("remove-force")
    home.answer("cancel", DOWN)
    home.advance(60)
    assert (home.orders, len(home.history()), home.store.load().jobs) == ([], 1, [])
    assert not home.core.queue.watched


@pytest.mark.parametrize("status", [Status.HELD, Status.REMOVED])
def test_a_job_that_is_held_or_removed_there_is_held_here_with_the_reason(home, status):
    job = home.sent()
    home.sight(job, status, reason="no such queue", hold_code=16)
    assert job.ad.get_str("HoldReason") == "At condor far central: no such queue"
    home.answer("cancel", is_gone=True)
    assert home.act("release")["done"] == 1


def test_an_eviction_there_makes_the_job_idle_here_and_its_exit_policy_sends_it_again(home):
    job = home.sent(OnExitRemove="ExitCode == 0")
    home.sight(job, Status.RUNNING, attributes={"RemoteHost": '"slot1@far"', "Iwd": '"/etc"'})
    assert (job.status, job.ad.get_str("RemoteHost"), job.ad.text("Iwd")) == (
        Status.RUNNING,
        "slot1@far",
        None,
    )
    home.sight(job, Status.IDLE)
    assert job.status == Status.IDLE
    home.sight(job, Status.COMPLETED, attributes={"ExitCode": "1"})
    home.answer("collect")
    home.answer("cancel", is_gone=True)
    home.answer("submit", remote_id="8.0")
    assert job.ad.get_str("GridJobId") == "condor far central 8.0"


def test_jobs_beyond_the_limit_wait_here_in_order_of_priority(tmp_path):
    home = Home(tmp_path, "GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE = 1")
    home.submit([{}, {"JobPrio": "5"}], **GRID)
    home.answer("poll")
    assert home.answer("submit", remote_id="7.0").jobs[0].ad["ProcId"] == "1"
    assert len(home.answer("poll").jobs) == len(home.answer("poll").jobs) == 1
    assert home.demand() == {}


def test_the_job_abroad_has_the_remote_attributes_and_none_of_the_home_policy():
    ad = ad_abroad(
        GridJob(
            "key",
            GRID
            | {"Requirements": "false", "remote_requirements": "true", "Remote_remote_Rank": "1"}
            | {"UserLog": '"/log"', "OnExitHold": "true", "NumJobStarts": "4", "SpoolOfJob": '"1.0"'},
        )
    )
    assert (ad.text("JobUniverse"), ad.text("Requirements"), ad.text("remote_Rank")) == ("5", "true", "1")
    assert not {"GridResource", "UserLog", "OnExitHold", "NumJobStarts", "SpoolOfJob"} & {*ad.names()}


def test_an_edit_that_a_waiting_copy_would_miss_is_refused_and_works_after_a_hold(home):
    job = home.sent()
    with pytest.raises(KunturError, match="would keep the old RequestMemory"):
        home.edit(RequestMemory="4096")
    assert home.edit(PeriodicRemove="false") == home.act("hold") == home.edit(RequestMemory="4096")
    assert job.ad.get_int("RequestMemory") == 4096
