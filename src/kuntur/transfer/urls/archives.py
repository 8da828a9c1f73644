"""Unpacking of tar and zip archives, in which no entry may point outside the folder."""

from __future__ import annotations

import encodings.cp437  # noqa: F401  (loaded now, while the daemon's files can be read)
import errno
import gzip
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from contextlib import suppress
from typing import IO

from kuntur.transfer.errors import TransferError, scratch_error
from kuntur.transfer.frames import BLOCK_BYTES
from kuntur.transfer.landing import create
from kuntur.transfer.listing import MAX_FILES
from kuntur.transfer.rules import MAX_NAME_LENGTH, checked_name

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)
_UNSUPPORTED = (NotImplementedError, RuntimeError)  # how zipfile refuses a compression or a password


def unpack(kind: str, path: str, folder: str, origin: str) -> None:
    unpacker = _Unpacker(folder)
    try:
        (_unpack_tar if kind == "tar" else _unpack_zip)(path, unpacker)
        unpacker.make_links()
    except TransferError as error:
        raise TransferError(f"cannot unpack {origin}: {error.cause}", error.errno) from error
    except (*_DAMAGE, *_UNSUPPORTED) as error:
        why = str(error).partition("\n")[0].rstrip(":")
        raise TransferError(f"cannot unpack {origin} as a {kind} archive: {why}", errno.EBADMSG) from error
    except OSError as error:
        raise scratch_error(f"unpack {origin}", error) from error


class _Unpacker:
    def __init__(self, folder: str) -> None:
        self._root = os.path.realpath(folder)
        self._links: list[tuple[str, str]] = []
        self._count = 0

    def count_entry(self) -> None:
        self._count += 1
        if self._count > MAX_FILES:
            raise TransferError(f"it is over the limit of {MAX_FILES:,} entries. Split it up", errno.E2BIG)

    def folder(self, name: str, mode: int) -> None:
        if os.path.normpath(name) != ".":
            os.makedirs(self._path(name), mode & 0o777 | 0o700, exist_ok=True)

    def file(self, name: str, mode: int, contents: IO[bytes], modified: float | None = None) -> None:
        with open(create(path := self._path(name), mode & 0o777 | 0o400), "wb") as file:
            shutil.copyfileobj(contents, file, BLOCK_BYTES)
        if modified is not None:  # make, and Python's compiled files, go by dates
            with suppress(OverflowError):
                os.utime(path, (modified, modified))

    def hard_link(self, name: str, other: str) -> None:
        source = self._path(other)
        self._check_inside(source, name)
        os.link(source, self._vacated(name))

    def symbolic_link(self, name: str, target: str) -> None:
        self._path(name)
        self._links.append((name, target))

    def make_links(self) -> None:
        """Last, so that nothing is written through one; checked together, since one can lead to another."""
        made = []
        try:
            for name, target in self._links:
                os.symlink(target, path := self._vacated(name))
                made.append((path, name))
            for path, name in made:
                self._check_inside(path, name)
        except TransferError:
            for path, _ in reversed(made):
                with suppress(OSError):
                    os.unlink(path)
            raise

    def _vacated(self, name: str) -> str:
        os.makedirs(os.path.dirname(path := self._path(name)), exist_ok=True)
        with suppress(FileNotFoundError):
            os.unlink(path)
        return path

    def _path(self, name: str) -> str:
        path = f"{self._root}/{checked_name(os.path.normpath(name))}"
        self._check_inside(os.path.dirname(path), name)
        return path

    def _check_inside(self, path: str, name: str) -> None:
        if not f"{os.path.realpath(path)}/".startswith(f"{self._root}/"):
            raise TransferError(f"the entry {name!r} points outside its folder, and is refused", errno.EPERM)


def _unpack_tar(path: str, unpacker: _Unpacker) -> None:
    with tarfile.open(path) as archive:
        while (member := archive.next()) is not None:
            unpacker.count_entry()
            if member.isdir():
                unpacker.folder(member.name, member.mode)
            elif member.issym():
                unpacker.symbolic_link(member.name, member.linkname)
            elif member.islnk():
                unpacker.hard_link(member.name, member.linkname)
            elif member.isreg() and (contents := archive.extractfile(member)) is not None:
                unpacker.file(member.name, member.mode, contents, member.mtime)
            else:
                raise TransferError(
                    f"the entry {member.name!r} is a device or a pipe, and is refused", errno.EPERM
                )
            vars(archive)["members"].clear()  # or memory would grow with the archive
        _check_end(archive)


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a cut or damaged header for the end, and stops short of a compressor's checksum."""
    stream = archive.fileobj
    if stream.tell() != archive.offset + tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it is cut short")
    while block := stream.read(BLOCK_BYTES):
        if block.strip(b"\0"):
            raise tarfile.ReadError("it is damaged, or more follows its end")


def _unpack_zip(path: str, unpacker: _Unpacker) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            unpacker.count_entry()
            mode = member.external_attr >> 16
            if member.is_dir():
                unpacker.folder(member.filename, mode or 0o755)
                continue
            with archive.open(member) as contents:
                if stat.S_ISLNK(mode):
                    unpacker.symbolic_link(member.filename, os.fsdecode(contents.read(MAX_NAME_LENGTH)))
                else:
                    unpacker.file(member.filename, mode & 0o777 or 0o644, contents)
