"""The pipe between a starter and its daemon: msgpack messages, each after its length in four bytes."""

from __future__ import annotations

import os

import msgspec

_encode = msgspec.msgpack.Encoder().encode


def frame(message: object) -> bytes:
    body = _encode(message)
    return len(body).to_bytes(4, "little") + body


class Frames:
    """Cuts a stream of bytes into message bodies."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, data: bytes) -> None:
        self._pending += data

    def take(self) -> bytearray | None:
        pending = self._pending
        if len(pending) < 4 or len(pending) < (end := 4 + int.from_bytes(pending[:4], "little")):
            return None
        body = pending[4:end]
        del pending[:end]
        return body


class Channel:
    """One end of the pipe. It never blocks, so that neither side can hang the other."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.frames = Frames()
        self.unsent = bytearray()
        self.closed = False

    def send(self, message: object) -> None:
        self.unsent += frame(message)
        self.flush()

    def send_together(self, *messages: object) -> None:
        self.unsent += b"".join(map(frame, messages))
        self.flush()

    def flush(self) -> None:
        try:
            del self.unsent[: os.write(self.descriptor, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # the next read finds the end

    def read(self) -> None:
        try:
            data = os.read(self.descriptor, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.closed = not data
        self.frames.feed(data)
