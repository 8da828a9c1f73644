"""Literals to and from text, without the parser: nearly every attribute of an ad is one."""

from __future__ import annotations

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
)

KEYWORDS: dict[str, Value] = {"true": True, "false": False, "undefined": UNDEFINED, "error": ERROR}
ESCAPED_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), *range(127, 256))}
_ESCAPES |= {ord(control): "\\" + letter for letter, control in ESCAPED_CONTROLS.items()}
_ESCAPES[ord("\\")] = "\\\\"


def quote(text: str) -> str:
    """A string literal in the new syntax. It is one line of ASCII, whatever the string holds."""
    if '"' in text or "\\" in text or not (text.isascii() and text.isprintable()):
        text = escape(text).replace('"', '\\"')
    return f'"{text}"'


def escape(text: str) -> str:
    return to_bytes(text).decode("latin-1").translate(_ESCAPES)


def quote_old(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'


def real_text(number: float, old: bool = False) -> str:
    if number == 0:
        return repr(number)
    if number != number:
        return 'real("NaN")'
    if number in (INFINITY, -INFINITY):
        return 'real("INF")' if number > 0 else 'real("-INF")'
    if not old:
        return f"{number:.15E}"
    text = f"{number:.16G}"
    return text if "." in text or "E" in text else text + ".0"


def literal_text(value: Value, old: bool = False) -> str:
    """The text of any value but a list or an ad."""
    if isinstance(value, str):
        return quote_old(value) if old else quote(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, float):
        return real_text(value, old)
    if value is UNDEFINED or value is ERROR:
        return repr(value)
    if isinstance(value, AbsTime | RelTime):
        from kuntur.classad.times import time_text

        return f'{"absTime" if isinstance(value, AbsTime) else "relTime"}("{time_text(value)}")'
    raise TypeError(f"not a ClassAd value: {value!r}")


def read_literal(text: str) -> Value | None:
    """The value of a plain literal, which both syntaxes read alike; None for any other text."""
    if text[:1] == '"':
        body = text[1:-1]
        plain = text.find('"', 1) == len(text) - 1 and "\\" not in body and "\0" not in body
        return body if plain else None
    if len(text) > 30 or not text.isascii():
        return None
    digits = text.removeprefix("-")
    if digits.isdigit():
        number = int(text)
        return (
            number if (digits[0] != "0" or digits == "0") and MIN_INTEGER <= number <= MAX_INTEGER else None
        )
    whole, _, rest = digits.partition(".")
    if not whole.isdigit():
        return KEYWORDS.get(text.lower())
    fraction, mark, exponent = rest.partition("E")
    if fraction.isdigit() and (not mark or (exponent[1:].isdigit() and exponent[0] in "+-")):
        return float(text)
    return None
