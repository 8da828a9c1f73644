"""What all ways to transfer a URL have in common."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from kuntur.transfer.errors import TransferError

MAX_PAUSE_SECONDS = 60.0


class Move(NamedTuple):
    url: str
    path: str


class Method(Protocol):
    def fetch(self, moves: list[Move]) -> None: ...

    def store(self, moves: list[Move]) -> None: ...

    def delete(self, moves: list[Move]) -> None: ...


class Passing(Exception):
    """A failure that may be over in a moment."""

    def __init__(self, why: str, errno: int = 0, *, pause: float = 0.0, progressed: bool = False) -> None:
        super().__init__(why)
        self.errno = errno
        self.pause = pause  # that the server asked for
        self.progressed = progressed


class Retries(NamedTuple):
    tries: int
    first_pause: float

    def run(self, doing: str, attempt: Callable[[], None]) -> None:
        """A try that got further than those before it starts the count anew."""
        failures = 0
        while True:
            try:
                return attempt()
            except Passing as error:
                failures = 0 if error.progressed else failures + 1
                if failures >= self.tries:
                    cause = f"cannot {doing}: {error} (tried {failures} times)"
                    raise TransferError(cause, error.errno, blame="network", retry=True) from error
                # Jitter, since many jobs fail together
                pause = self.first_pause * 2 ** min(failures - 1, 20) * random.uniform(0.75, 1.25)
                time.sleep(min(max(pause, error.pause), MAX_PAUSE_SECONDS))
