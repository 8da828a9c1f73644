"""Comparing version strings."""

from __future__ import annotations

import operator
import re
from bisect import bisect_left

from kuntur.classad.functions.strings import comparable
from kuntur.classad.values import ERROR, UNDEFINED, Special, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def _order(left: bytes, right: bytes) -> int:
    """Where they first differ inside numbers, more leading zeros sort earlier, then fewer digits."""
    shared = left[
        : bisect_left(range(len(left)), True, key=lambda end: not right.startswith(left[: end + 1]))
    ]
    by_character = (left + b"\0")[len(shared)] - (right + b"\0")[len(shared)]
    start = len(shared.rstrip(b"0123456789"))
    one, other = (re.split(rb"\D", text[start:], maxsplit=1)[0] for text in (left, right))
    if not one or not other:
        return by_character
    zeros, other_zeros = (len(run) - max(1, len(run.lstrip(b"0"))) for run in (one, other))
    if zeros or other_zeros:
        return other_zeros - zeros or by_character
    return len(one) - len(other) or by_character


def compare(left: Value, right: Value) -> int | Special:
    pair = comparable(left, right)
    return pair if isinstance(pair, Special) else _order(*pair)


def _test(holds: Callable[[int, int], bool]) -> Callable[[Value, Value], Value]:
    def test(left: Value, right: Value) -> Value:
        order = compare(left, right)
        return order if isinstance(order, Special) else holds(order, 0)

    return test


later, not_earlier = _test(operator.gt), _test(operator.ge)
earlier, not_later = _test(operator.lt), _test(operator.le)
same = _test(operator.eq)


def in_range(version: Value, first: Value, last: Value) -> Value:
    if first is UNDEFINED or last is UNDEFINED:
        return UNDEFINED
    texts = comparable(first, version, last)
    if isinstance(texts, Special):
        return ERROR
    return _order(texts[0], texts[1]) <= 0 and _order(texts[1], texts[2]) <= 0
