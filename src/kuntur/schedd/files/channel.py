"""The schedd's end of a channel to a worker, with bounded buffers in both directions."""

from __future__ import annotations

import asyncio
from typing import cast

from kuntur.transfer.worker.channel import HEAD, Kind

_HIGH_WATER_BYTES = 2 << 20  # above the largest packet


class Channel(asyncio.Protocol):
    def __init__(self) -> None:
        self.closed = False
        self._transport: asyncio.Transport
        self._buffer = bytearray()
        self._reading = True
        self._writable = True
        self._change: asyncio.Future[None] | None = None

    @property
    def has_news(self) -> bool:
        return bool(self._buffer) or self.closed

    def write(self, data: bytes) -> None:
        if not self.closed:
            self._transport.write(data)

    async def drain(self) -> None:
        while not self._writable and not self.has_news:
            await self._wait()

    async def receive(self) -> tuple[Kind, bytes]:
        while (
            len(self._buffer) < HEAD.size or len(self._buffer) < HEAD.size + HEAD.unpack_from(self._buffer)[1]
        ):
            if self.closed:
                raise ConnectionResetError("the worker for this user's files ended")
            if not self._reading:
                self._reading = True
                self._transport.resume_reading()
            await self._wait()
        kind, length = HEAD.unpack_from(self._buffer)
        payload = bytes(memoryview(self._buffer)[HEAD.size : HEAD.size + length])
        del self._buffer[: HEAD.size + length]
        return Kind(kind), payload

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.closed = True
        self._wake()

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > _HIGH_WATER_BYTES and self._reading:
            self._reading = False
            self._transport.pause_reading()
        self._wake()

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._wake()

    async def _wait(self) -> None:
        self._change = asyncio.get_running_loop().create_future()
        await self._change

    def _wake(self) -> None:
        if self._change is not None and not self._change.done():
            self._change.set_result(None)
