"""Every event and every metric in the manual occurs, and no odd request ends a daemon."""

import time
from collections import Counter
from random import Random

import psutil
import pytest
from faults.odd_requests import send_odd_requests
from federation.test_grid import DOWN, Home
from pool import Pool, until
from prometheus_client.parser import text_string_to_metric_families
from schedd.test_run_events import resume

from kuntur.config import load_config
from kuntur.eventlog import Event, LogReader
from kuntur.insight.metrics import METRICS, PREFIX, Scrape, own_daemons
from kuntur.wire.messages.runs import Failure, Outcome, Paused, Progress, Question

DAEMONS = ("master", "collector", "negotiator", "schedd", "startd")
WAITS = '#!/bin/sh\ntouch "$1/${2:-started}"\nwhile [ -d "$1" ] && [ ! -e "$1/go" ]; do sleep 0.05; done\n'
MIB = 1 << 20


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    knobs = "NUM_CPUS = 3\nMEMORY = 3072\nDAGMAN_CHECK_QUEUE_INTERVAL = 0.1\n"
    with Pool(tmp_path_factory.mktemp("pool"), knobs) as started:
        started.write("waits.sh", WAITS)
        yield started


def scrape(pool):
    """By (metric, daemon) or (metric, daemon, further label)."""
    text = Scrape.of(own_daemons(load_config(environ=pool.env))).text().decode()
    return {
        (each.name.removeprefix(PREFIX), each.labels["daemon"], *further): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
        for further in [[value for label, value in each.labels.items() if label not in ("daemon", "name")]]
    }


def test_every_metric_has_its_right_value(pool):
    pool.submit(
        "executable = /bin/sh\narguments = \"-c 'exit $(code)'\"\nlog = ends.log\nqueue code in 0 0 1"
    )
    pool.wait("ends.log")
    idle = pool.submit("executable = /bin/true\nrequest_cpus = 100\nqueue 7")
    pool.run("condor_hold", f"{idle}.0", f"{idle}.1")
    pool.run("condor_rm", f"{idle}.2")
    before = until(
        lambda: (found := scrape(pool))["startd_slots", "startd", "Claimed"] == 0 and found, "free slots"
    )
    pool.submit(
        f"executable = waits.sh\narguments = {pool.work}\nrequest_cpus = 2\nrequest_memory = 1024\nqueue"
    )
    matches = before["negotiator_matches_total", "negotiator"]
    expected = {
        **{("up", daemon): 1 for daemon in DAEMONS},
        **{("master_daemon_ready", "master", child): 1 for child in DAEMONS[1:]},
        **{("master_daemon_starts_total", "master", child): 1 for child in DAEMONS[1:]},
        **{("collector_ads", "collector", kind): 1 for kind in ("DaemonMaster", "Scheduler", "Negotiator")},
        ("collector_ads", "collector", "Machine"): 2,
        ("collector_links", "collector"): 4,
        ("negotiator_matches_total", "negotiator"): matches + 1,
        ("negotiator_open_offers", "negotiator"): 0,
        ("negotiator_waiting_jobs", "negotiator"): 4,
        ("negotiator_waiting_submitters", "negotiator"): 1,
        ("schedd_jobs", "schedd", "idle"): 4,
        ("schedd_jobs", "schedd", "running"): 1,
        ("schedd_jobs", "schedd", "held"): 2,
        ("schedd_jobs_submitted_total", "schedd"): 11,
        ("schedd_runs_started_total", "schedd"): 4,
        ("schedd_holds_total", "schedd"): 2,
        ("schedd_jobs_ended_total", "schedd", "succeeded"): 2,
        ("schedd_jobs_ended_total", "schedd", "failed"): 1,
        ("schedd_jobs_ended_total", "schedd", "removed"): 1,
        ("schedd_machine_links", "schedd"): 1,
        ("startd_slots", "startd", "Claimed"): 1,
        ("startd_slots", "startd", "Unclaimed"): 1,
        ("startd_slots", "startd", "Drained"): 0,
        ("startd_cores", "startd", "Claimed"): 2,
        ("startd_cores", "startd", "Unclaimed"): 1,
        ("startd_memory_bytes", "startd", "Claimed"): 1024 * MIB,
        ("startd_memory_bytes", "startd", "Unclaimed"): 2048 * MIB,
        ("startd_jobs_started_total", "startd"): 4,
    }
    deadline = time.monotonic() + 60
    until(
        lambda: expected.items() <= scrape(pool).items() or time.monotonic() > deadline, "the pool to settle"
    )

    found = scrape(pool)
    assert {key: found.get(key) for key in expected} == expected and 1 <= matches <= 3
    process, checked = psutil.Process(pool.pid("negotiator")), {key[0] for key in expected}
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)  # by this process's clock
    for name, value, within in [
        ("process_start_time_seconds", booted + process.create_time() - psutil.boot_time(), 30),
        ("process_cpu_seconds_total", sum(process.cpu_times()[:2]), 0.2),
        ("process_resident_memory_bytes", process.memory_info().rss, 4 * MIB),
        ("process_open_fds", process.num_fds(), 2),
    ]:
        assert found[name, "negotiator"] == pytest.approx(value, abs=within)
        checked.add(name)
    assert checked == set(METRICS)
    pool.run("condor_rm", "-all")


