"""The pause between the frames of a live view, which a key can cut short."""

from __future__ import annotations

import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kuntur.cli.command import Arguments
from kuntur.errors import KunturError


def read_interval(arguments: Arguments) -> float:
    text = arguments.value("a number of seconds")
    try:
        if 0.05 <= float(text) <= 86_400:
            return float(text)
    except ValueError:
        pass
    raise KunturError(f"{arguments.word} takes 0.05 to 86400 seconds, not {text[:40]!r}")


@contextmanager
def keys(wanted: bool = True) -> Iterator[Callable[[float], str]]:
    """Gives a function that waits so many seconds for a key, and returns it or ""."""
    if not (wanted and sys.stdin and sys.stdin.isatty() and _is_in_front()):
        yield _sleep
        return
    before = termios.tcgetattr(0)
    on_term = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is put right
    try:
        tty.setcbreak(0)
        yield _read
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
        signal.signal(signal.SIGTERM, on_term)


def _is_in_front() -> bool:
    """A background job that touches its terminal is stopped."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True  # it is not our controlling terminal


def _sleep(seconds: float) -> str:
    time.sleep(seconds)
    return ""


def _read(seconds: float) -> str:
    if not select.select([0], [], [], seconds)[0]:
        return ""
    if not (typed := os.read(0, 64)):
        raise KeyboardInterrupt  # the terminal has gone
    return typed.decode(errors="replace")
