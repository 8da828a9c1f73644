"""Which folders an isolated job gets for itself, which are hidden from it, and which it still sees."""

from __future__ import annotations

import glob
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import kuntur
from kuntur.classad import ClassAd, parse
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.starter.accounts import own_account
from kuntur.wire.trust.wallet import user_folder

SHARED_MEMORY = "/dev/shm"

# The session's bus and agents would start programs for a job. The account's own folder appears at any login.
_RUNTIME_FOLDERS = "/run/user"
_POOL_FOLDERS = ("SPOOL", "LOG", "EXECUTE", "PERSISTENT_CONFIG_DIR", "SEC_TOKEN_SYSTEM_DIRECTORY")
_OF_AN_INSTALLATION = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")  # never the whole of ~/.local


class Places(NamedTuple):
    private: list[str]  # real paths, as are the hidden ones
    hidden: list[str]
    shown: list[str]  # for reading only, even inside the others


def read_places(config: Config) -> Places:
    private = _private(config)
    if os.getuid() == 0:
        return Places(private, [], _programs(config, private))
    hidden = _hidden(config)
    # Whoever could change the settings could have the daemons run a program.
    settings = [*config.files, *config.get_list("LOCAL_CONFIG_DIR")]
    exposed = [path for path in _real(settings) if not folder_around(path, private + hidden)]
    needed = _programs(config, private + hidden) + exposed
    shown = [path for path in needed if os.path.realpath(path) not in hidden + private]
    return Places(private, [path for path in hidden if path not in private], shown)


def folder_around(path: str, folders: Iterable[str]) -> str:
    """The first of them that is `path` or holds it, if any."""
    return next((folder for folder in folders if f"{path}/".startswith(f"{folder}/")), "")


def _private(config: Config) -> list[str]:
    """As in HTCondor, the list may be in quotes, or be an expression that gives it."""
    text = config.get("MOUNT_UNDER_SCRATCH") or ""
    with suppress(KunturError):
        text = value if isinstance(value := parse(text).evaluate(ClassAd()), str) else text
    folders = text.replace(",", " ").split()
    if wrong := [folder for folder in folders if not folder.startswith("/") or not folder.strip("/")]:
        raise config.error(
            "MOUNT_UNDER_SCRATCH",
            f"MOUNT_UNDER_SCRATCH lists {wrong[0]}, which is not the full path of a folder below /",
            "Write it as in: MOUNT_UNDER_SCRATCH = /tmp, /var/tmp",
        )
    return _real([*folders, *([SHARED_MEMORY] if config.get_bool("MOUNT_PRIVATE_DEV_SHM") else [])])


def _hidden(config: Config) -> list[str]:
    uid = os.getuid()
    personal = [own_account().home, f"/tmp/kuntur-{uid}", user_folder(config)]
    personal += [os.environ.get(name, "") for name in ("HOME", "XDG_RUNTIME_DIR")]
    personal.append(config.require("LOCAL_DIR"))  # a personal pool reads any settings that appear there
    # A system account's home may be /usr/sbin. A person's may be root's, and opened by an ACL or a group.
    owned = [path for path in _real(personal) if os.stat(path).st_uid == uid or os.access(path, os.W_OK)]
    return _real([*owned, _RUNTIME_FOLDERS, *(config.get(knob) or "" for knob in _POOL_FOLDERS)])


def _programs(config: Config, covered: list[str]) -> list[str]:
    """The starter goes on importing, and a job may call condor_chirp or be a Python function."""
    prefixes = [sys.prefix, sys.base_prefix]
    if apptainer := shutil.which(config.get("SINGULARITY") or ""):
        prefixes.append(prefix := os.path.dirname(os.path.dirname(os.path.realpath(apptainer))))
        settings = [f"{prefix}/etc/apptainer", f"{prefix}/var/apptainer", apptainer]
    else:
        settings = []
    paths = [f"{prefix}/{part}" for prefix in prefixes for part in _OF_AN_INSTALLATION]
    paths += [*kuntur.__path__, *settings]
    # PYTHONPATH and `pip install -e` also put the account's own projects there.
    paths += [
        path for path in sys.path if _is_library(path) or not folder_around(os.path.realpath(path), covered)
    ]
    for knob in ("FILETRANSFER_PLUGINS", "STARTER_VISIBLE_FOLDERS"):
        paths += config.get_list(knob)
    paths += [config.get(knob) or "" for knob in ("BIN", "USER_JOB_WRAPPER")]
    present = [os.path.abspath(path) for path in paths if path and os.path.exists(path)]
    return sorted({*present, *_real(present)} - {"/"})


def _is_library(folder: str) -> bool:
    """Whether it has Python's own modules, Kuntur, or packages that an installer put there."""
    marks = ("os.py*", "kuntur/__init__.py*", "*.dist-info")
    return any(glob.glob(f"{glob.escape(folder)}/{mark}") for mark in marks)


def _real(paths: Iterable[str]) -> list[str]:
    return sorted({os.path.realpath(path) for path in paths if path and os.path.exists(path)} - {"/"})
