"""Concurrency limits as jobs write them: "licence, database:2"."""

from __future__ import annotations

from functools import lru_cache
from math import isfinite

Limits = tuple[tuple[str, float], ...]


@lru_cache(maxsize=4096)
def parse_limits(text: str) -> Limits:
    """An amount that is missing, or is not a positive number, is 1."""
    amounts: dict[str, float] = {}
    for word in text.lower().replace(",", " ").split():
        name, _, given = word.partition(":")
        try:
            amount = float(given)
        except ValueError:
            amount = 1.0
        amounts[name] = amounts.get(name, 0.0) + (amount if isfinite(amount) and amount > 0 else 1.0)
    return tuple(amounts.items())


def limits_text(limits: Limits) -> str:
    return ",".join(name if amount == 1 else f"{name}:{amount!r}" for name, amount in limits)
