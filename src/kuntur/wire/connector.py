"""How a daemon reaches another: on a local socket that a trusted account holds, or else over TLS."""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
from typing import Any

import aiohttp
import msgspec

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.access import Denied
from kuntur.wire.address import PROTOCOL, peer_uid, pinned_authority, socket_at, split_address
from kuntur.wire.trust.routes import Route, daemon_routes, no_route, not_the_one

CONNECT_SECONDS = 5.0


class Connector(aiohttp.BaseConnector):
    """The peer is checked before a byte is sent, and only then is it shown the token that is meant for it."""

    def __init__(self, config: Config, address: str, fingerprint: str = "") -> None:
        super().__init__()
        self.local = False  # the peer is on this machine, under this account or root's
        self._config, self._address, self._fingerprint = config, address, fingerprint

    async def _create_connection(self, req: Any, traces: Any, timeout: Any) -> Any:
        if connection := self._connect_locally():
            return await self._use_locally(connection)
        host, port = split_address(self._address, self._config.get_int("COLLECTOR_PORT"))
        if not port:
            raise KunturError("it is not running")
        routes = await asyncio.to_thread(daemon_routes, self._config, self._address, self._fingerprint)
        for route in routes:
            if (protocol := await self._connect_over_tls(host, port, route)) is not None:
                # A daemon that was starting has its local socket by now, and jobs' accounts depend on that.
                if not route.local and (connection := self._connect_locally()):
                    protocol.close()
                    return await self._use_locally(connection)
                self.local = route.local
                if route.bearer:
                    req.headers["Authorization"] = f"Bearer {route.bearer}"
                return protocol
        raise not_the_one(self._address) if routes else no_route(self._config, self._address)

    async def _use_locally(self, connection: socket.socket) -> Any:
        self.local = True
        return (await self._loop.create_unix_connection(self._factory, sock=connection))[1]

    def _connect_locally(self) -> socket.socket | None:
        """Anyone can take an abstract name, so a stranger's is passed over."""
        if pinned_authority(self._config, self._address):
            return None
        connection = socket.socket(socket.AF_UNIX)
        connection.setblocking(False)
        if not connection.connect_ex(socket_at(self._config, self._address)):
            uid = peer_uid(connection)
            if uid in (0, os.getuid()):
                return connection
        connection.close()
        return None

    async def _connect_over_tls(self, host: str, port: int, route: Route) -> Any:
        from kuntur.wire.trust.tls import client_context, is_expected

        problem: OSError = TimeoutError()
        addresses = await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        for place, (family, *_, target) in enumerate(addresses, 1):
            try:
                # The last has all of the caller's time: a busy peer would only be asked to begin again.
                async with asyncio.timeout(CONNECT_SECONDS if place < len(addresses) else None):
                    connection = await self._dial(family, target)
                    transport, protocol = await self._loop.create_connection(
                        self._factory, sock=connection, ssl=client_context(route), server_hostname=""
                    )
            except ssl.SSLCertVerificationError:
                return None
            except OSError as error:
                problem = error
                continue
            if is_expected(transport.get_extra_info("ssl_object"), route):
                return protocol
            transport.abort()
            return None
        raise problem

    async def _dial(self, family: int, target: Any) -> socket.socket:
        connection = socket.socket(family)
        try:
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._loop.sock_connect(connection, target)
        except BaseException:
            connection.close()
            raise
        return connection


async def ask_collector(config: Config, operation: str, arguments: object, seconds: float) -> Any:
    address = config.require("COLLECTOR_HOST").replace(",", " ").split()[0]
    try:
        async with (
            asyncio.timeout(seconds),
            aiohttp.ClientSession(connector=Connector(config, address)) as session,
            session.post(
                f"http://kuntur/v{PROTOCOL}/{operation}", data=msgspec.json.encode(arguments)
            ) as response,
        ):
            reply = msgspec.json.decode(await response.read())
    except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
        raise KunturError(f"cannot reach the collector at {address}: {describe(error)}") from error
    if response.status != 200:
        raise (Denied if response.status == 403 else KunturError)(reply["error"], remedy=reply["remedy"])
    return reply


def describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return str(getattr(error, "strerror", None) or error) or type(error).__name__
