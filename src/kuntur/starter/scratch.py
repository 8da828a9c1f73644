"""Measuring and removing a scratch folder, whatever a job has done to it."""

from __future__ import annotations

import errno
import os
import stat
import zlib
from collections.abc import Iterator

from kuntur.starter.accounts import Account, owner_of

_HOST = os.uname().nodename
_MAX_DEPTH = 32
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def host_tag() -> str:
    """In the name of all that is made in an execute folder, which HTCondor or another host may use too."""
    return f"k{zlib.crc32(os.fsencode(_HOST)) & 0xFFFFF:05x}"


def scratch_pattern(starter_pid: int | None = None) -> str:
    """A regular expression for the names of one starter's folders, or of all."""
    return f"dir_{starter_pid or '[0-9]+'}_{host_tag()}_[0-9]+"


def cache_name() -> str:
    """Of the folder that holds the cache of inputs."""
    return f".cache_{host_tag()}"


class ScratchFolders:
    """A claim's folders. Making and removing one can cost more than a short job, so one may be handed on."""

    def __init__(self, execute: str) -> None:
        self._stem = f"{execute}/dir_{os.getpid()}_{host_tag()}_"
        self._made = 0
        self._has_spare = False  # the next name is there already, and empty
        self._when_new: tuple[object, ...] = ()

    def make(self, account: Account) -> str:
        self._made += 1
        path = f"{self._stem}{self._made}"
        had_spare, self._has_spare = self._has_spare, False
        if had_spare:
            if self._when_new[0] == account.uid:
                return path
            remove_tree(path)
        os.mkdir(path, 0o700)
        try:
            if account.foreign:
                os.chown(path, account.uid, account.gid, follow_symlinks=False)
            self._when_new = _traits(path)
        except OSError:
            os.rmdir(path)
            raise
        return path

    def remove(self, path: str, *, hand_on: bool) -> int:
        """Return the bytes of disk that it took. It is handed on only if the job has left no mark on it."""
        if not hand_on or _traits(path) != self._when_new:
            return remove_tree(path)
        size = remove_tree(path, keep_top=True)
        os.rename(path, f"{self._stem}{self._made + 1}")
        self._has_spare = True
        return size

    def close(self) -> None:
        if self._has_spare:
            remove_tree(f"{self._stem}{self._made + 1}")


def _traits(path: str) -> tuple[object, ...]:
    status = os.lstat(path)
    try:
        extended = [(name, os.getxattr(path, name)) for name in os.listxattr(path, follow_symlinks=False)]
    except OSError:
        extended = []
    return status.st_uid, status.st_gid, status.st_mode, status.st_ino, status.st_blocks, extended


def sizes(folder: str) -> Iterator[int]:
    """The bytes of disk that each entry below `folder` takes, one by one, so that the caller can pause."""
    pending = [folder]
    linked: set[int] = set()
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    try:
                        status = entry.stat(follow_symlinks=False)
                    except OSError:
                        continue
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(entry.path)
                    elif status.st_nlink > 1:
                        if status.st_ino in linked:
                            continue
                        linked.add(status.st_ino)
                    yield status.st_blocks * 512
        except OSError:
            continue


def remove_tree(path: str, *, keep_top: bool = False) -> int:
    """Remove a folder with its owner's rights, following no link. Return the bytes of disk that it took."""
    status = os.lstat(path)
    parent, name = os.path.split(path)
    above = os.open(parent, os.O_PATH)
    try:
        with owner_of(status):
            top = _enter(name, above, status)
            try:
                removal = _Removal(top, status.st_dev)
                while removal.unfinished:
                    removal.unfinished = False
                    removal.empty(top, 0)
            finally:
                os.close(top)
        if removal.error:
            raise removal.error
        if not keep_top:
            os.rmdir(name, dir_fd=above)
    finally:
        os.close(above)
    return removal.size


def _enter(name: str, parent: int, status: os.stat_result) -> int:
    _unlock(name, parent, status)
    return os.open(name, _FOLDER, dir_fd=parent)


def _unlock(name: str, parent: int, status: os.stat_result) -> None:
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU and os.geteuid() == status.st_uid != 0:
        os.chmod(name, stat.S_IRWXU, dir_fd=parent)


class _Removal:
    def __init__(self, top: int, device: int) -> None:
        self.top = top
        self.device = device
        self.size = 0
        self.unfinished = True
        self.error: OSError | None = None

    def empty(self, folder: int, depth: int) -> None:
        for name in os.listdir(folder):
            try:
                self._remove(name, folder, depth)
            except FileNotFoundError:
                pass
            except OSError as error:
                self.error = error  # the rest can still go

    def _remove(self, name: str, folder: int, depth: int) -> None:
        status = os.lstat(name, dir_fd=folder)
        if not stat.S_ISDIR(status.st_mode):
            os.unlink(name, dir_fd=folder)
            # Of several links to one file, only the last frees anything.
            self.size += status.st_blocks * 512 if status.st_nlink == 1 else 0
        elif status.st_dev != self.device:
            raise OSError(errno.EBUSY, "a file system is mounted there", name)
        elif depth == _MAX_DEPTH:
            # Moved to the top for the next pass, so that no depth runs out of stack or descriptors.
            _unlock(name, folder, status)
            os.rename(name, f".deep{status.st_ino}", src_dir_fd=folder, dst_dir_fd=self.top)
            self.unfinished = True
        else:
            inner = _enter(name, folder, status)
            try:
                self.empty(inner, depth + 1)
            finally:
                os.close(inner)
            os.rmdir(name, dir_fd=folder)
            self.size += status.st_blocks * 512
