from datetime import datetime

import pytest
from schedd.bench import BO, Bench

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import HoldCode, Status
from kuntur.schedd import cron
from kuntur.wire.messages.claims import Release
from kuntur.wire.messages.pool import Blame, Incarnation, Significant
from kuntur.wire.messages.runs import Activate, Failure, Outcome, Progress, Question, Stop

SETUP_FAILED = Failure("setup", "machine", "no licence server", HoldCode.SETUP_FAILED, retry=True)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_jobs_that_differ_only_in_what_matching_ignores_form_one_class(bench):
    bench.submit([{"Colour": '"red"'}, {"Colour": '"blue"'}, {"Colour": '"red"', "RequestCpus": "2"}])
    assert sorted(bench.demand().values()) == [1, 2]
    bench.core.on_collector_message(Significant(1, ["colour"]), bench.now)
    bench.settle()
    assert sorted(bench.demand().values()) == [1, 1, 1]


def test_a_claim_is_reused_in_priority_order_but_not_for_another_shape(bench):
    bench.submit([{}, {"JobPrio": "5"}, {"RequestCpus": "2", "JobPrio": "-1"}])
    bench.end(first := bench.start())
    bench.end(second := bench.to_startd[-1])
    assert [first.run.proc, second.run.proc, bench.to_startd[-1]] == [1, 0, Release(first.claim)]


def test_a_claim_without_its_secret_gets_no_job(bench):
    job = bench.submit()
    assert bench.offer(secret=b"guess") is None and job.status == Status.IDLE


def test_a_report_and_a_ticket_of_an_older_attempt_change_nothing(bench):
    job = bench.submit()
    bench.end(first := bench.start(), Outcome.EVICTED)
    second = bench.to_startd[-1]
    bench.end(first)
    assert (job.status, bench.history()) == (Status.RUNNING, [])
    assert [bench.core.shadows.job_of_ticket(run.ticket) for run in (first, second)] == [None, job]


def test_a_machine_can_report_only_on_its_own_jobs_and_only_what_describes_a_run(bench):
    job = bench.submit([{}, {}], Iwd='"/home/ana"')
    run, _ = bench.start("one"), bench.start("two")
    bench.end(run, startd="two")
    bench.tell(Progress(run.claim, run.run, {"MemoryUsage": "7", "Iwd": '"/etc"', "DiskUsage": "(("}))
    bench.tell(Question(run.claim, run.run, 1, "set_job_attr", {"name": "UserLog", "value": '"/etc/passwd"'}))
    assert job.status == Status.RUNNING and "UserLog" in bench.to_startd[-1].error
    assert [job.ad.text(name) for name in ("MemoryUsage", "Iwd", "DiskUsage")] == ["7", '"/home/ana"', None]


def test_a_restarted_schedd_waits_a_whole_lease_for_a_silent_machine(bench):
    bench.submit()
    bench.start()
    bench.advance(50)
    bench.restart()
    job = bench.core.queue.job(1, 0)
    bench.advance(60)
    assert job.status == Status.RUNNING
    bench.advance(3)
    assert job.status == Status.IDLE


def test_a_new_incarnation_of_its_startd_requeues_a_job_at_once(bench):
    bench.submit()
    bench.start()
    bench.restart()
    for incarnation, status in (("first", Status.RUNNING), ("second", Status.IDLE)):
        bench.core.on_collector_message(Incarnation("one", incarnation), bench.now)
        assert bench.core.queue.job(1, 0).status == status


def test_a_released_job_waits_for_the_end_of_its_held_run(bench):
    bench.submit()
    run = bench.start()
    bench.act("hold")
    bench.act("release")
    assert isinstance(bench.to_startd[-1], Stop) and bench.demand() == {}
    bench.end(run, Outcome.EVICTED)
    assert isinstance(again := bench.to_startd[-1], Activate) and again.run.attempt == 2


def test_a_failed_setup_is_tried_three_times_and_uses_no_retry(bench):
    job = bench.submit()
    for _ in range(3):
        assert job.status == Status.IDLE
        bench.end(bench.offer(), Outcome.FAILED, failure=SETUP_FAILED)
        bench.advance(1.5)
    assert (job.status, job.ad.get_int("NumJobCompletions", 0)) == (Status.HELD, 0)
    assert "no licence server" in job.ad.get_str("HoldReason")
    assert (job.ad.get_str("FailurePhase"), job.ad.get_str("FailureBlame")) == ("setup", "machine")


def test_a_machine_is_blamed_once_its_failed_job_succeeds_elsewhere(bench):
    bench.submit()
    bench.end(bench.offer("one"), Outcome.FAILED, failure=SETUP_FAILED)
    bench.advance(1)
    bench.end(bench.start("two"), startd="two")
    assert [one for one in bench.to_collector if isinstance(one, Blame)] == [
        Blame("one", "1.0", "no licence server", seconds_ago=1)
    ]
    assert "FailurePhase" not in bench.history()[0].ad


