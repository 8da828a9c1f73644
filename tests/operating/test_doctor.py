import os
import re
import time

import pytest
from operating.rig import configure, files_of, machine, ready
from pool import until

from kuntur.cli.health import machine as checks
from kuntur.cli.health.pool import PoolCheck
from kuntur.config import load_config


def findings(pool):
    """Each finding with its remedy. Free space is left out, since it is the test machine's."""
    done = pool.run("kuntur", "doctor", check=False)
    found = re.findall(r"^((?:PROBLEM|WARNING) .*)\n((?: .*\n)*)", done.stdout, re.M)
    assert done.stderr == ""
    assert all(remedy for _, remedy in found)
    assert done.returncode == any(line.startswith("PROBLEM") for line, _ in found)
    return "".join(f"{line}\n{remedy}" for line, remedy in found if "Free space" not in line)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    home = tmp_path_factory.mktemp("doctor")
    with machine(home, knobs=f"SEC_TOKEN_DIRECTORY = {home}/tokens") as pool:
        kinds = {"DaemonMaster", "Negotiator", "Scheduler", "Machine"}
        until(lambda: kinds <= set(pool.out("condor_status", "-any", "-af", "MyType").split()), "all ads")
        yield ready(pool)


def apart_from_roots_folders(text):
    """Under root, pytest's folders are closed to other users' jobs, and the doctor says so."""
    return re.sub(r"WARNING .*cannot reach EXECUTE.*\n.*\n", "", text)


def test_a_sound_pool_has_no_finding(pool):
    assert apart_from_roots_folders(findings(pool)) == ""


def test_a_daemon_that_is_off_or_cannot_start_is_named_with_the_cause(pool):
    accounts = pool.home / "spool/accounts.sqlite"
    pool.run("condor_off", "-negotiator")
    until(lambda: not pool.out("condor_status", "-negotiator", "-af", "Name"), "the negotiator to leave")
    said = findings(pool)
    assert "condor_on -daemon negotiator" in said and "no job is matched" in said

    accounts.write_text("rubbish" * 100)
    pool.run("condor_on")
    until(lambda: re.search("negotiator is down.*accounts are damaged", findings(pool)), "the cause")
    accounts.unlink()
    pool.run("condor_on")
    ready(pool)


def test_an_exposed_key_and_a_token_near_its_end_are_found(pool):
    pool.run("condor_token_create", "-identity", "alice@example.org", "-lifetime", "3600", "-token", "soon")
    key = pool.home / "spool/keys/authority.pem"
    key.chmod(0o644)
    said = findings(pool)
    key.chmod(0o600)
    assert f"chmod 600 {key}" in said
    assert re.search("token for alice@example.org .* expires in", said)


@pytest.mark.parametrize(
    ("seconds", "level", "words"), [(60, "warning", "behind"), (-900, "problem", "ahead")]
)
def test_clocks_that_differ_are_found(pool, monkeypatch, seconds, level, words):
    check, real = PoolCheck(load_config(environ=pool.env)), time.time
    monkeypatch.setattr(time, "time", lambda: real() + seconds)
    list(check.reachability())
    finding = next(check.clocks())
    assert finding.level == level
    assert re.search(rf"the master one@localhost is \d+ s {words}", finding.text)


@pytest.mark.parametrize(
    ("free_bytes", "free_files", "level"),
    [
        (50 << 30, 10**6, "ok"),
        (200 << 20, 10**6, "warning"),
        (4096, 10**6, "problem"),
        (50 << 30, 3, "problem"),
    ],
)
def test_free_space_is_judged_in_bytes_and_in_files(tmp_path, monkeypatch, free_bytes, free_files, level):
    disk = os.statvfs_result((1, 1, 1 << 40, free_bytes, free_bytes, 10**7, free_files, free_files, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: disk)
    assert [found.level for found in checks.free_space(load_config(environ=machine(tmp_path).env))] == [level]


def test_a_stopped_machine_with_many_faults_has_each_named_and_is_left_as_it_is(tmp_path):
    pool = machine(
        tmp_path, knobs="MAX_HISTORY_JOBS = plenty\nNUM_CPSU = 2\nEXECUTE = $(LOCAL_DIR)/work/file/x"
    )
    pool.write("file", "")
    (pool.home / "log").chmod(0o777)
    (pool.home / "spool/spool_version").write_text("kuntur spool format 99\n")
    before, said = files_of(tmp_path), findings(pool)
    for words in ("plenty", "NUM_CPUS", "is not a folder", "chmod o-w", "format 99", "master is not running"):
        assert words in said
    assert "cannot reach the collector" in said
    assert files_of(tmp_path) == before


def test_a_configuration_that_cannot_be_read_is_the_one_finding(tmp_path):
    pool = machine(tmp_path)
    configure(pool, "if true")
    said = findings(pool)
    assert said.count("PROBLEM") == 1 and f"{pool.config}:" in said
