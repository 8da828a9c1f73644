"""Functions of the clock and the calendar."""

from __future__ import annotations

import time

from kuntur.classad import times
from kuntur.classad.ad import ClassAd, ScopedAd
from kuntur.classad.functions.kinds import to_integer
from kuntur.classad.values import ERROR, UNDEFINED, AbsTime, RelTime, Special, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MAX_FORMAT_LENGTH = 1024
_FIELDS = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")


def now() -> int:
    return int(time.time())


def this_moment() -> AbsTime:
    return AbsTime(now(), time.localtime().tm_gmtoff)


def since_midnight() -> Value:
    present = this_moment()
    return RelTime(float((present.seconds + present.offset) % times.DAY))


def zone_offset() -> Value:
    return RelTime(float(this_moment().offset))


def _seconds(value: Value) -> float | None:
    if isinstance(value, (AbsTime, RelTime)):
        return value.seconds
    return value if type(value) is int or type(value) is float else None


def moment(value: Value | None = None, offset: Value | None = None) -> AbsTime | Special:
    if value is None:
        return this_moment()
    if isinstance(value, str):
        value = times.read_absolute(value) or ERROR
    if offset is None and isinstance(value, AbsTime):
        return value
    seconds = _seconds(value)
    if seconds is None:
        return UNDEFINED if value is UNDEFINED else ERROR
    if offset is None:
        return times.absolute(seconds) or ERROR
    east = _seconds(offset)
    return ERROR if east is None else times.absolute(seconds, east) or ERROR


def duration(value: Value) -> Value:
    if isinstance(value, str):
        return times.read_relative(value) or ERROR
    seconds = _seconds(value)
    if seconds is None:
        return UNDEFINED if value is UNDEFINED else ERROR
    return times.relative(seconds) or ERROR


def interval(value: Value) -> Value:
    total = to_integer(value)
    if isinstance(total, Special):
        return ERROR
    whole_days, *clock = times.split_seconds(abs(total))
    text = "{:02}:{:02}:{:02}".format(*clock)
    return "-" * (total < 0) + (f"{whole_days}+{text}" if whole_days else text.lstrip("0:") or "0")


def _shown(at: AbsTime) -> time.struct_time:
    """What the moment's own clock shows."""
    local = time.localtime(at.seconds)
    if local.tm_gmtoff == at.offset:
        return local
    return time.struct_time((*time.gmtime(at.seconds + at.offset), "", at.offset))


def format_time(value: Value | None = None, template: Value = "%c") -> Value:
    if isinstance(value, ClassAd):
        fields = [value.get_int(name, 0) for name in _FIELDS]
        value = times.from_fields(fields, value.get_int("Offset", 0)) or ERROR
    at = ERROR if isinstance(value, (str, RelTime)) else moment(value)
    if isinstance(at, Special) or type(template) is not str or len(template) > _MAX_FORMAT_LENGTH:
        return ERROR
    try:
        return time.strftime(template, _shown(at))
    except ValueError:
        return ERROR


def split_time(value: Value) -> Value:
    ad = ClassAd()
    fields: dict[str, Value]
    if isinstance(value, RelTime):
        whole_days, *clock = times.split_seconds(int(abs(value.seconds)))
        parts: list[float] = [whole_days, clock[0], clock[1], abs(value.seconds) % 60]
        if value.seconds < 0:  # the first field that is not zero carries the sign
            first = next(index for index, part in enumerate(parts) if part)
            parts[first] = -parts[first]
        fields = {"Type": "RelativeTime", **dict(zip(("Days", *_FIELDS[3:]), parts, strict=True))}
    else:
        at = ERROR if isinstance(value, str) else moment(value)
        if isinstance(at, Special):
            return at
        fields = {"Type": "AbsoluteTime", "Offset": at.offset, **dict(zip(_FIELDS, _shown(at), strict=False))}
    for name, field in fields.items():
        ad.set(name, field)
    return ScopedAd(ad, None, None)


def _field(
    of_moment: Callable[[time.struct_time], int] | None, of_length: int | None = None
) -> Callable[[Value], Value]:
    def field(value: Value) -> Value:
        if isinstance(value, AbsTime) and of_moment is not None:
            return of_moment(time.localtime(value.seconds))
        if isinstance(value, RelTime) and of_length is not None:
            size = times.split_seconds(int(abs(value.seconds)))[of_length]
            return -size if value.seconds < 0 else size
        return ERROR

    return field


year = _field(lambda shown: shown.tm_year)
month = _field(lambda shown: shown.tm_mon)
day_of_year = _field(lambda shown: shown.tm_yday - 1)
day_of_month = _field(lambda shown: shown.tm_mday)
day_of_week = _field(lambda shown: (shown.tm_wday + 1) % 7)
days = _field(None, 0)
hours = _field(lambda shown: shown.tm_hour, 1)
minutes = _field(lambda shown: shown.tm_min, 2)
seconds = _field(lambda shown: shown.tm_sec, 3)
