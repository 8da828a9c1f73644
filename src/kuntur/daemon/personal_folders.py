"""Closing a personal pool's folders to the host's other users."""

from __future__ import annotations

import os
import stat
from contextlib import suppress

from kuntur.config import Config, personal_home

_OWN_NAMES = {"log", "spool", "execute", "glideins", "condor_config", "config.d"}


def close_folders(config: Config) -> None:
    """Only those in the pool's own folder, and that one if it holds nothing else: KUNTUR_HOME may be /tmp."""
    if not config.personal:
        return
    home = os.path.realpath(personal_home(config.environ))
    # Under root, jobs from elsewhere run as other accounts, which pass through to their scratch folders.
    passable = 0o011 if os.geteuid() == 0 else 0
    for knob, kept in (("LOG", 0), ("SPOOL", passable), ("EXECUTE", passable)):
        if (folder := os.path.realpath(config.require(knob))).startswith(f"{home}/"):
            _close(folder, kept)
    with suppress(FileNotFoundError):
        if _OWN_NAMES.issuperset(os.listdir(home)):
            _close(f"{home}/config.d", 0)
            _close(home, passable)


def _close(folder: str, kept: int) -> None:
    with suppress(OSError):  # some file systems have no modes
        os.chmod(folder, stat.S_IMODE(os.stat(folder).st_mode) & (~0o077 | kept))
