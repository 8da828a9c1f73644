"""kuntur restore"""

from __future__ import annotations

import os
import tempfile
import time

from kuntur.cli import pool_settings
from kuntur.cli.backups import archive
from kuntur.cli.backups.salvage import salvage, skip_used_ids
from kuntur.cli.backups.snapshot import SET_ASIDE_PREFIX, discard, give
from kuntur.cli.command import Arguments, warn
from kuntur.cli.views.output import printable
from kuntur.client.connection import Endpoint, Unreachable
from kuntur.config import Config
from kuntur.daemon import backup_lock, ownership, spool_format
from kuntur.durable import sync_folder
from kuntur.errors import KunturError
from kuntur.master.instance import lock_instance
from kuntur.schedd.store import FILE_NAME as QUEUE

USAGE = """
Usage: kuntur restore [--replace] [--system] [--take-over] FILE
       kuntur restore --salvage [--system]

Put what `kuntur backup` wrote into this machine's SPOOL. The daemons here must be stopped.

    --replace     if SPOOL is not empty, first move what it holds into SPOOL/replaced-TIME
    --salvage     with no backup: go on with what is left of a queue that has lost its last commits
    --system      as root: into the pool for all users of this host, as with `kuntur up --system`
    --take-over   use a configuration and folders that are, or may be, a stopped HTCondor's
"""
_UNPACKING = "restore.part"
_STAYING = (ownership.LOCK_FILE, backup_lock.FILE_NAME, _UNPACKING, spool_format.RESTORING, "lost+found")


def run(arguments: Arguments) -> int:
    files, replace, system, take_over, salvages = [], False, False, False, False
    while arguments.advance():
        if not arguments.is_flag:
            files.append(arguments.word)
        elif arguments.flag("replace", 3):
            replace = True
        elif arguments.flag("system", 3):
            system = True
        elif arguments.flag("take-over", 3):
            take_over = True
        elif arguments.flag("salvage", 3):
            salvages = True
        else:
            raise arguments.unknown()
    if salvages:
        if files or replace:
            raise KunturError("--salvage takes no backup", remedy="Give either --salvage or a backup's file.")
        config = pool_settings.chosen_config(system=system, take_over=take_over)
        _check_stopped(config, "SCHEDD")
        print(salvage(os.path.abspath(config.require("SPOOL"))))
        return 0
    if len(files) != 1:
        raise KunturError("name one backup", remedy="For example: kuntur restore pool.tar.gz")
    if not os.path.exists(files[0]):
        raise KunturError("there is no such file", file=files[0], remedy="Name one from `kuntur backup`.")
    config = pool_settings.chosen_config(system=system, take_over=take_over)
    spool = os.path.abspath(config.require("SPOOL"))
    _check_stopped(config, "MASTER", "SCHEDD", "NEGOTIATOR")
    ownership.check_folders(config)
    _check_empty(spool, replace)
    os.makedirs(spool, exist_ok=True)
    lock_instance([spool])  # until this process ends
    _check_empty(spool, replace)
    with backup_lock.backing_up(spool):
        manifest = _restore(files[0], spool)
    made = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(max(0, min(manifest.made, 1 << 36))))
    print(
        f"Restored {printable(manifest.host)} as of {made} into {spool}, with {manifest.queued} job(s) "
        f"in the queue and {manifest.finished} in the history."
    )
    _restore_settings(config, manifest.pool_settings)
    if manifest.live:
        print("The pool was running then: jobs that ended later will run again, and later ones are gone.")
    print("Start it with `kuntur up`, once the machine that was backed up has stopped.")
    return 0


def _check_stopped(config: Config, *subsystems: str) -> None:
    for subsystem in subsystems:
        try:
            Endpoint(config, subsystem).call("ping")
        except Unreachable:
            continue
        raise KunturError(
            f"this machine's {subsystem.lower()} is running", remedy="Stop it first, with: kuntur down"
        )


def _contents(spool: str) -> list[str]:
    names = os.listdir(spool) if os.path.isdir(spool) else []
    return [name for name in names if name not in _STAYING and not name.startswith(SET_ASIDE_PREFIX)]


def _check_empty(spool: str, replace: bool) -> None:
    if _contents(spool) in ([], [spool_format.FILE_NAME]):
        return
    if not {spool_format.FILE_NAME, spool_format.RESTORING, QUEUE} & set(os.listdir(spool)):
        raise KunturError(
            f"{spool} holds other things than a spool",
            remedy="Nothing was changed. Set SPOOL to a folder of its own.",
        )
    if not replace:
        raise KunturError(
            f"{spool} is not empty",
            remedy="Nothing was changed. Add --replace to move what it holds aside, or set SPOOL elsewhere.",
        )


def _restore(path: str, spool: str) -> archive.Manifest:
    """While the folder RESTORING is there, the spool is half old and half new, and no master takes it."""
    unpacked, arriving = f"{spool}/{_UNPACKING}", f"{spool}/{spool_format.RESTORING}"
    discard(unpacked)
    os.mkdir(unpacked, 0o700)
    try:
        give(unpacked, os.stat(spool))
        manifest = archive.unpack(path, unpacked)
        spool_format.check_format(unpacked)
        skip_used_ids(unpacked, spool, was_live=manifest.live)
        os.makedirs(arriving, exist_ok=True)
        sync_folder(spool)
        if (old := _contents(spool)) and old != [spool_format.FILE_NAME]:
            aside = tempfile.mkdtemp(prefix=time.strftime(f"{SET_ASIDE_PREFIX}%Y%m%dT%H%M%S-"), dir=spool)
            give(aside, os.stat(spool))
            _move(old, spool, aside)
            print(f"What the spool held is now in {aside}")
        _move(_contents(unpacked), unpacked, spool)
        os.rmdir(arriving)
        sync_folder(spool)
    finally:
        discard(unpacked)
    return manifest


def _move(names: list[str], source: str, target: str) -> None:
    for name in names:
        os.rename(f"{source}/{name}", f"{target}/{name}")
    sync_folder(target)


def _restore_settings(config: Config, text: str | None) -> None:
    """Those of this machine win, since it may have been given a new address."""
    if text is None:
        return
    try:
        if (present := pool_settings.saved_settings(config)) is None:
            pool_settings.restore_settings(config, text)
            print(f"Its pool's address and its role are in {pool_settings.settings_file(config)}")
        elif present != text:
            warn(f"{pool_settings.settings_file(config)} differs from the backup's, and was left as it is")
    except KunturError as error:
        warn(f"{error.cause}. Add these to the configuration yourself:")
        print(*map(printable, text.splitlines()), sep="\n")
