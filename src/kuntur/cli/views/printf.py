"""The printf-style formats of -format, with the conversions that HTCondor adds to C's."""

from __future__ import annotations

import re

from kuntur.classad import ClassAd, unparse
from kuntur.cli.selection import parse_typed
from kuntur.cli.views.table import date, duration
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad import Value

MAX_WIDTH = 10_000

_CONVERSION = r"%%|%([-+ #0']*)(\d*)(?:\.(\d*))?(?:hh?|ll?|[Lqjzt])?(.?)"
_ESCAPE = r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))"
_ESCAPED = dict(zip("abfnrtv\\'\"?", "\a\b\f\n\r\t\v\\'\"?", strict=True))
_INTEGERS = "diuoxXcTY"
_REALS = "feEgG"
_TEXTS = "svVrR"


class Field:
    """An attribute or an expression that is shown for each ad."""

    __slots__ = ("expr", "name", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.expr = parse_typed(text)
        self.name = text.strip() if text.strip().isidentifier() and self.expr.references else None

    def raw(self, ad: ClassAd) -> str:
        """As it is written in the ad, not evaluated."""
        expr = ad.lookup(self.name) if self.name else self.expr
        return "undefined" if expr is None else expr.old_text


def plain(value: Value | None) -> str:
    return value if isinstance(value, str) else quoted(value)


def quoted(value: Value | None) -> str:
    """None, an evaluation that was given up, shows as nothing."""
    if value is None:
        return ""
    return str(value) if type(value) is int else unparse(value, old=True)


class Format:
    """Text around at most one conversion."""

    __slots__ = ("after", "before", "flags", "letter", "precision", "width")

    def __init__(self, text: str) -> None:
        expanded = re.sub(_ESCAPE, _unescape, text)
        found = [match for match in re.finditer(_CONVERSION, expanded, re.S) if match[0] != "%%"]
        if len(found) > 1:
            raise KunturError(
                f"the format {text} has {len(found)} conversions", remedy="Give one -format for each value."
            )
        start, end = found[0].span() if found else (len(expanded), len(expanded))
        self.before = expanded[:start].replace("%%", "%")
        self.after = expanded[end:].replace("%%", "%")
        flags, width, precision, letter = found[0].groups() if found else ("", "", None, "")
        self.letter: str = letter
        if found and not (self.letter and self.letter in _INTEGERS + _REALS + _TEXTS):
            raise KunturError(
                f"the format {text} has an unknown conversion, %{self.letter}",
                remedy="Use %d, %f, %s, %v or %V, and %% for a per cent sign.",
            )
        if any(digits and (len(digits) > 9 or int(digits) > MAX_WIDTH) for digits in (width, precision)):
            raise KunturError(f"the format {text} is wider than the limit of {MAX_WIDTH:,} characters")
        self.flags = flags.replace("'", "")
        self.width = width
        self.precision = "" if precision is None else f".{precision or 0}"

    def apply(
        self, field: Field, ad: ClassAd, target: ClassAd | None, clean: Callable[[str], str] = str
    ) -> str:
        if not self.letter:
            return self.before
        converted = self._convert(field, ad, target)
        if converted is None:
            return " " * int(self.width or 0)
        return self.before + clean(converted) + self.after

    def _convert(self, field: Field, ad: ClassAd, target: ClassAd | None) -> str | None:
        """None where the value is missing, or of a kind that the conversion cannot show."""
        if self.letter in "rR":
            return self._printf("s", field.raw(ad))
        value = field.expr.attempt(ad, target)
        if self.letter in "vV":
            return self._printf("s", plain(value) if self.letter == "v" else quoted(value))
        if self.letter == "s":
            if isinstance(value, str):
                return self._printf("s", value)
            return self._printf("s", field.raw(ad)) if field.name and field.name in ad else None
        if not isinstance(value, int | float):
            return None
        if self.letter in _REALS:
            return self._printf(self.letter, float(value))
        return self._integer(int(value)) if abs(value) < 2**64 else None

    def _integer(self, number: int) -> str:
        if self.letter == "T":
            return self._printf("s", duration(number).rjust(12))
        if self.letter == "Y":
            return self._printf("s", date(number))
        if self.letter == "c":
            return self._printf("s", chr(number % 256))
        return self._printf(self.letter, number % 2**64 if self.letter in "uoxX" else number)

    def _printf(self, letter: str, value: str | int | float) -> str:
        return f"%{self.flags}{self.width}{self.precision}{letter}" % value


def _unescape(match: re.Match[str]) -> str:
    octal, hexadecimal, letter = match.groups()
    if letter:
        return _ESCAPED.get(letter, match[0])
    return chr(int(octal, 8) if octal else int(hexadecimal, 16))
