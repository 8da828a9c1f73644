"""Version 1 of the JSON routes, as docs/web-api.md describes it. Later releases only add to it.

The handlers block, and the server calls them in threads.
"""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta

from kuntur import __version__
from kuntur.client.collector import Collector
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.insight import activity, job, listing, machines, report, users
from kuntur.insight.drawing import draw
from kuntur.insight.inquiry import Inquiry
from kuntur.jobs.states import manages_a_dag

REASON = "from the web page"
GRAPHS_KEPT = 20
FRESH_SECONDS = 1.0
MOST_BUSY = 0.2  # the share of the time that goes into getting one such answer
_JOB_ID = r"^[0-9]{1,10}\.[0-9]{1,10}\Z"
Name = Annotated[str, Meta(max_length=256)]
Number = Annotated[int, Meta(ge=0, le=2**31 - 1)]
T = TypeVar("T")


class Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Window(Query, frozen=True):
    seconds: Annotated[int, Meta(ge=60, le=172_800)] = 600


class Page(Query, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class Named(Page, frozen=True):
    offset: Number = 0
    search: Name = ""


class Batches(Page, frozen=True):
    offset: Number = 0
    owner: Name = ""


class Batch(Query, frozen=True):
    id: Number


class Jobs(Page, frozen=True):
    batch: Number | None = None
    owner: Name = ""
    state: Literal["", "idle", "running", "held", "succeeded", "failed", "removed"] = ""
    after: Annotated[str, Meta(pattern=r"^([0-9]{1,18}(-[0-9]{1,10})?)?\Z")] = ""


class Job(Query, frozen=True):
    id: Annotated[str, Meta(pattern=_JOB_ID)]


class Output(Job, frozen=True):
    stream: Literal["stdout", "stderr"] = "stdout"


class Action(Query, frozen=True):
    action: Literal["hold", "release", "remove"]
    jobs: Annotated[list[Annotated[str, Meta(pattern=_JOB_ID)]], Meta(max_length=10_000)] = []
    batch: Number | None = None
    reason: Annotated[str, Meta(max_length=1000)] = ""


class Recent(Generic[T]):
    """An answer that all who ask share for a moment, and for longer if it was slow to get."""

    def __init__(self, ask: Callable[[], T]) -> None:
        self._ask, self._lock, self._stale_at = ask, threading.Lock(), 0.0

    def get(self) -> T:
        with self._lock:
            if (began := time.monotonic()) >= self._stale_at:
                self._answer = self._ask()
                self._stale_at = began + max(FRESH_SECONDS, (time.monotonic() - began) / MOST_BUSY)
            return self._answer


class Routes:
    def __init__(self, config: Config, schedd: Callable[[], Schedd], pool: str | None) -> None:
        """`schedd` gives a new client each time, since one cannot be shared between threads."""
        self._config, self._schedd, self._pool = config, schedd, pool
        self._machines = Recent(lambda: machines.machines(Collector(config, pool)))
        self._users = Recent(lambda: users.users(Collector(config, pool)))
        self._graphs: dict[int, Recent[dict[str, Any]]] = {}

    def table(self) -> list[tuple[str, str, type[Query], Callable[[Any], Any]]]:
        return [
            ("GET", "about", Query, self._about),
            ("GET", "activity", Window, lambda query: activity.activity(self._schedd(), query.seconds)),
            ("GET", "machines", Named, self._list_machines),
            ("GET", "users", Named, lambda query: _page("users", self._users.get(), query)),
            ("GET", "batches", Batches, self._list_batches),
            ("GET", "batches/{id}", Batch, lambda query: listing.one_batch(self._schedd(), query.id)),
            ("GET", "batches/{id}/report", Batch, lambda query: report.report(self._schedd(), query.id)),
            ("GET", "batches/{id}/graph", Batch, self._graph),
            ("GET", "jobs", Jobs, self._list_jobs),
            ("GET", "jobs/{id}", Job, lambda query: job.describe(job.find_job(self._schedd(), query.id))),
            ("GET", "jobs/{id}/why", Job, self._why),
            ("GET", "jobs/{id}/output", Output, self._output),
            ("POST", "actions", Action, self._act),
        ]

    def _about(self, _: Query) -> dict[str, Any]:
        about = self._schedd().ping()
        return {
            "version": __version__,
            "schedd": about["name"],
            "user": about["caller"],
            "time": about["time"],
        }

    def _list_machines(self, query: Named) -> dict[str, Any]:
        found = self._machines.get()
        return {"pool": machines.totals(found)} | _page("machines", found, query)

    def _list_batches(self, query: Batches) -> dict[str, Any]:
        return listing.batches(self._schedd(), owner=query.owner, offset=query.offset, limit=query.limit)

    def _list_jobs(self, query: Jobs) -> dict[str, Any]:
        after = [*map(int, re.findall(r"[0-9]+", query.after))]
        return listing.jobs(
            self._schedd(),
            batch=query.batch,
            owner=query.owner,
            state=query.state,
            after=after,
            limit=query.limit,
        )

    def _graph(self, query: Batch) -> dict[str, Any]:
        def drawn() -> dict[str, Any]:
            manager = job.find_job(self._schedd(), f"{query.id}.0")
            if not manages_a_dag(manager):
                raise listing.NotFound(f"batch {query.id} is not a DAG")
            return draw(manager)

        if len(self._graphs) > GRAPHS_KEPT:
            self._graphs.clear()
        return self._graphs.setdefault(query.id, Recent(drawn)).get()

    def _why(self, query: Job) -> dict[str, Any]:
        schedd = self._schedd()
        return {"lines": Inquiry(self._config, schedd, self._pool).explain(job.find_job(schedd, query.id))}

    def _output(self, query: Output) -> dict[str, Any]:
        schedd = self._schedd()
        return job.output(schedd, job.find_job(schedd, query.id), query.id, query.stream)

    def _act(self, order: Action) -> Any:
        if bool(order.jobs) == (order.batch is not None):
            raise KunturError("an action needs either `jobs` or `batch`")
        schedd, reason = self._schedd(), order.reason or REASON
        outcome = schedd.act(order.action, ids=order.jobs or [str(order.batch)], reason=reason)
        # A DAG that is removed takes its nodes with it, but one that is held leaves them running.
        if order.batch is not None and order.action != "remove" and _is_dag(schedd, order.batch):
            nodes = schedd.act(order.action, constraint=f"DAGManJobId == {order.batch}", reason=reason)
            outcome = {name: count + nodes[name] for name, count in outcome.items()}
        return outcome


def _is_dag(schedd: Schedd, batch: int) -> bool:
    return any(map(manages_a_dag, schedd.jobs(ids=[str(batch)], limit=1)))


def _page(kind: str, rows: list[dict[str, Any]], query: Named) -> dict[str, Any]:
    fitting = [row for row in rows if query.search.lower() in row["name"].lower()]
    return {"total": len(fitting), kind: fitting[query.offset : query.offset + query.limit]}


def read_query(kind: type[Query], fields: Mapping[str, str] | bytes) -> Query:
    """From the fields of an address, or from a JSON body."""
    try:
        if isinstance(fields, bytes):
            return msgspec.json.decode(fields, type=kind)
        return msgspec.convert(fields, kind, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        taken = ", ".join(kind.__struct_fields__) or "nothing"
        raise KunturError(
            f"malformed request: {str(error)[:300]}", remedy=f"This route takes: {taken}."
        ) from error


def status_of(error: KunturError) -> int:
    if isinstance(error, listing.NotFound):
        return 404
    return 503 if isinstance(error, Unreachable | Interrupted) else 400
