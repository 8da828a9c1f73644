import os
import threading

import pytest
from eventlog.samples import event, every_event
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.errors import KunturError
from kuntur.eventlog import Event, LogEntry, LogFollower, LogReader, append_events, inotify

WHOLE = "".join(text for _, text in every_event("é")).encode()


def drain(reader):
    return [entry for entries in iter(reader.read, []) for entry in entries]


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, len(WHOLE))).map(sorted))
def test_a_log_reads_the_same_however_it_arrives(tmp_path_factory, sizes):
    log = tmp_path_factory.getbasetemp() / "growing.log"
    reader = LogReader(str(log))
    entries = []
    for size in (*sizes, len(WHOLE)):
        log.write_bytes(WHOLE[:size])
        entries += drain(reader)
    assert "".join(entry.text + "\n...\n" for entry in entries).encode() == WHOLE


@pytest.mark.parametrize(
    "junk", [b"words\n", b"005 (x\n...\n", b"\xff\0\n", b"x" * (3 << 20) + b"\n"], ids=len
)
def test_events_are_found_among_other_things(tmp_path, junk):
    (tmp_path / "log").write_bytes(junk + WHOLE + junk + WHOLE)
    reader = LogReader(str(tmp_path / "log"))
    assert len(drain(reader)) == 2 * len(every_event())
    assert reader.skipped


def test_events_and_stamps_that_only_htcondor_writes_are_read():
    entry = LogEntry("028 (012.-01.000) 2027-01-15 08:00:00.250Z Job ad information event triggered.")
    assert (entry.code, entry.cluster, entry.proc, entry.when) == (28, 12, -1, 1_800_000_000)
    assert LogEntry("000 (1.0.0) 01/15 08:00:00 Job submitted").when is not None


def test_what_is_no_text_log_is_refused(tmp_path):
    (tmp_path / "xml").write_text("<c>\n")
    os.mkfifo(tmp_path / "pipe")
    for name, words in (("xml", "XML"), ("pipe", "regular file"), ("", "regular file")):
        with pytest.raises(KunturError, match=words):
            LogReader(str(tmp_path / name)).read()


def woken_by(follower, action):
    timer = threading.Timer(0.15, action)
    timer.start()
    try:
        return [entry.proc for entry in follower.wait()]
    finally:
        timer.join()


@pytest.mark.timeout(60)
def test_a_follower_needs_no_poll_to_see_logs_made_written_and_replaced(tmp_path):
    one, two, new = (str(tmp_path / name) for name in ("one", "two", "new"))
    append_events(one, [event(Event.SUBMIT, 0)])
    append_events(new, [event(Event.SUBMIT, 3)])
    with LogFollower(one, two, poll_seconds=3600) as follower:
        assert [entry.proc for entry in follower.wait(0)] == [0]
        assert follower.wait(0.01) == []
        assert woken_by(follower, lambda: append_events(two, [event(Event.SUBMIT, 1)])) == [1]
        assert woken_by(follower, lambda: append_events(one, [event(Event.SUBMIT, 2)])) == [2]
        assert woken_by(follower, lambda: os.replace(new, one)) == [3]
        assert woken_by(follower, lambda: append_events(one, [event(Event.SUBMIT, 4)])) == [4]


@pytest.mark.timeout(60)
def test_a_follower_polls_when_inotify_stays_silent_as_on_nfs(tmp_path, monkeypatch):
    monkeypatch.setattr(inotify.Inotify, "watch", lambda self, path: 1)
    log = str(tmp_path / "log")
    with LogFollower(log, poll_seconds=0.05) as follower:
        assert woken_by(follower, lambda: append_events(log, [event(Event.SUBMIT, 5)])) == [5]
