"""condor_userprio against a real collector and negotiator."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import forkserver
import pytest
from pool import free_port, until

from kuntur.negotiator.store import FILE_NAME

USERPRIO = str(Path(sys.executable).with_name("condor_userprio"))
GROUPS = "GROUP_NAMES = art\nGROUP_QUOTA_art = 3\n"


class Central:
    def __init__(self, home):
        self.home, self.daemons, self.port = home, {}, free_port()
        self.env = os.environ | {"CONDOR_CONFIG": str(home / "config"), "TZ": "UTC"}
        for folder in ("log", "spool", "lock"):
            (home / folder).mkdir()
        self.configure(GROUPS)

    def configure(self, knobs):
        base = f"LOCAL_DIR = {self.home}\nLOCK = {self.home}/lock\nCOLLECTOR_HOST = 127.0.0.1:{self.port}\n"
        (self.home / "config").write_text(base + knobs)

    def spawn(self, name):
        command = [sys.executable, "-m", f"kuntur.{name}"]
        self.daemons[name] = subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)
        return self.daemons[name]

    def start(self, *names):
        for name in names:
            self.spawn(name)
        until(lambda: self.run().returncode == 0, "the negotiator")

    def kill(self, name):
        self.daemons[name].kill()
        self.daemons.pop(name).communicate()

    def run(self, *words):
        return forkserver.run([USERPRIO, *words], env=self.env, text=True)

    def out(self, *words):
        done = self.run(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def central(tmp_path_factory):
    central = Central(tmp_path_factory.mktemp("central"))
    try:
        central.start("collector", "negotiator")
        yield central
    finally:
        for name in list(central.daemons):
            central.kill(name)


def test_an_acknowledged_change_survives_a_crash(central):
    said = central.out("-setfactor", "alice@site", "50", "-setceiling", "alice@site", "7")
    assert (
        said
        == "The priority factor of alice@site was set to 50.000000\nThe ceiling of alice@site was set to 7\n"
    )
    central.kill("negotiator")
    central.start("negotiator")
    assert central.out("alice@site", "-af", "PriorityFactor", "Ceiling") == "50.0 7\n"
    central.out("-delete", "alice@site")
    central.kill("negotiator")
    central.start("negotiator")
    assert "alice" not in central.out("-allusers")


def test_a_change_that_cannot_be_stored_is_refused_and_taken_back(central):
    central.out("-setfactor", "bob@site", "20")
    store = central.home / "spool" / FILE_NAME
    away = store.rename(central.home / "away")
    refused = central.run("-setfactor", "bob@site", "30")
    away.rename(store)
    assert refused.returncode == 1 and "cannot write the accounts" in refused.stderr
    assert central.out("bob@site", "-af", "PriorityFactor") == "20.0\n"


def test_resetting_the_usage_keeps_the_priority(central):
    central.out("-setaccum", "carol@site", "7200", "-setprio", "carol@site", "1000")
    assert central.out("carol@site", "-af", "WeightedAccumulatedUsage") == "7200.0\n"
    central.out("-resetall")
    assert central.out("carol@site", "-af", "WeightedAccumulatedUsage", "Priority > 990000") == "0.0 true\n"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-setfactor alice 5", "not a submitter's full name"),
        ("-setfactor art 5", "art is a group"),
        ("-setfactor alice@site 0.5", "cannot be a priority factor"),
        ("-setfactor alice@site nan", "needs a number"),
        ("-setceiling alice@site", "needs a submitter and a whole number"),
        ("-resetusage nobody@site", "no account named"),
        ("-activefrom 13 1 2026", "not a date"),
        ("-constraint 1+", "1+"),
        ("-groupid", "does not support -groupid"),
    ],
)
def test_bad_input_is_refused_with_its_cause(central, words, complaint):
    done = central.run(*words.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert complaint in done.stderr and "Traceback" not in done.stderr


def test_an_impossible_policy_is_named_and_the_last_good_one_stays(central):
    central.configure("GROUP_NAMES = art, lab.a\n")
    central.daemons["negotiator"].send_signal(signal.SIGHUP)
    log = central.home / "log" / "NegotiatorLog"
    until(lambda: "config:4: the group lab.a has no parent" in log.read_text(), "the complaint")
    assert central.out("art", "-af", "ConfigQuota") == "3.0\n"

    central.kill("negotiator")
    refusing = central.spawn("negotiator")
    assert "lab.a has no parent" in refusing.communicate(timeout=60)[1]
    assert refusing.returncode != 0
    central.configure(GROUPS)
    central.start("negotiator")


def test_what_long_prints_reads_back_as_the_same_table(central, tmp_path):
    central.out("-setfactor", "art.dave@site", "10")
    for flags in (["-long"], ["-long", "-legacy"]):
        (tmp_path / "ads").write_text(central.out(*flags))
        table = central.out("-inputfile", str(tmp_path / "ads"), "-allusers", "-flat").splitlines()
        assert [line.split()[1:3] for line in table if line.startswith("art.dave")] == [["5.00", "10.00"]]


ACCOUNTS = """[
{"Name": "art", "IsAccountingGroup": true, "ConfigQuota": 3, "SurplusPolicy": "byquota",
 "PriorityFactor": 1000, "Priority": 500,
 "WeightedResourcesUsed": 2, "WeightedAccumulatedUsage": 7200, "Requested": 5,
 "LastUsageTime": 1798183860, "LastUpdate": 1798183860},
{"Name": "art.carol@localhost", "AccountingGroup": "art", "Priority": 500.22, "PriorityFactor": 1000,
 "WeightedResourcesUsed": 2, "WeightedAccumulatedUsage": 7200, "Ceiling": 7,
 "LastUsageTime": 1798180000, "LastUpdate": 1798183860},
{"Name": "gone@localhost", "AccountingGroup": "<none>", "LastUsageTime": 5, "LastUpdate": 1798183860}
]"""


def test_the_table_has_members_under_their_groups_and_only_the_active(central, tmp_path):
    (tmp_path / "ads").write_text(ACCOUNTS)
    table = central.out("-inputfile", str(tmp_path / "ads"), "-priority", "-surplus")
    assert [line.rstrip() for line in table.splitlines()] == [
        "Last Priority Update: 12/25 07:31",
        "Group                Use    Effective     Real   Priority",
        "  User Name        Surplus   Priority   Priority  Factor",
        "------------------ ------- ------------ -------- ---------",
        "art                ByQuota                  0.50   1000.00",
        "  carol@localhost                500.22     0.50   1000.00",
        "------------------ ------- ------------ -------- ---------",
        "Number of users: 1",
    ]
    usual = central.out("-inputfile", str(tmp_path / "ads")).splitlines()
    assert usual[5].split() == ["carol@localhost", "500.22", "1000.00", "2", "2.00", "0+01:04", "7.00"]
