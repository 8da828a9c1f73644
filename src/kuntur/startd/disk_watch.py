"""Watching the room under EXECUTE, off the event loop, since that disk may hang."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from kuntur.config import Config
from kuntur.daemon.tasks import in_background
from kuntur.startd.hardware import free_disk
from kuntur.starter.disk_space import shortage
from kuntur.starter.scratch import cache_name, remove_tree

CHECK_SECONDS = 2.0


class DiskWatch:
    def __init__(self, config: Config, on_reading: Callable[[str, int], None]) -> None:
        """`on_reading` gets why the disk is full, if it is, and the KiB that jobs may have."""
        self.config = config
        self._execute = config.require("EXECUTE")
        self._on_reading = on_reading
        self._is_in_doubt = True  # only then is a write tried, so that an idle disk may sleep
        self._asked = asyncio.Event()
        self._task = in_background(self._watch())

    def check_now(self) -> None:
        self._asked.set()

    def close(self) -> None:
        self._task.cancel()

    async def _watch(self) -> None:
        while True:
            self._is_in_doubt |= self._asked.is_set()
            self._asked.clear()
            reading = await asyncio.to_thread(self._read)
            if not self._asked.is_set():  # or the reading is older than the doubt
                self._is_in_doubt = bool(reading[0])
                self._on_reading(*reading)
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):
                    await self._asked.wait()

    def _read(self) -> tuple[str, int]:
        if cause := shortage(self._execute, try_writing=self._is_in_doubt):
            with suppress(OSError):
                remove_tree(f"{self._execute}/{cache_name()}")  # jobs need the room more
                cause = shortage(self._execute, try_writing=True)
        try:
            free_kib = free_disk(self.config)
        except OSError as error:
            return f"its scratch folder {self._execute} cannot be used: {error.strerror}", 0
        return cause and f"its scratch disk {self._execute} is full: {cause}", free_kib
