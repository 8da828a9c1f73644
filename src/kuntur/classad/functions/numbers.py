"""Rounding, powers and chance. Unlike the operators, these take UNDEFINED for an error."""

from __future__ import annotations

import math

from kuntur.classad.functions.kinds import to_real, truncated
from kuntur.classad.values import ERROR, INFINITY, Special, Value, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def _rounding(method: Callable[[float], int]) -> Callable[[Value], Value]:
    def rounded(value: Value) -> Value:
        if type(value) is int:
            return value
        real = to_real(value)
        if isinstance(real, Special):
            return ERROR
        return truncated(method(real) if math.isfinite(real) else real)

    return rounded


floor, ceiling, nearest = _rounding(math.floor), _rounding(math.ceil), _rounding(round)


def power(base: Value, exponent: Value) -> Value:
    if type(base) is int and type(exponent) is int and exponent >= 0:
        return wrap(pow(base, exponent, 2**64))
    real_base, real_exponent = to_real(base), to_real(exponent)
    if isinstance(real_base, Special) or isinstance(real_exponent, Special):
        return ERROR
    try:
        return math.pow(real_base, real_exponent)
    except OverflowError:
        return -INFINITY if real_base < 0 and real_exponent % 2 == 1 else INFINITY
    except ValueError:
        return INFINITY if real_base == 0 else math.nan


def quantize(number: Value, step: Value) -> Value:
    real = to_real(number)
    if isinstance(real, Special):
        return ERROR
    if isinstance(step, list):
        for item in step:
            size = to_real(item)
            if isinstance(size, Special):
                return ERROR
            if size >= real:
                return item
        step = step[-1] if step else 0
    size = to_real(step)
    if isinstance(size, Special):
        return ERROR
    if abs(size) < 1e-8:
        return number
    if type(number) is int and type(step) is int:
        return wrap(-(-number // step) * step)
    multiple = real / size
    return (math.ceil(multiple) if math.isfinite(multiple) else multiple) * size


def random_number(limit: Value = 1.0) -> Value:
    import random

    if type(limit) is int and limit > 0:
        return random.randrange(limit)
    return random.random() * limit if type(limit) is float and limit > 0 else ERROR
