"""Functions of lists that are written inside a string, such as "a, b, c"."""

from __future__ import annotations

from kuntur.classad.functions import lists
from kuntur.classad.functions.kinds import to_real
from kuntur.classad.values import ERROR, UNDEFINED, Special, Value, fold, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SEPARATORS = ", "
_BLANKS = " \t\n\r\f\v"


def items_of(text: str, separators: str = SEPARATORS) -> list[str]:
    if separators == SEPARATORS and text.isprintable():  # then the only white space is the blank
        return text.replace(",", " ").split()
    text = text.translate(dict.fromkeys(map(ord, set(separators)), "\0"))
    return [item for part in text.split("\0") if (item := part.strip(_BLANKS))]


def size(text: Value, separators: Value = SEPARATORS) -> Value:
    return len(items_of(text, separators)) if type(text) is str and type(separators) is str else ERROR


def _number(item: str) -> Value:
    digits = item[1:] if item[0] in "+-" else item
    return wrap(int(item)) if len(digits) < 20 and digits.isascii() and digits.isdigit() else to_real(item)


def _summary(summarise: Callable[[Value], Value], of_nothing: Value) -> Callable[..., Value]:
    def summary(text: Value, separators: Value = SEPARATORS) -> Value:
        if type(text) is not str or type(separators) is not str:
            return ERROR
        numbers = [_number(item) for item in items_of(text, separators)]
        return summarise(numbers) if numbers else of_nothing

    return summary


total, average = _summary(lists.total, 0.0), _summary(lists.average, 0.0)
smallest, largest = _summary(lists.smallest, UNDEFINED), _summary(lists.largest, UNDEFINED)


def _operands(some: Value, others: Value, separators: Value) -> tuple[str, str, str] | Special:
    """One undefined side counts as empty."""
    if some is UNDEFINED and others is UNDEFINED:
        return UNDEFINED
    some, others = "" if some is UNDEFINED else some, "" if others is UNDEFINED else others
    separators = SEPARATORS if separators is UNDEFINED else separators
    if type(some) is str and type(others) is str and type(separators) is str:
        return some, others, separators
    return ERROR


def _membership(as_list: bool, folded: bool) -> Callable[..., Value]:
    def test(some: Value, others: Value, separators: Value = SEPARATORS) -> Value:
        operands = _operands(some, others, separators)
        if isinstance(operands, Special):
            return operands
        wanted = items_of(operands[0], operands[2]) if as_list else [operands[0]]
        present = items_of(operands[1], operands[2])
        if folded:
            return set(map(fold, present)).issuperset(map(fold, wanted))
        return set(present).issuperset(wanted)

    return test


member, member_folded = _membership(as_list=False, folded=False), _membership(as_list=False, folded=True)
subset, subset_folded = _membership(as_list=True, folded=False), _membership(as_list=True, folded=True)


def intersect(some: Value, others: Value, separators: Value = SEPARATORS) -> Value:
    if type(some) is str and type(others) is str and type(separators) is str:
        return not set(items_of(some, separators)).isdisjoint(items_of(others, separators))
    return UNDEFINED if UNDEFINED in (some, others, separators) else ERROR
