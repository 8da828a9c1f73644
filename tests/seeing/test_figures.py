"""What is worked out from ads, samples and logs alone."""

from collections import Counter

import pytest
from rich.console import Console

from kuntur.classad import ClassAd
from kuntur.cli.views.dashboard import Snapshot, dashboard
from kuntur.cli.views.figures import apportion
from kuntur.cli.views.watching import Look, frame
from kuntur.dagman.ledger import Ledger
from kuntur.dagman.reader import read_dag
from kuntur.errors import KunturError
from kuntur.eventlog import LogEntry
from kuntur.insight import drawing
from kuntur.insight.job import timeline
from kuntur.insight.output import end_of_file
from kuntur.insight.report import Tally
from kuntur.insight.tracking import Tracker
from kuntur.schedd.activity import SAMPLES_KEPT, Activity, Sample


def ad(**values):
    job = ClassAd()
    for name, value in ({"QDate": 100, "ClusterId": 1, "ProcId": 0} | values).items():
        job.set(name, value)
    return job


def spans(now, **values):
    return [(span["phase"], span["seconds"]) for span in timeline(ad(**values), now)]


def test_a_timeline_reaches_from_the_submission_to_now():
    started = {"JobStartDate": 110, "JobCurrentStartDate": 150, "NumShadowStarts": 2}
    before = [("waiting", 10), ("earlier runs", 40)]
    assert spans(130, JobStatus=1) == [("waiting", 30)]
    assert spans(130, JobStatus=5, EnteredCurrentStatus=100) == [("held", 30)]
    assert spans(160, JobStatus=2, **started) == [*before, ("stage-in", 10)]
    started |= {
        "JobCurrentStartExecutingDate": 154,
        "ActivationPhases": "stage-in=1.00 setup=3.00 odd=1 run=nan",
    }
    phases = [*before, ("stage-in", 1), ("setup", 3), ("run", 6)]
    assert spans(160, JobStatus=2, **started) == phases
    assert spans(200, JobStatus=1, LastRemoteWallClockTime=10, **started) == [*phases, ("waiting", 40)]


def summary(*jobs):
    tally = Tally(1000)
    for job in jobs:
        tally.add(ad(**{"JobStatus": 4, "JobStartDate": 110, "RequestMemory": 4096, "RequestCpus": 8} | job))
    return tally.summary()


def test_the_advice_covers_the_hungriest_job_with_a_margin():
    found = summary(*({"MemoryUsage": 100 * n, "CpusUsage": 0.205 * n} for n in range(1, 11)))
    assert found["memory"]["used"] == {"jobs": 10, "median": 500, "p90": 900, "most": 1000}
    assert (found["memory"]["enough"], found["cpus"]["enough"]) == (1120, 2)


def test_a_job_that_was_stopped_for_memory_is_not_taken_to_have_shown_its_peak():
    stopped = {"JobStatus": 5, "HoldReasonCode": 34, "HoldReasonSubCode": 102, "MemoryUsage": 4100}
    memory = summary({"MemoryUsage": 50}, stopped)["memory"]
    assert (memory["enough"], memory["stopped"]) == (8224, 1)


def test_a_moment_of_cpu_is_no_reason_for_more_cores():
    quick = {"RemoteUserCpu": 0.001, "RemoteSysCpu": 0.002, "CpusUsage": 19.0}  # as release 0.1 recorded it
    assert summary(quick)["cpus"]["enough"] == 1
    assert summary(quick, {"RemoteUserCpu": 120.0, "CpusUsage": 1.9})["cpus"]["enough"] == 2


def test_no_advice_is_given_without_a_measurement():
    found = summary({"MemoryUsage": 0})
    assert (found["memory"]["enough"], found["cpus"]["enough"]) == (None, None)


def test_failures_are_grouped_by_cause_and_not_by_wording():
    holds = [{"JobStatus": 5, "HoldReasonCode": 13, "HoldReason": f"no file {n}"} for n in range(3)]
    found = summary({"ExitCode": 1}, *holds, {"ExitCode": 7, "JobSuccessExitCode": 7})
    assert [(cause["jobs"], cause["text"]) for cause in found["causes"]] == [
        (3, "no file 0"),
        (1, "exited with code 1"),
    ]


def test_another_users_job_cannot_have_our_files_shown():
    with pytest.raises(KunturError, match="only somebody-else"):
        end_of_file(ad(Owner="somebody-else", Out=__file__), "Out", 100)
    with pytest.raises(KunturError, match="only somebody-else"):
        drawing.draw(ad(Owner="somebody-else"))


