"""The submitter's umask. It travels in the job's ad as octal text, and governs each file made for the job."""

from __future__ import annotations

import os
from _thread import allocate_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad import ClassAd

ATTRIBUTE = "JobUmask"
CLOSED = 0o077

_reading = allocate_lock()


def own_umask() -> int:
    """It can be read only by setting it. A file that another thread makes meanwhile errs towards private."""
    with _reading:
        os.umask(mask := os.umask(CLOSED))
    return mask


def umask_text(mask: int) -> str:
    """As the attribute's expression."""
    return f'"{mask:03o}"'


def umask_of(job: ClassAd) -> int | None:
    """None if the job states none. The owner's bits are never masked, or the job could not read its files."""
    if ATTRIBUTE not in job:
        return None
    text = job.get_str(ATTRIBUTE, "")
    return int(text, 8) & 0o077 if text and not text.strip("01234567") else CLOSED


class JobUmask:
    """For a block, in a process whose other threads make no files."""

    def __init__(self, job: ClassAd) -> None:
        self._mask = umask_of(job)

    def __enter__(self) -> None:
        self._earlier = None if self._mask is None else os.umask(self._mask)

    def __exit__(self, *_: object) -> None:
        if self._earlier is not None:
            os.umask(self._earlier)
