"""kuntur backup"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from kuntur import __version__
from kuntur.cli import pool_settings
from kuntur.cli.backups import archive
from kuntur.cli.backups.snapshot import snapshot_of
from kuntur.cli.command import Arguments, warn
from kuntur.config import Config, load_config
from kuntur.daemon import spool_format
from kuntur.errors import KunturError

USAGE = """
Usage: kuntur backup [--replace] FILE

Copy this machine's queue, history, priorities, keys and checkpoints into FILE, a tar.gz that only you
can read. The pool may be running. Each access point and the central manager need a backup of their own.

    --replace   write over FILE, once the new backup is whole
"""
_KEPT_IN_SPOOL = ("SEC_TOKEN_SYSTEM_DIRECTORY", "PERSISTENT_CONFIG_DIR")


def run(arguments: Arguments) -> int:
    files, replace = [], False
    while arguments.advance():
        if not arguments.is_flag:
            files.append(arguments.word)
        elif arguments.flag("replace", 3):
            replace = True
        else:
            raise arguments.unknown()
    if len(files) != 1 or files[0] in ("", "-"):
        raise KunturError("name one file to write", remedy="For example: kuntur backup pool.tar.gz")
    config, path = load_config(), files[0]
    spool = config.require("SPOOL")
    _check_target(path, spool, replace)
    if not (stored_format := spool_format.check_format(spool)):
        raise KunturError(
            f"there is nothing to back up, since no pool has run in {spool}",
            remedy="Set CONDOR_CONFIG or KUNTUR_HOME as for the pool's other commands.",
        )
    with snapshot_of(config) as copy:
        manifest = archive.Manifest(
            format=stored_format,
            release=__version__,
            host=config.require("FULL_HOSTNAME"),
            made=int(time.time()),
            live=copy.is_live,
            queued=copy.queued,
            finished=copy.finished,
            pool_settings=_pool_settings(config),
        )
        archive.write(os.path.realpath(path), manifest, copy.folder)
    for knob in _KEPT_IN_SPOOL:
        if os.path.exists(folder := config.require(knob)) and not _is_within(folder, spool):
            warn(f"{knob} is outside SPOOL, so it is not in the backup. Copy {folder} yourself.")
    print(
        f"Wrote {path} ({os.path.getsize(path) / 2**20:.1f} MiB), with {copy.queued} job(s) in the queue "
        f"and {copy.finished} in the history. It holds this machine's keys, so keep it private."
    )
    return 0


def _check_target(path: str, spool: str, replace: bool) -> None:
    if _is_within(path, spool):
        raise KunturError("a backup cannot be kept in SPOOL", file=path, remedy="Put it on another disk.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise KunturError("this is not a plain file", file=path, remedy="Name a file, such as pool.tar.gz.")
    if os.path.exists(path) and not replace:
        raise KunturError("this file exists", file=path, remedy="Choose another name, or add --replace.")


def _is_within(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), ""))


def _pool_settings(config: Config) -> str | None:
    with suppress(KunturError):  # with no LOCAL_CONFIG_DIR there are none
        return pool_settings.saved_settings(config)
    return None
