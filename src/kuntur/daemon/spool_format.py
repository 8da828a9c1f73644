"""The format of a spool as a whole. It goes up whenever that of anything in the spool does."""

from __future__ import annotations

import os

from kuntur.durable import sync_folder
from kuntur.errors import KunturError

FILE_NAME = "spool_version"
RESTORING = "restoring"  # a folder that is there while `kuntur restore` moves things into place
FORMAT = 2
_WORDS = "kuntur spool format"


def check_format(spool: str) -> int:
    """Refuse a spool that this release must not touch, and give its format; 0 if none is written down."""
    path = os.path.join(spool, FILE_NAME)
    if os.path.exists(os.path.join(spool, RESTORING)):
        raise KunturError(
            "a restore into this spool has not finished",
            file=spool,
            remedy="Run `kuntur restore --replace` again.",
        )
    try:
        with open(path, errors="replace") as file:
            words, _, number = file.readline(200).strip().rpartition(" ")
    except FileNotFoundError:
        return 0
    if words != _WORDS or not (number.isascii() and number.isdecimal()):
        raise KunturError(
            "this is not a spool of Kuntur's; it may be HTCondor's",
            file=path,
            remedy="It has not been changed. Set SPOOL to a folder of its own.",
        )
    if int(number) > FORMAT:
        raise KunturError(
            f"this spool has format {number}, and this release of Kuntur reads formats up to {FORMAT}",
            file=path,
            remedy="It has not been changed. Install the release that wrote it, or a later one.",
        )
    return int(number)


def raise_format(spool: str) -> None:
    """Before anything is stored in today's format, so that an older release leaves the whole spool alone."""
    if 0 < check_format(spool) < FORMAT:
        write_format(spool)


def write_format(spool: str) -> None:
    path = os.path.join(spool, FILE_NAME)
    with open(f"{path}.part", "w") as file:
        print(_WORDS, FORMAT, file=file, flush=True)
        os.fsync(file.fileno())
    os.rename(file.name, path)
    sync_folder(spool)
