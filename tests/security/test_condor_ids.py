"""Started by root, the collector and negotiator give it up, and their helpers keep to their own files."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest
from pool import Pool, until

import kuntur.daemon.base  # with it, every function that a helper performs
from kuntur.config import Config
from kuntur.daemon import root_helper
from kuntur.daemon.unprivileged import DEFAULT_IDS, wanted_ids
from kuntur.errors import KunturError

as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root has root to give up")
KNOBS = """
MAX_COLLECTOR_LOG = 2000
COLLECTOR_DEBUG = D_COMMAND
ENABLE_PERSISTENT_CONFIG = true
PERSISTENT_CONFIG_DIR = $(LOCAL_DIR)/settings
SETTABLE_ATTRS_ADMINISTRATOR = COLOUR
COLLECTOR_CLASSAD_USER_MAP_NAMES = teams
CLASSAD_USER_MAPFILE_teams = $(LOCAL_DIR)/teams
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Its folders, and Kuntur itself, lie in a folder that only root may enter."""
    home = tmp_path_factory.mktemp("closed")
    home.chmod(0o700)
    (home / "teams").write_text("* alice physics\n")
    (home / "lib").symlink_to(Path(kuntur.__file__).parents[1])
    made = Pool(home, KNOBS, "MASTER COLLECTOR NEGOTIATOR")
    made.env["PYTHONPATH"] = str(home / "lib")
    with made:
        until(lambda: made.run("condor_userprio", check=False).returncode == 0, "the negotiator")
        yield made


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


@as_root
def test_neither_has_a_way_back_to_root(pool):
    collector, negotiator = status(pool.pid("collector")), status(pool.pid("negotiator"))
    for daemon in (collector, negotiator):
        assert daemon["Uid"] == daemon["Gid"] and daemon["Uid"] in [[str(n)] * 4 for n in DEFAULT_IDS]
        assert (daemon["Groups"], int(daemon["CapPrm"][0], 16), daemon["NoNewPrivs"]) == ([], 0, ["1"])


@as_root
def test_keys_logs_maps_and_settings_work_and_stay_roots(pool):
    assert pool.out("kuntur", "invite").startswith("kuntur1/")  # the first use of cryptography
    mapped = 'userMap("teams", "alice") == "physics"'
    assert pool.out("condor_status", "-collector", "-constraint", mapped, "-af", "MyType") == "Collector"
    pool.run("condor_config_val", "-collector", "-set", "COLOUR = red")
    with pool.config.open("a") as file:
        file.write("COLLECTOR_LOG = $(LOCAL_DIR)/new/CollectorLog\n")
    pool.run("condor_reconfig")
    assert pool.out("condor_config_val", "-collector", "COLOUR") == "red"
    until(
        lambda: pool.run("condor_status") and (pool.home / "new/CollectorLog.old").exists(),
        "a rotation",
        every=0,
    )
    assert {
        path.lstat().st_uid for name in ("spool", "log", "new") for path in (pool.home / name).rglob("*")
    } == {0}


@as_root
def test_a_daemon_whose_helper_dies_is_started_again_with_what_it_had_stored(pool):
    pool.run("condor_userprio", "-setfactor", "alice@lab", "7")
    first = pool.pid("negotiator")
    (helper,) = psutil.Process(first).children()
    helper.send_signal(signal.SIGKILL)
    assert pool.run("condor_userprio", "-setfactor", "alice@lab", "9", check=False).returncode
    until(lambda: pool.pid("negotiator") not in (None, first), "another negotiator")
    shown = until(lambda: pool.run("condor_userprio", "-all", "-allusers", check=False).stdout, "its answer")
    assert "7.00" in shown
    assert status(pool.pid("negotiator"))["Uid"] == status(pool.pid("collector"))["Uid"]


@pytest.mark.parametrize(
    ("subsystem", "function", "arguments"),
    [
        ("COLLECTOR", "wire.trust.files.read_secret", ["{0}/spool/keys/schedd.pem"]),
        ("COLLECTOR", "wire.trust.files.read_secret", ["{0}/spool/keys/../job_queue.db"]),
        ("COLLECTOR", "wire.trust.files.write_secret", ["{0}/spool/job_queue.db", ""]),
        ("COLLECTOR", "daemon.logs._open", ["{0}/log/SchedLog"]),
        ("COLLECTOR", "daemon.reconfig.read_config", ["COLLECTOR", {"COLLECTOR_LOG": "elsewhere"}]),
        ("COLLECTOR", "daemon.reconfig.read_config", ["SCHEDD"]),
        ("COLLECTOR", "wire.trust.cards.read_card", ["kuntur/127.0.0.1:9618"]),
        ("NEGOTIATOR", "wire.trust.files.read_secret", ["{0}/spool/keys/authority.pem"]),
    ],
)
def test_a_helper_refuses_what_is_not_its_daemons(tmp_path, subsystem, function, arguments):
    grants = root_helper.Grants(Config.from_text(f"LOCAL_DIR = {tmp_path}\n{KNOBS}", subsystem))
    arguments = [each.format(tmp_path) if isinstance(each, str) else each for each in arguments]
    with pytest.raises(KunturError, match="does not grant"):
        root_helper._perform(json.dumps([f"kuntur.{function}", arguments, {}]).encode(), grants)
    assert not any(tmp_path.iterdir())


@as_root
def test_condor_ids_is_two_numbers_and_zero_keeps_root():
    assert wanted_ids(Config.from_text("CONDOR_IDS = 0.0", "COLLECTOR")) == []
    assert wanted_ids(Config("COLLECTOR", {"CONDOR_IDS": "990.985"})) == [(990, 985)]
    assert wanted_ids(Config("COLLECTOR", {"CONDOR_IDS": "0.0"}))  # as `kuntur env` sets it
    with pytest.raises(KunturError, match=r"(?s)CONDOR_IDS = condor is not.*id ACCOUNT"):
        wanted_ids(Config.from_text("CONDOR_IDS = condor", "NEGOTIATOR"))
