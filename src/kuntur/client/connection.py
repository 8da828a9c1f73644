"""Plain blocking HTTP to one daemon. The protocol is described in kuntur.wire.server."""

from __future__ import annotations

import _socket
import json
import os

from kuntur.errors import KunturError
from kuntur.wire.address import PROTOCOL, daemon_socket, peer_uid, socket_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from kuntur.config import Config

TIMEOUT_SECONDS = 120.0


class Unreachable(KunturError):
    """The request was never sent."""


class Interrupted(KunturError):
    """The request was sent, and may or may not have taken effect."""


class Endpoint:
    """A daemon: this installation's own, or the one that listens at `address`."""

    def __init__(self, config: Config, subsystem: str, address: str = "", fingerprint: str = "") -> None:
        self.config = config
        self.subsystem = subsystem
        self.address = address
        self.fingerprint = fingerprint
        self.timeout = TIMEOUT_SECONDS

    def __str__(self) -> str:
        return f"the {self.subsystem.lower()}" + (
            "" if self.address[-2:] in ("", ":0") else f" at {self.address}"
        )

    def call(self, operation: str, /, *, confidential: bool = False, **arguments: object) -> Any:
        for line in self._request(operation, arguments, confidential):
            return self._decode(line)
        raise self._interrupted("the connection closed")

    def stream(self, operation: str, /, **arguments: object) -> Iterator[Any]:
        for line in self._request(operation, arguments, confidential=False):
            if (part := self._decode(line)) is None:
                return
            yield part
        raise self._interrupted("the connection closed")

    def connect(self, *, confidential: bool = False) -> _socket.socket:
        """With `confidential`, refuse a daemon that some other user runs."""
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            if self.address:
                name, installer = socket_at(self.config, self.address)
            else:
                name, installer = daemon_socket(self.config, self.subsystem)
            connection.connect(name)
        except OSError as error:
            connection.close()
            raise self._unreachable() from error
        if confidential and (uid := peer_uid(connection)) not in (0, os.getuid(), installer):
            connection.close()
            raise KunturError(
                f"{self} is run by another user (uid {uid})", remedy="Start your own: kuntur up"
            )
        connection.settimeout(self.timeout)
        return connection

    def request_head(self, operation: str, headers: dict[str, str], version: str = "1.0") -> bytes:
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST /v{PROTOCOL}/{operation} HTTP/{version}\r\nHost: kuntur\r\n{lines}\r\n".encode()

    def _request(self, operation: str, arguments: dict[str, object], confidential: bool) -> Iterator[bytes]:
        body = json.dumps(arguments, separators=(",", ":")).encode()
        connection = self.connect(confidential=confidential)
        try:
            try:
                connection.sendall(self.request_head(operation, {"Content-Length": str(len(body))}) + body)
            except BrokenPipeError:
                pass  # a refusal comes before the body is read, and is waiting
            lines = _lines(connection)
            for line in lines:
                if line == b"\r":
                    yield from lines
        except OSError as error:
            raise self._interrupted(error.strerror or f"no answer in {self.timeout:g} s") from error
        finally:
            connection.close()

    def _decode(self, line: bytes) -> Any:
        try:
            reply = json.loads(line)
        except ValueError as error:
            raise self._interrupted("its reply is not JSON") from error
        if isinstance(reply, dict) and reply.keys() == {"error", "remedy"}:
            raise KunturError(reply["error"], remedy=reply["remedy"])
        return reply

    def _unreachable(self) -> Unreachable:
        if self.config.personal:
            return Unreachable(f"no pool is running: cannot reach {self}", remedy="Start one with: kuntur up")
        return Unreachable(
            f"cannot reach {self}: it is not running",
            remedy="Start this configuration's daemons with: kuntur up (or condor_master)",
        )

    def _interrupted(self, why: str) -> Interrupted:
        return Interrupted(
            f"lost contact with {self}: {why}", remedy="See whether it is up with: kuntur status"
        )


def _lines(connection: _socket.socket) -> Iterator[bytes]:
    pending: list[bytes] = []
    while data := connection.recv(1 << 18):
        *whole, rest = data.split(b"\n")
        for part in whole:
            yield b"".join([*pending, part])
            pending = []
        pending.append(rest)
