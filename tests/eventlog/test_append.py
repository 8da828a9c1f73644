import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from eventlog.samples import event

from kuntur.eventlog import Event, LogReader, append_events, appending

OLD = event(Event.SUBMIT, cluster=1)
# Two events can be the same to the byte, and both belong in the log.
BATCH = [event(Event.SUBMIT), event(Event.RESUME), event(Event.RESUME), event(Event.ABORT, reason="é")]


def test_after_a_crash_at_any_byte_each_event_is_in_the_log_once(tmp_path):
    log = tmp_path / "log"
    whole = (OLD + "".join(BATCH)).encode()
    for size in range(len(OLD), len(whole) + 1):
        for offset in (0, len(OLD)):
            log.write_bytes(whole[:size])
            assert append_events(str(log), BATCH, check_from=offset, fsync=False) == len(whole)
            assert log.read_bytes() == whole


def test_other_writers_events_do_not_hide_ours(tmp_path):
    log = tmp_path / "log"
    before = OLD * 20_000 + BATCH[0] + OLD + BATCH[1] + OLD
    log.write_text(before)
    append_events(str(log), BATCH, check_from=0)
    assert log.read_text() == before + "".join(BATCH[2:])


def test_an_equal_event_before_the_offset_is_not_ours(tmp_path):
    log = tmp_path / "log"
    end = append_events(str(log), BATCH[:1])
    append_events(str(log), BATCH[:1], check_from=end)
    assert log.read_text() == BATCH[0] * 2


def test_a_log_that_was_replaced_is_searched_whole(tmp_path):
    log = tmp_path / "log"
    log.write_text(BATCH[0])
    append_events(str(log), BATCH, check_from=10**9)
    assert log.read_text() == "".join(BATCH)


@pytest.mark.parametrize("junk", ["half a line", "a line\n"])
def test_what_someone_else_left_open_is_closed_first(tmp_path, junk):
    log = tmp_path / "log"
    log.write_text(junk)
    append_events(str(log), BATCH)
    append_events(str(log), BATCH, check_from=len(junk))
    assert log.read_text() == f"{junk.strip()}\n...\n{''.join(BATCH)}"


def test_writers_at_once_do_not_mix(tmp_path):
    log = str(tmp_path / "log")
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(lambda proc: append_events(log, [event(Event.SUBMIT, proc)], fsync=False), range(200))
        )
    assert sorted(entry.proc for entry in LogReader(log).read()) == list(range(200))


def test_a_lock_that_is_never_released_does_not_stop_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(appending, "LOCK_SECONDS", 0.05)
    with open(tmp_path / "log", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert append_events(held.name, [OLD]) == len(OLD)


def test_a_pipe_is_refused_without_waiting_and_the_null_device_is_not(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="regular file"):
        append_events(str(tmp_path / "pipe"), BATCH)
    assert append_events(os.devnull, BATCH) == 0


def test_running_out_of_space_leaves_only_whole_events(tmp_path):
    log = tmp_path / "log"
    program = (
        "import resource, sys; from kuntur.eventlog import append_events\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({len(OLD) + 10},) * 2)\n"
        "append_events(sys.argv[1], [sys.argv[2]] * 3)"
    )
    done = subprocess.run([sys.executable, "-c", program, log, OLD], capture_output=True, text=True)
    assert "File too large" in done.stderr
    assert log.read_text() == OLD
