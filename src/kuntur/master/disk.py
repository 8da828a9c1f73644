"""Noticing that the disk of the logs is full, also while nothing is being logged."""

from __future__ import annotations

import asyncio
import errno
import logging
import os
import tempfile
from collections.abc import Callable

from kuntur.config import Config
from kuntur.daemon.logs import log_is_full
from kuntur.daemon.tasks import in_background

CHECK_SECONDS = 5.0
_PLENTY_BYTES = 1 << 20
_TRIAL_BYTES = 4096

log = logging.getLogger("kuntur.master")


def has_room(folder: str) -> bool:
    """A disk that is nearly full is tried, since root may use its reserve and some report no sizes."""
    try:
        disk = os.statvfs(folder)
        if disk.f_bavail * disk.f_frsize < _PLENTY_BYTES or (disk.f_files and not disk.f_favail):
            with tempfile.TemporaryFile(dir=folder) as trial:
                trial.write(bytes(_TRIAL_BYTES))
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    return True


class DiskWatch:
    """A job that fills the same disk is held and its files removed, so the master waits a little."""

    def __init__(self, config: Config, on_full: Callable[[str], None]) -> None:
        self._on_full = on_full
        self._full_since: float | None = None
        self.reconfigure(config)
        self._task = in_background(self._watch())

    def reconfigure(self, config: Config) -> None:
        self._patience = config.get_float("MASTER_FULL_DISK_TIMEOUT")
        self._folder = os.path.dirname(os.path.abspath(config.require("MASTER_LOG")))

    def close(self) -> None:
        self._task.cancel()

    async def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        while self._full_since is None or loop.time() - self._full_since < self._patience:
            await asyncio.sleep(max(0.1, min(CHECK_SECONDS, self._patience)))
            roomy = await asyncio.to_thread(has_room, self._folder)
            if not roomy or log_is_full():
                log.error("short of room in %s", self._folder)  # which also tries the log again
            if roomy and not log_is_full():
                self._full_since = None
            elif self._full_since is None:
                self._full_since = loop.time()
        self._on_full(self._folder)
