"""Functions of regular expressions."""

from __future__ import annotations

from time import thread_time

from kuntur.classad import pcre
from kuntur.classad.functions.stringlists import SEPARATORS, items_of
from kuntur.classad.limits import MAX_LENGTH, MAX_PATTERN_SECONDS, GaveUp
from kuntur.classad.values import ERROR, UNDEFINED, Special, Value, from_bytes, to_bytes


def _compiled(pattern: Value, options: Value, *others: Value) -> pcre.Pattern[bytes] | Special:
    arguments = (pattern, options, *others)
    if ERROR in arguments:
        return ERROR
    if UNDEFINED in arguments:
        return UNDEFINED
    if type(pattern) is not str or type(options) is not str:
        return ERROR
    return pcre.compile_pattern(pattern, options) or ERROR


def found(pattern: Value, text: Value, options: Value = "") -> Value:
    compiled = _compiled(pattern, options, text)
    if isinstance(compiled, Special):
        return compiled
    return pcre.search(compiled, to_bytes(text)) is not None if type(text) is str else ERROR


def found_in_list(pattern: Value, items: Value, options: Value = "") -> Value:
    compiled = _compiled(pattern, options, items)
    if isinstance(compiled, Special):
        return compiled
    if not isinstance(items, list):
        return ERROR
    result: Value = False
    deadline = thread_time() + MAX_PATTERN_SECONDS
    for item in items:
        if item is UNDEFINED:
            result = item
        elif type(item) is not str:
            return ERROR
        elif pcre.search(compiled, to_bytes(item)):
            return True
        elif thread_time() > deadline:
            raise GaveUp
    return result


def found_in_items(pattern: Value, text: Value, separators: Value = SEPARATORS, options: Value = "") -> Value:
    if (
        type(pattern) is not str
        or type(text) is not str
        or type(separators) is not str
        or type(options) is not str
    ):
        return ERROR
    items: list[Value] = [*items_of(text, separators)]
    return found_in_list(pattern, items, options.lower()) if items else UNDEFINED


def substitute(pattern: Value, text: Value, template: Value, options: Value = "", implied: str = "") -> Value:
    compiled = _compiled(pattern, options, text, template)
    if isinstance(compiled, Special):
        return compiled
    if type(text) is not str or type(template) is not str:
        return ERROR
    options = f"{options}{implied}"
    return _rewritten(compiled, to_bytes(text), to_bytes(template), "f" in options, "g" in options)


def _rewritten(
    pattern: pcre.Pattern[bytes], subject: bytes, template: bytes, whole: bool, every: bool
) -> Value:
    pieces: list[bytes] = []
    at = length = 0
    deadline = thread_time() + MAX_PATTERN_SECONDS
    while match := pcre.search(pattern, subject, at):
        filled = pcre.fill(template, match)
        if filled is None or (every and not match[0]):
            return ERROR
        if whole:
            pieces.append(subject[at : match.start()])
        pieces += filled
        at, length = match.end(), length + sum(map(len, filled))
        if length > MAX_LENGTH or thread_time() > deadline:
            raise GaveUp
        if not every:
            break
    return from_bytes(b"".join(pieces) + (subject[at:] if whole else b""))


def replace_first(pattern: Value, text: Value, template: Value, options: Value = "") -> Value:
    return substitute(pattern, text, template, options, "f")


def replace_all(pattern: Value, text: Value, template: Value, options: Value = "") -> Value:
    return substitute(pattern, text, template, options, "fg")
