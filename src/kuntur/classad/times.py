"""Moments and lengths of time: their text, and their arithmetic."""

from __future__ import annotations

import re
import time

from kuntur.classad.values import ERROR, AbsTime, RelTime, Value

DAY = 86400
_FIRST_SECOND, _LAST_SECOND = -30610224000, 253402300799  # the years 1000 to 9999
_LONGEST = 1e15

_MOMENT = (
    r"(?a)(\d{4})(?:[-/ ]?(\d\d)(?:[-/ ]?(\d\d)(?:[Tt ]?(\d\d)(?::?(\d\d)(?::?(\d\d)(?:\.\d+)?)?)?)?)?)?"
    r" ?(?:([Zz])|([-+])(\d\d):?(\d\d))?"
)
_LENGTH = (
    r"(?ai)(-?) *(?:(\d+) *[+d] *)?(?:(\d+) *(?:h|:(?=.*[:m])) *)?"
    r"(?:(\d+) *[:m] *)?(?:(\d+\.?\d*|\.\d+) *s?)?"
)


def absolute(seconds: float, offset: float | None = None) -> AbsTime | None:
    """The moment, by default in the local zone; None if it has no four-digit year."""
    if not _FIRST_SECOND <= seconds <= _LAST_SECOND:
        return None
    if offset is None:
        offset = time.localtime(seconds).tm_gmtoff
    if not (abs(offset) < DAY and _FIRST_SECOND <= seconds + offset <= _LAST_SECOND):
        return None
    return AbsTime(int(seconds), int(offset))


def relative(seconds: float) -> RelTime | None:
    return RelTime(float(seconds)) if abs(seconds) < _LONGEST else None


def from_fields(fields: list[int], offset: int | None) -> AbsTime | None:
    """The moment at which a clock at `offset` shows that year, month, day, hour, minute and second."""
    from datetime import UTC, datetime

    year, month, day, hour, minute, second = fields
    try:
        shown = datetime(year, month, day, hour, minute, second)
        if offset is None:
            return absolute(shown.timestamp())
    except (ValueError, OverflowError):
        return None
    return absolute(shown.replace(tzinfo=UTC).timestamp() - offset, offset)


def read_absolute(text: str) -> AbsTime | None:
    match = re.fullmatch(_MOMENT, text.strip())
    if not match:
        return None
    fields = [int(field or default) for field, default in zip(match.groups(), "011000", strict=False)]
    if match[8]:
        return from_fields(fields, int(match[8] + "1") * (int(match[9]) * 3600 + int(match[10]) * 60))
    return from_fields(fields, 0 if match[7] else None)


def read_relative(text: str) -> RelTime | None:
    match = re.fullmatch(_LENGTH, text.strip()) if len(text) < 100 else None
    if not match or not any(match.groups()[1:]):
        return None
    days, hours, minutes, seconds = (float(field or 0) for field in match.groups()[1:])
    total = days * DAY + hours * 3600 + minutes * 60 + seconds
    return relative(-total if match[1] else total)


def split_seconds(seconds: int) -> tuple[int, int, int, int]:
    """Days, hours, minutes and seconds."""
    return seconds // DAY, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60


def time_text(value: AbsTime | RelTime) -> str:
    if isinstance(value, AbsTime):
        shown = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(value.seconds + value.offset))
        hours, minutes = divmod(abs(value.offset) // 60, 60)
        return f"{shown}{'+' if value.offset > 0 else '-'}{hours:02}:{minutes:02}"
    length = abs(value.seconds)
    days, hours, minutes, seconds = split_seconds(int(length))
    text = f"{seconds:02}" if length == int(length) else f"{length % 60:f}".rstrip("0").rstrip(".")
    if length >= 60:
        text = f"{minutes:02}:{text}"
    if length >= 3600:
        text = f"{hours:02}:{text}"
    return "-" * (value.seconds < 0) + (f"{days}+{text}" if days else text)


def calculate_times(symbol: str, left: Value, right: Value) -> Value | None:
    """The result of an operator on times; None if it does not apply to these types."""
    match symbol, left, right:
        case "-", AbsTime() as end, AbsTime() as start:
            return RelTime(float(end.seconds - start.seconds))
        case ("+" | "-", AbsTime() as moment, RelTime() as length) | (
            "+",
            RelTime() as length,
            AbsTime() as moment,
        ):
            shift = int(length.seconds)
            return absolute(moment.seconds + (shift if symbol == "+" else -shift), moment.offset) or ERROR
        case "+" | "-", RelTime() as one, RelTime() as other:
            return relative(one.seconds + (other.seconds if symbol == "+" else -other.seconds)) or ERROR
        case ("*", RelTime() as length, int() | float() as factor) | (
            "*",
            int() | float() as factor,
            RelTime() as length,
        ):
            return relative(length.seconds * factor) or ERROR
        case "/", RelTime() as length, int() | float() as divisor if divisor != 0:
            return relative(length.seconds / divisor) or ERROR
    return None
