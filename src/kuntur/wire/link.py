"""A long-lived connection between two daemons, which carries typed messages in order and in batches."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import msgspec
from aiohttp import ClientWebSocketResponse, WSMsgType, web

from kuntur.wire.faults import ReportFaults
from kuntur.wire.messages.base import Message

MAX_FRAME_BYTES = 64 << 20
MAX_UNSENT_BYTES = 256 << 20
BATCH_BYTES = 1 << 20

log = logging.getLogger("kuntur.network")
_encode = msgspec.msgpack.Encoder().encode


class Listener(Protocol):
    """The daemon's side of one link."""

    def on_message(self, message: Any) -> None: ...

    def on_close(self) -> None: ...


@cache
def _decoder(incoming: Any) -> Callable[[bytes], list[Message]]:
    return msgspec.msgpack.Decoder(list[incoming]).decode


class Link:
    def __init__(
        self, socket: web.WebSocketResponse | ClientWebSocketResponse[Any], peer: str, *, local: bool
    ) -> None:
        self.peer = peer
        self.local = local  # the peer is on this machine, and its account is known
        self._socket = socket
        self._unsent: list[msgspec.Raw] = []
        self._unsent_bytes = 0
        self._wake = asyncio.Event()
        self._closing = False
        self.guard = ReportFaults(f"handling the link with {peer}")

    def send(self, message: Message) -> None:
        """Never waits. What is sent in one turn of the event loop travels together."""
        if self._closing:
            return
        encoded = _encode(message)
        self._unsent.append(msgspec.Raw(encoded))
        self._unsent_bytes += len(encoded)
        if self._unsent_bytes > MAX_UNSENT_BYTES:
            log.warning("closing the link with %s, which does not keep up", self.peer)
            self._unsent.clear()
            self.close()
        self._wake.set()

    def close(self) -> None:
        """Deliver nothing more from the peer, send what is waiting, and hang up."""
        self._closing = True
        self._wake.set()

    async def run(self, incoming: Any, listener: Listener) -> None:
        """Feed `listener` the messages of the union `incoming` until the link ends."""
        log.debug("the link with %s is up", self.peer)
        tasks = [asyncio.create_task(self._read(incoming, listener)), asyncio.create_task(self._write())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                if (error := task.exception()) and not isinstance(error, OSError):
                    log.error("the link with %s failed", self.peer, exc_info=error)
        finally:
            self._closing = True
            for task in tasks:
                task.cancel()
            log.debug("the link with %s is down", self.peer)
            with self.guard:
                listener.on_close()
        try:
            await asyncio.wait_for(self._socket.close(), 1)
        except (OSError, TimeoutError):
            log.debug("%s did not answer our goodbye", self.peer)

    async def _read(self, incoming: Any, listener: Listener) -> None:
        decode = _decoder(incoming)
        while (frame := await self._socket.receive()).type is WSMsgType.BINARY:
            try:
                messages = decode(frame.data)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                log.warning("closing the link with %s, which sent a malformed message: %s", self.peer, error)
                return
            with self.guard:
                for message in messages:
                    if not self._closing:
                        listener.on_message(message)

    async def _write(self) -> None:
        while not self._closing or self._unsent:
            if not self._unsent:
                await self._wake.wait()
                self._wake.clear()
                continue
            await self._socket.send_bytes(_encode(self._take_batch()))

    def _take_batch(self) -> list[msgspec.Raw]:
        count = size = 0
        while count < len(self._unsent) and size < BATCH_BYTES:
            size += len(self._unsent[count])
            count += 1
        batch, self._unsent = self._unsent[:count], self._unsent[count:]
        self._unsent_bytes -= size
        return batch
