"""The listening side of every daemon: operations, links and byte streams, each behind its access level."""

from __future__ import annotations

import asyncio
import inspect
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from kuntur import __version__
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire import replies
from kuntur.wire.access import Access, Caller, Denied
from kuntur.wire.address import (
    LOOPBACK,
    OTHER_PROTOCOL,
    PROTOCOL,
    daemon_socket,
    join_address,
    listener_socket,
)
from kuntur.wire.doorway import CedarHandler, Doorway
from kuntur.wire.faults import ReportFaults
from kuntur.wire.levels import GRANTABLE
from kuntur.wire.limits import Limits, Visit
from kuntur.wire.link import MAX_FRAME_BYTES, Link, Listener
from kuntur.wire.link_checks import NameCheck, OpeningCheck
from kuntur.wire.listeners import (
    BACKLOG,
    EVERYWHERE,
    choose_place,
    collector_host,
    local_listener,
    network_listener,
)
from kuntur.wire.messages.base import Request
from kuntur.wire.operations import CHANGING_A_CORE, OPERATIONS, QUERIES, Level
from kuntur.wire.trust.keeper import Keeper

MAX_WRITE_BYTES = 512 << 20
MAX_REQUEST_BYTES = 16 << 20
MAX_ANONYMOUS_BYTES = 64 << 10
EXPIRY_MARGIN_SECONDS = 0.1  # a timer may come a little before the wall clock does

log = logging.getLogger("kuntur.network")
command_log = logging.getLogger("kuntur.command")
security_log = logging.getLogger("kuntur.security")
# aiohttp would log a malformed request with its bytes, among which there may be a token.
_unheard = logging.Logger("kuntur.http", logging.CRITICAL)
RequestT = TypeVar("RequestT", bound=Request)
StreamHandler = Callable[[Caller, web.BaseRequest], Awaitable[web.StreamResponse]]


class _Http(web.Server):
    def __init__(self, handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], limits: Limits):
        super().__init__(handler, access_log=None, logger=_unheard, auto_decompress=False)
        self.visits: dict[object, Visit] = {}
        self._limits = limits

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if visit := self._limits.begin_visit(transport):
            self.visits[handler] = visit
        else:
            transport.abort()

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        if visit := self.visits.pop(handler, None):
            self._limits.end_visit(visit)


