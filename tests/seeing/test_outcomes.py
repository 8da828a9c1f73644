"""Every face tells the same of a cluster, whatever the history has dropped and whatever is not made yet."""

import json

import pytest
from pool import until
from seeing.served import site_in

import kuntur
from kuntur.classad import ClassAd
from kuntur.jobs.states import state_of

NOOP = "noop_job = true\nnoop_job_exit_code = $(code)\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with site_in(tmp_path_factory.mktemp("outcomes"), MAX_HISTORY_JOBS="2") as site:
        yield site


def counted(counts):
    return {state: number for state, number in counts.items() if number}


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        ({"ExitCode": "0"}, "succeeded"),
        ({"ExitCode": "3", "JobSuccessExitCode": "3"}, "succeeded"),
        ({"ExitCode": "0", "JobSuccessExitCode": "3"}, "failed"),
        ({"ExitCode": "0", "ExitBySignal": "true"}, "failed"),
        ({}, "failed"),
    ],
)
def test_a_completed_job_has_succeeded_only_if_its_exit_code_proves_it(ending, state):
    assert state_of(ClassAd({"JobStatus": "4"} | ending)) == state


def test_kuntur_run_names_a_failure_that_the_history_has_dropped(site):
    site.user.write("six.sub", f"executable = /bin/true\n{NOOP}queue code in (0 7 8 0 0 0)\n")
    done = site.user.run("kuntur", "run", "six.sub")
    assert done.returncode == 1 and ".1 failed with exit code 7" in done.stdout
    assert "record of its own for 1 more" in done.stdout and "2 of 6 job(s) did not succeed" in done.stdout


def test_the_api_the_report_the_page_and_why_count_it_too(site):
    pool = kuntur.connect(site.user.home)
    batch = pool.submit(f"executable = /bin/true\n{NOOP}queue code in (7 0 0 0 0 0)\n")
    (cluster,), expected = batch.clusters, {"succeeded": 5, "failed": 1}
    with pytest.raises(kuntur.JobFailed) as raised:
        batch.results(60)
    assert (raised.value.job.id, raised.value.job.exit_code) == (f"{cluster}.0", 7)
    assert counted(batch.counts()) == counted(site.get(f"batches/{cluster}")["counts"]) == expected

    pool.submit(executable="/bin/true", noop_job=True, count=3).results(60)

    assert pool.history(f"ClusterId == {cluster}") == []
    report = json.loads(site.user.out("kuntur", "report", "--json", str(cluster)))
    assert (report["total"], counted(report["counts"]), report["examined"]) == (6, expected, 0)
    assert "6 jobs: 5 succeeded, 1 failed" in site.user.out("kuntur", "why", str(cluster))


def test_unmade_jobs_are_steered_by_id_and_shown_though_none_is_made(site):
    cluster = site.submit("max_idle = 0\nqueue 9")
    assert site.get("actions", {"action": "hold", "jobs": [f"{cluster}.7", f"{cluster}.9"]})["done"] == 1
    assert kuntur.connect(site.user.home).job(f"{cluster}.3").remove()
    site.until_batch(cluster, waiting=7, held=1, removed=1)
    listing = site.user.out("condor_q", str(cluster))
    assert f"ID: {cluster} " in listing and "7 waiting, 1 on hold" in listing
    assert site.user.out("condor_q", f"{cluster}.7", "-af", "JobStatus", "HoldReasonCode") == "5 1"
    assert site.get("actions", {"action": "remove", "batch": cluster})["done"] == 8


def test_a_late_cluster_is_in_its_log_by_the_time_that_it_is_acknowledged(site, tmp_path):
    pool, log = kuntur.connect(site.user.home), tmp_path / "log"
    for number in range(1, 11):
        pool.submit(executable="/bin/true", noop_job=True, log=log, max_idle=1)
        assert log.read_text().count("Cluster submitted") == number


def test_a_dag_fails_when_an_unmade_job_of_its_node_is_removed(site):
    site.user.write("late.sub", "executable = /bin/true\nrequirements = false\nmax_idle = 1\nqueue 50\n")
    site.user.write("late.dag", "JOB only late.sub\n")
    with site.user.start("kuntur", "run", "late.dag") as run:
        node = ("-constraint", 'DAGNodeName == "only"', "-af", "ClusterId")
        cluster = until(lambda: site.user.out("condor_q", *node), "the node's first job")
        site.user.out("condor_rm", f"{cluster}.40")
        out, _ = run.communicate(timeout=60)
    assert run.returncode == 1 and f"{cluster}.40" in out
    assert counted(site.get(f"batches/{cluster}/report")["counts"]) == {"removed": 50}


def test_a_dag_judges_a_job_by_its_success_exit_code_too(site):
    site.user.write("three.sub", f"executable = /bin/true\n{NOOP}success_exit_code = 3\nqueue\n")
    site.user.write("three.dag", 'JOB a three.sub\nVARS a code="3"\nJOB b three.sub\nVARS b code="0"\n')
    assert site.user.run("kuntur", "run", "three.dag").returncode == 1
    lines = (site.user.folder / "three.dag.rescue001").read_text().splitlines()
    assert [line for line in lines if line.startswith("DONE")] == ["DONE a"]
