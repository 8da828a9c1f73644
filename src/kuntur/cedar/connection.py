"""Messages over a socket, with a bound on every wait."""

from __future__ import annotations

import asyncio

from kuntur.cedar.frames import Stream
from kuntur.cedar.values import Item, Reader, pack
from kuntur.wire.tcp_peer import find_peer, umask_of_peer

PATIENCE_SECONDS = 300.0  # for one message to arrive, or to be taken
READ_BYTES = 1 << 16
BATCH_BYTES = 1 << 16


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.stream = Stream()
        self._reader, self._writer = reader, writer

    async def peers_umask(self) -> int | None:
        """HTCondor's clients do not send it, but one on this host can be looked at."""
        own, theirs = map(self._writer.get_extra_info, ("sockname", "peername"))
        peer = await asyncio.to_thread(find_peer, own, theirs) if own and theirs else None
        return await asyncio.to_thread(umask_of_peer, peer) if peer else None

    def send(self, *items: Item) -> None:
        """One message. It leaves before the next one is waited for."""
        self.stream.send(pack(*items))

    async def receive(self) -> Reader:
        return Reader(await self.receive_bytes())

    async def receive_bytes(self) -> bytes:
        if (message := self.stream.next_message()) is not None:
            return message
        await self.flush()
        async with asyncio.timeout(PATIENCE_SECONDS):
            while (message := self.stream.next_message()) is None:
                if not (data := await self._reader.read(READ_BYTES)):
                    raise EOFError
                self.stream.feed(data)
        return message

    async def keep_up(self) -> None:
        """In a long reply: send what has piled up, and stop if the client has left."""
        if self._reader.at_eof() or self._writer.is_closing():
            raise EOFError
        if self.stream.unsent_bytes >= BATCH_BYTES:
            await self.flush()

    async def flush(self) -> None:
        if not self.stream.unsent_bytes:
            return
        if self._writer.is_closing():
            raise EOFError
        self._writer.write(self.stream.take_output())
        if self._writer.transport.get_write_buffer_size():
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._writer.drain()
