"""What submission learns from the file system. Answers are kept, since many jobs name the same files."""

from __future__ import annotations

import os
import stat

MAX_ENTRIES_MEASURED = 200_000  # in one folder; past this, its size is an underestimate


class Disk:
    __slots__ = ("_folders", "_sizes", "_starts")

    def __init__(self) -> None:
        self._folders: dict[str, bool] = {}
        self._sizes: dict[str, int | None] = {}
        self._starts: dict[str, bytes] = {}

    def is_folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = os.path.isdir(_native(path))
        return self._folders[path]

    def size_kib(self, path: str) -> int | None:
        """The size of a file, or of all that is in a folder; None if there is no such thing."""
        if path not in self._sizes:
            self._sizes[path] = _measure(_native(path))
        return self._sizes[path]

    def first_line(self, path: str) -> bytes:
        """The start of a file, up to its first line feed. Raises OSError."""
        if path not in self._starts:
            # Without O_NONBLOCK, a named pipe would hang the submission.
            descriptor = os.open(_native(path), os.O_RDONLY | os.O_NONBLOCK)
            try:
                line, feed, _ = os.read(descriptor, 512).partition(b"\n")
            finally:
                os.close(descriptor)
            self._starts[path] = line + feed
        return self._starts[path]

    def is_script_without_interpreter(self, path: str) -> bool:
        """Of a file whose first line has been read."""
        line = self._starts.get(path, b"#!")
        return not line.startswith((b"#!", b"\x7fELF", b"MZ")) and b"\0" not in line

    def is_runnable(self, path: str) -> bool:
        return os.access(_native(path), os.X_OK)


def _native(path: str) -> bytes:
    try:
        return os.fsencode(path)
    except UnicodeEncodeError:  # a UTF-8 description in an ASCII locale
        return path.encode("utf-8", "surrogateescape")


def _measure(path: bytes) -> int | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISDIR(status.st_mode):
        return (status.st_size + 1023) // 1024
    total = seen = 0
    for folder, folders, files in os.walk(path):
        total += sum(_measure(os.path.join(folder, name)) or 0 for name in files)
        seen += len(folders) + len(files)
        if seen > MAX_ENTRIES_MEASURED:
            break
    return total
