"""A machine's store of inputs that it has fetched before, shared by its starters.

An entry's name is a hash of whose it is and of its contents, so a changed file or another user's never
matches. Jobs get copies. The cache is only ever a help: any trouble with it is a miss.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kuntur.transfer.identity import own_ids
from kuntur.transfer.listing import digest_of
from kuntur.transfer.watch import Watch

MAX_ENTRIES = 1024
_SEALED_NS = 1_000_000_000 * 10**9  # every whole entry has this mtime, which any write would change
_COPY_BYTES = 32 << 20
_PART = ".part"


class Entry:
    """The sole right to fetch one file. What is written here is kept if `seal` is called."""

    def __init__(self, descriptor: int | None = None, size: int = 0) -> None:
        self.sealed = False
        self._descriptor = descriptor
        self._size = size

    def write(self, offset: int, data: bytes) -> None:
        try:
            if self._descriptor is not None and (
                offset + len(data) > self._size or os.pwrite(self._descriptor, data, offset) != len(data)
            ):
                self._descriptor = None
        except OSError:
            self._descriptor = None

    def seal(self) -> None:
        self.sealed = self._descriptor is not None


class Cache:
    def __init__(self, folder: str, limit_bytes: int, scope: str, watch: Watch) -> None:
        """`scope` names the user and the access point."""
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._scope = scope
        self._watch = watch

    def has_room_for(self, size: int) -> bool:
        return size <= self._limit_bytes

    @contextmanager
    def fill(self, digest: str | None, size: int, target: int) -> Iterator[Entry | None]:
        """Copy the file with that SHA-256 to `target` and give None, or give the entry to fetch it into.

        While one starter fetches a file, the others that want it wait here.
        """
        if digest is None or not self.has_room_for(size):
            yield Entry()
            return
        path = self._path(digest)
        if self._copy(path, size, target):
            yield None
            return
        part = self._lock(path + _PART)
        if part is None:
            yield Entry()
            return
        keep = False
        try:
            if self._copy(path, size, target):
                yield None
            else:
                entry = Entry(part if self._reserve(part, size) else None, size)
                yield entry
                with suppress(OSError):  # the file may have changed since its digest was taken
                    keep = entry.sealed and digest_of(part, size, self._watch.tick) == digest
        finally:
            self._release(path, part, keep)

    def _path(self, digest: str) -> str:
        name = hashlib.sha256(f"{self._scope}\0{digest}".encode(errors="surrogatepass")).hexdigest()
        return f"{self._folder}/{name}"

    def _copy(self, path: str, size: int, target: int) -> bool:
        try:
            with own_ids():
                source = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
                status = os.fstat(source)
                whole = (status.st_size, status.st_mtime_ns) == (size, _SEALED_NS)
                if whole:
                    with suppress(OSError):
                        os.utime(source, ns=(time.time_ns(), _SEALED_NS))
        except OSError:
            return False
        try:
            os.lseek(target, 0, os.SEEK_SET)
            while whole and size > 0:
                copied = os.sendfile(target, source, None, min(size, _COPY_BYTES))
                whole, size = copied > 0, size - copied
                self._watch.tick()
        except OSError:
            return False
        finally:
            os.close(source)
        return whole

    def _lock(self, path: str) -> int | None:
        pause = 0.002
        while True:
            try:
                with own_ids():
                    os.makedirs(self._folder, 0o700, exist_ok=True)
                    if (part := _try_lock(path, os.O_CREAT)) is not None:
                        return part
            except OSError:
                return None
            self._watch.sleep(pause)
            pause = min(pause * 1.5, 0.2)

    def _reserve(self, part: int, size: int) -> bool:
        """Take the room first, so that starters which reserve together count each other."""
        try:
            with own_ids():
                os.ftruncate(part, size)
                disk = os.fstatvfs(part)
                if size <= disk.f_bavail * disk.f_frsize // 4 and self._evict():
                    return True
                os.ftruncate(part, 0)
        except OSError:
            pass
        return False

    def _evict(self) -> bool:
        """Drop the entries that were used longest ago, and say whether the rest fit."""
        entries = []
        for name in os.listdir(self._folder):
            with suppress(FileNotFoundError):
                status = os.stat(path := f"{self._folder}/{name}")
                entries.append((status.st_atime_ns, status.st_size, path))
        count, total = len(entries), sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if count <= MAX_ENTRIES and total <= self._limit_bytes:
                break
            if _remove_unless_locked(path):
                count, total = count - 1, total - size
        return count <= MAX_ENTRIES and total <= self._limit_bytes

    def _release(self, path: str, part: int, sealed: bool) -> None:
        with suppress(OSError), own_ids():
            if sealed:
                os.utime(part, ns=(time.time_ns(), _SEALED_NS))
                os.rename(path + _PART, path)
            else:
                os.unlink(path + _PART)
        os.close(part)


def _try_lock(path: str, flags: int = 0) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | flags, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), os.stat(path)):  # its last holder may have renamed it
            return descriptor
    except (BlockingIOError, FileNotFoundError):
        pass
    except OSError:
        os.close(descriptor)
        raise
    os.close(descriptor)
    return None


def _remove_unless_locked(path: str) -> bool:
    with suppress(FileNotFoundError):
        if (descriptor := _try_lock(path)) is None:
            return False
        try:
            os.unlink(path)
        finally:
            os.close(descriptor)
    return True
