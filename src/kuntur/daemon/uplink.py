"""A daemon's link to its collector, on which it also answers relayed orders."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from kuntur.config import Config
from kuntur.daemon.base import Daemon
from kuntur.daemon.tasks import in_background
from kuntur.errors import KunturError
from kuntur.wire import replies
from kuntur.wire.access import Denied
from kuntur.wire.dialer import Dialer
from kuntur.wire.link import Link
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.pool import Hello, Order, OrderReply

log = logging.getLogger("kuntur.network")


class Uplink:
    """After `on_connect`, the daemon must say again all that the collector is to know.

    It leads to the first of COLLECTOR_HOST, or to the `foreign` one, with the configuration that has its
    token. Only the first may give orders.
    """

    def __init__(
        self,
        daemon: Daemon,
        *,
        on_connect: Callable[[], None],
        incoming: Any = Order,
        on_message: Callable[[Any], None] = lambda message: None,
        on_disconnect: Callable[[], None] = lambda: None,
        match_key: bytes = b"",
        foreign: tuple[Config, str] | None = None,
    ) -> None:
        addresses = daemon.config.get_list("COLLECTOR_HOST")
        if not addresses:
            raise KunturError("COLLECTOR_HOST is not set", remedy="Set it to the central manager's address.")
        if addresses[1:] and not foreign and daemon.subsystem in ("SCHEDD", "NEGOTIATOR"):
            log.warning("only a startd joins several pools; this daemon reports to %s alone", addresses[0])
        config, address = foreign or (daemon.config, addresses[0])
        via = address if foreign and daemon.subsystem == "SCHEDD" else ""
        server = daemon.server
        self._server, self._takes_orders = server, foreign is None
        self._hello = Hello(
            daemon.subsystem,
            daemon.name,
            daemon.incarnation,
            server.address,
            server.fingerprint,
            match_key,
            via,
        )
        self._on_connect, self._on_message, self._on_disconnect = on_connect, on_message, on_disconnect
        self._link: Link | None = None
        role = "flock" if via else daemon.subsystem.lower()
        self._dialer = Dialer(config, address, role, incoming | Order, self._accept)

    @property
    def is_up(self) -> bool:
        return self._link is not None

    @property
    def problem(self) -> str:
        return self._dialer.problem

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
            in_background(self._obey(message, self._link))
        else:
            self._on_message(message)

    def on_close(self) -> None:
        self._link = None
        self._on_disconnect()

    async def _obey(self, order: Order, link: Link | None) -> None:
        if self._takes_orders:
            status, body = await self._server.perform(order.operation, order.caller, order.arguments)
        else:
            refusal = Denied(f"{self._hello.name} takes orders only through the first of its collectors")
            status, body = replies.failure(order.operation, refusal)
        if link:
            link.send(OrderReply(order.number, status, body))
