"""The requests that kuntur.schedd.overview answers, which is loaded only when the first one comes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from kuntur.wire.messages.base import Request

if TYPE_CHECKING:
    from kuntur.schedd.committer import Committer
    from kuntur.schedd.overview import Overview
    from kuntur.schedd.queue import Queue
    from kuntur.schedd.viewer import Viewer
    from kuntur.wire.access import Caller
    from kuntur.wire.server import Server


class ActivityRequest(Request, frozen=True):
    step: Annotated[int, Meta(ge=1, le=86_400)] = 10
    points: Annotated[int, Meta(ge=2, le=1000)] = 2


class _Listing(Request, frozen=True):
    batch: int | None = None
    owner: str = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    projection: Annotated[list[str], Meta(max_length=100)] = []


class BatchesRequest(_Listing, frozen=True):
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0


class PageRequest(_Listing, frozen=True):
    state: Literal["", "idle", "running", "held", "succeeded", "failed", "removed"] = ""
    after: Annotated[list[int], Meta(max_length=2)] = []  # a queued job's id, or a row of the history


def offer_overview(
    server: Server, queue: Queue, committer: Committer, viewer: Callable[[Caller], Viewer]
) -> None:
    @cache
    def overview() -> Overview:
        from kuntur.schedd.overview import Overview

        return Overview(queue, committer)

    server.operation("activity", ActivityRequest, lambda _, request: overview().activity(request))
    server.operation(
        "batches", BatchesRequest, lambda caller, request: overview().batches(viewer(caller), request)
    )
    server.operation(
        "job_page", PageRequest, lambda caller, request: overview().job_page(viewer(caller), request)
    )
