"""A queue that has lost commits is refused and can be salvaged, and a sound one is never taken for it."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from pool import Pool, until
from schedd.bench import ANA, Bench

from kuntur.cli.backups.salvage import salvage, skip_used_ids
from kuntur.daemon.spool_format import write_format
from kuntur.errors import KunturError
from kuntur.negotiator.accounts import AccountRecord
from kuntur.negotiator.store import AccountStore

CLUSTERS = 10
DATABASE, WAL, NOTE = "job_queue.db", "job_queue.db-wal", "job_queue.last_commit"
FRAME_BYTES = 24 + 4096


def change(path, how):
    path.write_bytes(how(path.read_bytes()))


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


HARMS = {
    "cut in half": lambda wal: change(wal, lambda data: data[: len(data) // 2]),
    "one byte short": lambda wal: change(wal, lambda data: data[:-1]),
    "emptied": lambda wal: wal.write_bytes(b""),
    "missing": lambda wal: wal.unlink(),
    "a bit in its header": lambda wal: change(wal, lambda data: flip(data, 17)),
    "a bit in the middle": lambda wal: change(wal, lambda data: flip(data, len(data) // 2)),
}


def fill(folder, clusters=CLUSTERS):
    folder.mkdir(exist_ok=True)
    bench = Bench(folder)
    for _ in range(clusters):
        bench.submit([{}] * 20, UserLog='""')
    return bench


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A spool as kill -9 leaves it."""
    folder = tmp_path_factory.mktemp("crashed")
    with closing(fill(folder / "live").store):
        return shutil.copytree(folder / "live", folder / "image")


@pytest.fixture
def spool(image, tmp_path):
    return shutil.copytree(image, tmp_path / "spool")


def files(spool):
    return {
        path.name: path.read_bytes() for path in spool.iterdir() if path.is_file() and path.stat().st_size
    }


def start(spool):
    """The clusters in the queue, and the id of the next."""
    bench = Bench(spool)
    with closing(bench.store):
        return [*bench.core.queue.clusters], bench.core.new_cluster(str(ANA))


@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_wal_is_refused_untouched_until_it_is_salvaged(spool, harm):
    HARMS[harm](spool / WAL)
    before = files(spool)
    for _ in range(2):
        with pytest.raises(KunturError, match=r"(?s)db-wal: .*lost its last.*up to 10.*restore --salvage"):
            start(spool)
        assert files(spool) == before

    told = salvage(str(spool))

    kept, next_id = start(spool)
    assert kept == [*range(1, len(kept) + 1)] and next_id > CLUSTERS
    assert f"after {len(kept)}, up to 10" in told and f"start at {next_id}" in told
    assert start(spool) == (kept, next_id)
    [aside] = spool.glob("replaced-*")
    assert files(aside) == {name: data for name, data in before.items() if name != NOTE}


def test_the_whole_wal_put_back_is_taken(spool, image):
    HARMS["cut in half"](spool / WAL)
    with pytest.raises(KunturError):
        start(spool)
    shutil.copy(image / WAL, spool)
    assert start(spool) == ([*range(1, 11)], 11)


def test_a_wal_that_was_cut_after_it_had_been_folded_in_costs_nothing(spool, image):
    start(spool)
    for name in (WAL, NOTE):
        shutil.copy(image / name, spool)
    HARMS["cut in half"](spool / WAL)
    with pytest.raises(KunturError):
        start(spool)
    salvage(str(spool))
    assert start(spool)[0] == [*range(1, 11)]


POWER_CUTS = {
    "nothing": lambda spool: None,
    "half a commit": lambda spool: change(spool / WAL, lambda data: data + data[-FRAME_BYTES:-100]),
    "a note that was never written": lambda spool: (spool / NOTE).unlink(),
    "an empty note": lambda spool: (spool / NOTE).write_bytes(b""),
    "a note of zeros": lambda spool: change(spool / NOTE, lambda data: bytes(len(data))),
    "a garbled note": lambda spool: change(spool / NOTE, lambda data: flip(data, 3)),
}


@pytest.mark.parametrize("leaves", POWER_CUTS)
def test_what_a_power_cut_leaves_is_no_damage(spool, leaves):
    POWER_CUTS[leaves](spool)
    assert "lost nothing" in salvage(str(spool))
    assert start(spool) == ([*range(1, 11)], 11)


def test_a_note_that_lags_is_no_damage(spool, tmp_path):
    with closing(fill(tmp_path / "earlier", 3).store):
        shutil.copy(tmp_path / "earlier" / NOTE, spool)
    assert start(spool) == ([*range(1, 11)], 11)


def test_a_queue_that_was_moved_aside_starts_empty_and_reuses_no_id(spool):
    for name in (DATABASE, WAL):
        (spool / name).unlink()
    assert [start(spool), start(spool)] == [([], 11)] * 2


def test_an_older_copy_put_in_place_after_an_orderly_stop_is_taken_and_reuses_no_id(spool, tmp_path):
    start(spool)
    shutil.copy(spool / DATABASE, tmp_path)
    fill(spool, 2).store.close()
    shutil.copy(tmp_path / DATABASE, spool)
    assert start(spool) == ([*range(1, 11)], 13)


@pytest.mark.parametrize(
    ("replaces", "was_live", "next_id"), [(True, True, 11), (False, True, 200_001), (False, False, 4)]
)
def test_a_restored_backup_skips_the_ids_that_may_have_been_used(
    spool, tmp_path, replaces, was_live, next_id
):
    start(spool)
    fill(restored := tmp_path / "restored", 3).store.close()
    (restored / NOTE).unlink()
    skip_used_ids(str(restored), str(spool if replaces else tmp_path), was_live=was_live)
    assert start(restored) == ([1, 2, 3], next_id)


def test_a_database_that_is_itself_damaged_is_not_salvaged(spool):
    HARMS["missing"](spool / WAL)
    change(spool / DATABASE, lambda data: data[:4096] + b"\xa5" * (len(data) - 4096))
    before = files(spool)
    with pytest.raises(KunturError, match="nothing can be salvaged"):
        salvage(str(spool))
    assert files(spool) == before


def test_saved_priorities_are_in_their_one_file_with_no_wal_to_lose(tmp_path):
    store, record = AccountStore(str(tmp_path)), AccountRecord("ana", *[2.0] * 9)
    store.load()
    store.write([record], [])
    assert os.listdir(tmp_path) == ["accounts.sqlite"]
    with closing(sqlite3.connect(store.path)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    assert store.load() == [record]


def test_the_remedy_works_under_a_running_master(image, tmp_path):
    pool = Pool(tmp_path, daemons="MASTER SCHEDD")
    spool = shutil.copytree(image, tmp_path / "spool", dirs_exist_ok=True)
    HARMS["cut in half"](spool / WAL)
    write_format(str(spool))
    log = tmp_path / "log/SchedLog"
    refusal = pool.run("kuntur", "backup", "nightly", check=False)
    assert refusal.returncode == 1 and "restore --salvage" in refusal.stderr
    pool.master = subprocess.Popen(["condor_master", "-f"], env=pool.env, stderr=subprocess.DEVNULL)
    try:
        until(lambda: log.exists() and "kuntur restore --salvage" in log.read_text(), "the refusal")
        assert "condor_on -daemon schedd" in pool.out("kuntur", "restore", "--salvage")
        pool.run("condor_on", "-daemon", "schedd")
        assert until(lambda: pool.run("condor_q", "-allusers", "-af", "ProcId", check=False).stdout, "jobs")
        assert pool.submit("executable = /bin/true\nqueue") > CLUSTERS
    finally:
        pool.stop()
