"""Copying a job's output file to a stream as it grows. A job that runs again starts the file afresh."""

from __future__ import annotations

import os
import sys
import zlib
from contextlib import suppress
from typing import BinaryIO, TextIO

_BLOCK_BYTES = 1 << 20
_SAMPLE_BYTES = 4096


class Relay:
    """What a new run repeats is not copied twice. If it prints something else, all of its output is."""

    def __init__(self, file: BinaryIO, stream: TextIO, name: str) -> None:
        self.file, self._stream, self._name = file, stream, name
        self._start_over()

    def _start_over(self) -> None:
        self._copied, self._checksum, self._head, self._tail = 0, 0, b"", b""
        self._is_catching_up = False

    def copy(self, *, is_last: bool = False) -> None:
        self._follow_name()
        if not self._is_continued(is_last):
            print(
                f"\nThe job was started again, and its {self._name} starts over.", file=sys.stderr, flush=True
            )
            self._start_over()
        while not self._is_catching_up and (block := self._read(self._copied, _BLOCK_BYTES)):
            self._stream.buffer.write(block)
            self._copied += len(block)
            self._checksum = zlib.crc32(block, self._checksum)
            self._head += block[: _SAMPLE_BYTES - len(self._head)]
            self._tail = (self._tail + block[-_SAMPLE_BYTES:])[-_SAMPLE_BYTES:]
        self._stream.buffer.flush()

    def _follow_name(self) -> None:
        """Output that is transferred arrives as a new file."""
        with suppress(FileNotFoundError):
            if not os.path.samestat(os.fstat(self.file.fileno()), os.stat(self.file.name)):
                old, self.file = self.file, open(self.file.name, "rb")  # noqa: SIM115
                old.close()

    def _is_continued(self, is_last: bool) -> bool:
        """Whether the file still begins with what was copied, as far as can be told yet."""
        if not self._head.startswith(self._read(0, len(self._head))):
            return False
        tail = self._read(self._copied - len(self._tail), len(self._tail))
        if len(tail) < len(self._tail):
            self._is_catching_up = True
            return not is_last
        if not self._is_catching_up:
            return tail == self._tail
        self._is_catching_up, checksum = False, 0
        for offset in range(0, self._copied, _BLOCK_BYTES):
            checksum = zlib.crc32(self._read(offset, min(_BLOCK_BYTES, self._copied - offset)), checksum)
        return checksum == self._checksum

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self.file.fileno(), size, offset)
