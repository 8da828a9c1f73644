"""A short path to scratch folders, for an execute folder that lies deep.

A Unix socket's path holds 107 bytes, and Python's multiprocessing puts 32 after TMPDIR. So a longer TMPDIR
becomes /tmp/kuntur.XXXXXXXX/x/dir_..., where x is a link to the execute folder. The link is not the last part
of the path, since `find`, `du` and `tar` would not follow it there.
"""

from __future__ import annotations

import fcntl
import os
from contextlib import suppress

LONGEST_TMPDIR_BYTES = 107 - 32

_MOST_ADDED_BYTES = 48  # to the execute folder, by a scratch folder's name and /_condor_tmp
_PARENT = "/tmp"  # the daemon's own TMPDIR may be long too
_PREFIX = "kuntur."
_LINK = "x"


class ShortPath:
    """A starter's link. Its folder is locked while in use, which systemd-tmpfiles respects too."""

    def __init__(self, execute: str) -> None:
        self._execute = execute
        self._folder = ""
        self._lock = -1

    def to(self, scratch: str) -> str:
        """Raises OSError if /tmp takes no link."""
        if not self._is_intact():
            self.close()
            self._make()
        return f"{self._folder}/{_LINK}{scratch[len(self._execute) :]}"

    def close(self) -> None:
        if self._folder:
            with suppress(OSError):
                _remove(self._folder, self._lock)
            os.close(self._lock)
            self._folder = ""

    def _is_intact(self) -> bool:
        """Somebody may have emptied /tmp, and somebody else may have taken the name since."""
        try:
            return (
                bool(self._folder)
                and os.path.samestat(os.lstat(self._folder), os.fstat(self._lock))
                and os.readlink(_LINK, dir_fd=self._lock) == self._execute
            )
        except OSError:
            return False

    def _make(self) -> None:
        folder = f"{_PARENT}/{_PREFIX}{os.urandom(4).hex()}"
        os.mkdir(folder, 0o700)
        try:
            self._lock, self._folder = _open_locked(folder), folder
            os.fchmod(self._lock, 0o711)  # jobs may run under other accounts
            os.symlink(self._execute, _LINK, dir_fd=self._lock)
        except OSError:
            os.rmdir(folder)
            raise


def sweep_links(execute: str) -> None:
    """Remove those of this account's starters that have died."""
    if len(os.fsencode(execute)) + _MOST_ADDED_BYTES <= LONGEST_TMPDIR_BYTES:
        return
    with suppress(OSError), os.scandir(_PARENT) as entries:
        for entry in entries:
            with suppress(OSError):
                if (
                    entry.name.startswith(_PREFIX)
                    and entry.stat(follow_symlinks=False).st_uid == os.geteuid()
                    and os.path.islink(f"{entry.path}/{_LINK}")  # made only once the lock is held
                    and os.listdir(entry.path) == [_LINK]
                ):
                    lock = _open_locked(entry.path)
                    try:
                        _remove(entry.path, lock)
                    finally:
                        os.close(lock)


def _open_locked(folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove(folder: str, lock: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_LINK, dir_fd=lock)
    if os.path.samestat(os.lstat(folder), os.fstat(lock)):
        os.rmdir(folder)
