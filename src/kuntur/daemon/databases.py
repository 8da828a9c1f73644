"""Making and leaving SQLite files in such a way that damage is noticed, and is never made worse."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing, suppress
from urllib.parse import quote

from kuntur.durable import sync_folder

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def uri(path: str, options: str) -> str:
    return f"file:{quote(os.fsencode(path))}?{options}"


def is_damage(error: Exception) -> bool:
    """Rather than a lock, a lack of room or rights, or a disk's error."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return not isinstance(error, OSError) and code in _DAMAGE


def create_if_missing(path: str, schema: str) -> None:
    """A database appears whole. So an empty file is damage, though SQLite would start afresh in it."""
    if os.path.lexists(path):
        if not os.path.getsize(path):
            raise sqlite3.DatabaseError("the file is empty")
        return
    if os.path.exists(f"{path}-wal") and os.path.getsize(f"{path}-wal"):
        raise sqlite3.DatabaseError("the file is missing, and its last commits are still there")
    draft = f"{path}.part"
    os.close(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
    with closing(sqlite3.connect(draft)) as database:
        database.executescript(schema)
    os.rename(draft, path)
    sync_folder(os.path.dirname(path))


def close_untouched(database: sqlite3.Connection, path: str) -> None:
    """The last connection to close folds the WAL into the file and deletes it, unless it is read-only."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(uri(path, "vfs=unix-excl&mode=ro"), uri=True)) as last,
    ):
        with suppress(sqlite3.Error):
            last.execute("PRAGMA user_version").fetchone()
        database.close()
