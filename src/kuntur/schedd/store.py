"""The queue and the history on disk. Every method blocks, and one thread calls them all."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from kuntur.classad import AdText
from kuntur.daemon import spool_format
from kuntur.daemon.databases import close_untouched, create_if_missing, is_damage, uri
from kuntur.daemon.last_commit import CommitCounter
from kuntur.errors import KunturError
from kuntur.schedd.effects import Changes, ClusterRow, EventRow, JobRow, LogFile, OutcomeRow, Saved
from kuntur.schedd.headroom import Headroom
from kuntur.schedd.journal import MAX_REMEMBERED_ENDS
from kuntur.schedd.model import Run
from kuntur.schedd.outcomes import Outcomes
from kuntur.schedd.unmade import Range

FILE_NAME = "job_queue.db"
FORMAT = 2
TRIM_EVERY = 1000  # finished jobs
TRIM_AT_MOST = 5000
CLUSTERS_COUNTED = 10_000_000  # the newest keep their outcomes
MAX_VARIABLES = 999  # in a statement, before SQLite 3.32
ROWS_PER_STATEMENT = 32
ROWS_PER_DELETION = 1000
WHEN_DAMAGED = f"Move it aside, with {FILE_NAME}-wal if that exists. Then restore a backup, or start empty."

# Ads, digests, runs, changes and counts are JSON. An ad maps names to expressions in the new syntax.
SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE clusters (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, submission TEXT NOT NULL,
    size INTEGER NOT NULL, ad BLOB NOT NULL
);
CREATE INDEX clusters_by_submission ON clusters (submission);
CREATE TABLE queued_clusters (id INTEGER PRIMARY KEY);
CREATE TABLE unmade (
    cluster INTEGER, stop INTEGER, start INTEGER NOT NULL, is_held INTEGER NOT NULL,
    changes BLOB NOT NULL, PRIMARY KEY (cluster, stop)
) WITHOUT ROWID;
CREATE TABLE outcomes (
    cluster INTEGER PRIMARY KEY, owner TEXT NOT NULL, size INTEGER NOT NULL, counts BLOB NOT NULL
);
CREATE TABLE digests (id INTEGER PRIMARY KEY, digest BLOB NOT NULL);
CREATE TABLE jobs (
    cluster INTEGER, proc INTEGER, ad BLOB NOT NULL, run BLOB NOT NULL, PRIMARY KEY (cluster, proc)
) WITHOUT ROWID;
CREATE TABLE history (
    number INTEGER PRIMARY KEY, cluster INTEGER NOT NULL, proc INTEGER NOT NULL,
    owner TEXT NOT NULL, ad BLOB NOT NULL
);
CREATE UNIQUE INDEX history_by_id ON history (cluster, proc);
CREATE INDEX history_by_cluster ON history (cluster);
CREATE INDEX history_by_owner ON history (owner);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, owner TEXT NOT NULL, path BLOB NOT NULL,
    cluster INTEGER NOT NULL, proc INTEGER NOT NULL, text BLOB NOT NULL
);
CREATE INDEX events_by_log ON events (owner, path);
CREATE TABLE log_ends (owner TEXT, path BLOB, offset INTEGER NOT NULL, PRIMARY KEY (owner, path));
INSERT INTO settings VALUES ('last_cluster', 0), ('port', 0);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_json = msgspec.json.Encoder().encode
_ad = msgspec.json.Decoder(AdText).decode
_run = msgspec.json.Decoder(Run | None).decode
_outcomes = msgspec.json.Decoder(Outcomes).decode


class HistoryRow(NamedTuple):
    number: int
    cluster: int
    proc: int
    owner: str
    ad: AdText


class Store:
    def __init__(self, folder: str, history_limit: int) -> None:
        self.path = os.path.join(folder, FILE_NAME)
        self.history_limit = history_limit
        self.is_damaged = False  # as a commit has found
        self._untrimmed = 0
        try:
            create_if_missing(self.path, SCHEMA)
            # unix-excl keeps WAL's index in this process's memory, since shared memory is unsafe on NFS.
            self._db = sqlite3.connect(uri(self.path, "vfs=unix-excl"), uri=True, isolation_level=None)
        except sqlite3.Error as error:
            raise self._unusable(error) from error
        # With the oldest library's limit everywhere, what works here works there.
        self._db.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, MAX_VARIABLES)
        self._headroom = Headroom(self._db, self.path)
        try:
            self._prepare()
        except (sqlite3.Error, msgspec.DecodeError, OSError) as error:
            close_untouched(self._db, self.path)
            raise self._unusable(error) from error

    def close(self) -> None:
        self._db.close()
        self._commits.on_closed()

    def setting(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return row and row[0]

    def set_setting(self, name: str, value: object) -> None:
        if self.setting(name) != value:
            self._db.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def load(self) -> Saved:
        try:
            return self._load()
        except (sqlite3.Error, msgspec.DecodeError) as error:
            close_untouched(self._db, self.path)
            raise self._unusable(error) from error

    def commit(self, *group: Changes) -> None:
        """All of it or, with a sqlite3.Error, none."""
        self._db.execute("BEGIN IMMEDIATE")
        try:
            for changes in group:
                self._write_clusters(changes)
                self._write_jobs(changes)
                self._write_events(changes)
                self._untrimmed += len(changes.finished)
            if self._untrimmed >= min(TRIM_EVERY, self.history_limit // 10 + 1):
                self._trim()
            self._commits.stamp()
            self._headroom.check()
            self._db.execute("COMMIT")
            self._commits.on_committed([row.id for changes in group for row in changes.clusters])
        except sqlite3.Error as error:
            self.is_damaged |= is_damage(error)
            raise
        finally:
            if self._db.in_transaction:
                self._db.execute("ROLLBACK")

    def commit_large(self, *group: Changes) -> None:
        """Likewise, and none if it would leave no room for the jobs that are there already."""
        with self._headroom.watched():
            self.commit(*group)

    def unstage_some(self, cluster: int) -> bool:
        """Whether it found any.

        A large submission's jobs are written ahead of it, and count only once their cluster is there.
        """
        some = "SELECT proc FROM jobs WHERE cluster = ?1 LIMIT ?2"
        deleted = self._db.execute(
            f"DELETE FROM jobs WHERE cluster = ?1 AND proc IN ({some})"
            " AND NOT EXISTS (SELECT 1 FROM clusters WHERE id = ?1)",
            (cluster, ROWS_PER_DELETION),
        ).rowcount
        self._headroom.reclaim()
        return deleted > 0

    def copy_to(self, path: str) -> None:
        try:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            raise KunturError(f"cannot write the copy: {error.strerror}", file=path) from error
        with closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def clusters_of_submission(self, owner: str, key: str) -> list[tuple[int, int]]:
        query = "SELECT id, size FROM clusters WHERE submission = ? AND owner = ? ORDER BY id"
        return self._db.execute(query, (key, owner)).fetchall()

    def outcomes(self, clusters: Sequence[int]) -> list[OutcomeRow]:
        rows = self._select_in("SELECT * FROM outcomes WHERE cluster", clusters)
        return [OutcomeRow(cluster, owner, size, _outcomes(counts)) for cluster, owner, size, counts in rows]

    def history_page(
        self, where: dict[str, int | str], beyond: int | None, forwards: bool, count: int
    ) -> tuple[list[HistoryRow], dict[int, AdText]]:
        """The next rows whose columns are as in `where`, and the ads of their clusters."""
        tests, values = [f"{column} = ?" for column in where], [*where.values()]
        if beyond is not None:
            tests.append("number > ?" if forwards else "number < ?")
            values.append(beyond)
        order = "number" if forwards else "number DESC"
        query = f"SELECT * FROM history WHERE {' AND '.join(tests) or 'true'} ORDER BY {order} LIMIT ?"
        rows = [
            HistoryRow(n, c, p, o, _ad(ad)) for n, c, p, o, ad in self._db.execute(query, [*values, count])
        ]
        ads = self._select_in("SELECT id, ad FROM clusters WHERE id", [*{row.cluster for row in rows}])
        return rows, {number: _ad(ad) for number, ad in ads}

    def _prepare(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if not 1 <= version <= FORMAT:
            raise KunturError(
                f"this queue has format {version}, and this release of Kuntur reads formats 1 to {FORMAT}",
                file=self.path,
                remedy="It has not been changed. Install the release that wrote it.",
            )
        self._commits = CommitCounter(self._db, self.path)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA journal_size_limit = 33554432")
        spool_format.raise_format(os.path.dirname(self.path))
        if version == 1:
            from kuntur.schedd.migration import to_format_2

            to_format_2(self._db)
        if self.setting("key") is None:
            self.set_setting("key", os.urandom(32))

    def _unusable(self, error: Exception) -> KunturError:
        remedy = "Make room on its disk, and check its permissions."
        if is_damage(error):
            remedy = f"It is damaged, and has not been changed. {WHEN_DAMAGED}"
        elif getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            remedy = "Another schedd is using this SPOOL. Stop it first."
        return KunturError(f"cannot use the job queue: {error}", file=self.path, remedy=remedy)

    def _load(self) -> Saved:
        run, saved = self._db.execute, Saved(self._commits.last_cluster)
        unmade: dict[int, list[Range]] = {}
        shared_ad = lru_cache(1024)(_ad)  # many ranges have the same changes
        for number, stop, start, is_held, changes in run("SELECT * FROM unmade ORDER BY cluster, stop"):
            unmade.setdefault(number, []).append(Range(start, stop, bool(is_held), shared_ad(changes)))
        clusters = "SELECT id, owner, ad, size, digest FROM queued_clusters"
        for number, owner, ad, size, digest in run(
            f"{clusters} JOIN clusters USING (id) LEFT JOIN digests USING (id)"
        ):
            digest = digest and msgspec.json.decode(digest)
            saved.clusters.append(ClusterRow(number, owner, _ad(ad), size, digest, unmade.get(number)))
        saved.outcomes = {row.cluster: row.outcomes for row in self.outcomes([c.id for c in saved.clusters])}
        present = {cluster.id for cluster in saved.clusters}
        staged = {cluster for (cluster,) in run("SELECT DISTINCT cluster FROM jobs")} - present
        try:
            for cluster in staged:
                while self.unstage_some(cluster):
                    pass
        except sqlite3.OperationalError:  # on a full disk they stay for now, and so their ids are spent
            saved.last_cluster = max(saved.last_cluster, *staged)
        rows = run("SELECT * FROM jobs ORDER BY cluster, proc")
        saved.jobs = [JobRow(c, p, _ad(ad), _run(r)) for c, p, ad, r in rows if c in present]
        for _, owner, path, cluster, proc, text in run("SELECT * FROM events ORDER BY number"):
            saved.events.append(EventRow(LogFile(owner, _text(path)), cluster, proc, _text(text)))
        saved.offsets = {
            LogFile(owner, _text(path)): end for owner, path, end in run("SELECT * FROM log_ends")
        }
        return saved

    def _write_clusters(self, changes: Changes) -> None:
        run = self._db.execute
        for row in changes.clusters:
            run(
                "INSERT INTO clusters VALUES (?, ?, ?, ?, ?)",
                (row.id, row.owner, changes.key, row.size, _json(row.ad)),
            )
            run("INSERT INTO queued_clusters VALUES (?)", (row.id,))
            if row.unmade:
                self._write_ranges(row.id, {each.stop: each for each in row.unmade})
            if row.digest is not None:
                run("INSERT INTO digests VALUES (?, ?)", (row.id, _json(row.digest)))
            run("UPDATE settings SET value = max(value, ?) WHERE name = 'last_cluster'", (row.id,))
        for number, ranges in changes.unmade.items():
            self._write_ranges(number, ranges)
        outcomes = [(row.cluster, row.owner, row.size, _json(row.outcomes)) for row in changes.outcomes]
        self._insert("REPLACE INTO outcomes", "(?, ?, ?, ?)", outcomes)
        for number in changes.emptied:
            run("DELETE FROM queued_clusters WHERE id = ?", (number,))
            run("DELETE FROM digests WHERE id = ?", (number,))

    def _write_ranges(self, cluster: int, ranges: dict[int, Range | None]) -> None:
        gone = [(cluster, stop) for stop, each in ranges.items() if each is None]
        self._for_each("DELETE FROM unmade WHERE cluster = ? AND stop = ?", gone)
        rows = [(cluster, r.stop, r.start, r.is_held, _json(r.changes)) for r in ranges.values() if r]
        self._insert("REPLACE INTO unmade", "(?, ?, ?, ?, ?)", rows)

    def _write_jobs(self, changes: Changes) -> None:
        jobs = [(job.cluster, job.proc, _json(job.ad), _json(job.run)) for job in changes.jobs]
        self._insert("REPLACE INTO jobs", "(?, ?, ?, ?)", jobs)
        if changes.finished:
            finished = [(job.cluster, job.proc, owner, _json(job.ad)) for owner, job in changes.finished]
            self._insert("INSERT INTO history", "(NULL, ?, ?, ?, ?)", finished)
            newest = "SELECT cluster, proc FROM history ORDER BY number DESC LIMIT ?"
            self._db.execute(f"DELETE FROM jobs WHERE (cluster, proc) IN ({newest})", (len(finished),))

    def _write_events(self, changes: Changes) -> None:
        for log, count, offset in changes.logged:
            oldest = "SELECT number FROM events WHERE owner = ? AND path = ? ORDER BY number LIMIT ?"
            self._db.execute(
                f"DELETE FROM events WHERE number IN ({oldest})", (log.owner, _bytes(log.path), count)
            )
            self._db.execute("REPLACE INTO log_ends VALUES (?, ?, ?)", (log.owner, _bytes(log.path), offset))
        events = [(log.owner, _bytes(log.path), c, p, _bytes(text)) for log, c, p, text in changes.events]
        self._insert("INSERT INTO events", "(NULL, ?, ?, ?, ?, ?)", events)

    def _trim(self) -> None:
        run = self._db.execute
        oldest, newest = run(
            "SELECT (SELECT min(number) FROM history), (SELECT max(number) FROM history)"
        ).fetchone()
        last = min((newest or 0) - self.history_limit, (oldest or 0) + max(TRIM_AT_MOST, self._untrimmed))
        clusters = run(
            "SELECT DISTINCT cluster FROM history NOT INDEXED WHERE number <= ?", (last,)
        ).fetchall()
        run("DELETE FROM history WHERE number <= ?", (last,))
        self._for_each(
            "DELETE FROM clusters WHERE id = ? AND id NOT IN (SELECT id FROM queued_clusters)"
            " AND NOT EXISTS (SELECT 1 FROM history WHERE cluster = clusters.id)",
            clusters,
        )
        run(
            "DELETE FROM log_ends WHERE rowid < (SELECT max(rowid) FROM log_ends) - ?"
            " AND NOT EXISTS (SELECT 1 FROM events WHERE owner = log_ends.owner AND path = log_ends.path)",
            (MAX_REMEMBERED_ENDS,),
        )
        run(
            "DELETE FROM outcomes WHERE cluster <= (SELECT max(cluster) FROM outcomes) - ?"
            " AND cluster NOT IN (SELECT id FROM queued_clusters)",
            (CLUSTERS_COUNTED,),
        )
        self._untrimmed = 0

    def _insert(self, verb: str, row: str, rows: Sequence[tuple[object, ...]]) -> None:
        """Many rows to a statement, since this thread has to win the interpreter back after each."""
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            some = rows[start : start + ROWS_PER_STATEMENT]
            self._db.execute(f"{verb} VALUES {', '.join([row] * len(some))}", [*chain.from_iterable(some)])

    def _select_in(self, query: str, values: Sequence[object]) -> Iterator[Any]:
        """`query` ends with the column that is to have one of `values`."""
        for start in range(0, len(values), MAX_VARIABLES):
            some = values[start : start + MAX_VARIABLES]
            yield from self._db.execute(f"{query} IN ({','.join('?' * len(some))})", some)

    def _for_each(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        if rows:
            self._db.executemany(statement, rows)


def _bytes(text: str) -> bytes:
    """File names, and so the events that mention them, need not be UTF-8."""
    return text.encode(errors="surrogateescape")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
