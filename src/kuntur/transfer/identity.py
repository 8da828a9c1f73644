"""A root starter transfers files with the job's effective ids. These are the two ways out of that."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def own_ids() -> Iterator[None]:
    """Be the daemon again, for its cache, its connections and imports."""
    real, effective = os.getuid(), os.geteuid()
    if real == effective:
        yield
        return
    os.seteuid(real)
    try:
        yield
    finally:
        os.seteuid(effective)


def become_job() -> None:
    """Give up the way back, before running code that the job chose."""
    user, group = os.geteuid(), os.getegid()
    os.setresgid(group, group, group)
    os.setresuid(user, user, user)
