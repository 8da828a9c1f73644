"""The kinds of value that commands take. Each reader gives None for a text that is not of its kind."""

from __future__ import annotations

from kuntur.classad import ParseError, parse

KIB, MIB = 1 << 10, 1 << 20
_UNITS = {"k": KIB, "m": MIB, "g": 1 << 30, "t": 1 << 40}
_MAX_DIGITS = 18  # what a ClassAd integer always holds


def is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= _MAX_DIGITS


def constant(text: str) -> object:
    """The value of an expression that stands alone."""
    try:
        return parse(text, old=True).evaluate()
    except ParseError:
        return None


def whole_number(text: str) -> int | None:
    if is_digits(text.removeprefix("-")):
        return int(text)
    value = constant(text)
    return int(value) if isinstance(value, int | float) and abs(value) < 2**63 else None


def truth(text: str) -> bool | None:
    if (word := text.lower()) in ("true", "false"):
        return word == "true"
    value = constant(text)
    return bool(value) if isinstance(value, int | float) else None


def size(text: str, unit: int) -> int | None:
    """A number with an optional K, M, G or T, as a count of `unit` bytes, rounded up."""
    number, scale = text.lower(), unit
    stem = number.removesuffix("b")
    if stem[-1:] in _UNITS:
        number, scale = stem[:-1].rstrip(), _UNITS[stem[-1]]
    whole, _, fraction = number.partition(".")
    fraction = fraction[: _MAX_DIGITS - len(whole)]
    if not is_digits(whole + fraction) or not number.replace(".", "", 1).isdigit():
        return None
    count: int = -(-int(whole + fraction) * scale // (10 ** len(fraction) * unit))
    return count if count < 2**63 else None


def version(text: str, minor_scale: int) -> int | None:
    """MAJOR.MINOR as CUDA numbers it; a number from 1000 up is so already."""
    major, dot, minor = text.partition(".")
    if not is_digits(major) or (dot and not is_digits(minor)):
        return None
    return int(major) if int(major) >= 1000 else int(major) * 1000 + int(minor or 0) * minor_scale


def signal_name(text: str) -> str | None:
    import signal

    try:
        return (signal.Signals(int(text)) if is_digits(text) else signal.Signals[text.upper()]).name
    except (KeyError, ValueError):
        return None


def url_scheme(text: str) -> str | None:
    scheme, separator, _ = text.partition("://")
    plain = scheme.replace("+", "").replace("-", "").replace(".", "")
    return scheme.lower() if separator and plain.isalnum() else None
