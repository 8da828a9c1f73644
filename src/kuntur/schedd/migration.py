"""Bringing the queue's database from an older format to today's, in one transaction."""

from __future__ import annotations

import sqlite3

import msgspec

from kuntur.classad import AdText, ClassAd
from kuntur.schedd.outcomes import Outcomes

# These are format 2's, and stay as they are when a later format changes the tables.
_TABLES = (
    "CREATE TABLE unmade (cluster INTEGER, stop INTEGER, start INTEGER NOT NULL, is_held INTEGER NOT NULL,"
    " changes BLOB NOT NULL, PRIMARY KEY (cluster, stop)) WITHOUT ROWID",
    "CREATE TABLE outcomes (cluster INTEGER PRIMARY KEY, owner TEXT NOT NULL, size INTEGER NOT NULL,"
    " counts BLOB NOT NULL)",
    "ALTER TABLE queued_clusters RENAME TO old_queued_clusters",
    "CREATE TABLE queued_clusters (id INTEGER PRIMARY KEY)",
    "INSERT INTO queued_clusters SELECT id FROM old_queued_clusters",
)
_HELD = {
    "JobStatus": "5",
    "HoldReason": '"its cluster was put on hold"',
    "HoldReasonCode": "1",
    "HoldReasonSubCode": "0",
    "NumHolds": "1",
}

_json = msgspec.json.Encoder().encode
_ad = msgspec.json.Decoder(AdText).decode


class _Factory(msgspec.Struct):
    """In format 1, all of a cluster's unmade jobs shared one state."""

    next_proc: int = 0
    edits: AdText = {}
    paused: bool = False


def to_format_2(database: sqlite3.Connection) -> None:
    """All of it or, after an error or a crash, none."""
    database.execute("BEGIN IMMEDIATE")
    try:
        for statement in _TABLES:
            database.execute(statement)
        _add_ranges(database)
        _count_outcomes(database)
        database.execute("DROP TABLE old_queued_clusters")
        database.execute("PRAGMA user_version = 2")
        database.execute("COMMIT")
    finally:
        if database.in_transaction:
            database.execute("ROLLBACK")


def _add_ranges(database: sqlite3.Connection) -> None:
    queued = database.execute("SELECT id, size, unborn FROM old_queued_clusters JOIN clusters USING (id)")
    for cluster, size, stored in queued.fetchall():
        if factory := msgspec.json.decode(stored, type=_Factory | None):
            changes = factory.edits | _HELD if factory.paused else factory.edits
            row = cluster, size, factory.next_proc, factory.paused, _json(changes)
            database.execute("INSERT INTO unmade VALUES (?, ?, ?, ?, ?)", row)


def _count_outcomes(database: sqlite3.Connection) -> None:
    """Jobs that the history has dropped, or never had, stay uncounted: nobody knows how they ended."""
    for cluster, owner, size, texts in database.execute("SELECT id, owner, size, ad FROM clusters"):
        outcomes, shared = Outcomes(), ClassAd(_ad(texts))
        for (own,) in database.execute("SELECT ad FROM history WHERE cluster = ?", (cluster,)):
            outcomes.add(ClassAd(_ad(own), shared))
        database.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?)", (cluster, owner, size, _json(outcomes)))
