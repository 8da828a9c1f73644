"""Any file reads as events or is refused, and what was written is what is read."""

import pytest
from eventlog.samples import every_event, job_ad
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.errors import KunturError
from kuntur.eventlog import Event, LogReader, format_event

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

EVENTS = [text.encode() for _, text in every_event()]
PIECES = [b"\n", b"...\n", b"005 (", b"1.2.3) ", b".", b" ", b"-", b":", b"Z", b"9" * 30, "²٣".encode(), b"{"]
noise = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=5).map(b"".join)
words = st.text(min_size=1, max_size=40).filter(lambda text: text.isprintable() and text == text.strip())


@st.composite
def damaged_events(draw):
    event = draw(st.sampled_from(EVENTS))
    start = draw(st.integers(0, 40) | st.integers(0, len(event)))
    return event[:start] + draw(noise) + event[start + draw(st.integers(0, 8)) :]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    log = tmp_path_factory.mktemp("logs") / "job.log"

    def entries_of(data):
        log.write_bytes(data)
        reader = LogReader(str(log))
        return [entry for entries in iter(reader.read, []) for entry in entries]

    return entries_of


@quick
@given(st.lists(damaged_events() | noise, max_size=4).map(b"".join))
def test_any_bytes_read_as_events_or_are_refused_and_hide_no_later_event(read, data):
    try:
        entries = read(data + b"\n...\n" + EVENTS[0])
    except KunturError as error:
        assert error.file and error.remedy
        return
    assert f"{entries[-1].text}\n...\n".encode() == EVENTS[0]
    for entry in entries:
        assert all(
            isinstance(text, str | None) for text in (entry.body, entry.node, entry.host, entry.reason)
        )
        assert all(
            isinstance(n, int | float | None) for n in (entry.when, entry.exit_code, entry.exit_signal)
        )


@quick
@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1), st.integers(0, 255), words, words)
def test_what_is_written_is_read_back(read, cluster, proc, code, node, reason):
    ad, when = job_ad(DAGNodeName=node, HoldReason=reason, ExitCode=code), 1_800_000_000 + code
    written = [
        format_event(Event.SUBMIT, cluster, proc, when, ad, host="<[::1]:9618>"),
        format_event(Event.HOLD, cluster, proc, when, ad),
        format_event(Event.TERMINATE, cluster, proc, when, ad),
    ]

    submit, hold, end = entries = read("".join(written).encode())

    assert [f"{entry.text}\n...\n" for entry in entries] == written
    assert {(entry.cluster, entry.proc, entry.when) for entry in entries} == {(cluster, proc, when)}
    assert (submit.host, submit.node, hold.reason, end.exit_code) == ("<[::1]:9618>", node, reason, code)
