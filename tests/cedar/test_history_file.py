import re
from contextlib import closing

import pytest

from kuntur.classad import quote
from kuntur.config import load_config
from kuntur.schedd import history_file
from kuntur.schedd.effects import Changes, ClusterRow, JobRow
from kuntur.schedd.history_file import HistoryFile, HistorySettings
from kuntur.schedd.store import Store
from kuntur.wire.access import Access


@pytest.fixture
def store(tmp_path):
    with closing(Store(str(tmp_path), 1000)) as opened:
        opened.commit(
            Changes("key", clusters=[ClusterRow(1, "ann", {"Owner": '"ann"', "A": "0"}, 99, None, None)])
        )
        yield opened


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history"


@pytest.fixture
def copy(store, path):
    with closing(HistoryFile(store, HistorySettings(str(path), 1 << 20, 2, 0o644))) as opened:
        yield opened


def finish(store, procs, **ad):
    changes = Changes(finished=[("ann", JobRow(1, proc, {"ProcId": str(proc)} | ad)) for proc in procs])
    store.commit(changes)
    return changes


def procs_in(*paths):
    return [
        int(n) for path in paths for n in re.findall(r"^\*\*\* .* ProcId = (\d+)", path.read_text(), re.M)
    ]


def test_a_record_is_the_whole_ad_in_the_old_syntax_and_no_value_can_forge_a_line(store, copy, path):
    copy.on_committed(finish(store, [0], A=quote("a\\b"), B='"\n*** ClusterId = 9 ProcId = 9 x\n"'))
    assert path.read_text().splitlines() == [
        'Owner = "ann"',
        "ProcId = 0",
        'A = "a\\b"',
        'B = "\\n*** ClusterId = 9 ProcId = 9 x\\n"',
        '*** Offset = 0 ClusterId = 1 ProcId = 0 Owner = "ann" CompletionDate = 0',
    ]


def test_after_a_crash_half_a_record_is_cut_off_and_each_job_is_there_once(store, copy, path):
    copy.on_committed(finish(store, [0, 1]))
    whole = path.read_text()
    copy.close()
    path.write_text(whole[:-20])
    finish(store, [2])
    copy.bring_up_to_date()
    assert procs_in(path) == [0, 1, 2] and path.read_text().startswith(whole)


def test_rotations_in_one_second_keep_the_newest_jobs_in_order(store, copy, path):
    copy.settings = copy.settings._replace(most_bytes=250)
    for proc in range(10):
        copy.on_committed(finish(store, [proc]))
    assert procs_in(*sorted(path.parent.glob("history.*")), path) == [4, 5, 6, 7, 8, 9]


def test_a_file_that_cannot_be_written_stops_nothing_and_is_made_up_for(
    store, copy, path, monkeypatch, caplog
):
    monkeypatch.setattr(history_file, "RETRY_SECONDS", 0)
    victim = path.with_name("victim")
    victim.write_text("precious")
    path.symlink_to(victim)
    copy.on_committed(finish(store, [0])), copy.on_committed(finish(store, [1]))
    assert victim.read_text() == "precious" and caplog.text.count("cannot write") == 1
    path.unlink()
    copy.on_committed(finish(store, [2]))
    assert procs_in(path) == [0, 1, 2]
    path.unlink()
    copy.on_committed(finish(store, [3]))
    assert procs_in(path) == [0, 1, 2, 3]


def test_a_file_of_another_kind_is_set_aside_and_not_cut(store, copy, path):
    path.write_text("notes\n")
    copy.on_committed(finish(store, [0]))
    assert [older.read_text() for older in path.parent.glob("history.*")] == ["notes\n"]


@pytest.mark.parametrize(
    ("knob", "users", "mode"),
    [
        ("ALLOW_READ", "", 0o644),
        ("ALLOW_READ", "*", 0o644),
        ("ALLOW_READ", "ann@*", 0o600),
        ("ALLOW_READ", "nobody@*", 0o600),
        ("DENY_READ", "bob@*", 0o600),
    ],
)
def test_the_file_is_private_unless_any_local_user_may_read_the_queue(knob, users, mode):
    config = load_config("SCHEDD", {"CONDOR_CONFIG": "ONLY_ENV", f"_CONDOR_{knob}": users})
    assert HistorySettings.of(config, Access(config)).mode == mode


def test_the_older_files_become_private_with_it(store, copy, path):
    copy.settings = copy.settings._replace(most_bytes=1)
    for proc in range(3):
        copy.on_committed(finish(store, [proc]))
    copy.settings = copy.settings._replace(mode=0o600)
    copy.bring_up_to_date()
    assert [file.stat().st_mode & 0o777 for file in path.parent.glob("history*")] == [0o600] * 3
