"""The macro functions. An argument that names a macro stands for its value; any other, for itself."""

from __future__ import annotations

import os
import re

from kuntur.config.macros import Expansion, FunctionError
from kuntur.config.references import is_name
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad import Value

# Evaluating an expression costs about as much as this many plain references, and one more a character.
_EVALUATION_STEPS = 10
_MAX_WIDTH = 4096
_FORMAT = r"((?:[^%]|%%)*)%([-+ #0]*\d*(?:\.\d*)?)(hh?|ll?|[Ljzt])?([A-Za-z])((?:[^%]|%%)*)"


class _Unusable(Exception):
    """The cause and the remedy; `call` adds the call that they are about."""


def call(function: str, body: str, expansion: Expansion) -> str:
    expansion.charge(len(body) // 4)
    try:
        if function[0] == "F":
            return _path_parts(function[1:].lower(), _resolve(body, expansion), expansion.cwd)
        return _FUNCTIONS[function](body, expansion)
    except _Unusable as problem:
        cause, remedy = problem.args
        raise FunctionError(f"${function}({body[:200]}): {cause}", remedy=remedy) from None


def _arguments(body: str, most: int = -1) -> list[str]:
    """Split at the commas that no bracket or quote encloses, at most `most` times."""
    arguments: list[str] = []
    start = depth = 0
    quoted = False
    for position, character in enumerate(body if "," in body else ""):
        if character == '"':
            quoted = not quoted
        elif quoted:
            continue
        elif character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
        elif character == "," and depth <= 0 and len(arguments) != most:
            arguments.append(body[start:position])
            start = position + 1
    return [*arguments, body[start:]]


def _resolve(argument: str, expansion: Expansion) -> str:
    name = argument.strip()
    value = expansion.value(name.lower()) if is_name(name) else None
    return argument if value is None else value


def _evaluate(text: str, expansion: Expansion) -> Value | None:
    """The value of a ClassAd expression, or None if the text is not one."""
    from kuntur.classad import parse

    expansion.charge(_EVALUATION_STEPS + len(text) // 2)
    try:
        return parse(text, old=True).evaluate()
    except KunturError:
        return None


def _number(argument: str, expansion: Expansion) -> float:
    text = _resolve(argument, expansion).strip()
    digits = text.removeprefix("-")
    if digits.isascii() and digits.isdigit() and len(digits) < 19:
        return int(text)
    value = _evaluate(text, expansion)
    if not isinstance(value, int | float):
        raise _Unusable(
            f"{text[:200]!r} does not evaluate to a number",
            "Give a number, an expression of numbers, or the name of a macro that holds one.",
        )
    return value


def _integer(argument: str, expansion: Expansion) -> int:
    number = _number(argument, expansion)
    if not -(2**63) <= number < 2**63:
        raise _Unusable(f"{number} does not fit in an integer", "Use $REAL.")
    return int(number)


def _printf(pattern: str, value: object, conversions: str) -> str:
    match = re.fullmatch(_FORMAT, pattern)
    if not match or match[4] not in conversions:
        raise _Unusable(
            f"{pattern!r} is not a format for it", f"Use one conversion, such as %{conversions[0]}."
        )
    before, shape, size, conversion, after = match.groups()
    if any(len(digits) > 9 or int(digits) > _MAX_WIDTH for digits in re.findall(r"\d+", shape)):
        raise _Unusable(f"a format is wider than the limit of {_MAX_WIDTH}", "Use a smaller width.")
    if isinstance(value, int):
        if conversion == "c":
            value &= 0x7F
        elif conversion in "ouxX" and value < 0:
            value &= 2**64 - 1 if size or value < -(2**31) else 2**32 - 1
    text = f"%{shape}{conversion}" % (value,)
    if conversion == "o":
        text = text.replace("0o", "0")
    return before.replace("%%", "%") + text + after.replace("%%", "%")


def _int(body: str, expansion: Expansion) -> str:
    argument, *pattern = _arguments(body, 1)
    value = _integer(argument, expansion)
    return _printf(pattern[0], value, "diouxXc") if pattern else str(value)


def _real(body: str, expansion: Expansion) -> str:
    argument, *pattern = _arguments(body, 1)
    value = float(_number(argument, expansion))
    if not pattern:
        return f"{value:.16G}"
    text = _printf(pattern[0], value, "feEgGF")
    # HTCondor keeps the result a real, whatever the format.
    return text + ".0" if text.strip().lstrip("+-").isdigit() else text


def _string(body: str, expansion: Expansion) -> str:
    argument, *pattern = _arguments(body, 1)
    text = _resolve(argument, expansion)
    value = _evaluate(text, expansion)
    if isinstance(value, str):
        text = value
    return _printf(pattern[0], text, "s") if pattern else text


def _eval(body: str, expansion: Expansion) -> str:
    from kuntur.classad import unparse

    text = _resolve(body, expansion)
    if not text.strip():
        return ""
    value = _evaluate(text, expansion)
    if value is None:
        raise _Unusable(f"{text[:200]!r} is not a ClassAd expression", "Put text in double quotes.")
    return value if isinstance(value, str) else unparse(value)


def _items(listed: str, expansion: Expansion) -> list[str]:
    """The items of a list that is written in place, or that one macro holds."""
    if "," not in listed:
        listed = _resolve(listed, expansion)
    expansion.charge(listed.count(",") // 10)
    return [item for item in map(str.strip, listed.split(",")) if item]


def _choice(body: str, expansion: Expansion) -> str:
    argument, *rest = _arguments(body, 1)
    index = _integer(argument, expansion)
    listed = rest[0].strip() if rest else ""
    if "," not in listed and expansion.value(listed.lower()) is None:
        raise _Unusable(
            f"no list is named {listed!r}", "Write $CHOICE(INDEX, LIST) or $CHOICE(INDEX, a, b, c)."
        )
    items = _items(listed, expansion)
    if not 0 <= index < len(items):
        raise _Unusable(f"there is no item {index} in a list of {len(items)}", "Items count from 0.")
    return items[index]


def _substr(body: str, expansion: Expansion) -> str:
    name, *bounds = _arguments(body)
    if len(bounds) not in (1, 2):
        raise _Unusable(
            "wrong number of arguments", "Write $SUBSTR(NAME, START) or $SUBSTR(NAME, START, LENGTH)."
        )
    text = (expansion.value(name.strip().lower()) or "")[_integer(bounds[0], expansion) :]
    return text[: _integer(bounds[1], expansion)] if len(bounds) == 2 else text


def _random_choice(body: str, expansion: Expansion) -> str:
    import random

    items = _items(body, expansion)
    if not items:
        raise _Unusable("there is nothing to choose from", "Write $RANDOM_CHOICE(a, b, c).")
    return random.choice(items)


def _random_integer(body: str, expansion: Expansion) -> str:
    import random

    numbers = [_integer(argument, expansion) for argument in _arguments(body)]
    remedy = "Write $RANDOM_INTEGER(MIN, MAX) or $RANDOM_INTEGER(MIN, MAX, STEP)."
    if len(numbers) not in (2, 3):
        raise _Unusable("wrong number of arguments", remedy)
    low, high, step = (*numbers, 1)[:3]
    if low > high or step < 1:
        raise _Unusable("MIN is above MAX, or STEP is below 1", remedy)
    return str(random.randrange(low, high + 1, step))


def _basename(body: str, expansion: Expansion) -> str:
    argument, _, suffix = body.partition(",")
    name = _path_parts("nx", _resolve(argument, expansion))
    suffix = suffix.strip()
    return name[: -len(suffix)] if suffix and name.lower().endswith(suffix.lower()) else name


def _dirname(body: str, expansion: Expansion) -> str:
    return _path_parts("p", _resolve(body, expansion))


def _path_parts(options: str, path: str, cwd: str | None = None) -> str:
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "u" in options:
        path = path.replace("\\", "/")
    if "f" in options and cwd and path:
        path = os.path.join(cwd, path.removeprefix("./"))
    if any(option in options for option in "pdnx"):
        path = _select(options, path)
    if "w" in options:
        path = path.replace("/", "\\")
    quote = "" if "q" not in options else "'" if "a" in options else '"'
    return quote + path + quote


def _select(options: str, path: str) -> str:
    cut = path.rfind("/") + 1
    folder, file = path[:cut], path[cut:]
    dot = file.rfind(".")
    name, extension = (file[:dot], file[dot:]) if dot > 0 else (file, "")
    if levels := options.count("d"):
        folder = "/".join(folder.split("/")[-levels - 1 :])
    elif "p" not in options:
        folder = ""
    has_folder = "p" in options or "d" in options
    if "x" in options:
        if "n" in options or has_folder:
            return folder + file
        return extension[1:] if "b" in options else extension
    if "n" in options:
        return folder + name
    return folder.removesuffix("/") if "b" in options else folder


_FUNCTIONS: dict[str, Callable[[str, Expansion], str]] = {
    "BASENAME": _basename,
    "CHOICE": _choice,
    "DIRNAME": _dirname,
    "EVAL": _eval,
    "INT": _int,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "REAL": _real,
    "STRING": _string,
    "SUBSTR": _substr,
}
