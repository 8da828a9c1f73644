"""Listeners that stand between a link and a daemon, and hang up on a peer that oversteps."""

from __future__ import annotations

import asyncio
import logging
from typing import Any

from kuntur.wire.link import Link, Listener
from kuntur.wire.messages.pool import Hello

log = logging.getLogger("kuntur.network")


class OpeningCheck:
    """Lets nobody keep a link without the message that the daemon judges its peers by."""

    def __init__(self, link: Link, opening: type, seconds: float, listener: Listener) -> None:
        self._link, self._opening, self._listener = link, opening, listener
        self._opened = False
        self._deadline = asyncio.get_running_loop().call_later(seconds, link.close)

    def on_message(self, message: Any) -> None:
        if not self._opened and isinstance(message, self._opening):
            self._opened = True
            self._deadline.cancel()
        if self._opened:
            self._listener.on_message(message)
        else:
            self._link.close()

    def on_close(self) -> None:
        self._deadline.cancel()
        self._listener.on_close()


class NameCheck:
    """Lets a machine name daemons only after itself, so that it cannot take another's place."""

    def __init__(self, link: Link, machine: str, listener: Listener) -> None:
        self._link, self._machine, self._listener = link, machine, listener

    def on_message(self, message: Any) -> None:
        if isinstance(message, Hello) and message.name.rpartition("@")[2].lower() != self._machine.lower():
            log.warning(
                "dropping %s, which calls itself %r; its token is for names that end in @%s",
                *(self._link.peer, message.name[:200], self._machine),
            )
            self._link.close()
        else:
            self._listener.on_message(message)

    def on_close(self) -> None:
        self._listener.on_close()
