"""Functions of argument and environment strings, in the syntax that job ads hold."""

from __future__ import annotations

import re

from kuntur.classad.values import ERROR, UNDEFINED, Value, to_bytes

_QUOTED = r"'((?:[^']++|'')*+)'"


def _split(text: str) -> list[str] | None:
    """Blanks separate words; single quotes group, and a doubled one inside them is literal."""
    if text.count("'") % 2:
        return None
    words = [match[0] for match in re.finditer(rf"(?a)(?:{_QUOTED}|[^\s']++)++", text)]
    return [re.sub(_QUOTED, lambda part: part[1].replace("''", "'"), word) for word in words]


def _join(words: list[str]) -> str:
    """As HTCondor writes them, quoting only the characters that need it."""
    quoted = (
        re.sub(r"(?a)[\s']+", lambda run: "'" + run[0].replace("'", "''") + "'", word) for word in words
    )
    return " ".join(word or "''" for word in quoted)


def arguments_to_list(text: Value, syntax: Value = 2) -> Value:
    if type(text) is not str or syntax not in (1, 2):
        return ERROR
    words = text.split() if syntax == 1 else _split(text)
    return ERROR if words is None else [*words]


def list_to_arguments(items: Value, syntax: Value = 2) -> Value:
    if not isinstance(items, list) or syntax not in (1, 2):
        return ERROR
    words = [item for item in items if type(item) is str]
    if len(words) != len(items):
        return ERROR
    if syntax == 2:
        return _join(words)
    return " ".join(words) if all(word.split() == [word] for word in words) else ERROR


def _environment(settings: list[str]) -> Value:
    variables = {}
    for setting in settings:
        name, equals, _ = setting.partition("=")
        if not name or not equals:
            return ERROR
        variables[to_bytes(name)] = setting
    return _join([variables[name] for name in sorted(variables)])


def environment_to_new(text: Value) -> Value:
    if type(text) is not str:
        return UNDEFINED if text is UNDEFINED else ERROR
    return _environment([setting.lstrip() for setting in text.split(";") if setting.strip()])


def merge_environments(*texts: Value) -> Value:
    settings = []
    for text in texts:
        if text is not UNDEFINED:
            if type(text) is not str or (words := _split(text)) is None:
                return ERROR
            settings += words
    return _environment(settings)
