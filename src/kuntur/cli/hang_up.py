"""Outliving the terminal: a command carries on after a hang-up, and drops what it can no longer print."""

from __future__ import annotations

import errno
import io
import signal
import sys
from typing import Any, TextIO

happened = False
dropped_output = False


def outlive(*, reader_too: bool) -> None:
    """Take over SIGHUP, stdout and stderr. With `reader_too`, a closed pipe is passed over as well."""
    signal.signal(signal.SIGHUP, _on_hang_up)
    sys.stdout, sys.stderr = _guarded(sys.stdout, reader_too), _guarded(sys.stderr, reader_too)


def _on_hang_up(*_: object) -> None:
    global happened
    happened = True


def _guarded(stream: TextIO, reader_too: bool) -> TextIO:
    raw = _Output(stream.fileno(), reader_too)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True)


class _Output(io.FileIO):
    def __init__(self, descriptor: int, reader_too: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._is_terminal, self._reader_too = self.isatty(), reader_too

    def write(self, data: Any, /) -> int:
        global dropped_output
        try:
            return super().write(data)
        except OSError as error:
            if self._is_terminal and error.errno == errno.EIO:
                _on_hang_up()  # writes fail before the shell has passed its signal on
            elif error.errno != errno.EPIPE or not (happened or self._reader_too):
                raise
            dropped_output = True
            return len(data)
