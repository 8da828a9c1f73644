"""The lock file. While it is locked, a DAGMan is at work. While it names a job, a run is unfinished."""

from __future__ import annotations

import fcntl
import os
import time

from kuntur.dagman.files import remove_file
from kuntur.errors import KunturError

# An earlier life of the same job may still be on its way out.
PATIENCE_SECONDS = 3.0


class InUse(KunturError):
    def __init__(self, path: str) -> None:
        remedy = "Wait for it to end, or remove it with condor_rm. condor_q lists it."
        super().__init__("another DAGMan is running this DAG", file=path, remedy=remedy)


class Lock:
    def __init__(self, path: str, patience: float = PATIENCE_SECONDS) -> None:
        self._path = path
        deadline = time.monotonic() + patience
        while not self._take():
            if time.monotonic() >= deadline:
                raise InUse(path)
            time.sleep(0.05)
        self.holder = os.pread(self._descriptor, 4096, 0).decode(errors="replace").strip()

    def mark(self, job: str) -> None:
        os.ftruncate(self._descriptor, os.pwrite(self._descriptor, f"{job}\n".encode(), 0))
        self.holder = job

    def release(self, *, is_finished: bool) -> None:
        if is_finished or not self.holder:
            remove_file(self._path)
        os.close(self._descriptor)

    def _take(self) -> bool:
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o664)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(self._descriptor), os.stat(self._path))
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        except OSError:
            is_ours = True  # this file system has no locks
        if not is_ours:
            os.close(self._descriptor)
        return is_ours
