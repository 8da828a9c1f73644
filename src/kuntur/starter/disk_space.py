"""Whether a folder's disk is full: of bytes, of inodes, or under a quota."""

from __future__ import annotations

import errno
import os

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

# A write can fail with a little still free. On a tiny disk, a 32nd of the whole is the floor.
_FLOOR_BYTES = 4 << 20
_FLOOR_INODES = 16
_SMALL_DISK_DIVISOR = 32
_TRIAL_BYTES = 64 << 10


def shortage(folder: str, *, try_writing: bool) -> str:
    """What has run out, or nothing. Only a write shows a quota. A disk that reports no sizes gives zeros."""
    try:
        disk = os.statvfs(folder)
        floor = min(_FLOOR_BYTES // (disk.f_frsize or 1), disk.f_blocks // _SMALL_DISK_DIVISOR)
        if disk.f_bavail < floor:
            return f"{os.strerror(errno.ENOSPC)} ({disk.f_bavail * disk.f_frsize >> 10} KiB free)"
        if 0 < disk.f_favail < min(_FLOOR_INODES, disk.f_files // 4):
            return f"{os.strerror(errno.ENOSPC)} ({disk.f_favail} inodes free)"
        if try_writing or (disk.f_files and not disk.f_favail):  # not all that say none mean it
            with open(f"{folder}/_condor_trial_{os.urandom(4).hex()}", "xb") as trial:
                os.unlink(trial.name)
                trial.write(os.urandom(_TRIAL_BYTES))  # zeros take no room where files are compressed
    except OSError as error:
        if error.errno in NO_ROOM:
            return os.strerror(error.errno)
    return ""
