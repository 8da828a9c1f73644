"""The listening side of every daemon: operations, links and byte streams, each behind its access level.

An operation is POST /v1/NAME with JSON. Its reply is one line of JSON or, from a generator, many
lines and then `null`, so that a cut stream is noticed. A failure is {"error": ..., "remedy": ...}.
"""

from __future__ import annotations

import inspect
import logging
import pwd
import socket
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.access import OPERATIONS, Access, Caller, Denied
from kuntur.wire.address import LOOPBACK, PROTOCOL, daemon_socket, join_address, listener_socket, peer_uid
from kuntur.wire.link import MAX_FRAME_BYTES, Link, Listener
from kuntur.wire.messages.base import Request

MAX_REQUEST_BYTES = 512 << 20

log = logging.getLogger("kuntur.network")
RequestT = TypeVar("RequestT", bound=Request)
StreamHandler = Callable[[Caller, web.BaseRequest], Awaitable[web.StreamResponse]]


class Server:
    def __init__(self, config: Config) -> None:
        self.address = ""  # set by listen_on_network
        self.fingerprint = ""
        self._operations: dict[str, tuple[type[Request], Callable[[Caller, Any], Any]]] = {}
        self._streams: dict[str, StreamHandler] = {}
        self._links: set[Link] = set()
        self._listeners: list[socket.socket] = []
        self._runner = web.ServerRunner(
            web.Server(self._handle, access_log=None, logger=log), shutdown_timeout=0.5
        )
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        self._config = config
        self._domain = config.require("UID_DOMAIN")
        self.access = Access(config)

    def operation(
        self, name: str, request: type[RequestT], handler: Callable[[Caller, RequestT], Any]
    ) -> None:
        """`handler` is a function, a coroutine function or an async generator, and gives JSON-able values."""
        assert name in OPERATIONS, f"{name} has no access level"
        self._operations[name] = (request, handler)

    def stream(self, name: str, handler: StreamHandler) -> None:
        """Hand the raw requests for /v1/NAME to `handler`."""
        assert name in OPERATIONS, f"{name} has no access level"
        self._streams[name] = handler

    def link(self, role: str, incoming: Any, accept: Callable[[Link, Caller], Listener]) -> None:
        """Accept links from daemons in that role, which send messages of the union `incoming`."""

        async def handle(caller: Caller, request: web.BaseRequest) -> web.StreamResponse:
            heartbeat = self._config.get_float("LINK_HEARTBEAT")
            response = web.WebSocketResponse(
                heartbeat=heartbeat, max_msg_size=MAX_FRAME_BYTES, compress=False
            )
            await response.prepare(request)
            link = Link(response, f"{caller} on {caller.host}")
            self._links.add(link)
            try:
                await link.run(incoming, accept(link, caller))
            finally:
                self._links.discard(link)
            return response

        self.stream(f"link/{role}", handle)

    async def serve(self) -> None:
        """Open the local socket, and start answering on it and on the network."""
        self._listeners.append(_local_listener(daemon_socket(self._config, self._config.subsystem)[0]))
        await self._runner.setup()
        for listener in self._listeners:
            await web.SockSite(self._runner, listener, backlog=1024).start()

    async def listen_on_network(self, port: int) -> int:
        """Take a port on NETWORK_INTERFACE, any free one if `port` is 0, and set `address`."""
        host = self._config.get("NETWORK_INTERFACE") or LOOPBACK
        if not host.startswith("127."):
            raise KunturError(
                f"NETWORK_INTERFACE = {host}: Kuntur listens on loopback only",
                remedy=f"Set it to {LOOPBACK}.",
            )
        try:
            listener = socket.create_server((host, port), backlog=1024)
        except OSError as error:
            raise KunturError(
                f"cannot listen on {join_address(host, port)}: {error.strerror}",
                remedy="Stop the program that has this port, or choose another.",
            ) from error
        port = listener.getsockname()[1]
        self.address = join_address(host, port)
        self._listeners += [listener, _local_listener(listener_socket(host, port))]
        return int(port)

    async def close(self) -> None:
        for link in self._links:
            link.close()
        await self._runner.cleanup()

    async def perform(self, name: str, caller: Caller, arguments: bytes) -> tuple[int, bytes]:
        """An operation that came by another way than HTTP: its status and its reply."""
        try:
            self._admit(name, caller)
            result = await self._call(name, caller, arguments)
            if inspect.isasyncgen(result):
                result = [part async for part in result]
            return 200, _line(result)
        except Exception as error:
            return _failure(name, error)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        version, _, name = request.path.removeprefix("/").partition("/")
        try:
            if version != f"v{PROTOCOL}":
                raise KunturError(
                    f"this daemon speaks protocol v{PROTOCOL}, not {version[:20]!r}",
                    remedy="Install the same release of Kuntur on both sides.",
                )
            caller = self._identify(request)
            self._admit(name, caller)
            if name in self._streams:
                return await self._streams[name](caller, request)
            result = await self._call(name, caller, await _read_body(request))
            if inspect.isasyncgen(result):
                return await _stream_lines(name, request, result)
            return web.Response(body=_line(result), content_type="application/json")
        except Exception as error:
            status, body = _failure(name, error)
            return web.Response(status=status, body=body, content_type="application/json")

    def _identify(self, request: web.BaseRequest) -> Caller:
        connection = request.get_extra_info("socket")
        if connection is None or connection.family != socket.AF_UNIX:
            return Caller("unauthenticated", "unmapped", request.remote or "")
        uid = peer_uid(connection)
        return Caller(_login_name(uid), self._domain, LOOPBACK, uid)

    def _admit(self, name: str, caller: Caller) -> None:
        if name not in self._operations and name not in self._streams:
            raise KunturError(f"the {self._config.subsystem.lower()} has no operation {name[:80]!r}")
        self.access.check(caller, name)
        log.debug("%s from %s", name, caller)

    async def _call(self, name: str, caller: Caller, arguments: bytes) -> Any:
        if name not in self._operations:
            raise KunturError(f"{name} cannot be relayed")
        request_type, handler = self._operations[name]
        try:
            request = msgspec.json.decode(arguments or b"{}", type=request_type)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise KunturError(f"malformed request for {name}: {error}") from error
        result = handler(caller, request)
        return await result if inspect.isawaitable(result) else result


