import time

import pytest
from eventlog.samples import WHEN, every_event
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.eventlog import Event, LogEntry, LogReader
from kuntur.eventlog.reference import reference

STAMP = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(WHEN))


def first(kind, **options):
    return next(text for found, text in every_event(**options) if found is kind)


def test_a_termination_is_laid_out_as_htcondor_does():
    assert first(Event.TERMINATE).split("\n") == [
        f"005 (007.001.000) {STAMP} Job terminated.",
        "\t(1) Normal termination (return value 3)",
        "\t\tUsr 1 01:01:01, Sys 0 00:00:02  -  Run Remote Usage",
        "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Run Local Usage",
        "\t\tUsr 1 01:01:01, Sys 0 00:00:02  -  Total Remote Usage",
        "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Total Local Usage",
        "\t20  -  Run Bytes Sent By Job",
        "\t1000  -  Run Bytes Received By Job",
        "\t20  -  Total Bytes Sent By Job",
        "\t1000  -  Total Bytes Received By Job",
        "\tPartitionable Resources :       Usage     Request    Allocated ",
        "\t   Cpus                 :        0.50           1            1 ",
        "\t   Disk (KB)            :          57        1024  12345678901 ",
        "\t   Memory (MB)          :           4         100          128 ",
        "",
        "\tJob terminated of its own accord at 2027-01-15T08:00:00Z with exit-code 3.",
        "...",
        "",
    ]


def test_a_failure_shows_its_phase_and_blame():
    assert first(Event.HOLD, FailurePhase="stage-in", FailureBlame="job") == (
        f"012 (007.001.000) {STAMP} Job was held.\n\twhy\n\tCode 13 Subcode 2\n"
        "\tFailurePhase stage-in, FailureBlame job\n...\n"
    )


def test_what_was_written_can_be_read():
    entries = [LogEntry(text) for _, text in every_event()]
    of = {entry.code: entry for entry in reversed(entries)}
    assert {(entry.cluster, entry.proc, entry.when) for entry in entries} == {(7, 1, WHEN)}
    assert (of[Event.TERMINATE].exit_code, of[Event.TERMINATE].exit_signal) == (3, None)
    assert (entries[-1].exit_code, entries[-1].exit_signal, of[Event.POST_SCRIPT].exit_code) == (None, 9, 4)
    assert {of[kind].node for kind in (Event.SUBMIT, Event.POST_SCRIPT, Event.PRE_SKIP)} == {"why"}
    assert {of[kind].reason for kind in (Event.HOLD, Event.ABORT, Event.EVICT, Event.DISCONNECT)} == {"why"}
    assert of[Event.EXECUTE].host == "<127.0.0.1:9618>"


def test_a_long_line_is_cut_between_characters():
    assert first(Event.ABORT, words="x" + "é" * 9000).split("\n")[1] == "\tx" + "é" * 3999


FORGERIES = [
    "\n",
    "\r",
    "...",
    "\0",
    "\u2028",
    "\udcff",
    f"005 (007.002.000) {STAMP} Job terminated.",
    "é" * 600,
]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(FORGERIES) | st.text(), max_size=6).map("".join))
def test_users_text_can_neither_forge_an_event_nor_end_one(tmp_path_factory, words):
    events = every_event(words)
    for _, text in events:
        assert [line for line in text.splitlines()[1:] if line[:1] not in ("", " ", "\t")] == ["..."]
    log = tmp_path_factory.getbasetemp() / "forged.log"
    log.write_text("".join(text for _, text in events), encoding="utf-8")
    assert [(entry.code, entry.proc) for entry in LogReader(str(log)).read()] == [
        (kind, 1) for kind, _ in events
    ]


@pytest.mark.parametrize("kind", Event)
def test_the_reference_page_has_every_event(kind):
    assert f"| {kind.name} |" in reference()
