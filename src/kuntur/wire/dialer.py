"""The dialling side of a link, which keeps it up until it is told to stop."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from socket import AF_UNIX
from socket import socket as Socket
from typing import Any

import aiohttp

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.address import PROTOCOL, peer_uid, socket_at
from kuntur.wire.link import MAX_FRAME_BYTES, Link, Listener

FIRST_PAUSE_SECONDS = 0.02
LONGEST_PAUSE_SECONDS = 1.0
HANDSHAKE_SECONDS = 10.0

log = logging.getLogger("kuntur.network")


class _LocalConnector(aiohttp.UnixConnector):
    """uvloop cannot connect to an abstract socket by name, and the peer is checked before a byte is sent."""

    async def _create_connection(self, req: Any, traces: Any, timeout: Any) -> Any:
        connection = Socket(AF_UNIX)
        try:
            connection.setblocking(False)
            connection.connect(self.path)
            if (uid := peer_uid(connection)) not in (0, os.getuid()):
                raise KunturError(f"it is run by another user (uid {uid})")
        except BaseException:
            connection.close()
            raise
        return (await self._loop.create_unix_connection(self._factory, sock=connection))[1]


class Dialer:
    """`accept` is called for each new link, never before the last one's `on_close`."""

    def __init__(
        self,
        config: Config,
        address: str,
        role: str,
        incoming: Any,
        accept: Callable[[Link], Listener],
        fingerprint: str = "",
    ) -> None:
        self.address = address
        self.problem = ""  # why there is no link at present
        self._socket_name = socket_at(config, address)[0]
        self._url = f"http://kuntur/v{PROTOCOL}/link/{role}"
        self._heartbeat = config.get_float("LINK_HEARTBEAT")
        self._incoming = incoming
        self._accept = accept
        self._link: Link | None = None
        self._closed = False
        self._task = asyncio.create_task(self._keep_up())

    def close(self) -> None:
        """Send what is waiting, hang up, and dial no more."""
        self._closed = True
        if self._link:
            self._link.close()
        else:
            self._task.cancel()

    async def wait_closed(self) -> None:
        await asyncio.wait([self._task], timeout=2)

    async def _keep_up(self) -> None:
        loop = asyncio.get_running_loop()
        pause = FIRST_PAUSE_SECONDS
        while not self._closed:
            began = loop.time()
            try:
                await self._connect_and_run()
            except (aiohttp.ClientError, OSError, KunturError) as error:
                problem = str(getattr(error, "strerror", None) or error) or type(error).__name__
                if problem != self.problem:
                    log.info("cannot reach %s: %s", self.address, problem)
                self.problem = problem
            if loop.time() - began > LONGEST_PAUSE_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            if not self._closed:
                await asyncio.sleep(pause)
            pause = min(pause * 1.4, LONGEST_PAUSE_SECONDS)

    async def _connect_and_run(self) -> None:
        async with aiohttp.ClientSession(connector=_LocalConnector(self._socket_name)) as session:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                socket = await session.ws_connect(
                    self._url, heartbeat=self._heartbeat, max_msg_size=MAX_FRAME_BYTES
                )
            self.problem = ""
            self._link = Link(socket, self.address)
            try:
                await self._link.run(self._incoming, self._accept(self._link))
            finally:
                self._link = None
