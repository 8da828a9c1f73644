"""A client that has been let in, and its way to the daemon's operations."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

import msgspec

from kuntur.cedar.connection import Connection
from kuntur.errors import KunturError
from kuntur.wire.access import Caller
from kuntur.wire.server import Server


@dataclass(frozen=True, slots=True)
class Visitor:
    connection: Connection
    server: Server
    caller: Caller
    command: int

    async def call(self, operation: str, **arguments: object) -> Any:
        async with await self.server.take_turn(operation, self.caller):
            return await self.server.call(operation, self.caller, _encode(arguments))

    async def parts(self, operation: str, **arguments: object) -> AsyncGenerator[Any, None]:
        async with (
            await self.server.take_turn(operation, self.caller),
            aclosing(await self.server.call(operation, self.caller, _encode(arguments))) as parts,
        ):
            async for part in parts:
                yield part
                await self.connection.keep_up()

    def complain(self, error: KunturError) -> None:
        """Many refusals have no room for a reason on the wire, so the log has to give it."""
        self.server.limits.complain(f"refused a CEDAR request of {self.caller}: {one_line(error)}")


def one_line(error: KunturError) -> str:
    text = ". ".join(line.rstrip(".") for line in str(error).splitlines())[:1000]
    return text.encode(errors="replace").decode().replace("\0", "")


def _encode(arguments: object) -> bytes:
    try:
        return msgspec.json.encode(arguments)
    except UnicodeEncodeError:
        raise KunturError("the request holds text that is not UTF-8") from None
