"""Keeping a large submission from taking the last room in SPOOL.

What is committed to the WAL has to fit in the database as well. If it does not, the WAL cannot be emptied
and nothing more can be written, not even the deletion of what filled it.
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

AMPLE_BYTES = 2 << 30
KEPT_BYTES = 5 << 20  # SQLite empties the WAL at 4 MiB


class Headroom:
    def __init__(self, database: sqlite3.Connection, path: str) -> None:
        self._db, self._path = database, path
        self._before: tuple[int, int, int] | None = None  # bytes free on the disk, in the file, and used

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around a transaction that calls `check` before it commits."""
        free = self._free()
        if free < KEPT_BYTES:
            raise _full()
        if free < AMPLE_BYTES:
            self._empty_wal()
            self._before = self._free(), *self._sizes()
        try:
            yield
        finally:
            self._before = None
            self.reclaim()

    def check(self) -> None:
        if self._before:
            (free, whole_before, used_before), (whole, used) = self._before, self._sizes()
            if free < (whole - whole_before) + (used - used_before) + KEPT_BYTES:
                raise _full()

    def reclaim(self) -> None:
        if self._free() < AMPLE_BYTES:
            with suppress(sqlite3.Error):
                self._empty_wal()

    def _empty_wal(self) -> None:
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _sizes(self) -> tuple[int, int]:
        page, pages, unused = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "page_count", "freelist_count")
        )
        return page * pages, page * (pages - unused)

    def _free(self) -> int:
        """Where the file system does not say, the write itself will."""
        try:
            disk = os.statvfs(self._path)
        except OSError:
            return AMPLE_BYTES
        return disk.f_bavail * disk.f_frsize if disk.f_blocks else AMPLE_BYTES


def _full() -> sqlite3.Error:
    error = sqlite3.OperationalError("database or disk is full")
    error.sqlite_errorcode = sqlite3.SQLITE_FULL
    return error
