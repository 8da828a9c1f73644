"""The short cuts that large clusters take give what the long way gives."""

import errno

import pytest
from schedd.bench import ANA, Bench

from kuntur.classad import ClassAd, is_true, parse
from kuntur.jobs.codes import Status
from kuntur.schedd.effects import Changes, JobRow, LogFile
from kuntur.schedd.selection import Selection, SelectionRequest
from kuntur.schedd.viewer import Viewer

ODD_ONES = [
    {"RequestCpus": "2"},
    {"RequestLicence": "1"},
    {"Size": "7"},
    {"JobPrio": "5"},
    {"Urgency": "9"},
    {"JobStatus": "5"},
    {"PeriodicHold": "true"},
    {"DeferralTime": "1900000000"},
    {"AccountingGroup": '"physics"'},
]


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def placement(job):
    waits_as = job.job_class and (job.job_class.submitter, job.job_class.signature, job.order)
    return job.status, waits_as


@pytest.mark.parametrize("odd", ODD_ONES, ids=str)
def test_a_job_among_thousands_is_placed_as_it_would_be_alone(bench, odd):
    shared = {"Requirements": "Size < 9", "Size": "1", "JobPrio": "Urgency", "Urgency": "0"}
    plain, alone = bench.submit(**shared), bench.submit([odd], **shared)
    jobs = [{"Args": f'"{proc}"'} | (odd if proc % 1000 == 500 else {}) for proc in range(2400)]
    bench.submit(jobs, **shared)
    while bench.core.next_deadline(bench.now) == bench.now.steady:
        bench.settle()
    assert placement(plain) != placement(alone)
    expected = [placement(alone if proc % 1000 == 500 else plain) for proc in range(2400)]
    for _ in ("as submitted", "as recovered"):
        assert [placement(job) for job in bench.core.queue.clusters[3].jobs.values()] == expected
        bench.restart()


def test_the_most_urgent_job_of_a_large_submission_runs_first(bench):
    bench.submit([{"JobPrio": str(proc)} for proc in range(3000)])
    assert bench.offer().run.proc == 2999


@pytest.mark.parametrize(
    "constraint",
    [
        "Part % 7 == 3",
        "Part / 7 == 3",
        "Twice == 8",
        "MY.Twice > 90",
        'eval("Pa" + "rt") == 5 || eval("Part") == 6',
        'MY["Part"] == 5',
        f'Owner == "{ANA.user}" && JobStatus == 1',
        "ClusterId == 2 && ProcId < 3",
        "ClusterId == 2 || ProcId < 3",
        "Part",
        "Loop",
    ],
)
def test_a_constraint_selects_what_evaluating_it_on_each_job_would(bench, constraint):
    for _ in range(2):
        jobs = [{"Part": str(proc - 10)} if proc % 3 else {} for proc in range(60)]
        bench.submit(jobs, Part="4", Twice="Part * 2", Loop="Part > 5 ? Loop : true")
    selection, queue = (
        Selection(SelectionRequest(constraint=constraint), Viewer(lambda _: False)),
        bench.core.queue,
    )
    found = [job for one in selection.clusters(queue) for jobs in selection.walk(one, 25) for job in jobs]
    flattened = {job: ClassAd(job.ad.texts()) for job in bench.core.jobs()}
    assert found == [job for job, ad in flattened.items() if is_true(parse(constraint).evaluate(ad))]


def test_jobs_written_ahead_of_a_submission_that_never_came_are_forgotten(bench):
    kept = bench.submit()
    bench.store.commit(Changes(jobs=[JobRow(2, proc, {"ProcId": str(proc)}) for proc in range(50)]))
    bench.restart()
    assert [str(job) for job in bench.core.jobs()] == [str(kept)]
    bench.submit([{}, {}])
    bench.restart()
    assert [str(job) for job in bench.core.jobs()] == ["1.0", "2.0", "2.1"]
    assert bench.core.queue.counts[Status.IDLE] == 3


def test_a_job_is_held_for_an_unwritable_log_even_before_it_is_placed(bench):
    bench.settle = lambda: None
    jobs = bench.submit([{}] * 1500).cluster.jobs
    bench.core.on_append_failed(LogFile("ana", "/log"), errno.EACCES, "Permission denied", bench.now)
    assert {job.status for job in jobs.values()} == {Status.HELD}
