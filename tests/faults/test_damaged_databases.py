"""A database that cannot be used is reported and left as it is, and a restored one is taken up."""

import getpass
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from faults.rig import HELD, KNOBS
from pool import Pool, until

DATABASES = {"schedd": "job_queue.db", "negotiator": "accounts.sqlite"}
JOBS = 300


def overwrite_the_header(path):
    path.write_bytes(b"not a database" * 10 + path.read_bytes()[140:])


def cut_it_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def garble_all_but_the_first_page(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xa5" * (len(data) - 4096))


def empty_it(path):
    path.write_bytes(b"")


def give_it_a_later_format(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 999")


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A pool that has been stopped with jobs in its queue, and a copy of its spool."""
    with Pool(tmp_path_factory.mktemp("pool"), KNOBS) as pool:
        pool.submit(f"executable = /bin/true\nhold = true\nqueue {JOBS}")
    shutil.copytree(pool.home / "spool", pool.home / "copy")
    return pool


@pytest.fixture
def pool(stopped):
    shutil.rmtree(stopped.home / "spool")
    shutil.copytree(stopped.home / "copy", stopped.home / "spool")
    yield stopped
    stopped.stop()


@pytest.mark.parametrize("daemon", DATABASES)
@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (overwrite_the_header, "damaged"),
        (cut_it_short, "damaged"),
        (garble_all_but_the_first_page, "damaged"),
        (empty_it, "damaged"),
        (give_it_a_later_format, "format 999"),
    ],
)
def test_a_daemon_names_a_database_that_it_cannot_use_and_leaves_it_alone(pool, daemon, harm, words):
    path = pool.home / "spool" / DATABASES[daemon]
    harm(path)
    before = path.read_bytes()

    done = pool.run(sys.executable, "-m", f"kuntur.{daemon}", check=False, timeout=30)

    assert done.returncode != 0
    assert str(path) in done.stderr and words in done.stderr and "Traceback" not in done.stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("harm", [garble_all_but_the_first_page, empty_it, os.unlink])
def test_the_last_commits_of_a_schedd_that_crashed_are_not_lost_with_a_damaged_queue(pool, harm):
    spool, schedd = pool.home / "spool", [sys.executable, "-m", "kuntur.schedd"]
    with subprocess.Popen(schedd, env=pool.env, stdin=subprocess.PIPE) as crashing:
        until(lambda: pool.run("condor_release", "1.0", check=False).returncode == 0, "a commit")
        crashing.send_signal(signal.SIGKILL)
    harm(spool / DATABASES["schedd"])
    before = {path.name: path.read_bytes() for path in spool.glob("job_queue.db*")}

    done = pool.run(*schedd, check=False, timeout=30)

    assert done.returncode != 0
    assert "damaged" in done.stderr and "job_queue.db-wal" in done.stderr
    assert before["job_queue.db-wal"]
    assert {path.name: path.read_bytes() for path in spool.glob("job_queue.db*")} == before


def test_damage_that_only_shows_later_is_named_by_the_command_that_meets_it(pool):
    path = pool.home / "spool" / DATABASES["schedd"]
    with closing(sqlite3.connect(path)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'history_by_owner'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xa5" * 4096)
    pool.start()

    for command in (("condor_history", getpass.getuser()), ("condor_rm", "1.0")):
        done = pool.run(*command, check=False)
        assert done.returncode != 0
        assert str(path) in done.stderr and "damaged" in done.stderr and "room" not in done.stderr


def test_a_queue_restored_under_a_running_master_is_taken_up(pool):
    path = pool.home / "spool" / DATABASES["schedd"]
    overwrite_the_header(path)
    pool.master = subprocess.Popen(["condor_master", "-f"], env=pool.env, stderr=subprocess.DEVNULL)
    log = pool.home / "log/SchedLog"
    log_size = log.stat().st_size
    until(lambda: b"damaged" in log.read_bytes()[log_size:], "the schedd to give up")

    shutil.copy(pool.home / "copy" / path.name, path.with_suffix(".new")).rename(path)

    statuses = until(lambda: pool.run("condor_q", "-af", "JobStatus", check=False).stdout, "the schedd")
    assert statuses.split() == [HELD] * JOBS
