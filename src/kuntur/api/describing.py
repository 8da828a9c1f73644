"""Python's values as a submit description."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from kuntur.classad import AdText, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.words import join_environment
from kuntur.submit.context import Options
from kuntur.submit.description import Description
from kuntur.submit.queues import FIELD_END, check_variables, is_variable, queue_arguments
from kuntur.textfile import read_text

_NOTHING = "$(_nothing:)"  # around an item, it keeps the blanks that a row would lose
_IN_QUOTES = "_in_quotes"  # an item's twin, which can stand within a word of the arguments
_MACRO = re.compile(r"\$\((\w+)\)")


def describe(
    config: Config,
    source: str | os.PathLike[str] | None,
    commands: Mapping[str, Any],
    items: Iterable[Any] | None,
    count: int | None,
    cwd: str | None,
) -> Description:
    text, name = source or "", "the description"
    if not isinstance(text, str):
        name = os.fspath(text)
        text = read_text(os.path.join(cwd or "", name))
    has_queue = any(queue_arguments(line.strip()) is not None for line in text.splitlines())
    if has_queue and (items is not None or count is not None):
        raise KunturError(
            "it has a queue statement, so items and count cannot be given", file=name, remedy="Keep one."
        )
    if isinstance(source, str) and "=" not in source and not has_queue:
        raise KunturError(f"{source[:80]!r} is no description", remedy="Give a file as a pathlib.Path.")
    variables, rows = _table(items) if items is not None else ([], [[]])
    lines = [
        _line(name, _text(name, value, variables)) for name, value in commands.items() if value is not None
    ]
    options = Options(queue=None if has_queue else str(1 if count is None else count))
    description = Description.from_text(
        text, config, name=name, appends=lines, cwd=cwd, environ=os.environ, options=options
    )
    if items is not None:
        (batch,) = description.batches
        batch.variables = variables + [variable + _IN_QUOTES for variable in variables]
        batch.rows = [FIELD_END.join([*row, *map(_doubled, row), ""]) for row in rows]
        batch.indices = range(len(rows))
    return description


def constants(attributes: Mapping[str, Any]) -> AdText:
    return {name: _constant(value) for name, value in attributes.items()}


def _constant(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"{{{', '.join(map(_constant, value))}}}"
    if isinstance(value, Mapping):
        return f"[{'; '.join(f'{_field(name)} = {_constant(each)}' for name, each in value.items())}]"
    if value is None:
        return "undefined"
    if isinstance(value, float) and not math.isfinite(value):
        return f'real("{value}")'
    return _word(value) if isinstance(value, int | float) else quote(_word(value))


def _field(name: object) -> str:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise KunturError(f"{name!r:.80} is not an attribute name", remedy="Use letters, digits and _.")
    return name


def _table(items: Iterable[Any]) -> tuple[list[str], list[list[str]]]:
    """An item is data: nothing in it is taken for a macro."""
    if isinstance(items, str | bytes | Mapping):
        raise KunturError(
            f"items is one {type(items).__name__}", remedy="Give a list, with one for each job."
        )
    mappings = [item if isinstance(item, Mapping) else {"Item": item} for item in items]
    variables = check_variables(list(mappings[0]) if mappings else [])
    for number, mapping in enumerate(mappings):
        if mapping.keys() != mappings[0].keys():
            raise KunturError(f"item {number} has other names than the first", remedy="Give all the same.")
    return variables, [
        [_literal(_one_line(name, _word(row[name]))) for name in variables] for row in mappings
    ]


def _line(name: str, text: str) -> str:
    if not is_variable(name):
        raise KunturError(f"{name[:80]!r} cannot be the name of a submit command")
    if text.endswith("\\"):
        raise KunturError(f"the value of {name} ends with a backslash", remedy="Pass it in an item.")
    return f"{name} = {_one_line(name, text)}"


def _one_line(name: str, text: str) -> str:
    if any(mark in text for mark in f"\n\r\0{FIELD_END}"):
        raise KunturError(
            f"the value of {name} has a line end or a control character", remedy="Pass it in a file."
        )
    return text


def _text(name: str, value: Any, variables: list[str]) -> str:
    if isinstance(value, Mapping):
        return '"{}"'.format(join_environment({k: _word(v) for k, v in value.items()}).replace('"', '""'))
    if not isinstance(value, list | tuple):
        return _word(value)
    words = [_word(word) for word in value]
    if name.lower() == "arguments":
        return '"{}"'.format(" ".join(_argument(word, variables) for word in words))
    if any("," in word for word in words):
        raise KunturError(f"an entry of {name} has a comma, which parts the entries", remedy="Rename it.")
    return ",".join(words)


def _argument(word: str, variables: list[str]) -> str:
    """It stays one word, whatever an item brings into it."""
    known = {variable.lower() for variable in variables}

    def to_twin(macro: re.Match[str]) -> str:
        return f"$({macro[1]}{_IN_QUOTES})" if macro[1].lower() in known else macro[0]

    return f"'{_MACRO.sub(to_twin, _doubled(word))}'"


def _word(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def _doubled(text: str) -> str:
    return text.replace("'", "''").replace('"', '""')


def _literal(text: str) -> str:
    text = text.replace("$", "$(DOLLAR)")
    return text if text == text.strip() else f"{_NOTHING}{text}{_NOTHING}"
