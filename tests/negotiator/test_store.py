import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kuntur.errors import KunturError
from kuntur.negotiator.accounts import AccountRecord
from kuntur.negotiator.store import FILE_NAME, AccountStore

ALICE = AccountRecord("alice@site", 3.5, 50.0, 1.0, 7.0, 100.0, 400.0, 1.7e9, 1.8e9, 1.8e9)


@pytest.fixture
def store(tmp_path):
    spool = tmp_path / "a spool?#%"
    spool.mkdir()
    store = AccountStore(str(spool))
    assert store.load() == []
    store.write([ALICE, AccountRecord("bob'; --@site")], [])
    return store


def test_accounts_come_back_as_they_were_written(store):
    assert store.load() == [ALICE, AccountRecord("bob'; --@site")]
    store.write([], ["bob'; --@site"])
    assert store.load() == [ALICE]


def test_a_file_of_format_1_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.executescript(Path(__file__).with_name("accounts-format-1.sql").read_text())
    assert AccountStore(str(tmp_path)).load() == [ALICE]


def run_sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(statement)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (run_sql("PRAGMA user_version = 99"), "in format 99"),
        (run_sql("PRAGMA application_id = 5"), "some other database"),
        (run_sql("DROP TABLE accounts"), "damaged"),
        (run_sql("UPDATE accounts SET floor = 'x'"), "damaged"),
        (lambda path: path.write_bytes(b"words" * 1000), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 4096), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_untouched(store, spoil, words):
    path = Path(store.path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(KunturError, match=words) as caught:
        store.load()
    assert caught.value.file == store.path
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
