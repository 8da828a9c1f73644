"""The router's decisions. It keeps nothing that matters, since the schedd's queue says what is routed.

A cycle is `on_state`, which gives queries; `on_candidates` with their jobs, which gives the copies to
queue; and `on_refused` with the schedd's answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import exp, inf
from typing import Any

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.federation.router.routes import Route, RoutingTable
from kuntur.jobs.privacy import public_text
from kuntur.wire.messages.grid import RouteJob

MOST_JOBS_A_CYCLE = 500  # for each route
FAILURE_MEMORY_SECONDS = 300.0
RETRY_SECONDS = 60.0  # for a job that a route could not take
MAX_SETBACKS = 10_000


@dataclass(slots=True)
class Traffic:
    jobs: int = 0
    idle: int = 0
    failures: int | None = None  # the schedd's count, as last seen
    failure_rate: float = 0.0
    problem: str = ""  # why its resource is unavailable
    sent_at: float = -inf
    turn: int = 0  # when it last got a job, counted in jobs
    room: int = 0


class RouterCore:
    def __init__(self, table: RoutingTable) -> None:
        self.table = table
        self.notes: list[str] = []  # for the log
        self._traffic: dict[str, Traffic] = {}
        self._setbacks: dict[tuple[str, str], tuple[float, str]] = {}  # by job and route: until when, and why
        self._sent: dict[str, str] = {}
        self._room = self._turns = 0
        self._seen_at: float | None = None

    def on_state(self, routes: Mapping[str, Any], steady: float) -> list[tuple[str, int]]:
        """The constraint and the most jobs wanted, for each route that has room."""
        fading = exp(((steady if self._seen_at is None else self._seen_at) - steady) / FAILURE_MEMORY_SECONDS)
        self._seen_at = steady
        self._setbacks = {key: setback for key, setback in self._setbacks.items() if setback[0] > steady}
        self._room = _left(self.table.max_jobs, sum(seen["jobs"] for seen in routes.values()))
        for route in self.table.routes:
            traffic = self._traffic.setdefault(route.name, Traffic())
            self._observe(route, traffic, routes.get(route.name, {}), fading)
            traffic.room = min(self._room, self._room_on(route, traffic, steady))
        with_room = [route for route in self.table.routes if self._traffic[route.name].room > 0]
        # The first jobs that match one route may all go to others.
        most = min(MOST_JOBS_A_CYCLE, sum(self._traffic[route.name].room for route in with_room))
        constraints = dict.fromkeys(map(self.table.constraint, with_room))
        return [(constraint, most + len(self._setbacks)) for constraint in constraints]

    def on_candidates(self, jobs: Iterable[ClassAd], steady: float) -> list[RouteJob]:
        by_id = {(job.get_int("ClusterId", 0), job.get_int("ProcId", 0)): job for job in jobs}
        wishes = []
        for (cluster, proc), job in sorted(by_id.items(), key=lambda entry: entry[0]):
            if self._room > 0 and (wish := self._place(f"{cluster}.{proc}", job, steady)):
                wishes.append(wish)
        self._sent = {wish.job: wish.route for wish in wishes}
        return wishes

    def on_refused(self, refused: Mapping[str, str], steady: float) -> None:
        for job, route in self._sent.items():
            if job in refused:
                self._set_back(job, route, refused[job], steady)
            else:
                self.notes.append(f"job {job} goes via {route}")

    def prospects(self, job: ClassAd) -> list[dict[str, str]]:
        """The routes that the job matches, each with what keeps it from that one."""
        name = f"{job.get_int('ClusterId', 0)}.{job.get_int('ProcId', 0)}"
        routes = self.table.routes_for(job)
        return [{"name": route.name, "obstacle": self._obstacle(name, route)} for route in routes]

    def _obstacle(self, job: str, route: Route) -> str:
        traffic = self._traffic.get(route.name, Traffic())
        if setback := self._setbacks.get((job, route.name)):
            return f"which could not take it: {public_text(setback[1])}"
        if traffic.problem:
            return f"whose resource is unavailable: {traffic.problem}"
        if _is_throttled(route, traffic):
            return "which is throttled, since its jobs keep failing"
        if _left(route.max_jobs, traffic.jobs) <= 0:
            return f"which is full: MaxJobs = {route.max_jobs}"
        if _left(route.max_idle_jobs, traffic.idle) <= 0:
            return f"which is full: MaxIdleJobs = {route.max_idle_jobs}"
        return f"but JOB_ROUTER_MAX_JOBS = {self.table.max_jobs} is reached" if self._room <= 0 else ""

    def _observe(self, route: Route, traffic: Traffic, seen: Mapping[str, Any], fading: float) -> None:
        was_throttled, failures = _is_throttled(route, traffic), seen.get("failures", 0)
        new = 0 if traffic.failures is None else max(0, failures - traffic.failures)
        traffic.failures = failures
        traffic.failure_rate = traffic.failure_rate * fading + new / FAILURE_MEMORY_SECONDS
        traffic.jobs, traffic.idle = seen.get("jobs", 0), seen.get("idle", 0)
        traffic.problem = seen.get("problem", "")
        if _is_throttled(route, traffic) != was_throttled:
            change = (
                "is no longer throttled" if was_throttled else "is throttled, since its jobs keep failing"
            )
            self.notes.append(f"the route {route.name} {change}")

    def _room_on(self, route: Route, traffic: Traffic, steady: float) -> int:
        """A route that is down gets no more: the jobs that it has will show when it is back."""
        room = min(_left(route.max_jobs, traffic.jobs), _left(route.max_idle_jobs, traffic.idle))
        if traffic.problem:
            return 0
        if _is_throttled(route, traffic):
            return min(room, int((steady - traffic.sent_at) * route.failure_rate >= 1))
        return room

    def _place(self, name: str, job: ClassAd, steady: float) -> RouteJob | None:
        """Routes that have not failed the job come first, then the one that did so longest ago."""
        failed = job.evaluate("RoutesTried")
        tried = (
            {route: age for age, route in enumerate(failed, 1) if isinstance(route, str)}
            if isinstance(failed, list)
            else {}
        )

        def preference(route: Route) -> tuple[int, int]:
            return tried.get(route.name, 0), self._traffic[route.name].turn * self.table.takes_turns

        routes = [route for route in self.table.routes_for(job) if route.name in self._traffic]
        for route in sorted(routes, key=preference):
            traffic = self._traffic[route.name]
            if traffic.room <= 0 or (name, route.name) in self._setbacks:
                continue
            try:
                copy = self.table.copy_for(job, route)
            except KunturError as error:
                self._set_back(name, route.name, str(error), steady)
                continue
            self._turns += 1
            self._room -= 1
            traffic.room, traffic.turn, traffic.sent_at = traffic.room - 1, self._turns, steady
            traffic.jobs, traffic.idle = traffic.jobs + 1, traffic.idle + 1  # until the schedd's next count
            return RouteJob(name, route.name, self.table.name, copy.texts())
        return None

    def _set_back(self, job: str, route: str, reason: str, steady: float) -> None:
        if len(self._setbacks) >= MAX_SETBACKS:
            del self._setbacks[next(iter(self._setbacks))]
        self._setbacks[job, route] = steady + RETRY_SECONDS, reason
        self.notes.append(f"job {job} cannot go via {route}: {reason!r}")


def _left(limit: int, used: int) -> int:
    return MOST_JOBS_A_CYCLE if limit < 0 else min(MOST_JOBS_A_CYCLE, limit - used)


def _is_throttled(route: Route, traffic: Traffic) -> bool:
    return 0 < route.failure_rate < traffic.failure_rate
