"""Times, sizes and counts as people say them."""

from __future__ import annotations

from collections.abc import Mapping


def lasting(seconds: float) -> str:
    whole = round(seconds)
    for size, unit, part, small in ((86400, "d", 3600, "h"), (3600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            rest = whole % size // part
            return f"{whole // size:,} {unit}" + (f" {rest} {small}" if rest else "")
    return f"{whole} s"


def size(mib: float) -> str:
    return f"{mib:,.0f} MiB" if mib < 10_240 else f"{mib / 1024:,.1f} GiB"


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {state}" for state, number in counts.items() if number)


def apportion(counts: list[int], width: int) -> list[int]:
    """Cells of a bar for each count. If there is room, even the smallest gets one."""
    total = sum(counts)
    if not total:
        return [0] * len(counts)
    cells = [max(bool(count), count * width // total) for count in counts]
    largest = counts.index(max(counts))
    cells[largest] = max(0, cells[largest] + width - sum(cells))
    return cells
