"""What kuntur run does about outputs once it has stopped following its jobs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import chain, islice

from kuntur.cli.views.output import printable
from kuntur.client.schedd import Schedd
from kuntur.insight.ads import job_id
from kuntur.insight.explanation import left_behind

MOST_JOBS_SHOWN = 10
STOPPING_SECONDS = 30.0
_STOPPING = "(JobStatus == 3 || JobStatus == 5) && CurrentHosts > 0"
_LEFT_BEHIND = "OutputsLeftBehind isnt undefined"


def await_stopped_jobs(schedd: Schedd, members: str) -> None:
    """A job shows as held or removed a moment before its stdout and stderr are back."""
    deadline = time.monotonic() + STOPPING_SECONDS
    while time.monotonic() < deadline and any(
        True for _ in schedd.jobs(constraint=f"{members} && {_STOPPING}", projection=["ProcId"], limit=1)
    ):
        time.sleep(0.05)


def print_left_behind(schedd: Schedd, members: str, ids: Sequence[str] = (), since: int = 0) -> None:
    """`members` is a constraint. The jobs' `ids`, or a time `since` which they ran, shorten the search."""
    constraint, wanted = f"{members} && {_LEFT_BEHIND}", ["ClusterId", "ProcId", "OutputsLeftBehind"]
    queued = schedd.jobs(ids=ids, constraint=constraint, projection=wanted)
    older = f"EnteredCurrentStatus < {since}" if since else ""
    ended = (
        job
        for one in [[each] for each in ids] or [[]]
        for job in schedd.history(ids=one, constraint=constraint, projection=wanted, since=older)
    )
    jobs = {job_id(job): job for job in chain(queued, ended)}
    shown = [jobs[key] for key in islice(sorted(jobs), MOST_JOBS_SHOWN)]
    for line in left_behind(shown, len(jobs) - len(shown)):
        print(printable(line))
