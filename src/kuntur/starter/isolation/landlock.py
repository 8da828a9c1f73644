"""Landlock, by which a thread gives up rights for itself and for all that it starts. See landlock(7)."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress

from kuntur.starter.isolation.libc import call
from kuntur.starter.isolation.places import folder_around

OLDEST_USABLE = 2  # before it, no file could be moved to another folder
WITH_SCOPES = 6
WITH_SOCKET_FILES = 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_RULE_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_TRUNCATE, _RESOLVE_UNIX = 1 << 14, 1 << 16
_UP_TO_REFER = (1 << 14) - 1
_READING = _EXECUTE | _READ_FILE | _READ_DIR | _RESOLVE_UNIX
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _RESOLVE_UNIX
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2


def version() -> int:
    """Of the kernel's interface; 0 if it has none, or has it turned off."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def restrict(rules: dict[str, bool] | None, *, abstract_sockets: bool) -> None:
    """Reach only these paths, and write only where the value is true. None leaves files alone.

    Where the kernel can, signals and, if asked, abstract sockets then reach only what is made from now on.
    """
    found = version()
    handled = _UP_TO_REFER | _TRUNCATE * (found >= 3) | _RESOLVE_UNIX * (found >= WITH_SOCKET_FILES)
    handled *= rules is not None
    scopes = (_SCOPE_SIGNALS | _SCOPE_ABSTRACT_SOCKETS * abstract_sockets) * (found >= WITH_SCOPES)
    if not handled and not scopes:
        return
    attributes = struct.pack("=QQQ", handled, 0, scopes)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0, about="Landlock")
    try:
        for path, writable in (rules or {}).items():
            with suppress(OSError):  # a path that has gone, or cannot take a rule, stays closed
                _allow(ruleset, path, handled if writable else handled & _READING)
        call("syscall", _RESTRICT_SELF, ruleset, 0, about="Landlock")
    finally:
        os.close(ruleset)


def all_but(hidden: list[str], folder: str = "") -> Iterator[str]:
    """Rules can only allow, so these are the neighbours of each step on the way to a hidden folder."""
    try:
        names = os.listdir(f"{folder}/")
    except OSError:
        return
    for path in (f"{folder}/{name}" for name in names):
        if not any(folder_around(each, [path]) for each in hidden):
            yield path
        elif path not in hidden:
            yield from all_but(hidden, path)


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        rights &= ~0 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else _OF_FILES
        call("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
