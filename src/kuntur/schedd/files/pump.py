"""Bytes between an HTTP request and a worker. The schedd never looks inside them."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable

from aiohttp import web

from kuntur.schedd.files.channel import Channel
from kuntur.transfer.errors import Record
from kuntur.transfer.worker.channel import Kind, packet

_WHOLE_REPLY_BYTES = 256 << 10


class Pump:
    """The end of the reply is held back until `finish`, so that the schedd can first record what was done."""

    def __init__(self, request: web.BaseRequest, patience: float) -> None:
        self._request = request
        self._patience = patience
        self._streaming: web.StreamResponse | None = None
        self._pending = bytearray()
        self._body_read = False
        self.sent_bytes = 0

    async def run(self, channel: Channel, order: Record, may_commit: Callable[[], None]) -> bytes:
        """Give the worker's result. `may_commit` raises if the staged files must not take effect."""
        await self._send_body(channel, packet(Kind.ORDER, json.dumps(order).encode()))
        while True:
            kind, payload = await channel.receive()
            if kind == Kind.END:
                return payload
            if kind == Kind.READY:
                may_commit()
                channel.write(packet(Kind.COMMIT))
                continue
            self._pending += payload
            self.sent_bytes += len(payload)
            if len(self._pending) > _WHOLE_REPLY_BYTES:
                await self._flush()

    async def finish(self) -> web.StreamResponse:
        if self._streaming is not None:
            await self._flush()
            return self._streaming
        response = web.Response(body=bytes(self._pending))
        if not self._body_read:
            response.force_close()
        return response

    def hang_up(self) -> web.StreamResponse:
        """A cut connection tells the other end to try again."""
        if self._request.transport is not None:
            self._request.transport.abort()
        return self._streaming or web.Response(status=503)

    async def _send_body(self, channel: Channel, unsent: bytes) -> None:
        """Stop early if the worker has already answered, as it does when a disk is full."""
        content = self._request.content
        if data := content.read_nowait():
            unsent += packet(Kind.DATA, data)
        while not content.at_eof() and not channel.has_news:
            channel.write(unsent)
            await channel.drain()
            async with asyncio.timeout(self._patience):
                data = await content.readany()
            unsent = packet(Kind.DATA, data) if data else b""
        self._body_read = content.at_eof()
        channel.write(unsent + packet(Kind.END))

    async def _flush(self) -> None:
        if self._streaming is None:
            self._streaming = web.StreamResponse()
            await self._streaming.prepare(self._request)
        data, self._pending = self._pending, bytearray()
        async with asyncio.timeout(self._patience):
            await self._streaming.write(data)
