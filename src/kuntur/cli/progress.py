"""Showing how a batch is getting on: a live bar on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import sys
import time
from typing import NamedTuple, Self

LINE_SECONDS = 2.0


class Tally(NamedTuple):
    total: int
    running: int
    idle: int
    held: int
    others: tuple[tuple[str, int], ...] = ()  # further states, as a DAG's nodes have

    @property
    def done(self) -> int:
        return self.total - self.running - self.idle - self.held - sum(count for _, count in self.others)

    def __str__(self) -> str:
        states = (("running", self.running), ("idle", self.idle), ("held", self.held), *self.others)
        rest = [f"{count} {name}" for name, count in states if count]
        return ", ".join([f"{self.done}/{self.total} done", *rest])


class Quiet:
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Leave the last state on show."""

    def update(self, tally: Tally) -> None:
        """Show the new state, if it is time to."""

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)


class Lines(Quiet):
    def __init__(self) -> None:
        self._latest: Tally | None = None
        self._shown: Tally | None = None
        self._next = 0.0

    def __exit__(self, *_: object) -> None:
        self._show()

    def update(self, tally: Tally) -> None:
        self._latest = tally
        if time.monotonic() >= self._next:
            self._show()

    def _show(self) -> None:
        if self._latest != self._shown and self._latest and self._latest.total:
            print(self._latest, flush=True)
            self._shown, self._next = self._latest, time.monotonic() + LINE_SECONDS


class Bar(Quiet):
    def __init__(self) -> None:
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        self._progress = Progress(BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
        self._task = self._progress.add_task("", total=None)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def update(self, tally: Tally) -> None:
        self._progress.update(self._task, total=tally.total, completed=tally.done, description=str(tally))

    def say(self, text: str) -> None:
        self._progress.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


def for_output() -> Quiet:
    return Bar() if sys.stdout.isatty() else Lines()
