"""The next time that a job's cron_* commands allow."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta

from kuntur.classad import UNDEFINED, ClassAd
from kuntur.errors import KunturError
from kuntur.submit.cron import FIELDS, parse_field

LONGEST_GAP_DAYS = 8 * 366  # 29 February, across a century


def has_schedule(ad: ClassAd) -> bool:
    return any(name in ad for name in FIELDS)


def next_time(ad: ClassAd, after: float) -> int:
    """The first whole minute after `after`, in local time."""
    minutes, hours, days, months, weekdays = (_allowed(ad, name) for name in FIELDS)
    weekdays = {weekday % 7 for weekday in weekdays}
    either_day = len(days) < 31 and len(weekdays) < 7  # cron's rule where both are restricted
    for offset in range(LONGEST_GAP_DAYS):
        day = date.fromtimestamp(after) + timedelta(offset)
        fits = (day.day in days, day.isoweekday() % 7 in weekdays)
        if day.month in months and (any(fits) if either_day else all(fits)):
            for hour in sorted(hours):
                for minute in sorted(minutes):
                    if (when := datetime.combine(day, time(hour, minute)).timestamp()) > after:
                        return int(when)
    raise KunturError("the cron schedule names a day that never comes", remedy="Check the day and the month.")


def _allowed(ad: ClassAd, name: str) -> set[int]:
    lowest, highest = FIELDS[name]
    value = ad.evaluate(name)
    if allowed := parse_field("*" if value is UNDEFINED else str(value), lowest, highest):
        return allowed
    raise KunturError(
        f"{name} = {value} is not a list of numbers and ranges within {lowest}-{highest}",
        remedy="Write it as in a crontab.",
    )
