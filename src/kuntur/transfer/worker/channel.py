"""A socket between the schedd and one thread of a worker, which carries one order after another."""

from __future__ import annotations

import json
import socket
import struct
from enum import IntEnum

from kuntur.transfer.errors import Broken, Record
from kuntur.transfer.frames import FrameReader, FrameWriter

HEAD = struct.Struct("!BI")


class Kind(IntEnum):
    ORDER = 1  # from the schedd, with JSON
    DATA = 2  # bytes of the request or of the reply
    END = 3  # of either; the worker's has JSON for the schedd itself
    READY = 4  # from the worker: the files are staged
    COMMIT = 5  # from the schedd: the run is still the current one


def packet(kind: Kind, payload: bytes = b"") -> bytes:
    return HEAD.pack(kind, len(payload)) + payload


class Exchange:
    """The worker's side of one order."""

    def __init__(self, channel: Channel, order: Record) -> None:
        self.order = order
        self.reader = FrameReader(self._receive)
        self.writer = FrameWriter(lambda data: channel.send(packet(Kind.DATA, data)))
        self._channel = channel
        self.body_ended = False

    def await_commit(self) -> None:
        self._skip_body()
        self._channel.send(packet(Kind.READY))
        self._channel.receive()  # the schedd hangs up if it does not agree

    def finish(self, result: Record) -> None:
        data = self.writer.take()
        ending = packet(Kind.END, json.dumps(result).encode())
        self._channel.send(packet(Kind.DATA, data) + ending if data else ending)
        self._skip_body()

    def _skip_body(self) -> None:
        while self._receive():
            pass

    def _receive(self) -> bytes:
        if self.body_ended:
            return b""
        kind, payload = self._channel.receive()
        self.body_ended = kind == Kind.END
        return payload


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._file = connection.makefile("rb", 1 << 16)

    def next_exchange(self) -> Exchange:
        return Exchange(self, json.loads(self.receive()[1]))

    def receive(self) -> tuple[int, bytes]:
        kind, length = HEAD.unpack(self._read(HEAD.size))
        return kind, self._read(length)

    def send(self, data: bytes) -> None:
        try:
            self._connection.sendall(data)
        except OSError as error:
            raise Broken("the schedd hung up") from error

    def close(self) -> None:
        self._file.close()
        self._connection.close()

    def _read(self, count: int) -> bytes:
        try:
            data = self._file.read(count)
        except OSError as error:
            raise Broken("the schedd hung up") from error
        if len(data) < count:
            raise Broken("the schedd hung up")
        return data
