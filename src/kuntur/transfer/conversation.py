"""Requests to the schedd whose bodies are frames, over one connection that is kept between them."""

from __future__ import annotations

import json
import select
from typing import TYPE_CHECKING

from kuntur.client.connection import Endpoint, Unreachable
from kuntur.errors import KunturError
from kuntur.transfer.errors import Broken
from kuntur.transfer.frames import FrameReader, FrameWriter
from kuntur.transfer.identity import own_ids
from kuntur.transfer.watch import Watch

if TYPE_CHECKING:
    import _socket
    from collections.abc import Callable

_RECEIVE_BYTES = 1 << 18
_MAX_HEAD_BYTES = 1 << 14


class Refused(KunturError):
    """The schedd answered, and will not do it."""


class _AnsweredEarly(Exception):
    pass


class Conversation:
    def __init__(self, endpoint: Endpoint, watch: Watch, *, confidential: bool = False) -> None:
        self.endpoint = endpoint
        self._watch = watch
        self._confidential = confidential
        self._socket: _socket.socket | None = None
        self._patience = 0.0
        self._unsent = b""  # the head, until there is some body to go with it
        self._buffer = b""
        self._left = 0  # of the reply's body, or of its current chunk
        self._chunked = False
        self._reusable = False

    def ask(
        self, operation: str, headers: dict[str, str], write: Callable[[FrameWriter], None], patience: float
    ) -> FrameReader:
        """Send what `write` writes, and start on the reply. `patience` is the longest silence, in seconds."""
        self._patience = patience
        self._connect()
        self._reusable = False
        self._unsent = self.endpoint.request_head(
            operation, headers | {"Transfer-Encoding": "chunked"}, "1.1"
        )
        writer = FrameWriter(lambda data: self._send(_chunk(data)))
        try:
            write(writer)
            self._send(_chunk(writer.take()) + b"0\r\n\r\n")
        except _AnsweredEarly:
            status, _ = self._read_head()
        else:
            status, self._reusable = self._read_head()
        if status != 200:
            raise self._refusal(status)
        return FrameReader(self._read_body)

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._buffer, self._reusable = None, b"", False

    def _connect(self) -> None:
        if self._reusable and self._chunked and self._left == 0:
            try:
                self._reusable = not self._read_body()  # the last frame is followed by an empty chunk
            except Broken:
                self._reusable = False
        if self._reusable and self._left == 0:
            return
        self.close()
        try:
            with own_ids():
                self._socket = self.endpoint.connect(confidential=self._confidential)
        except Unreachable as error:
            raise Broken(error.cause) from error
        self._socket.setblocking(False)

    def _send(self, data: bytes) -> None:
        assert self._socket is not None
        view, self._unsent = memoryview(self._unsent + data), b""
        while view:
            try:
                view = view[self._socket.send(view) :]
            except BlockingIOError:
                if self._wait(select.POLLOUT | select.POLLIN) & select.POLLIN:
                    raise _AnsweredEarly from None
            except OSError:
                raise _AnsweredEarly from None
        self._watch.tick()

    def _receive(self) -> bytes:
        assert self._socket is not None
        while True:
            self._wait(select.POLLIN)
            try:
                data = self._socket.recv(_RECEIVE_BYTES)
            except BlockingIOError:
                continue
            except OSError as error:
                raise Broken(f"lost contact with {self.endpoint}: {error.strerror}") from error
            if not data:
                raise Broken(f"{self.endpoint} closed the connection")
            return data

    def _wait(self, events: int) -> int:
        assert self._socket is not None
        if not (came := self._watch.wait(self._socket.fileno(), events, self._patience)):
            raise Broken(f"{self.endpoint} was silent for {self._patience:g} s")
        return came

    def _read_until(self, mark: bytes) -> bytes:
        while mark not in self._buffer:
            if len(self._buffer) > _MAX_HEAD_BYTES:
                raise Broken(f"{self.endpoint} does not speak HTTP")
            self._buffer += self._receive()
        text, _, self._buffer = self._buffer.partition(mark)
        return text

    def _read_head(self) -> tuple[int, bool]:
        """The status, and whether the connection stays open."""
        first, *lines = self._read_until(b"\r\n\r\n").lower().split(b"\r\n")
        try:
            headers = dict(line.split(b": ", 1) for line in lines)
            self._chunked = headers.get(b"transfer-encoding") == b"chunked"
            self._left = int(headers.get(b"content-length", 0))
            return int(first[9:12]), headers.get(b"connection") != b"close"
        except ValueError as error:
            raise Broken(f"{self.endpoint} does not speak HTTP") from error

    def _read_body(self) -> bytes:
        if self._left == 0 and self._chunked:
            try:
                self._left = int(self._read_until(b"\r\n") or self._read_until(b"\r\n"), 16)
            except ValueError as error:
                raise Broken(f"{self.endpoint} does not speak HTTP") from error
            if self._left == 0:
                self._chunked = False
                self._read_until(b"\r\n")
        if self._left <= 0:
            return b""
        data = self._buffer or self._receive()
        data, self._buffer = data[: self._left], data[self._left :]
        self._left -= len(data)
        return data

    def _refusal(self, status: int) -> Refused:
        try:
            reply = json.loads(self._read_body())
            return Refused(reply["error"], remedy=reply["remedy"])
        except (ValueError, KeyError, TypeError):
            return Refused(f"{self.endpoint} answered with status {status}")
        finally:
            self.close()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""
