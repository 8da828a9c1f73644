"""The fields of a cron schedule."""

from __future__ import annotations

from kuntur.submit.values import is_digits

FIELDS = {
    "CronMinute": (0, 59),
    "CronHour": (0, 23),
    "CronDayOfMonth": (1, 31),
    "CronMonth": (1, 12),
    "CronDayOfWeek": (0, 7),
}


def parse_field(text: str, low: int, high: int) -> set[int]:
    """The values that a field such as `1-5,*/15` allows; none if it is malformed or out of range."""
    values: set[int] = set()
    for part in text.replace(" ", "").split(","):
        span, slash, step = part.partition("/")
        first, dash, last = (f"{low}-{high}" if span == "*" else span).partition("-")
        numbers = [first, last if dash else first, step if slash else "1"]
        if not all(map(is_digits, numbers)):
            return set()
        start, end, stride = map(int, numbers)
        if not low <= start <= end <= high or stride == 0:
            return set()
        values.update(range(start, end + 1, stride))
    return values
