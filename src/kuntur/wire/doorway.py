"""A daemon's network port, where a connection is admitted once it has finished a handshake."""

from __future__ import annotations

import asyncio
import json
import logging
import socket
import ssl
from collections.abc import Awaitable, Callable

from kuntur.errors import KunturError
from kuntur.wire.limits import Limits, plain_host

ACCEPTS_AT_ONCE = 8  # a handshake takes milliseconds, and those already admitted must get their turn
PAUSE_SECONDS = 0.5
_TLS_RECORD = b"\x16"
_CEDAR_FRAME = (b"\x00", b"\x01")
_NOT_TLS = b"HTTP/1.0 400 Bad Request\r\nContent-Type: application/json\r\n\r\n%b\n" % (
    json.dumps({"error": "this port speaks TLS 1.3 only", "remedy": "Use Kuntur's commands."}).encode()
)

log = logging.getLogger("kuntur.network")
CedarHandler = Callable[[socket.socket, str], Awaitable[None]]


class Doorway:
    def __init__(
        self,
        listener: socket.socket,
        limits: Limits,
        context: Callable[[], Awaitable[ssl.SSLContext]],
        protocol: Callable[[], asyncio.Protocol],
        on_cedar: CedarHandler | None = None,
    ) -> None:
        self._listener, self._limits, self._context, self._protocol = listener, limits, context, protocol
        self._on_cedar = on_cedar
        self._loop = asyncio.get_running_loop()
        self._greetings: set[asyncio.Task[None]] = set()
        listener.setblocking(False)
        self._watch()

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        for greeting in self._greetings:
            greeting.cancel()

    def _watch(self) -> None:
        if self._listener.fileno() >= 0:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        for _ in range(ACCEPTS_AT_ONCE):
            try:
                connection, peer = self._listener.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:
                self._limits.complain(f"cannot accept connections for now: {error.strerror}")
                self._loop.remove_reader(self._listener.fileno())
                self._loop.call_later(PAUSE_SECONDS, self._watch)
                return
            if not self._limits.enter(host := plain_host(peer[0])):
                connection.close()
                continue
            greeting = self._loop.create_task(self._greet(connection, host))
            self._greetings.add(greeting)
            greeting.add_done_callback(self._greetings.discard)

    async def _greet(self, connection: socket.socket, host: str) -> None:
        try:
            async with asyncio.timeout(self._limits.handshake_seconds) as deadline:
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                first = await self._peek(connection)
                if first == _TLS_RECORD:
                    context = await self._context()
                    # The loop closes what it is given, also when the handshake fails.
                    given = socket.socket(fileno=connection.detach())
                    await self._loop.connect_accepted_socket(self._protocol, given, ssl=context)
                elif first in _CEDAR_FRAME and self._on_cedar:
                    deadline.reschedule(None)  # the adapter bounds each of its own waits
                    await self._on_cedar(connection, host)
                elif first:
                    self._limits.complain(f"{host} spoke something other than TLS")
                    if first.isupper():
                        connection.recv(1 << 16)  # closing on unread bytes would discard the answer
                        connection.send(_NOT_TLS)
        except KunturError as error:
            self._limits.complain(f"cannot offer TLS: {error}")
        except OSError as error:
            log.debug("no TLS handshake with %s: %r", host, error)
        finally:
            connection.close()
            self._limits.leave(host)

    async def _peek(self, connection: socket.socket) -> bytes:
        readable = asyncio.Event()
        self._loop.add_reader(connection.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(connection.fileno())
        return connection.recv(1, socket.MSG_PEEK)
