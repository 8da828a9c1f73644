"""What kuntur run does about outputs once it has stopped following its jobs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import chain

from kuntur.cli.views.output import printable
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.insight import overuse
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


def remarks(config: Config, members: str, ids: Sequence[str] = (), since: int = 0) -> list[str]:
    """On files that were left behind, and on requests that were too small.

    `members` is a constraint. The jobs' `ids`, or a time `since` which they ran, shorten the search.
    """
    schedd = Schedd(config)
    constraint = f"{members} && ({_LEFT_BEHIND} || {overuse.CONSTRAINT})"
    wanted = ["OutputsLeftBehind", *overuse.ATTRIBUTES]
    queued = schedd.jobs(ids=ids, constraint=constraint, projection=wanted)
    older = f"EnteredCurrentStatus < {since}" if since else ""
    ended = (
        job
        for one in [[each] for each in ids] or [[]]
        for job in schedd.history(ids=one, constraint=constraint, projection=wanted, since=older)
    )
    jobs = [job for _, job in sorted({job_id(job): job for job in chain(queued, ended)}.items())]
    losers = [job for job in jobs if job.get_str("OutputsLeftBehind", "")]
    lines = left_behind(losers[:MOST_JOBS_SHOWN], len(losers[MOST_JOBS_SHOWN:]))
    return [
        printable(line) for line in chain(lines, overuse.describe(jobs, overuse.slot_sizes(jobs, config)))
    ]
