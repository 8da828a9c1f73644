"""Giving up root for good, for the account in CONDOR_IDS, once a daemon's sockets are open."""

from __future__ import annotations

import logging
import os
import pwd
import re
import sys
from contextlib import suppress

import kuntur
from kuntur.config import Config
from kuntur.daemon.root_helper import RootHelper, detect_reader
from kuntur.privileged import use_helper
from kuntur.starter.isolation.libc import forbid_new_privileges

DAEMONS = ("COLLECTOR", "NEGOTIATOR")  # the others act for users
# Each lies just below a range of the slots' uids. The second is for a container that has only 65,536.
DEFAULT_IDS = (2_099_999_999, 60_706)

log = logging.getLogger("kuntur.daemon")


def wanted_ids(config: Config) -> list[tuple[int, int]]:
    """The uids and gids to try, in order. None for a daemon that is to stay as it is."""
    # HTCondor also takes it from the environment, where `kuntur env` puts 0.0 for root's clients.
    inherited = config.environ.get("CONDOR_IDS", "")
    text = config.get("CONDOR_IDS") or ("" if inherited == "0.0" else inherited)
    if os.getuid() != 0 or config.subsystem not in DAEMONS:
        return []
    if not text:
        return [(number, number) for number in DEFAULT_IDS if not _has_account(number)]
    found = re.fullmatch(r"([0-9]{1,10})\.([0-9]{1,10})", text)
    if not found or max(int(found[1]), int(found[2])) >= 2**32 - 1:
        raise config.error(
            "CONDOR_IDS",
            f"CONDOR_IDS = {text} is not a uid and a gid",
            "Write the two numbers that `id ACCOUNT` shows, as in 990.985, or remove the setting.",
        )
    return [(int(found[1]), int(found[2]))] if int(found[1]) else []


class Demotion:
    """Make it before there is a thread or an event loop."""

    def __init__(self, config: Config, choices: list[tuple[int, int]]) -> None:
        detect_reader(config)
        self._paths = _open_import_paths()
        self._ids = next((ids for ids in choices if self._suits(*ids)), None)
        self._helper = RootHelper(config) if self._ids else None

    def complete(self) -> None:
        if self._ids is None or self._helper is None:
            log.warning("it stays root, since %s", self._obstacle)
            return
        uid, gid = self._ids
        os.setgroups([])
        os.setresgid(gid, gid, gid)
        os.setresuid(uid, uid, uid)
        forbid_new_privileges()
        use_helper(self._helper.call)
        _import_through({path: link for path, link in self._paths.items() if not os.access(path, os.X_OK)})
        log.info("running as uid %d and gid %d", uid, gid)

    def _suits(self, uid: int, gid: int) -> bool:
        """Whether those ids can be had here, and can read the modules that are imported later."""
        own_gid = os.getegid()
        try:
            os.setegid(gid)
            os.seteuid(uid)
            for module in (os, kuntur, sys.modules["msgspec"]):
                os.close(os.open(_rebased(module.__file__ or "/", self._paths), os.O_RDONLY))
        except OSError as error:
            self._obstacle = (
                "only root can read Python or Kuntur: mend that with chmod -R go+rX"
                if error.filename
                else f"it cannot take the ids {uid}.{gid} here ({error.strerror}): set CONDOR_IDS to others"
            )
            return False
        finally:
            os.seteuid(0)
            os.setegid(own_gid)
        return True


def _has_account(uid: int) -> bool:
    with suppress(KeyError):
        return bool(pwd.getpwuid(uid))
    return False


def _open_import_paths() -> dict[str, str]:
    """For each, a path through a descriptor, which needs no right to the folders above it."""
    links = {}
    for path in sorted({*sys.path, *kuntur.__path__}, key=len, reverse=True):
        with suppress(OSError):
            links[path] = f"/proc/self/fd/{os.open(path, os.O_PATH | os.O_DIRECTORY)}"
    return links


def _import_through(links: dict[str, str]) -> None:
    searches = [vars(module).get("__path__") for module in list(sys.modules.values()) if module]
    for paths in (sys.path, *searches) if links else ():
        if isinstance(paths, list):
            paths[:] = [_rebased(path, links) for path in paths]


def _rebased(path: str, links: dict[str, str]) -> str:
    folder = next((folder for folder in links if f"{path}/".startswith(f"{folder}/")), None)
    return links[folder] + path[len(folder) :] if folder else path
