"""Telling a fault in a daemon's own code from a peer's mistake.

Whatever a peer sends is decoded and checked before a core sees it, and a failure there costs only that
request or link. An exception beyond that point may leave half a change, so it goes to the event loop's
handler, which in a daemon ends the process on the spot.
"""

from __future__ import annotations

import asyncio
from types import TracebackType


class ReportFaults:
    """Around a call into a core. It reports what is raised, except `refusals`, and lets it propagate."""

    __slots__ = ("_refusals", "_what")

    def __init__(self, what: str, refusals: tuple[type[Exception], ...] = ()) -> None:
        self._what, self._refusals = what, refusals

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, Exception) and not isinstance(error, self._refusals):
            context = {"message": f"{self._what} failed", "exception": error}
            asyncio.get_running_loop().call_exception_handler(context)
