"""The Unix account under which a job runs, and under which its files are touched."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Account(NamedTuple):
    """As a context manager, it lends its ids to the starter, whose real uid stays root."""

    uid: int
    gid: int
    groups: list[int]
    home: str
    foreign: bool  # not the starter's own
    name: str = ""  # only of one that the host does not know

    def __enter__(self) -> None:
        if self.foreign:
            os.setgroups(self.groups)
            os.setegid(self.gid)
            os.seteuid(self.uid)

    def __exit__(self, *_: object) -> None:
        if self.foreign:
            os.seteuid(0)
            os.setegid(os.getgid())


@contextmanager
def own_ids() -> Iterator[None]:
    """Take back, for a moment, whatever ids are lent just now."""
    uid, gid = os.geteuid(), os.getegid()
    os.seteuid(os.getuid())
    try:
        yield
    finally:
        os.setegid(gid)
        os.seteuid(uid)


def own_account() -> Account:
    try:
        home = pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        home = ""
    return Account(os.getuid(), os.getgid(), os.getgroups(), home, foreign=False)


def find_account(name: str) -> Account:
    """Raises KeyError if there is none of that name."""
    entry = pwd.getpwnam(name)
    groups = os.getgrouplist(name, entry.pw_gid)
    return Account(entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_uid != os.getuid())


def owner_of(status: os.stat_result) -> Account:
    foreign = os.getuid() == 0 and status.st_uid != 0
    return Account(status.st_uid, status.st_gid, [], "", foreign)
