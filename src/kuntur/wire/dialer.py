"""The dialling side of a link, which keeps it up until it is told to stop."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import aiohttp

from kuntur.config import Config
from kuntur.wire.address import PROTOCOL
from kuntur.wire.connector import Connector, describe
from kuntur.wire.link import MAX_FRAME_BYTES, Link, Listener
from kuntur.wire.replies import REFUSAL_HEADER

FIRST_PAUSE_SECONDS = 0.02
LONGEST_PAUSE_SECONDS = 1.0
REFUSED_PAUSE_SECONDS = 3.0
FIRST_PATIENCE_SECONDS = 15.0  # for a handshake; it doubles each time that it runs out
LONGEST_PATIENCE_SECONDS = 60.0

log = logging.getLogger("kuntur.network")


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
        self._config, self._fingerprint = config, fingerprint
        self._url = f"http://kuntur/v{PROTOCOL}/link/{role}"
        self._heartbeat = config.get_float("LINK_HEARTBEAT")
        self._incoming = incoming
        self._accept = accept
        self._link: Link | None = None
        self._closed = False
        self._patience = FIRST_PATIENCE_SECONDS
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
            except aiohttp.WSServerHandshakeError as error:
                said = unquote(error.headers.get(REFUSAL_HEADER, "")) if error.headers else ""
                self._note(f"it refuses: {said or f'status {error.status}'}")
                await asyncio.sleep(REFUSED_PAUSE_SECONDS)
                continue
            except Exception as error:  # the address may be a peer's; the link reports a core's faults
                self._note(describe(error))
            if loop.time() - began > LONGEST_PAUSE_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            if not self._closed:
                await asyncio.sleep(pause)
            pause = min(pause * 1.4, LONGEST_PAUSE_SECONDS)

    def _note(self, problem: str) -> None:
        if problem != self.problem:
            log.info("cannot reach %s: %s", self.address, problem.replace("\n", ". "))
        self.problem = problem

    async def _connect_and_run(self) -> None:
        connector = Connector(self._config, self.address, self._fingerprint)
        async with aiohttp.ClientSession(connector=connector) as session:
            try:
                async with asyncio.timeout(self._patience) as wait:
                    socket = await session.ws_connect(
                        self._url, heartbeat=self._heartbeat, max_msg_size=MAX_FRAME_BYTES
                    )
            finally:
                longer = min(2 * self._patience, LONGEST_PATIENCE_SECONDS)
                self._patience = longer if wait.expired() else FIRST_PATIENCE_SECONDS
            self.problem = ""
            self._link = Link(socket, self.address, local=connector.local)
            try:
                with self._link.guard:
                    listener = self._accept(self._link)
                await self._link.run(self._incoming, listener)
            finally:
                self._link = None
