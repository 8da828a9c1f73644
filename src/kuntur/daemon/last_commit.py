"""Noticing that a database has lost commits.

SQLite takes a WAL to end at its first bad frame, since that is what a power cut leaves, and takes a missing
WAL for an empty one. So each commit is numbered in the database, and the number is then copied to a file
beside it. That file is never flushed: it may lag, which is harmless, but it is never ahead of a sound
database.
"""

from __future__ import annotations

import logging
import os
import sqlite3
import zlib
from contextlib import suppress
from typing import NamedTuple

from kuntur.daemon.databases import close_untouched
from kuntur.errors import KunturError

SUFFIX = ".last_commit"
# The file may lag by as long as the kernel keeps writes in memory, which is far fewer submissions than this.
ID_MARGIN = 100_000

log = logging.getLogger("kuntur.schedd")


class LastCommit(NamedTuple):
    number: int = 0  # 0 once nothing depends on a WAL
    cluster: int = 0  # no id up to this one may be given out again

    @classmethod
    def read(cls, database: str) -> LastCommit:
        """A file that is missing or garbled says nothing."""
        with suppress(FileNotFoundError, ValueError), open(path_for(database), "rb") as file:
            line = file.readline(100)
            number, cluster, _ = line.split()
            if (found := cls(int(number), int(cluster))).line() == line:
                return found
        return cls()

    @classmethod
    def inside(cls, database: sqlite3.Connection) -> LastCommit:
        query = "SELECT name, value FROM settings WHERE name IN ('commits', 'last_cluster')"
        found = dict(database.execute(query))
        return cls(found.get("commits", 0), found.get("last_cluster", 0))

    def with_margin(self) -> LastCommit:
        """For when later ids may have been given out."""
        return self._replace(cluster=(self.cluster // ID_MARGIN + 2) * ID_MARGIN)

    def line(self) -> bytes:
        """Always of one length, so that it overwrites the last in place, within one sector."""
        numbers = b"%020d %020d" % self
        return b"%s %08x\n" % (numbers, zlib.crc32(numbers))

    def write(self, database: str) -> None:
        descriptor = _open(database)
        try:
            os.pwrite(descriptor, self.line(), 0)
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class CommitCounter:
    def __init__(self, database: sqlite3.Connection, path: str) -> None:
        """Make it before anything is written."""
        self._db, self._path = database, path
        self._descriptor: int | None = None
        self._has_warned = False
        found, expected = check_whole(database, path)
        if found.cluster < expected.cluster:
            log.warning("the queue ends at cluster %d; new ids follow %d", found.cluster, expected.cluster)
        self._number = found.number
        self.last_cluster = max(found.cluster, expected.cluster)
        if found.number < expected.number:
            LastCommit(0, self.last_cluster).write(path)

    def stamp(self) -> None:
        """Call it inside each transaction."""
        self._db.execute("REPLACE INTO settings VALUES ('commits', ?)", (self._number + 1,))

    def on_committed(self, clusters: list[int]) -> None:
        self._number += 1
        self.last_cluster = max([self.last_cluster, *clusters])
        self._note(self._number)

    def on_closed(self) -> None:
        """With the WAL folded in, an older database here is one that somebody has restored."""
        if not os.path.exists(f"{self._path}-wal"):
            self._note(0)
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _note(self, number: int) -> None:
        try:
            if self._descriptor is None:
                self._descriptor = _open(self._path)
            os.pwrite(self._descriptor, LastCommit(number, self.last_cluster).line(), 0)
        except OSError as error:  # the commit stands all the same
            if not self._has_warned:
                log.warning("cannot write %s: %s", path_for(self._path), error.strerror)
            self._has_warned = True


def path_for(database: str) -> str:
    return os.path.splitext(database)[0] + SUFFIX


def check_whole(database: sqlite3.Connection, path: str) -> tuple[LastCommit, LastCommit]:
    """Where it ends, and where it last did. If it has lost commits, it is closed as it is and refused."""
    found, expected = LastCommit.inside(database), LastCommit.read(path)
    if found.number >= expected.number or _is_new(database):
        return found, expected
    close_untouched(database, path)
    clusters = f", with the clusters after {found.cluster} up to {expected.cluster}"
    raise KunturError(
        f"the job queue has lost its last {expected.number - found.number:,} commit(s)"
        f"{clusters * (found.cluster < expected.cluster)}: this file is cut short, damaged or missing",
        file=f"{path}-wal",
        remedy="Nothing has been changed. Put the whole file back if you have it. Otherwise run "
        "`kuntur restore --salvage` to go on with what is left, or restore a backup.",
    )


def _is_new(database: sqlite3.Connection) -> bool:
    """Just made, because the last one was moved aside."""
    return bool(database.execute("PRAGMA journal_mode").fetchone()[0] != "wal")


def _open(database: str) -> int:
    return os.open(path_for(database), os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
