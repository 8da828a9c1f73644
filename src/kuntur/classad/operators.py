"""What each operator makes of values. ERROR wins over UNDEFINED, which wins over a wrong type."""

from __future__ import annotations

import operator

from kuntur.classad.ad import ClassAd
from kuntur.classad.values import (
    ERROR,
    INFINITY,
    MAX_INTEGER,
    MIN_INTEGER,
    UNDEFINED,
    AbsTime,
    RelTime,
    Value,
    to_bytes,
    wrap,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    Binary: TypeAlias = Callable[[Value, Value], Value]

_NUMBER = (int, float)  # bool is an int


def truth(value: Value) -> Value:
    """True, False, UNDEFINED or ERROR."""
    if isinstance(value, _NUMBER):
        return value != 0
    return UNDEFINED if value is UNDEFINED else ERROR


def _no_result(left: Value, right: Value) -> Value:
    undefined = left is UNDEFINED or right is UNDEFINED
    return UNDEFINED if undefined and left is not ERROR and right is not ERROR else ERROR


def _comparison(test: Callable[[Any, Any], bool]) -> Binary:
    def compare(left: Value, right: Value) -> Value:
        if type(left) is str and type(right) is str:
            if left.isascii() and right.isascii():
                return test(left.lower(), right.lower())
            return test(to_bytes(left).lower(), to_bytes(right).lower())
        if isinstance(left, _NUMBER) and isinstance(right, _NUMBER):
            return test(left, right) if type(left) is type(right) else test(float(left), float(right))
        if isinstance(left, (AbsTime, RelTime)) and isinstance(right, type(left)):
            return test(left.seconds, right.seconds)
        return _no_result(left, right)

    return compare


def identical(left: Value, right: Value) -> Value:
    if isinstance(left, (list, ClassAd)):
        return ERROR if isinstance(right, list if isinstance(left, list) else ClassAd) else False
    return type(left) is type(right) and left == right


def _not_identical(left: Value, right: Value) -> Value:
    same = identical(left, right)
    return ERROR if same is ERROR else not same


def _arithmetic(
    symbol: str, integers: Callable[[int, int], int], reals: Callable[[float, float], float] | None
) -> Binary:
    divides = symbol in "/%"

    def calculate(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            if divides and right == 0:
                return ERROR
            number = integers(left, right)
            return number if MIN_INTEGER <= number <= MAX_INTEGER else wrap(number)
        if isinstance(left, _NUMBER) and isinstance(right, _NUMBER):
            # HTCondor takes only positive infinity for an overflow.
            return ERROR if reals is None or (real := reals(left, right)) == INFINITY else real
        if isinstance(left, (AbsTime, RelTime)) or isinstance(right, (AbsTime, RelTime)):
            from kuntur.classad.times import calculate_times

            if (result := calculate_times(symbol, left, right)) is not None:
                return result
        return _no_result(left, right)

    return calculate


def _quotient(left: int, right: int) -> int:
    size = abs(left) // abs(right)
    return min(size, MAX_INTEGER) if (left < 0) == (right < 0) else -size


def _remainder(left: int, right: int) -> int:
    size = abs(left) % abs(right)
    return -size if left < 0 else size


def _real_quotient(left: float, right: float) -> float:
    if right != 0:
        return left / right
    return left * (-INFINITY if str(right)[0] == "-" else INFINITY)


def _bitwise(combine: Callable[[int, int], int]) -> Binary:
    def calculate(left: Value, right: Value) -> Value:
        if type(left) is int and type(right) is int:
            return wrap(combine(left, right))
        return _no_result(left, right)

    return calculate


ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}

BINARY: dict[str, Binary] = {
    **{symbol: _comparison(test) for symbol, test in ORDERINGS.items()},
    "=?=": identical,
    "=!=": _not_identical,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", _quotient, _real_quotient),
    "%": _arithmetic("%", _remainder, None),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda number, bits: number << (bits & 63)),
    ">>": _bitwise(lambda number, bits: number >> (bits & 63 if number >= 0 else min(max(bits, 0), 63))),
    ">>>": _bitwise(lambda number, bits: (number % 2**64) >> (bits & 63)),
}


def _not(value: Value) -> Value:
    value = truth(value)
    return not value if type(value) is bool else value


def _negative(value: Value) -> Value:
    if type(value) is int:
        return wrap(-value)
    if type(value) is float:
        return -value
    return RelTime(-value.seconds) if type(value) is RelTime else _no_result(value, value)


def _positive(value: Value) -> Value:
    return value if type(value) in (int, float, AbsTime, RelTime) else _no_result(value, value)


def _complement(value: Value) -> Value:
    return ~value if type(value) is int else _no_result(value, value)


UNARY: dict[str, Callable[[Value], Value]] = {"!": _not, "-": _negative, "+": _positive, "~": _complement}
