"""`use CATEGORY : NAME(ARGUMENTS)`: find the templates named, and put their arguments in.

In a template, $(1) is the first argument, $(0) all of them, $(2+) the second and later ones, $(1?) whether
the first was given and $(0#) their number. `$(1:text)` gives a default.
"""

from __future__ import annotations

from kuntur.config.lines import BLANKS
from kuntur.config.metaknobs import NOT_SUPPORTED, TEMPLATES
from kuntur.config.references import NAME_CHARACTERS, pair_parentheses
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_USE_LENGTH = 20_000


def find_template(category: str, name: str) -> tuple[str, str, str] | None:
    """A built-in template's spelling, help and text."""
    for spelled, (purpose, text) in TEMPLATES.get(category.upper(), {}).items():
        if spelled.lower() == name.lower():
            return spelled, purpose, text
    return None


def is_template(category: str, name: str) -> bool:
    return find_template(category, name) is not None if name else category.upper() in TEMPLATES


def instantiate(
    category: str, listed: str, provider: Callable[[str, str], str | None] | None
) -> list[tuple[str, str]]:
    """The label and the text of each template that a `use` line lists."""
    if len(listed) > MAX_USE_LENGTH:
        raise KunturError(f"a `use` line is longer than {MAX_USE_LENGTH:,} characters", remedy="Shorten it.")
    instances = []
    for name, arguments in _calls(listed):
        text = provider(category, name) if provider else None
        if text is None:
            found = find_template(category, name)
            if found is None:
                raise unknown_template(category, name)
            name, _, text = found
        instances.append((f"{category.upper()}:{name}", _fill(text, arguments)))
    if not instances:
        raise KunturError(
            f"`use {category}` names no template", remedy=f"`condor_config_val use {category}` lists them."
        )
    return instances


def unknown_template(category: str, name: str) -> KunturError:
    known = TEMPLATES.get(category.upper())
    if known is None:
        return KunturError(f"`use` has no category {category}", remedy=f"It has {', '.join(TEMPLATES)}.")
    remedy = f"`condor_config_val use {category.upper()}` lists the templates."
    if f"{category}:{name}".lower() in map(str.lower, NOT_SUPPORTED):
        return KunturError(
            f"Kuntur does not support `use {category} : {name}`", remedy=f"Remove it. {remedy}"
        )
    from difflib import get_close_matches

    spellings = {spelled.lower(): spelled for spelled in known}
    for near in get_close_matches(name.lower(), spellings, 1):
        remedy = f"Did you mean {spellings[near]}? {remedy}"
    return KunturError(f"`use {category}` has no template {name}", remedy=remedy)


def _calls(listed: str) -> list[tuple[str, str]]:
    calls = []
    closing = pair_parentheses(listed)
    rest = listed
    while rest := rest.lstrip("," + BLANKS):
        after = rest.lstrip(NAME_CHARACTERS)
        name, rest, arguments = rest[: len(rest) - len(after)], after.lstrip(), ""
        opening = len(listed) - len(rest)
        if not name or (rest.startswith("(") and opening not in closing):
            raise KunturError(
                f"`use` cannot make sense of {rest[:200]!r}",
                remedy="List templates as NAME or NAME(ARGUMENTS), with no macro in a name and no comment.",
            )
        if rest.startswith("("):
            arguments, rest = listed[opening + 1 : closing[opening]], listed[closing[opening] + 1 :]
        calls.append((name, arguments.strip()))
    return calls


def _argument_spans(arguments: str) -> list[tuple[int, int]]:
    """Where each argument starts and ends. A comma inside parentheses belongs to its argument."""
    closing = pair_parentheses(arguments)
    spans = []
    start = position = 0
    while position < len(arguments):
        if arguments[position] == ",":
            spans.append((start, position))
            start = position + 1
        position = closing.get(position, position) + 1
    return [*spans, (start, position)] if arguments else []


def _fill(text: str, arguments: str) -> str:
    spans = _argument_spans(arguments)
    closing = pair_parentheses(text)
    pieces: list[str] = []
    done = position = 0
    while (dollar := text.find("$(", position)) >= 0:
        position = dollar + 2
        end = closing.get(dollar + 1, position)
        selector, _, default = text[position:end].partition(":")
        value = _select(selector, arguments, spans)
        if value is not None:
            pieces += (text[done:dollar], value or _fill(default, arguments))
            done = position = end + 1
    return "".join(pieces) + text[done:]


def _select(selector: str, arguments: str, spans: list[tuple[int, int]]) -> str | None:
    digits, modifier = (selector[:-1], selector[-1]) if selector.endswith(("?", "#", "+")) else (selector, "")
    if not digits.isdecimal() or len(digits) > 2:
        return None
    number = int(digits)
    chosen = spans[max(number - 1, 0) :]
    if modifier == "#":
        return str(len(chosen))
    value = ""
    if chosen:
        start, end = chosen[0]
        value = arguments[start : None if modifier == "+" or number == 0 else end].strip()
    return str(int(bool(value))) if modifier == "?" else value
