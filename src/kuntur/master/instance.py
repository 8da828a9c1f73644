"""One master for one set of folders."""

from __future__ import annotations

import fcntl
import os

from kuntur.config import Config
from kuntur.errors import KunturError

LOCK_FILE = "InstanceLock"


def lock_instance(config: Config) -> list[int]:
    """The descriptors hold the locks. A second master may differ in LOCK and still share SPOOL."""
    held: list[int] = []
    for folder in dict.fromkeys(os.path.realpath(config.require(knob)) for knob in ("LOCK", "SPOOL")):
        held.append(os.open(os.path.join(folder, LOCK_FILE), os.O_CREAT | os.O_RDWR, 0o600))
        try:
            fcntl.flock(held[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise KunturError(
                f"another master is running on {folder}", remedy="Use that one, or stop it with: kuntur down"
            ) from None
    return held
