"""HTCondor's configuration and folders are not Kuntur's to change."""

import fcntl
import os

import pytest
from operating.rig import files_of, machine, refusal

from kuntur.cli import pool_settings
from kuntur.config import Config, load_config, loading
from kuntur.daemon import ownership, spool_format
from kuntur.errors import KunturError

BANNER = "01/01/27 10:00:00 ** condor_master (CONDOR_MASTER) STARTING UP\n"


def folders(home, name, text=""):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(text)
    return Config.from_text(f"LOCAL_DIR = {home}\nLOCK = {home}/lock\n", "MASTER")


@pytest.mark.parametrize(
    ("name", "knob"),
    [
        ("execute/dir_4242/result", "EXECUTE"),
        ("execute/slot1_12/scratch", "EXECUTE"),
        ("log/.startd_address", "LOG"),
        ("log/MasterLog", "LOG"),
        ("lock/procd_pipe", "LOCK"),
    ],
)
def test_htcondors_folders_are_refused_until_they_are_taken_over(tmp_path, name, knob):
    config = folders(tmp_path, name, BANNER)
    with pytest.raises(KunturError, match=f"(?s){knob} is .* looks like HTCondor's.*--take-over"):
        ownership.check_folders(config)
    assert not (tmp_path / "spool").exists()
    ownership.take_over(config)
    ownership.check_folders(config)
    assert spool_format.check_format(str(tmp_path / "spool")) and (tmp_path / name).read_text() == BANNER


@pytest.mark.parametrize("name", ["job_queue.log", "spool_version"])
def test_htcondors_spool_is_not_even_taken_over(tmp_path, name):
    config = folders(tmp_path, f"spool/{name}", "minimum compatible spool version 1\n")
    for act in (ownership.check_folders, ownership.take_over):
        with pytest.raises(KunturError, match="may be HTCondor's"):
            act(config)
    assert os.listdir(tmp_path / "spool") == [name]


def test_a_configuration_that_was_merely_found_is_written_to_only_when_told(tmp_path, monkeypatch):
    root = tmp_path / "condor_config"
    root.write_text(f"LOCAL_DIR = {tmp_path}\nLOCAL_CONFIG_DIR = {tmp_path}/config.d\nUSER_CONFIG_FILE =\n")
    monkeypatch.setattr(loading, "SYSTEM_FILES", (str(root),))
    for name in ("CONDOR_CONFIG", "KUNTUR_HOME"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(KunturError, match=r"(?s)may be HTCondor's.*--take-over"):
        pool_settings.write_settings(load_config(), "kuntur join", {"CONDOR_HOST": "head"})
    with pytest.raises(KunturError, match="may be HTCondor's"):
        pool_settings.add_to_list(load_config(), "flock.conf", "FLOCK_TO", "head")
    assert os.listdir(tmp_path) == ["condor_config"]

    config = pool_settings.chosen_config(system=False, take_over=True)
    assert pool_settings.write_settings(config, "kuntur join", {"CONDOR_HOST": "head"}).get("CONDOR_HOST")


def test_no_command_writes_in_htcondors_folders_or_beside_its_running_master(tmp_path):
    pool = machine(tmp_path, knobs="LOCK = $(LOCAL_DIR)/lock")
    folders(pool.home, "log/MasterLog", BANNER)
    folders(pool.home, "lock/InstanceLock")
    before = files_of(pool.home)
    for command in (["condor_master", "-f"], ["kuntur", "up"], ["kuntur", "restore", "--replace", __file__]):
        assert "looks like HTCondor's" in refusal(pool, *command)
    with (pool.home / "lock/InstanceLock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert "another master is running" in refusal(pool, "kuntur", "up", "--take-over")
    assert files_of(pool.home) == before
