"""The little of inotify(7) that following a log needs."""

from __future__ import annotations

import ctypes
import os
import struct

_MODIFY, _ATTRIBUTES, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x400, 0x800
_HEADER = struct.Struct("iIII")
OVERFLOW = -1


class Inotify:
    def __init__(self) -> None:
        """Raises OSError if the user has too many instances already."""
        self._libc = ctypes.CDLL(None, use_errno=True)
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), "inotify is not available")

    def watch(self, path: str) -> int | None:
        """The number under which the file's changes are reported, if it can be watched."""
        mask = _MODIFY | _ATTRIBUTES | _DELETE_SELF | _MOVE_SELF
        number: int = self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), mask)
        return number if number >= 0 else None

    def changes(self) -> dict[int, bool]:
        """The watches that fired, or OVERFLOW; with whether the path may now name another file."""
        try:
            data = os.read(self.descriptor, 1 << 16)
        except BlockingIOError:
            return {}
        fired: dict[int, bool] = {}
        # Only a folder's events carry a name after the header, and no folder is watched.
        for number, mask, _, _ in _HEADER.iter_unpack(data[: len(data) - len(data) % _HEADER.size]):
            fired[number] = fired.get(number, False) or mask != _MODIFY
        return fired

    def close(self) -> None:
        os.close(self.descriptor)
