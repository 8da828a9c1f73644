"""What the ads of several requests have in common, in the terms of Kuntur's operations."""

from __future__ import annotations

import re

from kuntur.classad import ClassAd, parse

_ONE_CLUSTER = re.compile(r"\(*ClusterId (?:==|is) ([0-9]{1,15})\)*", re.IGNORECASE)


def constraint_of(request: ClassAd) -> str:
    return request.text("Requirements") or ""


def projection_of(request: ClassAd) -> list[str]:
    """Clients send a list, or a string with any of three separators."""
    value = request.evaluate("Projection")
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [name for name in value if isinstance(name, str)] if isinstance(value, list) else []


def limit_of(request: ClassAd, name: str) -> int | None:
    limit = request.get_int(name, -1)
    return None if limit < 0 else limit


def selection_of(constraint: str) -> dict[str, object]:
    """Clients name a cluster by a constraint. With its id too, the schedd need not try every job."""
    for condition in parse(constraint).conjuncts() if constraint else ():
        if found := _ONE_CLUSTER.fullmatch(condition.text):
            return {"ids": [found[1]], "constraint": constraint}
    return {"constraint": constraint}
