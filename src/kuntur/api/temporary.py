"""A pool that lasts for one `with` block."""

from __future__ import annotations

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from kuntur.api.pool import Pool
from kuntur.cli.local_pool import LocalPool
from kuntur.config import load_config
from kuntur.errors import KunturError


@contextmanager
def temporary_pool(**knobs: object) -> Iterator[Pool]:
    """Its jobs are killed at the end, or when this process dies. It shares nothing with another pool."""
    lines = [f"{name} = {value}" for name, value in knobs.items()]
    if faulty := next((line for line in lines if "\n" in line or line.endswith("\\")), None):
        raise KunturError(f"{faulty[:80]!r} is not one line", remedy="Give each knob a value of one line.")
    inherited = {name: value for name, value in os.environ.items() if not _finds_a_pool(name)}
    lifeline, masters_end = socket.socketpair()
    with lifeline, masters_end, tempfile.TemporaryDirectory(prefix="kuntur-pool-") as home:
        with open(os.path.join(home, "condor_config"), "w") as file:
            print(*lines, sep="\n", file=file)
        config = load_config("SUBMIT", inherited | {"KUNTUR_HOME": home})
        daemons = LocalPool(config)
        daemons.start(lifeline=masters_end.fileno())
        try:
            yield Pool(config)
        finally:
            if daemons.state():
                daemons.stop("fast")


def _finds_a_pool(variable: str) -> bool:
    return variable == "CONDOR_CONFIG" or variable.upper().startswith("_CONDOR_")
