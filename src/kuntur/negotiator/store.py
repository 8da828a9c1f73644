"""The accounts on disk, in SQLite. All calls come from one thread, which is not the event loop's."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from dataclasses import astuple, fields

from kuntur.daemon.databases import create_if_missing, is_damage, uri
from kuntur.errors import KunturError
from kuntur.negotiator.accounts import AccountRecord
from kuntur.privileged import privileged

FILE_NAME = "accounts.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = 0x4B6E4163  # "KnAc"

_COLUMNS = ", ".join(field.name for field in fields(AccountRecord))
_SCHEMA = f"""
BEGIN;
CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    real_priority REAL NOT NULL,
    factor REAL,
    floor REAL NOT NULL,
    ceiling REAL,
    slot_seconds REAL NOT NULL,
    weighted_seconds REAL NOT NULL,
    first_used REAL NOT NULL,
    last_used REAL NOT NULL,
    as_of REAL NOT NULL
) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@privileged("accounts")
def load_accounts(spool: str) -> list[AccountRecord]:
    return AccountStore(spool).load()


@privileged("accounts")
def write_accounts(spool: str, records: list[AccountRecord], deleted: list[str]) -> None:
    AccountStore(spool).write(records, deleted)


class AccountStore:
    """Writes are few, so it uses a rollback journal: safe on NFS, and only one file between writes."""

    def __init__(self, spool: str) -> None:
        self.path = os.path.join(spool, FILE_NAME)

    def load(self) -> list[AccountRecord]:
        """Every account. A damaged file, or a newer one, is refused and left as it is."""
        try:
            create_if_missing(self.path, _SCHEMA)
            with closing(self._connect()) as database:
                self._check(database)
                records = [
                    AccountRecord(*row) for row in database.execute(f"SELECT {_COLUMNS} FROM accounts")
                ]
        except (sqlite3.Error, OSError) as error:
            if is_damage(error):
                raise self._damaged(str(error)) from error
            raise KunturError(
                f"cannot open the accounts: {error}",
                file=self.path,
                remedy="Check SPOOL's owner and free space.",
            ) from error
        for record in records:
            if not all(value is None or isinstance(value, float) for value in astuple(record)[1:]):
                raise self._damaged(f"the account {record.name!r} holds something other than numbers")
        return records

    def write(self, records: list[AccountRecord], deleted: list[str]) -> None:
        """Durable on return."""
        marks = ", ".join("?" * len(fields(AccountRecord)))
        try:
            with closing(self._connect()) as database, database:
                database.executemany("DELETE FROM accounts WHERE name = ?", [(name,) for name in deleted])
                database.executemany(
                    f"REPLACE INTO accounts ({_COLUMNS}) VALUES ({marks})", map(astuple, records)
                )
        except sqlite3.Error as error:
            raise KunturError(
                f"cannot write the accounts: {error}",
                file=self.path,
                remedy="Check SPOOL's disk and free space.",
            ) from error

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(uri(self.path, "mode=rw"), uri=True)
        try:
            database.execute("PRAGMA synchronous = EXTRA")  # removing the journal is the commit
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _check(self, database: sqlite3.Connection) -> None:
        [(application,)] = database.execute("PRAGMA application_id")
        [(version,)] = database.execute("PRAGMA user_version")
        if application != APPLICATION_ID:
            raise self._damaged("it is some other database")
        elif version > FORMAT_VERSION:
            raise KunturError(
                f"the accounts are in format {version}, and this Kuntur reads up to {FORMAT_VERSION}",
                file=self.path,
                remedy="Run the release that wrote them, or a later one. The file is unchanged.",
            )
        elif (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise self._damaged(verdict)

    def _damaged(self, why: str) -> KunturError:
        return KunturError(
            f"the accounts are damaged: {why}",
            file=self.path,
            remedy="The file is unchanged. Restore it from a backup, or move it away to start with no usage.",
        )
