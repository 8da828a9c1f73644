"""A root starter transfers files with the job's effective ids. These are the two ways out of that.

For an isolated job it also does so among the job's mounts, and the first way leads out of those too.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Mounts(NamedTuple):
    """Descriptors of two mount namespaces, and the way to enter either."""

    own: int
    jobs: int
    switch: Callable[[int], None]


_mounts: Mounts | None = None  # only while among the job's


def set_mounts(mounts: Mounts | None) -> None:
    global _mounts
    _mounts = mounts


def needed_descriptors() -> list[int]:
    """Those that a forked child must leave open, to use `own_ids`."""
    return [_mounts.own, _mounts.jobs] if _mounts else []


@contextmanager
def own_ids() -> Iterator[None]:
    """Be the daemon again, for its cache, its connections and imports."""
    real, effective = os.getuid(), os.geteuid()
    mounts = _mounts
    if real != effective:
        os.seteuid(real)
    try:
        if mounts:
            mounts.switch(mounts.own)
            set_mounts(None)
        yield
    finally:
        if mounts:
            _return_to(mounts)
        if real != effective:
            os.seteuid(effective)


def _return_to(mounts: Mounts) -> None:
    try:
        mounts.switch(mounts.jobs)
    except OSError:
        os._exit(1)  # rather than follow the job's paths among the machine's own files
    set_mounts(mounts)


def become_job() -> None:
    """Give up the way back, before running code that the job chose."""
    user, group = os.geteuid(), os.getegid()
    set_mounts(None)
    os.setresgid(group, group, group)
    os.setresuid(user, user, user)
