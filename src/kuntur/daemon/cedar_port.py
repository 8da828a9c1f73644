"""Where HTCondor's own clients find a daemon. The code that serves them loads when the first one calls."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
from contextlib import suppress
from typing import TYPE_CHECKING

from kuntur import CONDOR_VERSION
from kuntur.cedar import CONDOR_PLATFORM
from kuntur.config import Config
from kuntur.privileged import privileged
from kuntur.wire.address import is_loopback
from kuntur.wire.limits import plain_host
from kuntur.wire.server import Server

if TYPE_CHECKING:
    from kuntur.cedar.adapter import Adapter
    from kuntur.cedar.sandboxes import Spool

AUDIENCES = ("none", "local", "all")

log = logging.getLogger("kuntur.network")


class CedarPort:
    def __init__(self, server: Server, spool: Spool | None = None) -> None:
        """The server has its address by now."""
        self._server, self._spool = server, spool
        self._adapter: Adapter | None = None
        self._loading = asyncio.Lock()
        self._files: list[str] = []
        self.reconfigure(server.config)
        server.on_cedar = self._serve

    def reconfigure(self, config: Config) -> None:
        if (audience := config.require("CEDAR_CLIENTS").lower()) not in AUDIENCES:
            raise config.error(
                "CEDAR_CLIENTS", f"CEDAR_CLIENTS = {audience} is not known", "Write none, local or all."
            )
        self._audience = audience
        knobs = (f"{config.subsystem}_ADDRESS_FILE", f"{config.subsystem}_SUPER_ADDRESS_FILE")
        wanted = [path for knob in knobs if audience != "none" and (path := config.get(knob))]
        if wanted != self._files:
            self.close()
            self._files = wanted
            for path in wanted:
                try:
                    _write_address(path, self._server.address)
                except OSError as error:
                    log.warning(
                        "cannot write %s, where HTCondor's clients look for me: %s", path, error.strerror
                    )

    def close(self) -> None:
        for path in self._files:
            _remove_address(path)

    async def _serve(self, connection: socket.socket, host: str) -> None:
        is_local = is_loopback(host) or host == plain_host(connection.getsockname()[0])
        if self._audience == "none" or not (is_local or self._audience == "all"):
            self._server.limits.complain(
                f"turning away an HTCondor client on {host}, since CEDAR_CLIENTS = {self._audience}"
            )
            return
        async with self._loading:
            adapter = self._adapter = self._adapter or await asyncio.to_thread(self._load)
        await adapter.serve(connection, host, is_local=is_local)

    def _load(self) -> Adapter:
        from kuntur.cedar.adapter import Adapter

        return Adapter(self._server, self._spool)


@privileged("address")
def _write_address(path: str, address: str) -> None:
    """Whole or not at all. The draft is made anew, since root must not write through a link."""
    draft = f"{path}.{os.urandom(4).hex()}"
    try:
        with open(draft, "x") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(f"<{address}?noUDP>\n{CONDOR_VERSION}\n{CONDOR_PLATFORM}\n")
        os.replace(draft, path)
    except OSError:
        with suppress(OSError):
            os.unlink(draft)
        raise


@privileged("address")
def _remove_address(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
