"""The queue now and over the last minutes or hours."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from kuntur.client.schedd import Schedd

POINTS = 120
RATE_SECONDS = 60
_LEVELS = ("running", "idle", "held")
_ENDINGS = ("succeeded", "failed", "removed")


def activity(schedd: Schedd, seconds: int, points: int = POINTS) -> dict[str, Any]:
    """A point has the queue at its `time`, and the jobs that ended in the `step` before it."""
    step = max(2, seconds // points)
    reply = schedd.endpoint.call("activity", step=step, points=points + 1)
    now, samples = reply["time"], reply["samples"]
    times = [now - reply["into_step"] - step * back for back in reversed(range(points - 1))] + [now]
    series = []
    for when, (before, sample) in zip(times, pairwise(samples), strict=True):
        if sample:
            ended = [
                total - earlier for total, earlier in zip(sample[3:], (before or [0] * 6)[3:], strict=True)
            ]
            values = zip((*_LEVELS, *_ENDINGS), (*sample[:3], *ended), strict=True)
            series.append({"time": round(when, 1), **dict(values)})
    return {
        "time": now,
        "step": step,
        "jobs": dict(zip(_LEVELS, samples[-1], strict=False)),
        "ended_last_minute": _ended_lately(schedd),
        "series": series,
    }


def _ended_lately(schedd: Schedd) -> int:
    first, *_, last = schedd.endpoint.call("activity", step=2, points=RATE_SECONDS // 2 + 2)["samples"]
    return int(sum(last[3:]) - sum((first or ())[3:]))
