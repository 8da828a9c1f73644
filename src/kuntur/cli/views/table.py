"""Fixed-width tables, and the ways in which their cells show times."""

from __future__ import annotations

import re
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from kuntur.classad import ClassAd, Value

# What a column does with a cell that is wider than it.
GROW = "grow"
CUT = "cut"
SPILL = "spill"


class Column:
    """A heading starts at its column's left edge, so one that sits further right begins with spaces."""

    __slots__ = ("fit", "heading", "right", "width")

    def __init__(self, heading: str, width: int = 0, *, right: bool = False, fit: str = GROW) -> None:
        self.heading = heading
        self.width = max(width, len(heading))
        self.right = right
        self.fit = fit

    def pad(self, cell: str, width: int) -> str:
        if self.fit == CUT:
            cell = cell[:width]
        return cell.rjust(width) if self.right else cell.ljust(width)


def numbers(*headings: str) -> list[Column]:
    return [Column(heading, right=True) for heading in headings]


def render(columns: Sequence[Column], rows: Sequence[Sequence[str]], *, trim: bool = True) -> list[str]:
    """The line of headings, then a line for each row."""
    widths = [
        max(column.width, max((len(row[index]) for row in rows), default=0) if column.fit == GROW else 0)
        for index, column in enumerate(columns)
    ]
    lines = [" ".join(column.heading.ljust(width) for column, width in zip(columns, widths, strict=True))]
    lines += [" ".join(map(Column.pad, columns, row, widths)) for row in rows]
    return [line.rstrip(" ") for line in lines] if trim else lines


def aligned_ids(ids: Iterable[tuple[int, int]]) -> list[str]:
    """Job ids, lined up on their full stops."""
    pairs = [(str(cluster), str(proc)) for cluster, proc in ids]
    before = max(4, max((len(cluster) for cluster, _ in pairs), default=0))
    after = max(3, max((len(proc) for _, proc in pairs), default=0))
    return [f"{cluster:>{before}}.{proc:<{after}}" for cluster, proc in pairs]


def job_id(ad: ClassAd) -> tuple[int, int]:
    return ad.get_int("ClusterId", 0), ad.get_int("ProcId", 0)


def date(seconds: int | None) -> str:
    if not seconds or seconds < 0:
        return ""
    try:
        moment = time.localtime(seconds)
    except (OverflowError, OSError):
        return "???"
    return f"{moment.tm_mon:2}/{moment.tm_mday:<2} {moment.tm_hour:02}:{moment.tm_min:02}"


def duration(seconds: int) -> str:
    minutes, second = divmod(max(seconds, 0), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    return f"{days}+{hour:02}:{minute:02}:{second:02}"


def integer(ad: ClassAd, name: str, missing: str = "") -> str:
    value = ad.get_int(name, None)
    return missing if value is None else str(value)


def comparable(value: Value) -> tuple[int, float, str]:
    """Numbers, then strings with the numbers in them in order (slot2 before slot10), then the rest."""
    if isinstance(value, int | float):
        return 0, value, ""
    if isinstance(value, str):
        return 1, 0, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value)
    return 2, 0, ""
