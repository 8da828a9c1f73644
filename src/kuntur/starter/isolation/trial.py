"""The test at start that decides how a machine isolates jobs. The slot's ad gives the result."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import NamedTuple

from kuntur.config import Config
from kuntur.starter.accounts import own_account
from kuntur.starter.isolation import landlock, namespaces, slot_uids
from kuntur.starter.isolation.places import read_places
from kuntur.starter.messages import Isolation
from kuntur.transfer.urls import in_child
from kuntur.transfer.watch import Watch


class Verdict(NamedTuple):
    isolation: Isolation
    shortfall: str = ""  # what jobs go without, and why


def check_knobs(config: Config) -> None:
    """Raises KunturError."""
    read_places(config)
    slot_uids.uid_range(config)


def try_isolation() -> Verdict:
    if not (trouble := in_child(Watch(), _try_namespaces)):
        return Verdict(Isolation.NAMESPACES)
    if os.getuid() == 0:
        return Verdict(
            Isolation.UID,
            f"root cannot make namespaces here ({trouble}), so a job's own uid has no name, and it shares "
            "/tmp, /var/tmp and /dev/shm, from which its files are removed when it ends",
        )
    cause = f"user namespaces are not available ({trouble})"
    if (version := landlock.version()) < landlock.OLDEST_USABLE:
        return Verdict(Isolation.NONE, f"{cause}, nor is Landlock, so jobs can do all that this account can")
    shortfall = (
        f"{cause}, so it is Landlock that closes the home folder and the keys to jobs, "
        "which can then write only in their scratch folders and /dev/shm"
    )
    if version < landlock.WITH_SOCKET_FILES:
        shortfall += "; in this kernel it leaves the session bus open, and through that the whole account"
    return Verdict(Isolation.LANDLOCK, shortfall)


def _try_namespaces() -> str:
    root = os.stat("/")
    try:
        if os.getuid() != 0:
            namespaces.enter_user_namespace()
        inside = namespaces.Namespaces()
        with ExitStack() as opened:
            namespaces.mount_view(namespaces.View(own_account(), {}, ["/etc"], {}, {}, {}), opened)
        inside.close()
    except OSError as error:
        return f"{error.filename}: {error.strerror}"
    return "" if os.path.samestat(root, os.stat("/")) else "the daemons run in a chroot"
