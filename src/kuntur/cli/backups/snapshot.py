"""A still copy of a spool that may be in use: databases through SQLite, and jobs' files as hard links.

The queue is copied first. A job's files arrive before the queue mentions them, and none is removed while
the backup's lock is held, so every job in the copy finds its files. Only checkpoints replace each other.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple
from urllib.parse import quote

from kuntur.client.connection import Endpoint, Unreachable
from kuntur.config import Config
from kuntur.daemon import backup_lock, last_commit, ownership, spool_format
from kuntur.errors import KunturError
from kuntur.schedd.store import FILE_NAME as QUEUE
from kuntur.starter import scratch
from kuntur.transfer.worker.spool import FOLDER as FILES
from kuntur.transfer.worker.spool import latest_checkpoint

STAGING = "backup.part"
SET_ASIDE_PREFIX = "replaced-"
COPY_SECONDS = 3600.0
LOCK_SECONDS = 30.0
CHECKPOINT_TRIES = 100
_NOT_STATE = (backup_lock.FILE_NAME, ownership.LOCK_FILE)


class Snapshot(NamedTuple):
    folder: str
    is_live: bool  # a schedd was running
    queued: int
    finished: int


@contextmanager
def snapshot_of(config: Config) -> Iterator[Snapshot]:
    spool = os.path.abspath(config.require("SPOOL"))
    staging = os.path.join(spool, STAGING)
    try:
        with ExitStack() as cleanup:
            cleanup.enter_context(backup_lock.backing_up(spool))
            discard(staging)  # what a killed backup left
            cleanup.callback(discard, staging)
            os.mkdir(staging, 0o700)
            give(staging, os.stat(spool))  # the schedd writes there
            is_live, jobs = _copy_databases(config, spool, staging)
            for name in os.listdir(spool):
                if name == FILES:
                    _link_jobs(f"{spool}/{name}", f"{staging}/{name}", jobs)
                elif _is_plain_state(name):
                    link_tree(os.path.realpath(f"{spool}/{name}"), f"{staging}/{name}")
            yield Snapshot(staging, is_live, len(jobs), _count_history(f"{staging}/{QUEUE}"))
    except OSError as error:
        raise KunturError(
            f"cannot copy the spool: {error.strerror}",
            file=error.filename or spool,
            remedy="Run this as the daemons' user, with room in SPOOL. Or stop the pool, and use cp -a.",
        ) from error


def _is_database(name: str) -> bool:
    return name.endswith((".db", ".sqlite"))


def _is_plain_state(name: str) -> bool:
    return not (
        _is_database(name.removesuffix("-wal").removesuffix("-shm").removesuffix("-journal"))
        or name in (*_NOT_STATE, spool_format.RESTORING, "lost+found")
        or name.startswith(SET_ASIDE_PREFIX)
        or name.partition(".")[0] == "history"  # the schedd writes it, and its address, anew
        or name.startswith(".schedd_address")
        or name.endswith((".part", last_commit.SUFFIX))  # which would be ahead of the queue's copy
    )


def _copy_databases(config: Config, spool: str, staging: str) -> tuple[bool, set[str]]:
    """Whether the schedd made the queue's copy, and the ids of the jobs in it."""
    is_live = _ask(config, "SCHEDD", path=f"{staging}/{QUEUE}")
    _ask(config, "NEGOTIATOR")
    jobs: set[str] = set()
    for name in filter(_is_database, os.listdir(spool)):
        source, copy = f"{spool}/{name}", f"{staging}/{name}"
        try:
            with closing(_open(copy, "rwc")) as database:
                if not (name == QUEUE and is_live):
                    _copy_database(source, database)
                if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(verdict)
                if name == QUEUE:
                    jobs = {f"{c}.{p}" for c, p in database.execute("SELECT cluster, proc FROM jobs")}
        except sqlite3.Error as error:
            raise KunturError(
                f"cannot copy this database: {error}",
                file=source,
                remedy="Keep your earlier backups, and see what `kuntur doctor` says.",
            ) from error
        _copy_rights(source, copy)
    return is_live, jobs


