"""The uid that a slot's job runs under, where root has no account to give it.

Each job draws a new one, so what it leaves in some odd corner of the host is not the next job's either.
"""

from __future__ import annotations

import grp
import os
import pwd
import re
import socket
from collections.abc import Callable
from contextlib import suppress

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.starter.isolation.libc import call
from kuntur.starter.scratch import remove_tree

# Above SSSD's mapped ids, subordinate ids and systemd's ranges for containers, and below 2**31.
_PREFERRED = range(2_100_000_000, 2_116_000_000)
# For a container that has only 65,536. It lies between two of systemd's ranges.
_FEW = range(60_707, 61_184)
_TRIES = 4096
_IPC_RMID = 0
_IPC_REMOVALS = {"shm": ("shmctl", (_IPC_RMID, None)), "msg": ("msgctl", (_IPC_RMID, None))} | {
    "sem": ("semctl", (0, _IPC_RMID))
}


def uid_range(config: Config) -> range:
    if not (text := config.get("SLOT_UID_RANGE")):
        return _PREFERRED if exist_here(_PREFERRED) else _FEW
    found = re.fullmatch(r"([0-9]{1,10})\s*-\s*([0-9]{1,10})", text)
    if not found or not 0 < int(found[1]) <= int(found[2]) < 2**31:
        raise config.error(
            "SLOT_UID_RANGE",
            f"SLOT_UID_RANGE = {text} is not a range of uids",
            "Write FIRST-LAST, from 1 to 2147483647, as in 700000-709999.",
        )
    return range(int(found[1]), int(found[2]) + 1)


def exist_here(ids: range) -> bool:
    """A container may have only some uids and gids."""
    for name in ("uid_map", "gid_map"):
        with suppress(FileNotFoundError), open(f"/proc/self/{name}") as file:
            spans = [[int(word) for word in line.split()] for line in file]
            if not any(first <= ids.start and ids.stop <= first + count for first, _, count in spans):
                return False
    return True


class SlotUid:
    """It is also the gid. A socket's name reserves it on the whole host, for as long as the starter lives."""

    def __init__(self, choices: range) -> None:
        self._lock = socket.socket(socket.AF_UNIX)
        start = int.from_bytes(os.urandom(4))
        for step in range(min(len(choices), _TRIES) if exist_here(choices) else 0):
            self.number = choices[(start + step) % len(choices)]
            if not _is_known(pwd.getpwuid, self.number) and not _is_known(grp.getgrgid, self.number):
                with suppress(OSError):
                    self._lock.bind(f"\0kuntur/slot-uid/{self.number}")
                    return
        self._lock.close()
        raise KunturError(
            f"no uid from {choices[0]} to {choices[-1]} is free for the job.",
            remedy="Set SLOT_UID_RANGE there to unused ones, or SLOT1_USER to an account.",
        )

    def release(self) -> None:
        self._lock.close()


def account_files(name: str, number: int, home: str) -> dict[str, bytes]:
    """The host's lists of users and groups, with this one added."""
    home = home if home.isprintable() and ":" not in home else "/tmp"
    lines = {"/etc/passwd": f"{name}:x:{number}:{number}:Kuntur job:{home}:/bin/sh"}
    lines["/etc/group"] = f"{name}:x:{number}:"
    files = {}
    for path, line in lines.items():
        with suppress(FileNotFoundError), open(path, "rb") as file:
            files[path] = os.fsencode(f"{line}\n") + file.read()
    return files


def sweep(uid: int, folders: list[str]) -> None:
    """Where a job could have no namespaces: remove its IPC objects, and what it made at the top of those."""
    for folder in (*folders, "/dev/mqueue"):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(OSError):
                    if entry.stat(follow_symlinks=False).st_uid == uid:
                        (remove_tree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    for kind, (function, arguments) in _IPC_REMOVALS.items():
        with suppress(OSError), open(f"/proc/sysvipc/{kind}") as file:
            creator = next(file).split().index("cuid")
            for row in [line.split() for line in file]:
                if int(row[creator]) == uid:
                    with suppress(OSError):
                        os.seteuid(uid)  # root may lack the capability, in a container
                        try:
                            call(function, int(row[1]), *arguments)
                        finally:
                            os.seteuid(0)


def _is_known(look_up: Callable[[int], object], number: int) -> bool:
    try:
        look_up(number)
    except KeyError:
        return False
    return True
