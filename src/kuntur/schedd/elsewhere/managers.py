"""The grid managers' processes: one for each user and resource, since a back end blocks."""

from __future__ import annotations

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

import msgspec

from kuntur.daemon.tasks import in_background
from kuntur.schedd.effects import ToGridManager
from kuntur.wire.messages.grid import GridOrder, GridReport

MAX_REPORT_BYTES = 64 << 20
EXIT_SECONDS = 5.0


class Manager:
    def __init__(self, owner: str, resource: str, folder: str) -> None:
        self.is_outdated = False
        self._socket, theirs = socket.socketpair()
        module = ["-P", "-m", "kuntur.federation.gridmanager"]
        with theirs:
            command = [sys.executable, *module, owner, os.path.join(folder, owner), resource]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def ask(self, order: GridOrder) -> GridReport:
        self._streams = self._streams or await asyncio.open_unix_connection(sock=self._socket)
        reader, writer = self._streams
        data = msgspec.msgpack.encode(order)
        writer.write(len(data).to_bytes(4, "big") + data)
        size = int.from_bytes(await reader.readexactly(4), "big")
        if size > MAX_REPORT_BYTES:
            raise ValueError(f"a report of {size:,} bytes")
        return msgspec.msgpack.decode(await reader.readexactly(size), type=GridReport)

    async def close(self) -> None:
        """It ends with its socket, whatever it is doing."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        (self._streams[1] if self._streams else self._socket).close()
        deadline = asyncio.get_running_loop().time() + EXIT_SECONDS
        while self._process.poll() is None:
            if asyncio.get_running_loop().time() > deadline:
                self._process.kill()
                return
            await asyncio.sleep(0.02)


class Managers:
    def __init__(self, folder: str, on_report: Callable[[str, str, GridReport], None]) -> None:
        self._folder, self._on_report = folder, on_report
        self._managers: dict[tuple[str, str], Manager] = {}
        self._is_closed = False

    def perform(self, effect: ToGridManager) -> None:
        if effect.order is not None:
            in_background(self._ask((effect.owner, effect.resource), effect.order))
        elif manager := self._managers.pop((effect.owner, effect.resource), None):
            in_background(manager.close())

    def renew(self) -> None:
        """A manager reads its configuration and its tokens once."""
        for manager in self._managers.values():
            manager.is_outdated = True

    async def close(self) -> None:
        self._is_closed = True
        await asyncio.gather(*(manager.close() for manager in self._managers.values()))

    async def _ask(self, name: tuple[str, str], order: GridOrder) -> None:
        if name in self._managers and self._managers[name].is_outdated:
            await self._managers.pop(name).close()
        if self._is_closed:
            return
        try:
            if name not in self._managers:
                self._managers[name] = Manager(*name, self._folder)
            report = await self._managers[name].ask(order)
        except (OSError, EOFError, ValueError, msgspec.DecodeError) as error:
            why = "it ended" if isinstance(error, EOFError | ConnectionError) else str(error)
            report = GridReport(unavailable=f"the grid manager failed: {why}; see its log, GridmanagerLog")
            if name in self._managers:
                self._managers[name].is_outdated = True
        if not self._is_closed:
            self._on_report(*name, report)
