"""The files and folders that a transfer list stands for, and how they are sent."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from kuntur.transfer.errors import Record, TransferError, file_error
from kuntur.transfer.frames import BLOCK_BYTES, FrameWriter
from kuntur.transfer.landing import is_temporary
from kuntur.transfer.rules import Item

MAX_FILES = 1_000_000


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
    """Inputs, each with the index of its item. None may take the name of a different one."""
    seen: dict[str, Found] = {}
    for index, item in enumerate(items):
        for found in walk(item):
            first = seen.setdefault(found.name, found)
            if len(seen) > MAX_FILES:
                raise too_many_files()
            if first is found:
                yield index, found
            elif not _are_alike(first, found):
                raise name_clash(first.path, found.path, found.name, "set preserve_relative_paths = true")


def name_clash(one: str, other: str, name: str, remedy: str) -> TransferError:
    cause = f"the inputs {one} and {other} would both arrive as {name}. Rename one, or {remedy}"
    return TransferError(cause, errno.EEXIST)


def _are_alike(one: Found, other: Found) -> bool:
    if one.is_folder or other.is_folder:
        return one.is_folder and other.is_folder
    try:
        return os.path.samefile(one.path, other.path) or (
            one.size == other.size and _digest_of_file(one.path) == _digest_of_file(other.path)
        )
    except OSError as error:
        raise file_error(f"compare {one.path} and {other.path}", error) from error


def _digest_of_file(path: str) -> str:
    descriptor, status = open_file(path)
    try:
        return digest_of(descriptor, status.st_size)
    finally:
        os.close(descriptor)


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


def digest_of(descriptor: int, size: int, tick: Callable[[], None] = lambda: None) -> str:
    """The SHA-256 of a file's first bytes. Dates cannot stand in for it: a memory map changes none."""
    digest, offset = hashlib.sha256(), 0
    while offset < size and (data := os.pread(descriptor, min(BLOCK_BYTES, size - offset), offset)):
        digest.update(data)
        offset += len(data)
        tick()
    return digest.hexdigest()
