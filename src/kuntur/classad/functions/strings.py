"""Functions of strings. Most take any value, and work on its text."""

from __future__ import annotations

import re

from kuntur.classad.functions.kinds import to_string
from kuntur.classad.limits import MAX_LENGTH, MAX_STEPS, GaveUp
from kuntur.classad.values import ERROR, UNDEFINED, Special, Value, fold, from_bytes, to_bytes


def _texts(values: tuple[Value, ...] | list[Value], gap: int = 0) -> list[str] | Special:
    """The text of each value, or the first that has none."""
    texts, length = [], 0
    for value in values:
        text = to_string(value)
        if isinstance(text, Special):
            return text
        texts.append(text)
        length += len(text) + gap
        if length > MAX_LENGTH:
            raise GaveUp
    return texts


def _joined(separator: str, texts: list[str]) -> str:
    text = separator.join(texts)
    return text if text.isascii() else from_bytes(to_bytes(text))  # halves of a character join up again


def concatenate(*values: Value) -> Value:
    texts = _texts(values)
    return texts if isinstance(texts, Special) else _joined("", texts)


def join(first: Value = "", *rest: Value) -> Value:
    if not rest and (isinstance(first, list) or first is UNDEFINED):
        first, rest = "", (first,)
    separator = "" if first is UNDEFINED else to_string(first)
    if isinstance(separator, Special):
        return ERROR
    items = rest[0] if len(rest) == 1 and isinstance(rest[0], list) else rest
    texts = _texts([item for item in items if item is not UNDEFINED], len(separator))
    if isinstance(texts, Special):
        return texts
    if items and not texts:
        return UNDEFINED
    # No separator comes before the first text that is not empty.
    start = next((index for index, text in enumerate(texts) if text), len(texts))
    return _joined(separator, texts[start:])


def substring(text: Value, offset: Value, length: Value = MAX_LENGTH * 4) -> Value:
    if UNDEFINED in (text, offset, length):
        return UNDEFINED
    if type(text) is not str or type(offset) is not int or type(length) is not int:
        return ERROR
    return from_bytes(to_bytes(text)[offset:][:length])


def upper(value: Value) -> Value:
    text = to_string(value)
    return text if isinstance(text, Special) else from_bytes(to_bytes(text).upper())


def lower(value: Value) -> Value:
    text = to_string(value)
    return text if isinstance(text, Special) else fold(text)


def comparable(*values: Value) -> list[bytes] | Special:
    if UNDEFINED in values:
        return UNDEFINED
    texts = _texts(values)
    return texts if isinstance(texts, Special) else list(map(to_bytes, texts))


def compare(left: Value, right: Value) -> Value:
    pair = comparable(left, right)
    return pair if isinstance(pair, Special) else (pair[0] > pair[1]) - (pair[0] < pair[1])


def compare_folded(left: Value, right: Value) -> Value:
    return compare(lower(left), lower(right))


def split(text: Value, separators: Value = ", \t") -> Value:
    """A separator that repeats the last one, with nothing between, gives an empty part. Blanks never do."""
    if type(text) is not str or type(separators) is not str:
        return ERROR
    if not separators:
        return [text] if text else []
    *pieces, tail = re.split(f"([{re.escape(''.join(sorted(set(separators))))}])", text, maxsplit=MAX_STEPS)
    if len(pieces) == 2 * MAX_STEPS:
        raise GaveUp
    parts: list[Value] = []
    last = ""
    for part, separator in zip(pieces[::2], pieces[1::2], strict=True):
        if part or separator == last:
            parts.append(part)
        if not separator.isspace():
            last = separator
    return [*parts, tail] if tail else parts


def split_user(name: Value) -> Value:
    return list(name.partition("@")[::2]) if type(name) is str else ERROR


def split_slot(name: Value) -> Value:
    return ["", name] if type(name) is str and "@" not in name else split_user(name)