def events_of_a_dag(pool):
    """Its folder goes missing while a node ends."""
    flow, away = pool.work / "flow", pool.work / "away"
    pool.write(
        "flow/many.sub", "executable = /bin/true\nshould_transfer_files = YES\nmax_idle = 1\nqueue 2\n"
    )
    waits = f"executable = {pool.work}/waits.sh\narguments = {pool.work} at_work\ninitialdir = {pool.work}"
    pool.write("flow/waits.sub", f"{waits}\nqueue\n")
    pool.write(
        "flow/x.dag",
        "JOB A many.sub\nJOB B many.sub\nJOB C waits.sub\nPARENT A B CHILD C\n"
        "SCRIPT POST A /bin/true\nSCRIPT PRE B /bin/false\nPRE_SKIP B 1\n",
    )
    pool.run("env", "-C", "flow", "condor_submit_dag", "x.dag")
    until((pool.work / "at_work").exists, "the last node", every=0.05)
    flow.rename(away)
    (pool.work / "go").touch()
    node = ("-constraint", 'DAGNodeName == "C" && JobStatus == 4', "-af", "UserLogProblem")
    until(lambda: "No such file" in pool.out("condor_q", *node), "its end to wait")
    away.rename(flow)
    pool.wait("flow/x.dag.dagman.log")

    assert LogReader(f"{flow}/x.dag.dagman.log").read()[-1].exit_code == 0
    entries = LogReader(f"{flow}/x.dag.nodes.log").read()
    first = next(entry.cluster for entry in entries if entry.code == Event.CLUSTER_SUBMIT)
    story = [entry.code for entry in entries if (entry.cluster, entry.proc) == (first, 1) and entry.code != 6]
    assert story == [0, 40, 40, 1, 40, 40, 5]
    assert Counter(entry.code for entry in entries)[Event.TERMINATE] == 3
    return {entry.code for entry in entries}


def events_of_a_schedd(folder):
    home = Home(folder)
    home.submit()
    run = home.start()
    home.tell(Progress(run.claim, run.run, {"MemoryUsage": "50"}))
    home.tell(Question(run.claim, run.run, 0, "ulog", {"text": "a line"}))
    for suspended in (True, False):
        home.tell(Paused(run.claim, run.run, suspended))
    home.end(run, Outcome.FAILED, failure=Failure("stage-out", "network", "cut", retry=True), closing=True)
    home.advance(10)
    run = home.start("two")
    home.restart()
    resume(home, run, "two")
    home.advance(100)
    home.act("remove")
    home.sent()
    home.act("hold")
    home.answer("cancel", DOWN)
    home.act("release")
    home.answer("poll")
    return set(home.events)


def test_every_listed_event_is_written(pool, tmp_path):
    assert events_of_a_dag(pool) | events_of_a_schedd(tmp_path) == set(Event)


def test_no_odd_request_ends_a_daemon(pool):
    pids = [pool.pid(daemon) for daemon in DAEMONS]
    assert send_odd_requests(pool.env, Random(1), 300) > 50
    assert [pool.pid(daemon) for daemon in DAEMONS] == pids
    assert not [log.name for log in (pool.home / "log").iterdir() if b"Traceback" in log.read_bytes()]
