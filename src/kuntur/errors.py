"""The error that reaches a user as a message, never as a traceback."""

from __future__ import annotations


class KunturError(Exception):
    """A cause in the user's terms, with where it is and what would help, where those are known."""

    def __init__(
        self, cause: str, *, file: str | None = None, line: int | None = None, remedy: str | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.line = line
        self.remedy = remedy

    def __str__(self) -> str:
        place = self.file or ""
        if self.line is not None:
            place = f"{place}:{self.line}" if place else f"line {self.line}"
        text = f"{place}: {self.cause}" if place else self.cause
        return f"{text}\n{self.remedy}" if self.remedy else text


def describe_exit(status: int) -> str:
    """How a process ended, from its status as `subprocess` gives it."""
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
