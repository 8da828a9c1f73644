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
    refusal: str = ""  # why the last job could not take it
    sent_at: float = -inf
    turn: int = 0  # when it last got a job, counted in jobs
    room: int = 0


class RouterCore:
    def __init__(self, table: RoutingTable) -> None:
        self.table = table
        self.notes: list[str] = []  # for the log
        self._traffic: dict[str, Traffic] = {}
        self._setbacks: dict[tuple[str, str], float] = {}  # by job and route: until when, oldest first
        self._sent: dict[str, str] = {}
        self._room = self._turns = 0
        self._seen_at: float | None = None

    def on_state(self, routes: Mapping[str, Any], steady: float) -> list[tuple[str, int]]:
        """The constraint and the most jobs wanted, for each route that has room."""
        fading = exp(((steady if self._seen_at is None else self._seen_at) - steady) / FAILURE_MEMORY_SECONDS)
        self._seen_at = steady
        self._setbacks = {key: until for key, until in self._setbacks.items() if until > steady}
        self._room = _left(self.table.max_jobs, sum(seen["jobs"] for seen in routes.values()))
        queries = []
        for route in self.table.routes:
            traffic = self._traffic.setdefault(route.name, Traffic())
            self._observe(route, traffic, routes.get(route.name, {}), fading)
            traffic.room = min(self._room, self._room_on(route, traffic, steady))
            if traffic.room > 0:
                passed_over = sum(name == route.name for _, name in self._setbacks)
                queries.append((self.table.constraint(route), traffic.room + passed_over))
        return queries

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

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"name": route.name, "jobs": traffic.jobs, "idle": traffic.idle, "problem": traffic.problem}
            | {"max_jobs": route.max_jobs, "max_idle_jobs": route.max_idle_jobs, "refusal": traffic.refusal}
            | {"is_throttled": _is_throttled(route, traffic)}
            for route in self.table.routes
            if (traffic := self._traffic.get(route.name))
        ]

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
            return RouteJob(name, route.name, self.table.name, copy.texts())
        return None

    def _set_back(self, job: str, route: str, reason: str, steady: float) -> None:
        if len(self._setbacks) >= MAX_SETBACKS:
            del self._setbacks[next(iter(self._setbacks))]
        self._setbacks[job, route] = steady + RETRY_SECONDS
        self._traffic[route].refusal = f"job {job} could not take it: {reason}"
        self.notes.append(f"job {job} cannot go via {route}: {reason!r}")


def _left(limit: int, used: int) -> int:
    return MOST_JOBS_A_CYCLE if limit < 0 else min(MOST_JOBS_A_CYCLE, limit - used)


def _is_throttled(route: Route, traffic: Traffic) -> bool:
    return 0 < route.failure_rate < traffic.failure_rate
