"""Functions of lists."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd
from kuntur.classad.limits import MAX_LENGTH, GaveUp
from kuntur.classad.operators import BINARY, ORDERINGS, identical
from kuntur.classad.values import ERROR, UNDEFINED, Special, Value, to_bytes, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_COMPARISONS = {symbol: BINARY[symbol] for symbol in ORDERINGS} | {"is": BINARY["=?="], "isnt": BINARY["=!="]}


def size(value: Value) -> Value:
    if isinstance(value, str):
        return len(to_bytes(value))
    if isinstance(value, ClassAd):
        return len(value.names())
    if isinstance(value, list):
        return len(value)
    return UNDEFINED if value is UNDEFINED else ERROR


def _numbers(items: Value) -> list[float] | Special:
    """The defined items; all reals if one is."""
    if not isinstance(items, list):
        return UNDEFINED if items is UNDEFINED else ERROR
    numbers: list[float] = [item for item in items if isinstance(item, (int, float))]
    if len(numbers) + items.count(UNDEFINED) != len(items):
        return ERROR
    return list(map(float, numbers)) if float in map(type, numbers) else numbers


def total(items: Value) -> Value:
    numbers = _numbers(items)
    if isinstance(numbers, Special):
        return numbers
    result = numbers[0] if len(numbers) == 1 else sum(numbers)
    return wrap(result) if type(result) is int else result


def average(items: Value) -> Value:
    numbers = _numbers(items)
    if isinstance(numbers, Special):
        return numbers
    return sum(numbers) / len(numbers) if numbers else 0


def _extreme(choose: Callable[[list[float]], float]) -> Callable[[Value], Value]:
    def extreme(items: Value) -> Value:
        numbers = _numbers(items)
        if isinstance(numbers, Special):
            return numbers
        if not numbers:
            return UNDEFINED
        return numbers[0] if len(numbers) == 1 else +choose(numbers)  # a boolean becomes an integer

    return extreme


smallest, largest = _extreme(min), _extreme(max)


def member(value: Value, items: Value) -> Value:
    if value is UNDEFINED or items is UNDEFINED:
        return UNDEFINED
    return ERROR if value is ERROR else _among(BINARY["=="], value, items)


def identical_member(value: Value, items: Value) -> Value:
    return UNDEFINED if items is UNDEFINED else _among(identical, value, items)


def _among(equal: Callable[[Value, Value], Value], value: Value, items: Value) -> Value:
    if not isinstance(items, list) or isinstance(value, (list, ClassAd)):
        return ERROR
    _check_work(value, items)
    return any(equal(value, item) is True for item in items)


def _check_work(value: Value, items: list[Value]) -> None:
    """Each comparison folds the whole string again."""
    if isinstance(value, str) and len(value) * len(items) > 8 * MAX_LENGTH:
        raise GaveUp


def _quantified(decisive: bool) -> Callable[[Value, Value, Value], Value]:
    def compare(symbol: Value, items: Value, value: Value) -> Value:
        if not isinstance(symbol, str) or symbol not in _COMPARISONS:
            return UNDEFINED if symbol is UNDEFINED else ERROR
        if not isinstance(items, list):
            return UNDEFINED if items is UNDEFINED else ERROR
        _check_work(value, items)
        for item in items:
            result = _COMPARISONS[symbol](item, value)
            if result is ERROR:
                return ERROR
            if (result is True) is decisive:
                return decisive
        return not decisive

    return compare


any_compare, all_compare = _quantified(True), _quantified(False)
