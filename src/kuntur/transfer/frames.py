"""What travels between the two ends: a row of frames, each a JSON record or a block of a file.

Every frame carries a CRC-32, which is checked before it is used. So whatever has been written is
sound, and a cut transfer can resume where it stopped.
"""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Callable, Iterator

from kuntur.transfer.errors import Broken, Damaged, Record, TransferError

BLOCK_BYTES = 1 << 20
_BATCH_BYTES = 1 << 16
_HEAD = struct.Struct("!?II")  # is it a record; length; checksum


class FrameWriter:
    """Joins small frames, so that a small sandbox is one write."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._pending = bytearray()

    def record(self, record: Record) -> None:
        self._frame(True, json.dumps(record).encode())

    def block(self, data: bytes) -> None:
        self._frame(False, data)

    def take(self) -> bytes:
        """What has not been sent yet, for the caller to send along with its own ending."""
        pending = bytes(self._pending)
        self._pending.clear()
        return pending

    def _frame(self, is_record: bool, payload: bytes) -> None:
        self._pending += _HEAD.pack(is_record, len(payload), zlib.crc32(payload))
        if len(self._pending) + len(payload) < _BATCH_BYTES:
            self._pending += payload
        else:
            self._send(self.take() + payload)


class FrameReader:
    def __init__(self, receive: Callable[[], bytes]) -> None:
        """`receive` gives the next bytes, or none at the end."""
        self._receive = receive
        self._buffer = bytearray()

    def record(self) -> Record:
        """The next record. One that tells of a failure at the other end is raised."""
        is_record, payload = self._frame()
        if not is_record:
            raise Damaged("a block came in place of a record")
        return _decode(payload)

    def blocks(self, size: int) -> Iterator[bytes]:
        while size > 0:
            is_record, payload = self._frame()
            if is_record:
                _decode(payload)
            if is_record or not 0 < len(payload) <= size:
                raise Damaged("a file is not of the size announced")
            size -= len(payload)
            yield payload

    def _frame(self) -> tuple[bool, bytes]:
        is_record, length, checksum = _HEAD.unpack(self._read(_HEAD.size))
        if length > BLOCK_BYTES:
            raise Damaged("a frame is too long")
        payload = self._read(length)
        if zlib.crc32(payload) != checksum:
            raise Damaged("a checksum does not match")
        return is_record, payload

    def _read(self, count: int) -> bytes:
        while len(self._buffer) < count:
            if not (more := self._receive()):
                raise Broken("the transfer was cut short")
            self._buffer += more
        data = bytes(memoryview(self._buffer)[:count])
        del self._buffer[:count]
        return data


class FrameSplitter:
    """For a reader that cannot wait: it is fed bytes, and gives the records and blocks that they complete."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Record | bytes]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEAD.size:
            is_record, length, checksum = _HEAD.unpack_from(buffer)
            if len(buffer) < (end := _HEAD.size + length):
                return
            payload = bytes(buffer[_HEAD.size : end])
            del buffer[:end]
            if zlib.crc32(payload) != checksum:
                raise Damaged("a checksum does not match")
            yield _decode(payload) if is_record else payload


def field(record: Record, name: str) -> int:
    """A count from a record that the other end wrote."""
    value = record.get(name, 0)
    if type(value) is not int or not 0 <= value < 1 << 62:
        raise Damaged(f"{name} is not a count")
    return value


def _decode(payload: bytes) -> Record:
    try:
        record = json.loads(payload)
        if not isinstance(record, dict):
            raise TypeError
        if "failure" in record:
            raise TransferError.from_record(record)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise Damaged("a record is malformed") from error
    if "damaged" in record:
        raise Damaged(str(record["damaged"])[:200])
    return record
