"""A queue of format 1, as the release stored it, becomes one of format 2."""

import json
import os
import shutil
import sqlite3
import tarfile
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from schedd.bench import Bench

from kuntur.daemon.spool_format import check_format
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status
from kuntur.schedd import migration
from kuntur.schedd.store import FILE_NAME, Store
from kuntur.wire.access import Caller

RELEASED = Path(__file__).parents[1] / "operating/spools/format-1.tar.gz"
SCHEDD_USER = Caller("admin", "example.org", "127.0.0.1", os.getuid())


@pytest.fixture
def spool(tmp_path):
    """Job 1.0 has failed. Cluster 4 has five jobs, of which the first is made."""
    (tmp_path / "old").mkdir()
    with tarfile.open(RELEASED) as archive:
        for name in (FILE_NAME, "spool_version"):
            (tmp_path / "old" / name).write_bytes(archive.extractfile(f"spool/{name}").read())
    return tmp_path / "old"


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        return database.execute(statement, values).fetchall()


def contents(folder):
    with closing(Store(str(folder), 100)) as store:
        return store.load(), store.outcomes([1, 2, 3, 4]), store.history_page({}, None, True, 100)


def test_it_has_the_tables_of_a_new_queue_and_the_outcomes_of_its_history(spool, tmp_path):
    def tables(folder):
        found = sql(folder, "SELECT name, sql FROM sqlite_master")
        return {name: "".join((text or "").split()) for name, text in found}

    _, (first, *others), _ = contents(spool)
    contents(tmp_path)

    assert tables(spool) == tables(tmp_path)
    assert check_format(str(spool)) == 2 and sql(spool, "PRAGMA user_version") == [(2,)]
    assert (first.size, first.outcomes.failed, first.outcomes.first_failure["ExitCode"]) == (1, 1, "3")
    assert [row.outcomes.succeeded + row.outcomes.removed for row in others] == [0, 0, 0]


def test_a_paused_factory_becomes_held_jobs_that_keep_its_edits(spool):
    paused = {"next_proc": 1, "edits": {"Note": '"kept"'}, "paused": True}
    sql(spool, "UPDATE queued_clusters SET unborn = ? WHERE id = 4", json.dumps(paused).encode())
    bench = Bench(spool)
    cluster = bench.core.queue.clusters[4]
    assert cluster.unmade.held == 4

    bench.act("release", SCHEDD_USER)
    bench.edit(SCHEDD_USER, JobMaterializeLimit="9")

    found = [(job.status, job.ad.get_str("Note")) for job in cluster.in_order()]
    assert found == [(Status.IDLE, None), *[(Status.IDLE, "kept")] * 4]


def test_what_a_crash_before_any_statement_leaves_on_disk_opens_whole(spool, tmp_path, monkeypatch):
    images, numbers, migrate = [], count(), migration.to_format_2

    def migrate_and_copy(database):
        database.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
        database.set_trace_callback(
            lambda _: images.append(shutil.copytree(spool, tmp_path / f"crash{next(numbers)}"))
        )
        migrate(database)
        database.set_trace_callback(None)

    with monkeypatch.context() as patch:
        patch.setattr(migration, "to_format_2", migrate_and_copy)
        whole = contents(spool)

    assert len(images) > 10
    assert [contents(image) for image in images] == [whole] * len(images)


def test_a_queue_that_cannot_be_converted_is_refused_and_stays_in_format_1(spool):
    sql(spool, "UPDATE history SET ad = x'7b'")
    with pytest.raises(KunturError, match="damaged"):
        contents(spool)
    assert sql(spool, "PRAGMA user_version") == [(1,)]
    assert len(sql(spool, "SELECT unborn FROM queued_clusters")) == 3
