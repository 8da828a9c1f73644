"""kuntur top, report and metrics, and condor_watch_q, against a live pool."""

import json
import os
import pty
import select
import termios

import pytest
from pool import until
from prometheus_client.parser import text_string_to_metric_families
from seeing.served import fetch, serving

from kuntur.insight.metrics import METRICS, PREFIX

NAME = "[red]:smile:\x1b[2J"


def samples(text):
    return {
        (each.name, *(value for label, value in sorted(each.labels.items()) if label != "name")): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }


@pytest.mark.parametrize(
    ("command", "words"), [(("kuntur", "top"), b"quit"), (("condor_watch_q",), b"Updated at")]
)
def test_a_live_view_ends_at_a_key_and_leaves_the_terminal_as_it_was(site, command, words):
    cluster = site.submit("hold = true\nqueue")
    ours, theirs = pty.openpty()
    before, seen = termios.tcgetattr(theirs), bytearray()

    def read():
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 1 << 16))
        return seen

    with site.user.start(*command, stdin=theirs, stdout=theirs) as process:
        try:
            until(lambda: words in read(), "the first frame")
            os.write(ours, b"q")
            until(lambda: read() and process.poll() is not None, "it to end")
        finally:
            process.kill()
    assert process.returncode == 0
    assert termios.tcgetattr(theirs) == before
    site.user.out("condor_rm", str(cluster))


def test_top_prints_once_into_a_pipe_and_a_name_stays_text(site):
    cluster = site.submit(f"batch_name = {NAME}\nhold = true\nqueue 3")
    screen = site.user.out("kuntur", "top")
    assert "1 machine, 0 of 4 cores in use" in screen
    assert "\x1b" not in screen
    (row,) = [line for line in screen.splitlines() if line.startswith(f"{cluster} [red]:smile:")]
    assert row.split()[-6:-1] == ["·", "·", "·", "·", "3"]
    site.user.out("condor_rm", str(cluster))


def test_watch_q_follows_a_cluster_that_materializes_late_to_its_very_end(site):
    cluster = site.submit("max_materialize = 1\nhold = true\nqueue 6")
    flags = ("-clusters", str(cluster), "-interval", "0.05", "-exit", "all,done,7")
    with site.user.start("condor_watch_q", *flags) as process:
        assert any("Total: 1 jobs" in line for line in process.stdout)
        until(lambda: site.user.run("condor_release", str(cluster)) and process.poll() is not None, "the end")
        assert "Total: 6 jobs; 6 completed" in process.stdout.read()
    assert process.returncode == 7


def test_watch_q_knows_a_job_that_was_submitted_on_hold(site):
    cluster = site.submit("requirements = false\nqueue hold in (true false)")
    done = site.user.run("condor_watch_q", "-clusters", str(cluster), "-exit", "any,held,3")
    site.user.out("condor_rm", str(cluster))
    assert done.returncode == 3
    assert "Total: 2 jobs; 1 idle, 1 held" in done.stdout


def test_watch_q_waits_for_the_last_node_of_a_dag(site):
    site.user.write("gate.sh", "#!/bin/sh\nuntil [ -e open ]; do sleep 0.1; done\n")
    dag = site.submit_dag(
        "two.dag", ["JOB a node.sub", "JOB b node.sub", "PARENT a CHILD b", "SCRIPT PRE b gate.sh"]
    )
    with site.user.start(
        "condor_watch_q", "-clusters", str(dag), "-interval", "0.05", "-exit", "all,done"
    ) as process:
        assert any("Total: 1 jobs; 1 completed" in line for line in process.stdout)
        site.user.write("open", "")
        rest = process.stdout.read()
    assert f"two.dag+{dag}" in rest
    assert "Total: 2 jobs; 2 completed" in rest


def test_watch_q_names_the_jobs_that_it_cannot_follow(site):
    cluster = site.submit("log =\nhold = true\nqueue")
    done = site.user.run("condor_watch_q", "-clusters", str(cluster))
    assert (done.returncode, done.stdout) == (0, "No jobs found, exiting...\n")
    assert f"no `log`, such as {cluster}" in done.stderr


def test_the_requests_that_a_report_gives_are_enough_when_pasted(site):
    site.user.write("grow.sh", "#!/bin/sh\nexec python -c \"b = b'x' * (100 << 20); exit($1)\"\n")
    job = "executable = grow.sh\ngetenv = true\nrequest_memory = 1GB\nrequest_cpus = 2\n"
    job += "{}\nqueue arguments in (0 4)"
    cluster = site.finished(job.format(""))

    text = site.user.out("kuntur", "report", str(cluster))

    assert "2 jobs: 1 succeeded, 1 failed" in text
    assert f"1 failed: exited with code 4\n    See: kuntur why {cluster}.1" in text
    again = site.finished(job.format(text.partition("Enough for every job so far")[2]))
    report = json.loads(site.user.out("kuntur", "report", "--json", str(again)))
    assert report["counts"]["succeeded"] == 1
    assert 100 < report["memory"]["used"]["most"] < report["memory"]["requested"]["most"] < 200
    assert report["cpus"]["requested"]["most"] == 1


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("kuntur report 99999", "neither the queue nor the history"),
        ("kuntur report 1.0", "whole cluster"),
        ("kuntur top --interval nan", "0.05 to 86400 seconds"),
        ("condor_watch_q -exit all,finished", "any,held,1"),
        ("condor_watch_q -files step.sh", "step.sh: no event can be read"),
        ("condor_watch_q -files missing.log", "missing.log: there is no such event log"),
    ],
)
def test_bad_arguments_are_explained(site, command, words):
    done = site.user.run(*command.split())
    assert done.returncode == 1
    assert words in done.stderr


def test_metrics_count_what_happens_and_tell_of_a_daemon_that_is_down(site):
    with serving(site.user, "kuntur", "metrics", "--listen", "0") as address:

        def scrape():
            return samples(fetch(address)[2].decode())

        before = scrape()
        site.finished("queue arguments in (ok fail ok)")
        after = scrape()
        gained = {key: value - before.get(key, 0) for key, value in after.items()}
        assert {key[0] for key in after} == {PREFIX + name for name in METRICS}
        assert gained["kuntur_schedd_jobs_submitted_total", "schedd"] == 3
        assert gained["kuntur_schedd_runs_started_total", "schedd"] == 3
        assert gained["kuntur_startd_jobs_started_total", "startd"] == 3
        assert gained["kuntur_schedd_jobs_ended_total", "schedd", "succeeded"] == 2
        assert gained["kuntur_schedd_jobs_ended_total", "schedd", "failed"] == 1
        relayed = samples(site.user.out("kuntur", "metrics", "--all"))
        assert [value for key, value in relayed.items() if key[0] == "kuntur_up"] == [1] * 5

        site.user.out("condor_off", "-daemon", "negotiator")
        until(lambda: scrape()["kuntur_up", "negotiator"] == 0, "it to be seen down")
        assert scrape()["kuntur_up", "schedd"] == 1
        site.user.out("condor_on", "-daemon", "negotiator")
