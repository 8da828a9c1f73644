"""Reading the end of a job's files, for condor_tail and for the reason of a failure."""

from __future__ import annotations

import errno
import os
import stat

from kuntur.starter.run import Run
from kuntur.wire.messages.runs import Answer, Question

MAX_TAIL_BYTES = 1 << 20
_STREAMS = {"stdout": "Out", "stderr": "Err"}


def read_part(run: Run, path: str, offset: int | None, limit: int) -> tuple[bytes, int]:
    """Bytes from `offset`, or else the last ones, and the offset after them."""
    with run.account:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file", path)
        start = max(0, status.st_size - limit) if offset is None else min(offset, status.st_size)
        data = os.pread(descriptor, limit, start)
        return data, start + len(data)
    finally:
        os.close(descriptor)


def last_words(run: Run, attribute: str, limit: int) -> str:
    """The end of what was written to the file for Err, SetupErr or CleanupErr."""
    try:
        data, end = read_part(run, run.captures.get(attribute, ""), None, limit)
    except OSError:
        return ""
    text = data.decode(errors="replace").replace("\0", "").strip()
    return f"...{text}" if end > limit else text


def answer_tail(run: Run, question: Question) -> Answer:
    name, offset = question.arguments.get("file", "stdout"), question.arguments.get("offset")
    limit = question.arguments.get("limit", 1024)
    result, error = None, ""
    if question.operation != "tail":
        error = f"a starter has no operation {question.operation}"
    elif not (isinstance(name, str) and isinstance(limit, int) and isinstance(offset, int | None)):
        error = "tail takes the name of a file, an offset and a limit"
    else:
        try:
            result = _tail(run, name, offset and max(offset, 0), max(0, min(limit, MAX_TAIL_BYTES)))
        except (OSError, ValueError) as failure:
            error = f"cannot read {name} of job {run.id}: {getattr(failure, 'strerror', failure)}"
    return Answer(run.claim, run.id, question.number, result, error)


def _tail(run: Run, name: str, offset: int | None, limit: int) -> dict[str, object]:
    if name in _STREAMS:
        path = run.captures.get(_STREAMS[name], os.devnull)
    else:
        with run.account:
            path, folder = os.path.realpath(f"{run.folder}/{name}"), os.path.realpath(run.folder)
        if not run.folder or os.path.commonpath((path, folder)) != folder:
            raise OSError(errno.EACCES, "it is outside the job's folder")
    data, end = (b"", 0) if path == os.devnull else read_part(run, path, offset, limit)
    return {"data": data, "offset": end}
