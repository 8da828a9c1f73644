"""Tests of a value's type, and conversions between types."""

from __future__ import annotations

import re

from kuntur.classad.ad import ClassAd, unparse
from kuntur.classad.limits import MAX_LENGTH, GaveUp
from kuntur.classad.unparser import list_text
from kuntur.classad.values import ERROR, MIN_INTEGER, UNDEFINED, AbsTime, RelTime, Special, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_LEADING_NUMBER = r"(?ai)\s*+([-+]?(?:(0x[0-9a-f]++)|(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf|nan))"


def _is(kind: type) -> Callable[[Value], bool]:
    return lambda value: type(value) is kind


is_boolean, is_integer, is_real, is_string = _is(bool), _is(int), _is(float), _is(str)
is_moment, is_duration = _is(AbsTime), _is(RelTime)


def is_undefined(value: Value) -> bool:
    return value is UNDEFINED


def is_error(value: Value) -> bool:
    return value is ERROR


def is_list(value: Value) -> bool:
    return isinstance(value, list)


def is_ad(value: Value) -> bool:
    return isinstance(value, ClassAd)


def same(value: Value) -> Value:
    return value


def to_real(value: Value) -> float | Special:
    if isinstance(value, (int, float)):
        return float(value)
    if isinstance(value, (AbsTime, RelTime)):
        return float(value.seconds)
    if isinstance(value, str) and (match := re.match(_LEADING_NUMBER, value)):
        return float.fromhex(match[1][:200]) if match[2] else float(match[1])
    return UNDEFINED if value is UNDEFINED else ERROR


def truncated(number: float) -> int:
    """As the processor converts it: whatever does not fit becomes the smallest integer."""
    return int(number) if MIN_INTEGER <= number < -MIN_INTEGER else MIN_INTEGER


def to_integer(value: Value) -> int | Special:
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str) and len(value) < 20 and value.isascii() and value.isdigit():
        return truncated(int(value))  # by way of a real, it would lose its last digits
    real = to_real(value)
    return real if isinstance(real, Special) else truncated(real)


def to_string(value: Value) -> str | Special:
    if isinstance(value, (str, Special)):
        return value
    if isinstance(value, (AbsTime, RelTime)):
        from kuntur.classad.times import time_text

        return time_text(value)
    return _bounded_text(value)


def _bounded_text(value: Value) -> str:
    if type(value) is not list:
        return unparse(value)
    texts, length = [], 0
    for item in value:
        texts.append(_bounded_text(item))
        length += len(texts[-1])
        if length > MAX_LENGTH:
            raise GaveUp
    return list_text(texts)


def to_boolean(value: Value) -> Value:
    if isinstance(value, (int, float)):
        return value != 0
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), UNDEFINED)
    if isinstance(value, RelTime):
        return value.seconds != 0
    return UNDEFINED if value is UNDEFINED else ERROR
