"""Why a transfer failed, and whose fault that is."""

from __future__ import annotations

import errno
import os
from typing import Any

from kuntur.errors import KunturError

Record = dict[str, Any]

_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ENFILE, errno.ENOMEM}


class TransferError(KunturError):
    """`hold_code` is 0 until the caller, which knows the direction, fills it in."""

    def __init__(
        self,
        cause: str,
        errno: int = 0,
        *,
        blame: str = "job",
        retry: bool = False,
        hold_code: int = 0,
        missing: bool = False,
    ) -> None:
        super().__init__(cause.encode(errors="backslashreplace").decode())
        self.errno = errno
        self.blame = blame
        self.retry = retry
        self.hold_code = hold_code
        self.missing = missing  # a listed output does not exist

    def record(self) -> Record:
        return {"failure": [self.cause, self.errno, self.blame, self.retry, self.hold_code]}

    @classmethod
    def from_record(cls, record: Record) -> TransferError:
        cause, number, blame, retry, hold_code = record["failure"]
        return cls(str(cause), int(number), blame=str(blame), retry=bool(retry), hold_code=int(hold_code))


class Broken(Exception):
    """The bytes stopped coming. Asking again may help."""


class Damaged(Broken):
    """Bytes arrived that are not those that were sent."""


def file_error(doing: str, error: OSError) -> TransferError:
    """A failure with one of the user's own files or folders."""
    number = error.errno or 0
    cause = f"cannot {doing}: {os.strerror(number) if number else error}"
    if number in (errno.ENOSPC, errno.EDQUOT):
        cause += ". Make room there"
    return TransferError(cause, number)


def scratch_error(doing: str, error: OSError) -> TransferError:
    """A failure in a scratch folder, where a full or broken disk is the machine's fault."""
    if error.errno not in _MACHINE_FAULTS:
        return file_error(doing, error)
    cause = f"cannot {doing} on the execution point: {error.strerror}"
    return TransferError(cause, error.errno, blame="machine", retry=True)
