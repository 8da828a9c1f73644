"""Functions that look a user up."""

from __future__ import annotations

import pwd

from kuntur.classad import usermaps
from kuntur.classad.functions.stringlists import items_of
from kuntur.classad.values import ERROR, UNDEFINED, Value, fold


def home(user: Value, default: Value = UNDEFINED) -> Value:
    fallback = default if type(default) is str and default else UNDEFINED
    if type(user) is not str:
        return ERROR if user is not UNDEFINED and fallback is UNDEFINED else fallback
    try:
        return pwd.getpwnam(user).pw_dir or fallback
    except (KeyError, ValueError):
        return fallback


def mapped(name: Value, user: Value, preferred: Value | None = None, default: Value = UNDEFINED) -> Value:
    if name is ERROR or user is ERROR:
        return ERROR
    entry = usermaps.look_up(name, user) if type(name) is str and type(user) is str else None
    if entry is None:
        return default
    if preferred is None:
        return entry
    items = items_of(entry)
    chosen = [item for item in items if type(preferred) is str and fold(item) == fold(preferred)] or items
    return chosen[0] if chosen else default