class Server:
    def __init__(self, config: Config) -> None:
        self.address = ""  # set by listen_on_network
        self.fingerprint = ""
        self.config = config
        self.access = Access(config)
        self.on_token_ended: Callable[[], object] = lambda: None  # after a revocation or an expiry
        self.on_cedar: CedarHandler | None = None
        self._operations: dict[str, tuple[type[Request], Callable[[Caller, Any], Any]]] = {}
        self._streams: dict[str, StreamHandler] = {}
        self._links: dict[Link, tuple[Caller, str]] = {}
        self._local_listeners: list[socket.socket] = []
        self._network_listener: socket.socket | None = None
        self._doorway: Doorway | None = None
        self.limits = Limits(config)
        self._http = _Http(self._handle, self.limits)
        self._runner = web.ServerRunner(self._http, shutdown_timeout=0.5)
        self.keeper = Keeper(self)
        self.operation("authorize", Request, self._authorize)

    def reconfigure(self, config: Config) -> None:
        access = Access(config)
        self.limits.reconfigure(config)
        self.config, self.access = config, access
        self.review_links()

    def operation(
        self, name: str, request: type[RequestT], handler: Callable[[Caller, RequestT], Any]
    ) -> None:
        """`handler` is a function, a coroutine function or an async generator, and gives JSON-able values."""
        assert name in OPERATIONS, f"{name} has no access level"
        self._operations[name] = (request, handler)

    def stream(self, name: str, handler: StreamHandler) -> None:
        """Hand the raw requests for /vPROTOCOL/NAME to `handler`."""
        assert name in OPERATIONS, f"{name} has no access level"
        self._streams[name] = handler

    def link(
        self, role: str, incoming: Any, accept: Callable[[Link, Caller], Listener], proof: type | None = None
    ) -> None:
        """Accept links from daemons in that role, which send messages of the union `incoming`.

        One that is open to all has to begin, and soon, with a `proof`, which the daemon then checks.
        """

        async def handle(caller: Caller, request: web.BaseRequest) -> web.StreamResponse:
            heartbeat = self.config.get_float("LINK_HEARTBEAT")
            response = web.WebSocketResponse(
                heartbeat=heartbeat, max_msg_size=MAX_FRAME_BYTES, compress=False
            )
            if not response.can_prepare(request):
                raise KunturError(f"link/{role} takes WebSocket connections only")
            await response.prepare(request)
            link = Link(response, f"{caller} on {caller.host}", local=caller.uid is not None)
            self._links[link] = caller, f"link/{role}"
            expiry = None
            try:
                with link.guard:
                    listener = accept(link, caller)
                if proof:
                    listener = OpeningCheck(link, proof, self.limits.handshake_seconds, listener)
                if caller.grant and caller.grant.machine:
                    listener = NameCheck(link, caller.grant.machine, listener)
                if caller.grant and caller.grant.expires:
                    left = caller.grant.expires - time.time()
                    expiry = asyncio.get_running_loop().call_later(
                        left + EXPIRY_MARGIN_SECONDS, self._expire, link
                    )
                await link.run(incoming, listener)
            finally:
                del self._links[link]
                if expiry:
                    expiry.cancel()
            return response

        self.stream(f"link/{role}", handle)

    def review_links(self, revoked: frozenset[str] = frozenset()) -> None:
        """Hang up on those who would not be admitted now."""
        for link, (caller, name) in self._links.items():
            is_revoked = caller.grant and not revoked.isdisjoint(caller.grant.ids)
            if is_revoked or not self.access.admits(caller, name):
                log.info("%s is no longer admitted", link.peer)
                link.close()

    def _expire(self, link: Link) -> None:
        link.close()
        self.on_token_ended()

    async def serve(self) -> None:
        """Open the local socket, and start answering on it and on the network."""
        self._local_listeners.append(local_listener(daemon_socket(self.config, self.config.subsystem)[0]))
        await self._runner.setup()
        for listener in self._local_listeners:
            await web.SockSite(self._runner, listener, backlog=BACKLOG).start()
        if self._network_listener:
            self._doorway = Doorway(
                self._network_listener, self.limits, self.keeper.context, self._http, self.on_cedar
            )

    async def listen_on_network(self, port: int) -> int:
        """Take a port on NETWORK_INTERFACE, any free one if `port` is 0, and set `address`."""
        place = choose_place(self.config)
        self._network_listener = network_listener(place.bound, port)
        port = self._network_listener.getsockname()[1]
        self.address = join_address(place.public, port)
        hosts = {place.public, LOOPBACK} if place.bound in EVERYWHERE else {place.public}
        if self.config.subsystem == "COLLECTOR":
            hosts.add(collector_host(self.config))
        names = {listener_socket(host, port) for host in hosts}
        if self.config.get_bool("USE_LOCAL_SOCKETS"):
            self._local_listeners += map(local_listener, names)
            names = set()
        self.fingerprint = self.keeper.open(card_names=names)
        return int(port)

    async def close(self) -> None:
        if self._doorway:
            self._doorway.close()
        self.keeper.close()
        for link in self._links:
            link.close()
        await self._runner.cleanup()

    async def perform(self, name: str, caller: Caller, arguments: bytes) -> tuple[int, bytes]:
        """An operation that the collector relays: its status and its reply."""
        try:
            caller = self.access.relayed(caller)
            await self._admit(name, caller)
            result = await self.call(name, caller, arguments)
            if inspect.isasyncgen(result):
                result = [part async for part in result]
            return 200, replies.line(result)
        except Exception as error:
            return replies.failure(name, error)

    async def take_turn(self, name: str, caller: Caller) -> asyncio.Semaphore:
        """Admit and pace a request that came by another protocol. Hold the result while it is served."""
        await self._admit(name, caller)
        return await self._pace(caller)

    async def _pace(self, caller: Caller) -> asyncio.Semaphore:
        return await self.limits.pace(caller.host if caller.is_anonymous else str(caller))

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        version, _, name = request.path.removeprefix("/").partition("/")
        if (visit := self._http.visits.get(request.protocol)) is None:
            return replies.refusal(name, ConnectionResetError())
        try:
            if version != f"v{PROTOCOL}":
                raise KunturError(
                    f"{OTHER_PROTOCOL} v{PROTOCOL}, and the caller {version[:20]!r};"
                    f" the daemon is Kuntur {__version__}",
                    remedy="Install the same release of Kuntur on both sides, and restart their daemons.",
                )
            caller = await self._identify(visit, request)
            await self._admit(name, caller)
            if visit.deadline and (name in self._streams or not caller.is_anonymous):
                visit.deadline.cancel()
            if name in self._streams:
                return await self._streams[name](caller, request)
            async with await self._pace(caller):
                return await self._answer(name, caller, visit, request)
        except Exception as error:
            if name in self._streams and OPERATIONS[name] is Level.SECRET:
                self.limits.start_deadline(visit)  # it has shown no good secret after all
            return replies.refusal(name, error)

    async def _answer(
        self, name: str, caller: Caller, visit: Visit, request: web.BaseRequest
    ) -> web.StreamResponse:
        most = MAX_WRITE_BYTES if OPERATIONS[name] is Level.WRITE else MAX_REQUEST_BYTES
        arguments = await replies.read_body(request, MAX_ANONYMOUS_BYTES if caller.is_anonymous else most)
        if visit.deadline:
            visit.deadline.cancel()
        if name in QUERIES:
            if request.protocol not in self._http.visits:
                raise ConnectionResetError
            visit.query = asyncio.current_task()
        try:
            result = await self.call(name, caller, arguments)
            if inspect.isasyncgen(result):
                return await replies.stream_lines(name, request, result)
            return web.Response(body=replies.line(result), content_type="application/json")
        finally:
            visit.query = None
            if caller.is_anonymous:
                self.limits.start_deadline(visit)

    async def _identify(self, visit: Visit, request: web.BaseRequest) -> Caller:
        if visit.uid is not None:
            return self.access.local_caller(visit.uid)
        try:
            return await self.keeper.identify(request.headers.get("Authorization", ""), visit.party)
        except Denied as error:
            self.limits.complain(f"refused {visit.party}: {error.cause}", security_log)
            raise

    async def _admit(self, name: str, caller: Caller) -> None:
        """Only who would be allowed an operation learns whether this daemon has it."""
        if name in OPERATIONS:
            await self._check(name, caller)
        if name not in self._operations and name not in self._streams:
            raise KunturError(f"the {self.config.subsystem.lower()} has no operation {name[:80]!r}")

    async def _check(self, name: str, caller: Caller) -> None:
        access = self.access
        await access.learn_names(caller)
        try:
            access.check(caller, name)
        except Denied as error:
            self.limits.complain(f"refused: {error.cause}", security_log)
            raise
        security_log.debug("granted %s to %s on %s", OPERATIONS[name], caller, caller.host)
        command_log.debug("%s from %s", name, caller)

    async def call(self, name: str, caller: Caller, arguments: bytes) -> Any:
        """For a caller that has been admitted."""
        if name not in self._operations:
            raise KunturError(f"{name} cannot be relayed")
        request_type, handler = self._operations[name]
        try:
            request = msgspec.json.decode(arguments or b"{}", type=request_type)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise KunturError(f"malformed request for {name}: {error}") from error
        with ReportFaults(name, (KunturError, OSError) if name in CHANGING_A_CORE else (Exception,)):
            result = handler(caller, request)
            return await result if inspect.isawaitable(result) else result

    def _authorize(self, caller: Caller, request: Request) -> dict[str, object]:
        verdicts = {level.value: self.access.judge(caller, level) for level in GRANTABLE}
        return {
            "identity": str(caller),
            "method": "TOKEN" if caller.grant else "NONE" if caller.is_anonymous else "FS",
            "levels": {name: verdict._asdict() for name, verdict in verdicts.items()},
        }
