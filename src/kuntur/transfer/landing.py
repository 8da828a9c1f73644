"""Files that arrive under a temporary name, and take their own only when whole and flushed."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from kuntur.durable import sync_folder
from kuntur.transfer.errors import Damaged, file_error


def is_temporary(name: str) -> bool:
    """Another job's output on its way into a folder is no part of that folder."""
    return name.startswith(".kuntur-") and name.endswith(".part")


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def make_folders(path: str, mode: int, umask: int) -> list[str]:
    """The folders that were missing. `os.makedirs` would give those on the way no mask but the process's."""
    missing = []
    parent = path.rstrip("/")
    while parent and not os.path.isdir(parent):
        missing.append(parent)
        parent = os.path.dirname(parent)
    for folder in reversed(missing):
        os.makedirs(folder, (mode if folder is missing[0] else 0o777) & ~umask | 0o700, exist_ok=True)
    return missing


def create(path: str, mode: int, umask: int = 0) -> int:
    """A new file in place of whatever file is there, along with any missing folders."""
    flags, mode = os.O_RDWR | os.O_CREAT | os.O_EXCL, mode & ~umask
    try:
        return os.open(path, flags, mode)
    except FileNotFoundError:
        make_folders(os.path.dirname(path), 0o777, umask)
    except FileExistsError:
        os.unlink(path)
    return os.open(path, flags, mode)


class Landing:
    def __init__(self, token: str, umask: int = 0) -> None:
        """`token` tells its temporary files from any others. `umask` applies on top of the process's."""
        self._umask = umask
        self.partial_bytes = 0  # of the file that was cut short, if one was
        self._token = token
        self._partial: tuple[str, str] | None = None
        self._whole: list[tuple[str, str]] = []
        self._changed_folders: set[str] = set()

    def folder(self, path: str, mode: int = 0o777) -> None:
        try:
            missing = make_folders(path, mode, self._umask)
        except OSError as error:
            raise file_error(f"make the folder {path}", error) from error
        self._changed_folders.update(map(os.path.dirname, missing))

    def file(self, path: str, mode: int, size: int, blocks: Iterable[bytes], offset: int = 0) -> None:
        """`blocks` start at `offset`, which is 0 or, to go on with a file that was cut, `partial_bytes`."""
        try:
            if offset:
                if self._partial is None or offset != self.partial_bytes:
                    raise Damaged("a file resumed at the wrong place")
                descriptor = os.open(self._partial[0], os.O_WRONLY | os.O_APPEND)
            elif (begun := self._begin(path, mode, size)) is None:
                for _ in blocks:
                    pass
                return
            else:
                descriptor = begun
            try:
                for block in blocks:
                    write_all(descriptor, block)
                    self.partial_bytes += len(block)
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise file_error(f"write {path}", error) from error
        assert self._partial is not None
        self._whole.append(self._partial)
        self._partial, self.partial_bytes = None, 0

    def commit(self) -> None:
        """Put the whole files in place, durably."""
        self._drop_partial()
        path = ""
        try:
            for temporary, path in self._whole:
                os.rename(temporary, path)
                self._changed_folders.add(os.path.dirname(path))
            self._whole.clear()
            for path in self._changed_folders:
                sync_folder(path)
        except OSError as error:
            raise file_error(f"write {path}", error) from error
        finally:
            self.discard()

    def discard(self) -> None:
        self._drop_partial()
        whole, self._whole = self._whole, []
        for temporary, _ in whole:
            with suppress(OSError):
                os.unlink(temporary)

    def _begin(self, path: str, mode: int, size: int) -> int | None:
        """Open the temporary file, unless there is nothing to write."""
        self._drop_partial()
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                status = os.lstat(path := os.path.realpath(path))
        except FileNotFoundError:
            self.folder(os.path.dirname(path))
        else:
            if path == os.devnull:
                return None
            if stat.S_ISDIR(status.st_mode):
                raise OSError(errno.EISDIR, "")
            if not stat.S_ISREG(status.st_mode):
                raise OSError("it is a device, a pipe or a socket, not a file")
            if size == status.st_size == 0 and not (mode ^ status.st_mode) & 0o100:
                with suppress(PermissionError):
                    os.utime(path)
                return None  # the usual stderr, which needs no flush
            mode &= status.st_mode | 0o711  # a file that the user made private stays so
        temporary = os.path.join(os.path.dirname(path), f".kuntur-{self._token}-{len(self._whole)}.part")
        self._partial = (temporary, path)
        return create(temporary, mode | 0o600, self._umask)

    def _drop_partial(self) -> None:
        partial, self._partial, self.partial_bytes = self._partial, None, 0
        if partial is not None:
            with suppress(OSError):
                os.unlink(partial[0])
