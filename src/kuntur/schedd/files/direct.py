"""Bytes between a worker and code in the schedd itself, such as the CEDAR adapter."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Awaitable, Callable

from kuntur.schedd.files.channel import Channel
from kuntur.transfer.errors import Record
from kuntur.transfer.frames import BLOCK_BYTES
from kuntur.transfer.worker.channel import Kind, packet


class DirectPump:
    def __init__(
        self,
        source: AsyncIterator[bytes] | None = None,
        sink: Callable[[bytes], Awaitable[None]] | None = None,
    ) -> None:
        self._source, self._sink = source, sink

    async def run(self, channel: Channel, order: Record, may_commit: Callable[[], None]) -> bytes:
        channel.write(packet(Kind.ORDER, json.dumps(order).encode()))
        if self._source:
            await _send(channel, self._source)
        channel.write(packet(Kind.END))
        while True:
            kind, payload = await channel.receive()
            if kind == Kind.END:
                return payload
            if kind == Kind.READY:
                may_commit()
                channel.write(packet(Kind.COMMIT))
            elif self._sink:
                await self._sink(payload)


async def _send(channel: Channel, source: AsyncIterator[bytes]) -> None:
    """Stop early if the worker has already answered, as it does when a disk is full."""
    async for data in source:
        for start in range(0, len(data), BLOCK_BYTES):
            channel.write(packet(Kind.DATA, data[start : start + BLOCK_BYTES]))
        await channel.drain()
        if channel.has_news:
            return
