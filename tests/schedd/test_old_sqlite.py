"""The store keeps to what SQLite 3.26 has, which is Enterprise Linux 8's."""

import ast
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import kuntur
from kuntur.schedd.effects import Changes, ClusterRow, EventRow, JobRow, LogFile
from kuntur.schedd.history_file import HistoryFile, HistorySettings
from kuntur.schedd.store import Store

MANY = 1500
SQL = re.compile(r"\b(SELECT|INSERT|REPLACE|UPDATE|DELETE|CREATE|ALTER|PRAGMA|VACUUM|WHERE)\b")
# What releases 3.27 to 3.45 added to the language, and JSON, which was optional until 3.38.
LATER = re.compile(
    r"\bRETURNING\b|VACUUM INTO|NULLS (FIRST|LAST)|FILTER \(|GENERATED ALWAYS|DROP COLUMN|\) STRICT|, STRICT"
    r"|MATERIALIZED|(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM|UPDATE \w+ SET [^(]*\bFROM\b"
    r"|ON CONFLICT DO UPDATE|->|sqlite_schema|table_list"
    r"|\b(iif|unixepoch|format|concat|unhex|ceil|floor|octet_length|jsonb?_\w+)\("
)


@pytest.fixture
def store(tmp_path):
    with closing(Store(str(tmp_path), history_limit=10 * MANY)) as store:
        yield store


def test_the_store_refuses_a_thousandth_variable_with_any_library(store):
    with pytest.raises(sqlite3.OperationalError, match="too many SQL variables"):
        store._db.execute(f"SELECT 1 IN ({','.join('?' * 1000)})", range(1000))


def test_the_history_file_catches_up_with_more_clusters_than_a_statement_has_variables(store, tmp_path):
    ids = range(1, MANY + 1)
    jobs = [JobRow(n, 0, {"ProcId": "0", "JobStatus": "3"}) for n in ids]
    clusters = [ClusterRow(n, "ann", {"ClusterId": str(n), "Owner": '"ann"'}, 1, None, None) for n in ids]
    events = [EventRow(LogFile("ann", "/log"), n, 0, "text") for n in ids]
    store.commit(Changes("key", clusters, jobs, events=events))
    store.commit(Changes(finished=[("ann", job) for job in jobs], emptied=list(ids)))

    with closing(HistoryFile(store, HistorySettings(str(tmp_path / "history"), 0, 0, 0o600))) as file:
        file.bring_up_to_date()

    assert (tmp_path / "history").read_text().count("*** ") == MANY


def test_no_statement_uses_what_came_later():
    statements = [
        node.value
        for path in Path(kuntur.__file__).parent.rglob("*.py")
        if "import sqlite3" in (source := path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.search(node.value)
    ]
    assert len(statements) > 30
    assert [text for text in statements if LATER.search(text)] == []
