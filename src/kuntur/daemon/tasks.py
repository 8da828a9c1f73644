"""Background work that can neither be collected while it runs nor fail unnoticed."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any

from kuntur.wire.faults import ReportFaults

_running: set[asyncio.Task[None]] = set()


def in_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    async def guarded() -> None:
        # Not in a callback of the task's, before which the loop might commit half a change.
        with ReportFaults("a background task"):
            await work

    def on_done(task: asyncio.Task[None]) -> None:
        _running.discard(task)
        work.close()  # it has not started if the task was cancelled at once
        if not task.cancelled():
            task.exception()  # which has been reported

    task = asyncio.get_running_loop().create_task(guarded())
    _running.add(task)
    task.add_done_callback(on_done)
    return task
