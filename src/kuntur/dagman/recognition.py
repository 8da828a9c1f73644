"""Telling a DAG file from a submit file, for the commands that take both."""

from __future__ import annotations

import os

from kuntur.errors import KunturError
from kuntur.textfile import read_text

# No submit file opens with one of these, unless an = or a colon follows.
_OPENINGS = frozenset(
    ("JOB", "NODE", "SUBDAG", "SPLICE", "FINAL", "SERVICE", "PARENT", "VARS", "SCRIPT", "RETRY", "MAXJOBS")
) | {"SUBMIT-DESCRIPTION", "CONFIG", "DOT", "NODE_STATUS_FILE", "SET_JOB_ATTR"}


def is_dag(path: str) -> bool:
    if path.lower().endswith(".dag"):
        return True
    try:
        text = read_text(path) if os.path.isfile(path) else ""  # a pipe can be read only once
    except KunturError:
        return False
    statements = (line.split() for line in text[: 1 << 16].split("\n") if not line.lstrip().startswith("#"))
    first = next(filter(None, statements), [])
    return len(first) > 1 and first[0].upper() in _OPENINGS and not first[1].startswith(("=", ":", "@="))