def _ask(config: Config, subsystem: str, **arguments: object) -> bool:
    """Whether that daemon runs, and did its part."""
    daemon = Endpoint(config, subsystem)
    daemon.timeout = COPY_SECONDS
    try:
        daemon.call("back_up", confidential=True, **arguments)
    except Unreachable:
        return False
    return True


def _open(path: str, mode: str, vfs: str = "unix-excl") -> sqlite3.Connection:
    uri = f"file:{quote(os.fsencode(path))}?mode={mode}&vfs={vfs}"
    return sqlite3.connect(uri, timeout=LOCK_SECONDS, uri=True, isolation_level=None)


def _copy_database(source: str, copy: sqlite3.Connection) -> None:
    with closing(_open(source, "rw", "unix-excl" if source.endswith(QUEUE) else "unix")) as database:
        if source.endswith(QUEUE):
            last_commit.check_whole(database, source)
        # A backup would wait for a lock without end; this read waits for LOCK_SECONDS, and keeps it.
        database.execute("BEGIN")
        database.execute("SELECT count(*) FROM sqlite_master").fetchall()
        database.backup(copy)


def _count_history(path: str) -> int:
    if not os.path.exists(path):
        return 0
    with closing(_open(path, "rw")) as database:
        return int(database.execute("SELECT count(*) FROM history").fetchone()[0])


def _link_jobs(source: str, copy: str, jobs: set[str]) -> None:
    os.mkdir(copy)
    for owner in os.listdir(source):
        os.mkdir(f"{copy}/{owner}")
        for job in jobs.intersection(os.listdir(f"{source}/{owner}")):
            _link_job(f"{source}/{owner}/{job}", f"{copy}/{owner}/{job}")
        _copy_rights(f"{source}/{owner}", f"{copy}/{owner}")
    _copy_rights(source, copy)


def _link_job(source: str, copy: str) -> None:
    """A checkpoint is removed only once a later one is in place, so one that is still the latest is whole."""
    os.mkdir(copy)
    for name in os.listdir(source):
        if not name.endswith(".part") and not name.startswith("checkpoint."):
            link_tree(f"{source}/{name}", f"{copy}/{name}")
    for _ in range(CHECKPOINT_TRIES):
        if (latest := latest_checkpoint(source)) is None:
            break
        link_tree(latest, linked := f"{copy}/{os.path.basename(latest)}")
        if latest_checkpoint(source) == latest:
            break
        discard(linked)
    else:
        raise KunturError(
            "this job stores checkpoints faster than they can be copied",
            file=source,
            remedy="Hold it with condor_hold for the time of the backup.",
        )
    _copy_rights(source, copy)


def link_tree(source: str, copy: str) -> None:
    """What vanishes meanwhile was a draft, or a checkpoint that has been replaced."""
    pending, folders = [(source, copy)], []
    while pending:
        source, copy = pending.pop()
        with suppress(FileNotFoundError):
            status = os.lstat(source)
            if stat.S_ISDIR(status.st_mode):
                os.mkdir(copy, 0o700)
                folders.append((copy, status))
                pending += [(f"{source}/{name}", f"{copy}/{name}") for name in os.listdir(source)]
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                try:
                    os.link(source, copy, follow_symlinks=False)
                except OSError:  # another disk, or one without hard links
                    shutil.copy2(source, copy, follow_symlinks=False)
                    give(copy, status)
    for folder, status in reversed(folders):
        give(folder, status)
        os.chmod(folder, stat.S_IMODE(status.st_mode))


def _copy_rights(source: str, copy: str) -> None:
    status = os.stat(source)
    give(copy, status)
    os.chmod(copy, stat.S_IMODE(status.st_mode))


def give(path: str, like: os.stat_result) -> None:
    if os.geteuid() == 0:
        os.lchown(path, like.st_uid, like.st_gid)


def discard(folder: str) -> None:
    with suppress(FileNotFoundError):
        scratch.remove_tree(folder)
