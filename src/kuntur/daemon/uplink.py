"""A daemon's link to its collector, on which it also answers relayed orders."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from kuntur.daemon.base import Daemon
from kuntur.errors import KunturError
from kuntur.wire.dialer import Dialer
from kuntur.wire.link import Link
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.pool import Hello, Order, OrderReply


class Uplink:
    """After `on_connect`, the daemon must say again all that the collector is to know."""

    def __init__(
        self,
        daemon: Daemon,
        *,
        on_connect: Callable[[], None],
        incoming: Any = Order,
        on_message: Callable[[Any], None] = lambda message: None,
        on_disconnect: Callable[[], None] = lambda: None,
        match_key: bytes = b"",
    ) -> None:
        addresses = daemon.config.get_list("COLLECTOR_HOST")
        if len(addresses) != 1:
            raise KunturError(
                f"COLLECTOR_HOST names {len(addresses)} collectors, and Kuntur supports exactly one",
                remedy="Set it to the central manager's address.",
            )
        server = daemon.server
        self._server = server
        self._hello = Hello(
            daemon.subsystem, daemon.name, daemon.incarnation, server.address, server.fingerprint, match_key
        )
        self._on_connect, self._on_message, self._on_disconnect = on_connect, on_message, on_disconnect
        self._link: Link | None = None
        self._orders: set[asyncio.Task[None]] = set()
        self._dialer = Dialer(
            daemon.config, addresses[0], daemon.subsystem.lower(), incoming | Order, self._accept
        )

    def send(self, message: Message) -> None:
        """With no link, the message is dropped."""
        if self._link:
            self._link.send(message)

    async def close(self) -> None:
        self._dialer.close()
        await self._dialer.wait_closed()

    def _accept(self, link: Link) -> Uplink:
        self._link = link
        link.send(self._hello)
        self._on_connect()
        return self

    def on_message(self, message: Any) -> None:
        if isinstance(message, Order):
            task = asyncio.create_task(self._obey(message, self._link))
            self._orders.add(task)
            task.add_done_callback(self._orders.discard)
        else:
            self._on_message(message)

    def on_close(self) -> None:
        self._link = None
        self._on_disconnect()

    async def _obey(self, order: Order, link: Link | None) -> None:
        status, body = await self._server.perform(order.operation, order.caller, order.arguments)
        if link:
            link.send(OrderReply(order.number, status, body))