def test_a_sample_holds_until_the_next_and_a_day_of_them_stays_bounded():
    def at(second, running):
        return Sample(second, running, 0, 0, 0, 0, 0)

    activity = Activity()
    for second, running in ((15, 0), (22, 3), (27, 5), (51, 1)):
        activity.keep(at(second, running))
    assert [each and each.running for each in activity.series(at(65, 2), 10, 7)] == [None, 0, 5, 5, 5, 1, 2]

    for second in range(100, 86_400, 2):
        activity.keep(at(second, second))
    assert all(activity.series(at(86_400, 0), 720, 120))
    oldest = next(filter(None, activity.series(at(86_400, 0), 2, 2 * SAMPLES_KEPT)))
    assert oldest.steady == 86_400 - 2 * SAMPLES_KEPT


def drawn(lines):
    return drawing.draw_ledger(
        Ledger(read_dag(["d"], read=lambda _: "\n".join(lines)), always_run_post=False)
    )


def test_a_wide_or_deep_dag_is_merged_into_few_boxes():
    names = [f"n{number}" for number in range(5000)]
    nodes = [f"JOB {name} s" for name in names]
    wide = drawn([*nodes, f"PARENT {' '.join(names[:5])} CHILD {' '.join(names[5:])}"])
    assert [(node["layer"], node["nodes"]) for node in wide["nodes"]] == [*[(0, 1)] * 5, (1, 4995)]
    assert wide["edges"] == [(parent, 5) for parent in range(5)]

    deep = drawn([*nodes, *(f"PARENT n{number} CHILD n{number + 1}" for number in range(4999))])
    assert len(deep["nodes"]) == drawing.MOST_COLUMNS + 1
    assert sum(node["nodes"] for node in deep["nodes"]) == 5000


def test_watch_q_lays_out_every_state_and_lets_finished_rows_decay():
    tracker = Tracker()
    stories = [[0, 1, 5], [0, 1], [0, 1, 10], [0, 12, 4], [0, 9], [0], [0, 1, 40], [0, 12, 13]]
    for cluster, proc, story in [*((1, *each) for each in enumerate(stories)), (2, 0, [0, 1, 5])]:
        for code in story:
            text = f"{code:03} ({cluster}.{proc}.0) 2020-01-01 00:00:00 Started transferring output files"
            tracker.on_entry("log", LogEntry(text))
    switches = Counter(dict.fromkeys(("table", "row-progress", "summary"), True))

    assert frame([*tracker.clusters.values()], {1: "sweep"}, Look(switches), 87, None).splitlines() == [
        "BATCH  REMOVED  HELD  SUSPENDED  IDLE  RUN  OUTPUT  DONE  TOTAL  JOB_IDS",
        "sweep        1     1          1     2    1       1     1      8  1.1 ... 1.7 [-=>#!!!]",
        "",
        "Total: 9 jobs; 2 completed, 1 removed, 2 idle, 2 running, 1 held, 1 suspended",
    ]


def test_a_bar_is_filled_exactly_and_shows_one_failure_in_a_million():
    assert apportion([1_000_000, 1, 0], 20) == [19, 1, 0]


@pytest.mark.parametrize(("width", "height"), [(60, 16), (80, 24), (200, 60)])
def test_top_fills_the_terminal_exactly_however_large_the_pool(width, height):
    jobs = {"running": 12_345, "idle": 1_000_000, "held": 3}
    counts = jobs | {"succeeded": 5, "failed": 1, "waiting": 0}
    use = {"used": 1, "total": 64}
    batch = {
        "id": 1,
        "name": "n" * 500,
        "owner": "o",
        "queued": True,
        "submitted": 1,
        "total": 9,
        "counts": counts,
    }
    user = jobs | {"name": "u", "cores": 1, "cores_due": 1, "priority": None}
    machine = {"name": "m", "state": "busy", "cpus": use, "memory": use, "gpus": use, "load": None}
    activity = {"time": 1e9, "step": 10, "jobs": jobs, "ended_last_minute": 0, "series": []}
    seen = Snapshot(
        "s", activity, {"total": 999, "batches": [batch] * 99}, [user] * 99, [machine] * 99, "", ""
    )

    assert len(Console(width=width).render_lines(dashboard(seen, width, height))) == height
