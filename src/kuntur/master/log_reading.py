"""Handing this machine's logs to condor_fetchlog, a piece at a time."""

from __future__ import annotations

import os
import re
import stat
from typing import Annotated

from msgspec import Meta

from kuntur.config import Config
from kuntur.config.knobs import find_knob
from kuntur.errors import KunturError
from kuntur.wire.messages.base import Request

PIECE_BYTES = 1 << 20
USUAL_LOGS = (
    "MASTER, COLLECTOR, NEGOTIATOR, NEGOTIATOR_MATCH, SCHEDD, SHADOW, SHADOW_STATS, STARTD and STARTER"
)


class FetchLog(Request, frozen=True):
    name: Annotated[str, Meta(max_length=200)]  # as in SCHEDD or SCHEDD.old
    offset: Annotated[int, Meta(ge=0, le=1 << 62)] = 0
    inode: int = 0  # of the first piece's file, which may have been rotated since


def log_path(config: Config, name: str) -> str:
    stem, dot, extension = name.partition(".")
    knob = f"{stem.upper()}_LOG"
    known = re.fullmatch(r"[\w.-]+", name) and (entry := find_knob(knob)) and entry[1] == "path"
    path = known and (config.get(f"{stem.partition('_')[0]}.{knob}") or config.get(knob))
    if not path:
        remedy = f"The usual ones are {USUAL_LOGS}."
        if stem.upper().endswith("HISTORY"):
            remedy = "The history is a database: read it with condor_history -name."
        raise KunturError(f"Couldn't fetch log: no log file by that name ({name!r})", remedy=remedy)
    return f"{path}{dot}{extension}"


def read_piece(path: str, request: FetchLog) -> dict[str, object]:
    try:
        descriptor = _open(path, request.inode)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise KunturError("Couldn't fetch log: it is not a plain file", file=path)
            data = os.pread(descriptor, PIECE_BYTES, request.offset)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise KunturError(
            f"Couldn't fetch log: {error.strerror}", file=path, remedy="Has that daemon run on that machine?"
        ) from error
    return {"data": data, "size": status.st_size, "inode": status.st_ino}


def _open(path: str, inode: int) -> int:
    folder, name = os.path.split(os.path.realpath(path))
    rotated = [entry for entry in os.listdir(folder) if entry.startswith(f"{name}.")] if inode else []
    for candidate in (name, *rotated):
        descriptor = os.open(os.path.join(folder, candidate), os.O_RDONLY | os.O_NONBLOCK)
        if inode in (0, os.fstat(descriptor).st_ino):
            return descriptor
        os.close(descriptor)
    raise KunturError("Couldn't fetch log: it was rotated away meanwhile", file=path, remedy="Try again.")
