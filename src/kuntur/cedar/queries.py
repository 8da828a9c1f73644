"""The exchanges that read the queue and the history. Both end with an ad whose Owner is the number 0."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import aclosing
from typing import Any

from kuntur.cedar.requests import constraint_of, limit_of, projection_of, selection_of
from kuntur.cedar.values import ad_of, attribute_lines, pack, pack_lines
from kuntur.cedar.visitor import Visitor, one_line
from kuntur.classad import AdText, ClassAd, quote
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status

_COUNTED = {
    "Idle": [Status.IDLE],
    "Running": [Status.RUNNING, Status.TRANSFERRING_OUTPUT],
    "Removed": [Status.REMOVED],
    "Completed": [Status.COMPLETED],
    "Held": [Status.HELD],
    "Suspended": [Status.SUSPENDED],
}
_NOT_SERVED = {"QueryDefaultAutocluster": "autoclusters", "ProjectionIsGroupBy": "grouping by attributes"}


async def jobs(visitor: Visitor) -> None:
    message = await visitor.connection.receive()
    try:
        last = await _send_jobs(visitor, message.ad())
    except KunturError as error:
        last = _failure(error)
    visitor.connection.send(last | ad_of(Owner=0))


async def history(visitor: Visitor) -> None:
    """The whole reply is one message, which is the only form that every client takes."""
    message = await visitor.connection.receive()
    try:
        count = await _send_history(visitor, message.ad())
        last = ad_of(NumJobMatches=count, AdCount=count, MalformedAds=False)
    except KunturError as error:
        last = _failure(error)
    visitor.connection.send(last | ad_of(Owner=0))


async def _send_jobs(visitor: Visitor, request: ClassAd) -> AdText:
    for name, feature in _NOT_SERVED.items():
        if request.get_bool(name, False):
            raise KunturError(f"Kuntur does not support {feature} in a query")
    selection, stream = _selection(request), visitor.connection.stream
    wants_factories = request.get_bool("IncludeClusterAd", False)
    summary = await visitor.call("summary", **selection, projection=["ClusterId"] * wants_factories)
    if not request.get_bool("SummaryOnly", False):
        for factory in summary["factories"]:
            stream.send(pack(factory))
        if not request.get_bool("NoProcAds", False):
            limit = limit_of(request, "LimitResults")
            parts = visitor.parts("jobs", **selection, projection=projection_of(request), limit=limit)
            async with aclosing(parts):
                async for part in parts:
                    for ad in _packed(part):
                        stream.send(ad)
    # A job that this reply leaves out must be in the HISTORY file, and a look at the history waits for that.
    async for _ in visitor.parts("history", ids=["0"]):
        pass
    last = ad_of(MyType="Summary", ServerTime=summary["time"], Name=summary["name"])
    last |= _totals("", summary["selected"]) | _totals("Allusers", summary["all"])
    return last | (_totals("My", summary["mine"]) | ad_of(MyName=summary["user"]) if "Me" in request else {})


async def _send_history(visitor: Visitor, request: ClassAd) -> int:
    if (source := request.get_str("HistoryRecordSource", "")) not in ("", "JOB_HISTORY"):
        raise KunturError(f"Kuntur keeps no {source[:40]} records", remedy="It keeps those of finished jobs.")
    count = 0
    parts = visitor.parts(
        "history",
        **selection_of(constraint_of(request)),
        projection=projection_of(request),
        limit=limit_of(request, "NumJobMatches"),
        forwards=request.get_bool("HistoryReadForwards", False),
        since=request.text("Since") or "",
    )
    async with aclosing(parts):
        async for part in parts:
            if part["jobs"]:
                visitor.connection.stream.send(b"".join(_packed(part)), more=True)
                count += len(part["jobs"])
    return count


def _selection(request: ClassAd) -> dict[str, object]:
    constraint = constraint_of(request)
    selection = selection_of(constraint)
    if "MyJobs" not in request or not (me := request.get_str("Me", "")):
        return selection
    if "ids" in selection:  # ids and owners would add up
        return selection | {"constraint": f"Owner == {quote(me)} && ({constraint})"}
    return selection | {"owners": [me]}


def _packed(part: Any) -> Iterator[bytes]:
    shared = {key: attribute_lines(ad) for key, ad in part["shared"].items()}
    for key, own in part["jobs"]:
        yield pack_lines((shared[key] | attribute_lines(own)).values())


def _totals(prefix: str, counts: list[int]) -> AdText:
    totals = {name: sum(counts[status] for status in statuses) for name, statuses in _COUNTED.items()}
    return {prefix + name: str(total) for name, total in (totals | {"Jobs": sum(counts)}).items()}


def _failure(error: KunturError) -> AdText:
    return ad_of(ErrorCode=1, ErrorString=one_line(error))
