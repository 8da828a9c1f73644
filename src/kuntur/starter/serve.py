"""The life of a starter: one job after another, until its daemon closes the pipe."""

from __future__ import annotations

import traceback

from kuntur.starter.claim import Claim
from kuntur.starter.containment import Containment
from kuntur.starter.log import write_log
from kuntur.starter.processes import become_subreaper
from kuntur.starter.steps import perform
from kuntur.starter.watch import Watch


def serve_claim(descriptor: int, execute: str, containment: Containment) -> int:
    """Return the exit status. Unless it is 0, the template looks for what may be left."""
    become_subreaper()
    watch = Watch(descriptor, containment)
    settings = watch.receive_settings()
    if settings is None:
        return 0
    claim = Claim(settings, execute, watch)
    launch = None
    try:
        while (launch := watch.receive_launch()) is not None:
            watch.run = claim.begin(launch)
            ended = perform(watch.run, claim)
            watch.run = None
            watch.send(ended)
            launch = None
    except Exception:
        about = f"job {launch.job.run}: " if launch else ""
        write_log(settings, f"{about}internal error: {traceback.format_exc()}")
        return 1
    claim.close()
    return int(claim.is_soiled)
