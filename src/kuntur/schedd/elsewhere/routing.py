"""The schedd's part in routing. The router chooses and transforms; here a job and its copy are joined.

The commit that claims a job also queues its copy, and the commit that changes the copy also changes the
job. So no crash leaves a copy without its job, and a job goes on being mirrored while the router is down.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from kuntur.classad import AdText, ClassAd, quote
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status, Universe
from kuntur.jobs.privacy import public_text
from kuntur.schedd.attributes import reportable
from kuntur.schedd.effects import Note
from kuntur.schedd.elsewhere.grid import Grid, resource_of
from kuntur.schedd.elsewhere.mirror import Mirror
from kuntur.schedd.model import ACTIVE, FINISHED, Job, Run
from kuntur.schedd.records import MAX_REASON_CHARACTERS
from kuntur.schedd.selection import parse_id
from kuntur.transfer.rules import is_spooled
from kuntur.wire.messages.grid import RouteJob

DELEGATE = "route"
_MIRRORED = (
    *("RemoteHost", "LastRemoteHost", "LastRemoteWallClockTime", "ExitBySignal", "ExitCode", "ExitSignal"),
    *(f"{resource}Provisioned" for resource in ("Cpus", "Memory", "Disk", "GPUs")),
)


class Routing:
    def __init__(self, mirror: Mirror, grid: Grid, queue_copy: Callable[[Job, AdText, Now], Job]) -> None:
        self._mirror, self._queue, self._grid, self._queue_copy = mirror, mirror.queue, grid, queue_copy
        self._copies: dict[Job, Job | None] = {}  # None for one that was removed by force
        self._originals: dict[Job, Job] = {}
        self._failures: Counter[str] = Counter()  # by route, since the schedd started

    def route(self, request: RouteJob, now: Now) -> None:
        """Raises, and changes nothing, if the job is not free or its copy is refused."""
        cluster, proc = parse_id(request.job)
        job = self._queue.job(cluster, proc or 0)
        if job is None or job.job_class is None or job.ad.get_int("JobUniverse") != Universe.VANILLA:
            raise KunturError(f"job {request.job} is not waiting for a slot")
        marks = {"RoutedFromJobId": str(job), "RouteName": request.route, "RoutedBy": request.router}
        ad = ClassAd(request.ad)
        ad.update({name: quote(text) for name, text in marks.items()})
        if is_spooled(job.ad):
            ad.update({"SpoolOfJob": quote(str(job)), "StageInFinish": str(int(now.wall))})
        copy = self._queue_copy(job, ad.texts(), now)
        job.ad.update({"Managed": '"External"', "ManagedManager": quote(request.router)})
        job.ad.update({"RoutedToJobId": quote(str(copy)), "RoutedVia": quote(request.route)})
        self._mirror.hand_over(job, DELEGATE, request.route, str(copy))
        self._mirror.lifecycle.review_later(job, now)
        self._join(job, copy)
        self._queue.effects.append(Note(f"({job}) routed via {request.route}, as job {copy}"))
        self._mirror.lifecycle.schedule(copy, now)

    def recover(self, job: Job, run: Run) -> None:
        cluster, proc = parse_id(run.claim)
        self._join(job, self._queue.job(cluster, proc or 0))
        self._queue.stirred[job] = None

    def follows(self, job: Job) -> bool:
        return job in self._originals

    def on_change(self, changed: Job, now: Now) -> None:
        job = self._originals.get(changed, changed)
        if job not in self._copies:
            return
        copy, run = self._copies[job], job.run
        if run is None:  # it was removed by force
            self._part(job)
        elif copy is None or (copy.status in FINISHED and not copy.run):
            self._on_copy_over(job, run, copy, now)
        elif run.stop:
            if copy.status not in FINISHED:
                self._mirror.lifecycle.remove(copy, f"job {job} was taken back from its route", now)
        elif copy.status == Status.HELD and copy.ad.text("PeriodicRelease") in (None, "false"):
            self._on_copy_held(job, run, copy, now)
        elif copy in self._mirror.lifecycle.unconfirmed:
            self._mirror.await_word(job)
        elif copy.status not in FINISHED:
            is_running = copy.status in ACTIVE and copy.run is not None and copy.run.started
            self._mirror.show(job, copy.status if is_running else Status.IDLE, _measures(copy), now)

    def describe(self) -> dict[str, dict[str, Any]]:
        routes: dict[str, dict[str, Any]] = {
            name: {"jobs": 0, "idle": 0, "failures": count, "problem": ""}
            for name, count in self._failures.items()
        }
        for job, copy in self._copies.items():
            if job.run and copy:
                route = routes.setdefault(
                    job.run.startd, {"jobs": 0, "idle": 0, "failures": 0, "problem": ""}
                )
                route["jobs"] += 1
                route["idle"] += copy.status == Status.IDLE
                route["problem"] = public_text(self._grid.problem_at(job.cluster.owner, resource_of(copy)))
        return routes

    def _on_copy_over(self, job: Job, run: Run, copy: Job | None, now: Now) -> None:
        self._part(job)
        job.ad.set("Managed", "Schedd")
        if copy and copy.status == Status.COMPLETED and not run.stop:
            self._failures[run.startd] += copy.ad.get_bool("JobFailureTest", False)
            self._mirror.end(job, _measures(copy), "", now)
            return
        reason = f"its copy {run.claim} was removed"
        if copy and not run.stop:
            held = copy.ad.get_str("HoldReason") or self._grid.problem_at(
                job.cluster.owner, resource_of(copy)
            )
            reason += f": {held or copy.ad.get_str('RemoveReason', '')}"
            self._blame_route(job, run, reason)
        job.retire_attribute("RoutedToJobId")
        job.retire_attribute("RoutedVia")
        self._mirror.end(job, None, reason, now)

    def _on_copy_held(self, job: Job, run: Run, copy: Job, now: Now) -> None:
        ad = copy.ad
        reason = ad.get_str("HoldReason", "")
        self._blame_route(job, run, f"its copy {copy} was held: {reason}")
        codes = ad.get_int("HoldReasonCode", 0), ad.get_int("HoldReasonSubCode", 0)
        self._mirror.lifecycle.hold(job, f"On the route {run.startd}: {reason}", *codes, now)

    def _blame_route(self, job: Job, run: Run, reason: str) -> None:
        self._failures[run.startd] += 1
        tried = job.ad.evaluate("RoutesTried")
        others = [name for name in tried if name != run.startd] if isinstance(tried, list) else []
        job.ad.set("RoutesTried", [*others, run.startd])
        job.ad.set("LastRouteFailure", f"{run.startd}: {reason}"[:MAX_REASON_CHARACTERS])
        self._queue.effects.append(Note(f"({job}) failed on the route {run.startd}: {reason!r}"))

    def _join(self, job: Job, copy: Job | None) -> None:
        self._copies[job] = copy
        self._queue.watched.add(job)
        if copy:
            self._originals[copy] = job
            self._queue.watched.add(copy)

    def _part(self, job: Job) -> None:
        if copy := self._copies.pop(job):
            del self._originals[copy]
            self._queue.stirred[copy] = None


def _measures(copy: Job) -> AdText:
    own = copy.ad.texts(inherited=False)
    return reportable(own) | {name: own[name] for name in _MIRRORED if name in own}
