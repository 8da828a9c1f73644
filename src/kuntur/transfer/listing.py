"""The files and folders that a transfer list stands for, and how they are sent."""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kuntur.transfer.errors import Record, TransferError, file_error
from kuntur.transfer.frames import BLOCK_BYTES, FrameWriter
from kuntur.transfer.landing import is_temporary
from kuntur.transfer.rules import Item

MAX_FILES = 1_000_000
# A second write within one tick of a file system's clock leaves the times as they were
_FINE_TICK_NS = 30_000_000
_COARSE_TICK_NS = 2_000_000_000


class Found(NamedTuple):
    path: str
    name: str
    mode: int
    size: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def header(self) -> Record:
        return {"name": self.name, "mode": self.mode & 0o777, "size": self.size, "folder": self.is_folder}


def walk(item: Item) -> Iterator[Found]:
    """A folder comes before its contents. Links to files are followed; pipes in a folder are left out."""
    pending = [(item.path, item.name)]
    while pending:
        path, name = pending.pop()
        try:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                yield Found(path, name or os.path.basename(path), status.st_mode, status.st_size)
            elif stat.S_ISDIR(status.st_mode):
                if path != item.path and os.path.islink(path):
                    cause = f"{path} is a link to a folder, which is not followed. List that folder itself"
                    raise TransferError(cause, errno.ELOOP)
                if name:
                    yield Found(path, name, status.st_mode, 0)
                for child in sorted(os.listdir(path), reverse=True):
                    if not is_temporary(child):
                        pending.append((os.path.join(path, child), os.path.join(name, child)))
            elif path == item.path:
                raise TransferError(f"{path} is neither a file nor a folder", errno.EINVAL)
        except OSError as error:
            if (
                error.errno != errno.ENOENT or path == item.path or os.path.islink(path)
            ):  # or it has just gone
                raise file_error(f"read {path}", error) from error


def walk_all(items: Iterable[Item]) -> Iterator[tuple[int, Found]]:
    """Each with the index of its item."""
    count = 0
    for index, item in enumerate(items):
        for found in walk(item):
            if (count := count + 1) > MAX_FILES:
                raise too_many_files()
            yield index, found


def too_many_files() -> TransferError:
    return TransferError(
        f"a transfer is limited to {MAX_FILES:,} files. Pack them into an archive", errno.E2BIG
    )


def open_file(path: str) -> tuple[int, os.stat_result]:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # it may have become a pipe
    except OSError as error:
        raise file_error(f"read {path}", error) from error
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise TransferError(f"{path} is not a file", errno.EINVAL)
    return descriptor, status


def send_blocks(writer: FrameWriter, descriptor: int, path: str, start: int, end: int) -> None:
    while start < end:
        try:
            data = os.pread(descriptor, min(BLOCK_BYTES, end - start), start)
        except OSError as error:
            raise file_error(f"read {path}", error) from error
        if not data:
            raise TransferError(f"{path} shrank while it was being sent", errno.ENODATA, retry=True)
        writer.block(data)
        start += len(data)


def send(writer: FrameWriter, found: Found, offset: int = 0) -> None:
    """A header, and the contents from `offset` on."""
    if not found.size:
        writer.record(found.header())
        return
    descriptor, status = open_file(found.path)  # it may have been replaced since it was listed
    try:
        writer.record(found.header() | {"offset": offset, "size": status.st_size})
        send_blocks(writer, descriptor, found.path, offset, status.st_size)
    finally:
        os.close(descriptor)


def version_of(status: os.stat_result) -> str:
    """Text that any change to the file changes; no program can set the ctime back."""
    return f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_settled(status: os.stat_result) -> bool:
    tick = _FINE_TICK_NS if status.st_ctime_ns % 10_000_000 else _COARSE_TICK_NS
    return time.time_ns() - status.st_ctime_ns > tick