def test_retry_request_memory_climbs_its_steps_and_then_holds(bench):
    job = bench.submit(RequestMemory="100", RetryRequestMemory="{200, 400}")
    requests = []
    while job.status == Status.IDLE:
        requests.append(job.ad.get_int("RequestMemory"))
        bench.end(bench.start(), Outcome.FAILED, failure=Failure("run", "job", "too big", 34, 102))
    assert (requests, job.ad.get_int("HoldReasonCode")) == ([100, 200, 400], 34)


def test_an_edit_reaches_a_running_jobs_policy_at_once(bench):
    job = bench.submit(PeriodicHold="Enough =?= true")
    bench.start()
    bench.edit(Enough="true")
    assert job.status == Status.HELD and bench.events[-2:] == [Event.EVICT, Event.HOLD]


def test_periodic_release_leaves_what_a_person_held(bench):
    job = bench.submit(PeriodicRelease="true")
    bench.act("hold")
    bench.advance(61)
    assert job.status == Status.HELD


def test_a_deferred_job_asks_for_no_slot_early_and_is_held_when_it_misses_its_window(bench):
    job = bench.submit(DeferralTime="QDate + 1000", DeferralWindow="10")
    assert bench.demand() == {}
    bench.advance(701)
    assert list(bench.demand().values()) == [1]
    bench.advance(311)
    assert job.ad.get_int("HoldReasonCode") == HoldCode.MISSED_DEFERRAL


def test_a_match_macro_is_filled_in_and_one_without_a_value_holds_the_job(bench):
    job = bench.submit([{"Arguments": '"$$(Nothing)"'}, {}], Arguments='"$$(OpSys) $$([2*3]) $$(No:x)"')
    assert bench.offer().job_ad["Arguments"] == '"LINUX 6 x"'
    assert job.status == Status.HELD and "Nothing" in job.ad.get_str("HoldReason")


def test_a_job_left_in_the_queue_goes_only_by_force(bench):
    job = bench.submit(LeaveJobInQueue="true")
    bench.end(bench.start())
    bench.act("remove")
    assert job.queued and Event.ABORT not in bench.events
    bench.act("remove-force")
    assert len(bench.history()) == 1


def test_removing_a_job_removes_those_of_its_owner_that_it_names(bench):
    bench.submit(OtherJobRemoveRequirements='"DAGManJobId =?= 1"', Leader="true")
    node, other = bench.submit(DAGManJobId="1"), bench.submit()
    bench.edit(PeriodicRemove="Leader")
    assert (node.status, other.status) == (Status.REMOVED, Status.IDLE)


def test_nobody_changes_anothers_job_or_what_the_schedd_keeps(bench):
    job = bench.submit([{"Owner": '"root"'}], User='"root@example.org"')
    assert (job.ad.get_str("Owner"), job.ad.get_str("User")) == ("ana", "ana@example.org")
    assert bench.act("remove", BO) == bench.edit(BO, Note="1") == {"denied": 1}
    with pytest.raises(KunturError, match="Owner cannot be edited"):
        bench.edit(Owner='"bo"')


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({"Rank": "1 +"}, "Rank is not a valid"),
        ({"two words": "1"}, "not an attribute name"),
        ({"JobStatus": "2"}, "JobStatus"),
        ({"JobUniverse": "13"}, "universe 13"),
        ({"CronMonth": "2", "CronDayOfMonth": "30"}, "never comes"),
    ],
)
def test_a_faulty_submission_queues_nothing(bench, attributes, said):
    with pytest.raises(KunturError, match=said):
        bench.submit(**attributes)
    assert not bench.core.queue.clusters and not bench.store.load().jobs


def test_a_submission_over_a_limit_names_the_knob(tmp_path):
    bench = Bench(tmp_path, "MAX_JOBS_PER_OWNER = 3")
    bench.submit([{}, {}])
    with pytest.raises(KunturError, match="MAX_JOBS_PER_OWNER = 3"):
        bench.submit([{}, {}])


def test_the_history_keeps_its_newest_jobs_and_no_cluster_id_returns(tmp_path):
    bench = Bench(tmp_path, "MAX_HISTORY_JOBS = 2")
    for _ in range(5):
        bench.submit()
        bench.act("remove")
    bench.restart()
    assert [row.cluster for row in bench.history()] == [4, 5]
    assert (bench.store.clusters_of_submission("ana", "key 5"), bench.submit().cluster.id) == ([(5, 1)], 6)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"CronMinute": '"*/15"'}, "2027-01-15 10:15"),
        ({"CronMinute": "0", "CronHour": '"3,9"'}, "2027-01-16 03:00"),
        ({"CronMinute": "0", "CronHour": "0", "CronDayOfWeek": "7"}, "2027-01-17 00:00"),
        (
            {"CronMinute": "0", "CronHour": "0", "CronDayOfWeek": "3", "CronDayOfMonth": "18"},
            "2027-01-18 00:00",
        ),
        ({"CronMinute": "0", "CronHour": "0", "CronMonth": "2", "CronDayOfMonth": "29"}, "2028-02-29 00:00"),
    ],
)
def test_cron_finds_the_next_time(fields, expected):
    after = datetime(2027, 1, 15, 10, 0).timestamp()
    assert datetime.fromtimestamp(cron.next_time(ClassAd(fields), after)) == datetime.fromisoformat(expected)
