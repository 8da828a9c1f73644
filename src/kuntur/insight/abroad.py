"""Following a job into another pool, for `kuntur why`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any

from kuntur.classad import ClassAd
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.insight.ads import job_id
from kuntur.insight.explanation import span
from kuntur.insight.matching import Matcher
from kuntur.insight.mismatch import count
from kuntur.jobs.codes import Status, Universe
from kuntur.wire.trust import abroad, wallet

PATIENCE_SECONDS = 10.0
# The lines about a job of that schedd, in that pool
Explainer = Callable[[Config, Schedd, str | None, ClassAd], list[str]]


class Abroad:
    def __init__(self, config: Config, schedd: Schedd, pool: str | None, explain: Explainer) -> None:
        self._config, self._schedd, self._pool, self._explain = config, schedd, pool, explain

    def follow(self, job: ClassAd) -> list[str] | None:
        """What is to be said after its state, if the job is in another's hands."""
        status = job.get_int("JobStatus")
        if status == Status.COMPLETED or "ServerTime" not in job:  # only a queued job has the latter
            return None
        if job.get_str("Managed") == "External" and (copy := job.get_str("RoutedToJobId")):
            return list(self._routed(job, copy))
        if job.get_int("JobUniverse") != Universe.GRID or status == Status.HELD:
            return None
        is_deferred = job.get_int("DeferralTime", 0) > job.get_int("ServerTime", 0)
        return None if is_deferred else list(self._forwarded(job))

    def prospects(self, job: ClassAd) -> Iterator[str]:
        """For a job that waits for a slot: how it fares with the routes and in the pools of FLOCK_TO."""
        if failure := job.get_str("LastRouteFailure"):
            yield f"It came back from the route {failure}"
        yield from self._routes(job)
        for each in self._state()["pools"]:
            pool = each["pool"]
            if each["problem"]:
                yield f"It cannot flock to {pool} at present: {_plain(each['problem'])}"
                continue
            try:
                collector = Collector(self._with_visa(abroad.FLOCK, pool), pool)
                collector.endpoint.timeout = PATIENCE_SECONDS
                slots = [ClassAd(ad) for ad in collector.ads("Machine")]
            except KunturError as error:
                yield f"It may flock to {pool}, whose machines cannot be looked at: {error.cause}."
            else:
                yield f"It may flock to {pool}, {_fit(job, slots)}."

    def _routes(self, job: ClassAd) -> Iterator[str]:
        """A router is asked only on its own host."""
        listed = map(str.upper, self._config.get_list("DAEMON_LIST"))
        if "JOB_ROUTER" not in listed or self._schedd.endpoint.address or "RoutedFromJobId" in job:
            return
        try:
            routes = Endpoint(self._config, "JOB_ROUTER").call("routes", job=job.texts())
        except KunturError as error:
            yield f"It cannot be routed at present: {error.cause}."
            return
        for route in routes:
            yield f"It matches the route {route['name']}, {_plain(route['obstacle']) or 'which has room'}."

    def _routed(self, job: ClassAd, copy: str) -> Iterator[str]:
        yield f"The router sent it via {job.get_str('RoutedVia', 'a route')}, as job {copy}:"
        for ad in self._schedd.jobs(ids=[copy]):
            yield from _indented(self._explain(self._config, self._schedd, self._pool, ad))

    def _forwarded(self, job: ClassAd) -> Iterator[str]:
        resource, name = " ".join(job.get_str("GridResource", "").split()), "{}.{}".format(*job_id(job))
        lanes = self._state()["resources"]
        mine = (
            each for each in lanes if (each["owner"], each["resource"]) == (job.get_str("Owner"), resource)
        )
        lane, there = next(mine, None), job.get_str("GridJobId", "").rpartition(" ")[2]
        is_removed = job.get_int("JobStatus") == Status.REMOVED
        if is_removed:
            yield f"It stays in the queue until {resource} confirms that it is gone."
        if lane and lane["problem"]:
            lasted = span(job.get_int("ServerTime", int(time.time())) - lane["since"])
            yield f"{resource} has been unavailable for {lasted}: {_plain(lane['problem'])}"
            if is_removed:
                yield f"To forget it here, whatever becomes of it there: condor_rm -forcex {name}"
            elif there:
                yield f"The job is {there} there, and goes nowhere else until that is known to be over."
            else:
                yield f"The job waits for it. To give it up: condor_rm {name}"
        elif lane and not there and not is_removed and name in lane["obstacles"]:
            yield f"It waits until {resource} takes it: {_plain(lane['obstacles'][name])}"
        elif lane and (obstacle := lane["obstacles"].get(name)):
            yield f"Its copy at {resource} is out of reach: {_plain(obstacle)}."
            first = "" if is_removed else f"condor_rm {name}; "
            yield f"To forget it here, whatever becomes of it there: {first}condor_rm -forcex {name}"
        elif is_removed:
            return
        elif not there and lane and lane["jobs"] >= lane["limit"]:
            yield f"It waits its turn: {resource} has {count(lane['jobs'], 'job')} of its owner's."
            yield "To see that limit: condor_config_val GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE"
        elif not there:
            yield f"It is on its way to {resource}."
        elif len(words := resource.split()) == 3 and words[0].lower() == "condor":
            yield f"It is job {there} of the schedd {words[1]}, in the pool at {words[2]}:"
            yield from _indented(self._there(words[1], words[2], there))
        else:
            reason = job.get_str("GridJobWaitReason")
            yield f"It is {there} at {resource}" + (f", where it waits: {reason}" if reason else ".")

    def _there(self, name: str, pool: str, job: str) -> list[str]:
        try:
            config = self._with_visa(abroad.FORWARD, pool)
            schedd = Schedd(config, name, pool)
            schedd.endpoint.timeout = PATIENCE_SECONDS
            for ad in schedd.jobs(ids=[job]):
                return [*self._explain(config, schedd, pool, ad), "Those commands are for that pool."]
        except KunturError as error:
            return [f"It cannot be looked at there: {error.cause}."]
        return ["It has just left that queue."]

    def _with_visa(self, purpose: str, pool: str) -> Config:
        """A schedd that was invited lends a brief token for reading. Otherwise the user's own must do."""
        try:
            visa = self._schedd.endpoint.call("visa", purpose=purpose, pool=pool)["token"]
        except KunturError:
            return self._config
        folder = f"<visa to {purpose} to {pool}>"
        wallet.hold(folder, [wallet.Token(visa)])
        return self._config.overlay({"SEC_TOKEN_SYSTEM_DIRECTORY": folder})

    def _state(self) -> Any:
        return self._schedd.endpoint.call("elsewhere")


def _fit(job: ClassAd, slots: list[ClassAd]) -> str:
    if not slots:
        return "which has no machines"
    fit = Matcher(slots).fit(job)
    if fit.willing:
        return f"where it matches {count(len(fit.willing), 'slot')}, {len(fit.free) or 'none'} with room now"
    return "whose machines refuse it" if fit.refusing else "where no machine meets its requirements"


def _plain(problem: str) -> str:
    return problem.replace("\n", ". ")


def _indented(lines: list[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)
