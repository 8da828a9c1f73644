"""A new or renamed file's name outlasts a power cut only once its folder is flushed."""

from __future__ import annotations

import errno
import os


def sync_folder(path: str) -> None:
    try:
        descriptor = os.open(path or ".", os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:  # a drop box can be written but not opened
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EPERM, errno.EACCES):
            raise
    finally:
        os.close(descriptor)
