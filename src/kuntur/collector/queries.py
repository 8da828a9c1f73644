"""Answering a query for ads without holding up the pool."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterable
from operator import itemgetter
from typing import Annotated

from msgspec import Meta

from kuntur.classad import AdText, ClassAd, is_true, parse, references
from kuntur.daemon.pacing import Pacer
from kuntur.wire.messages.base import Request

ADS_A_PART = 200


class AdQuery(Request, frozen=True):
    kind: str = ""
    constraint: str = ""
    projection: Annotated[tuple[str, ...], Meta(max_length=10_000)] = ()
    limit: Annotated[int, Meta(ge=0)] | None = None


async def answer(query: AdQuery, ads: Iterable[tuple[str, ClassAd]]) -> AsyncGenerator[list[AdText], None]:
    constraint = parse(query.constraint) if query.constraint.strip() else None
    pacer = Pacer()
    chosen = []
    for name, ad in ads:
        if constraint is None or is_true(constraint.evaluate(ad)):
            chosen.append((name, ad))
        if pacer.is_due:
            await pacer.breathe()
    chosen.sort(key=itemgetter(0))
    part = []
    for _, ad in chosen[: query.limit]:
        part.append(_project(ad, query.projection))
        if len(part) == ADS_A_PART or pacer.is_due:
            yield part
            part = []
            await pacer.breathe()
    if part:
        yield part


def _project(ad: ClassAd, names: tuple[str, ...]) -> AdText:
    if not names:
        return ad.texts()
    wanted = references(ad, names).own
    return {key.spelling: text for key, text in ad.own.items() if key in wanted}
