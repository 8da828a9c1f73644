"""condor_q's reports on matching, from files of ads."""

import re

import pytest
from tools.fixtures import carved, job, machine


@pytest.fixture
def analyze(shell):
    big, arm = machine("big", cpus=64, Cpus=0), machine("arm", Arch="aarch64", start='TARGET.Owner != "ana"')
    shell.save("slots.ads", big, carved("big", cpus=64), arm)
    return lambda ads, *words: shell.q(ads, "-slotads", "slots.ads", *words)


def steps(report):
    return {text: int(count) for count, text in re.findall(r"^\[\d+\] +(\d+)  (.*)$", report, re.M)}


def test_each_clause_is_counted_and_those_that_clash_are_named(analyze):
    report = analyze([job(wants='TARGET.Arch == "aarch64"', RequestCpus=32)], "-better-analyze")
    assert steps(report) == {
        'TARGET.Arch == "aarch64"': 1,
        "TARGET.Memory >= RequestMemory": 2,
        "TARGET.Cpus >= RequestCpus": 1,
        "[0] && [2]": 0,
    }
    assert "    RequestMemory = 1024 (mb)\n" in report
    assert "2 slots are rejected by your job's requirements" in report


def test_a_full_machine_is_willing_but_has_no_room(analyze):
    report = analyze([job()], "-analyze")
    assert "1 slots reject your job because of their own requirements" in report
    assert "1 slots match and are willing to run your job\n      0 of those have room" in report


def test_jobs_that_differ_in_what_machines_read_get_their_own_verdicts(analyze):
    table = analyze([job(1), job(2, Owner="beto")], "-analyze:summary").splitlines()[-2:]
    assert [line.split() for line in table] == [
        ["1.0", "2", "1", "1", "0", "ana"],
        ["2.0", "2", "0", "1", "1", "beto"],
    ]


def test_a_held_job_is_given_its_reason(analyze):
    report = analyze([job(JobStatus=5, HoldReason="no moon")], "-analyze")
    assert "007.000:  Job is held.\n\nHold reason: no moon" in report


def test_the_reverse_report_opens_the_machines_start(analyze):
    report = analyze([job(1), job(2, Owner="beto")], "-better-analyze:reverse", "-machine", "arm")
    assert steps(report) == {'TARGET.Owner != "ana"': 1}
    assert "1 (50.00 %) match both" in report and "slot1@big" not in report


def test_unmatchable_lists_only_the_jobs_that_could_never_run(analyze):
    assert analyze([job(1), job(2, RequestCpus=99)], "-unmatchable", "-af", "ClusterId") == "2\n"
    assert analyze([job(1)], "-unmatchable", "-af", "ClusterId") == ""
