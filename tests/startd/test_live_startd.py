"""The startd as a process, in a real pool."""

import signal

import pytest
from pool import Pool, until

from kuntur.classad import ClassAd
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint
from kuntur.config import load_config
from kuntur.errors import KunturError

STARTED, EVICTED = 1, 4
SLEEPER = "executable = /bin/sleep\narguments = 900\ntransfer_executable = false\nlog = job.log\nqueue"


@pytest.fixture
def pool(tmp_path):
    with Pool(tmp_path, "NUM_CPUS = 2\nMAXJOBRETIREMENTTIME = 3600") as started:
        yield started


def startd(pool):
    return Endpoint(load_config(environ=pool.env), "STARTD")


def count(pool, event):
    return [code for code, _ in pool.events("job.log")].count(event)


def reconfigure(pool, knobs):
    pool.config.write_text(f"{pool.config.read_text()}{knobs}\n")
    pool.master.send_signal(signal.SIGHUP)


def test_an_administrator_looks_in_vacates_and_drains(pool):
    pool.submit(SLEEPER)
    until(lambda: count(pool, STARTED) == 1, "the job to start")
    (busy,) = startd(pool).call("slots", constraint='Activity == "Busy"', attributes=["jobid", "SlotWeight"])
    assert busy == {"JobId": '"1.0"', "SlotWeight": "Cpus", "Cpus": "1"}

    assert startd(pool).call("vacate", how="fast") == {"claims": 1}
    until(lambda: count(pool, STARTED) == 2, "the job to start again")

    relay = Collector(load_config(environ=pool.env)).relay
    request = relay("STARTD", "", "drain", how="quick", reason="a new disk")
    shown = ("condor_status", "-af", "State", "Activity", "DrainReason")
    until(lambda: pool.out(*shown) == "Drained Idle a new disk", "the drain to end")
    assert (count(pool, STARTED), count(pool, EVICTED)) == (2, 2)
    with pytest.raises(KunturError, match="malformed request"):
        relay("STARTD", "", "drain", how="sideways")
    relay("STARTD", "", "cancel_drain", **request)
    until(lambda: count(pool, STARTED) == 3, "the job to start once more")


def test_a_reconfig_is_taken_whole_or_not_at_all(pool):
    def shade():
        return ClassAd(startd(pool).call("slots")[0]).get_str("Shade")

    log = pool.home / "log" / "StartLog"
    reconfigure(pool, 'Shade = "red"\nSTARTD_ATTRS = Shade\nNUM_SLOTS = 3')
    until(lambda: "keeping the old configuration" in log.read_text(), "the refusal")
    assert f"{pool.config}:" in log.read_text() and "leaves a slot no Cpus" in log.read_text()
    assert shade() is None

    reconfigure(pool, "NUM_SLOTS = 2")
    until(lambda: pool.out("condor_status", "-af", "Shade").split() == ["red", "red"], "two red slots")


def test_a_probe_suspends_and_continues_a_real_job(pool):
    flag = pool.work / "busy"
    probe = pool.write("probe", f'#!/bin/sh\n[ -e {flag} ] && echo "Busy = true" || echo "Busy = false"\n')
    reconfigure(
        pool,
        f"STARTD_CRON_JOBLIST = p\nSTARTD_CRON_P_EXECUTABLE = {probe}\nSTARTD_CRON_P_PERIOD = 1\n"
        "WANT_SUSPEND = true\nSUSPEND = Busy\nCONTINUE = !Busy",
    )
    pool.submit(SLEEPER)
    flag.touch()
    until(lambda: pool.out("condor_q", "-af", "JobStatus") == "7", "the job to be suspended")
    flag.unlink()
    until(lambda: pool.out("condor_q", "-af", "JobStatus") == "2", "the job to go on")
    assert count(pool, STARTED) == 1
