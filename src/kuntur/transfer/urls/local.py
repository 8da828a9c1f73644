"""file:// URLs, which are paths on the execution point."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from kuntur.jobs.privacy import public_url
from kuntur.transfer.errors import TransferError, file_error, scratch_error
from kuntur.transfer.frames import BLOCK_BYTES
from kuntur.transfer.landing import Landing, create, write_all
from kuntur.transfer.listing import walk_all
from kuntur.transfer.rules import Item
from kuntur.transfer.urls.method import Move


class LocalFiles:
    def fetch(self, moves: list[Move]) -> None:
        for url, target in moves:
            for _, found in walk_all([Item(_path(url), target)]):
                try:
                    if found.is_folder:
                        os.makedirs(found.name, exist_ok=True)
                        continue
                    descriptor = create(found.name, found.mode & 0o777 | 0o400)
                    try:
                        for block in _blocks(found.path):
                            write_all(descriptor, block)
                    finally:
                        os.close(descriptor)
                except OSError as error:
                    raise scratch_error(f"write a copy of {found.path}", error) from error

    def store(self, moves: list[Move]) -> None:
        landing = Landing(os.urandom(6).hex())
        try:
            for url, path in moves:
                status = os.stat(path)
                mode = 0o666 if path == os.devnull else status.st_mode & 0o777
                landing.file(_path(url), mode, status.st_size, _blocks(path))
            landing.commit()
        finally:
            landing.discard()

    def delete(self, moves: list[Move]) -> None:
        for url, _ in moves:
            with suppress(OSError):
                (os.rmdir if os.path.isdir(_path(url)) else os.unlink)(_path(url))


def _path(url: str) -> str:
    host, _, path = url.partition("://")[2].partition("/")
    if host not in ("", "localhost"):
        raise TransferError(f"{public_url(url)} names a host. Write file:///absolute/path", errno.EINVAL)
    return "/" + unquote(path, errors="surrogateescape")


def _blocks(path: str) -> Iterator[bytes]:
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(BLOCK_BYTES):
                yield block
    except OSError as error:
        raise file_error(f"read {path}", error) from error