def _local_listener(name: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(name)
    except OSError as error:
        raise KunturError(
            f"cannot listen on the local socket {name[1:]}: {error.strerror}",
            remedy="Another daemon is using the same folders or port. Stop it first.",
        ) from error
    return listener


@lru_cache(maxsize=4096)
def _login_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


async def _read_body(request: web.BaseRequest) -> bytes:
    parts, size = [], 0
    async for part in request.content.iter_any():
        size += len(part)
        if size > MAX_REQUEST_BYTES:
            raise KunturError(
                f"the request is over the limit of {MAX_REQUEST_BYTES >> 20} MiB", remedy="Split it up."
            )
        parts.append(part)
    return b"".join(parts)


async def _stream_lines(
    name: str, request: web.BaseRequest, parts: AsyncGenerator[Any, Any]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
    async with aclosing(parts):
        try:
            await response.prepare(request)
            try:
                async for part in parts:
                    await response.write(_line(part))
                await response.write(_line(None))
            except Exception as error:
                await response.write(_failure(name, error)[1])
        except ConnectionError:
            log.debug("the caller of %s left before the end", name)
    return response


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def _failure(name: str, error: Exception) -> tuple[int, bytes]:
    if isinstance(error, KunturError):
        cause = str(KunturError(error.cause, file=error.file, line=error.line))
        status = 403 if isinstance(error, Denied) else 400
        return status, _line({"error": cause.encode(errors="replace").decode(), "remedy": error.remedy})
    if not isinstance(error, ConnectionError):
        log.error("%s failed", name, exc_info=error)
    return 500, _line({"error": f"{name} failed in the daemon: {error!r}", "remedy": "Its log says more."})
