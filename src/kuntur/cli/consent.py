"""Saying what a step gives away, and asking first where somebody is there to answer."""

from __future__ import annotations

import sys

from kuntur.cli.command import warn
from kuntur.errors import KunturError


def obtain_consent(warning: str, *, given: bool) -> None:
    """Standard output is left alone, since a script may be reading an invitation from it."""
    warn(warning)
    if given or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.buffer.readline(100).strip().lower() not in (b"y", b"yes"):
        raise KunturError("nothing was done", remedy="To go on, answer y, or add --yes.")
