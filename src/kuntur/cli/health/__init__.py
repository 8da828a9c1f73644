"""The checks of `kuntur doctor`. None changes anything."""

from __future__ import annotations

from typing import Literal, NamedTuple

from kuntur.errors import KunturError


class Finding(NamedTuple):
    """A problem stops work or loses it, a warning may come to that, and what is ok was looked at."""

    level: Literal["ok", "warning", "problem"]
    text: str
    remedy: str = ""


def problem(error: KunturError, remedy: str) -> Finding:
    """`remedy` is for an error that brings none."""
    text = str(KunturError(error.cause, file=error.file, line=error.line))
    return Finding("problem", text, error.remedy or remedy)


def some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
