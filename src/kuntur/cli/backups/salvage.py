"""Going on with a queue that lacks its last commits: one whose WAL is damaged, or one from a backup."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from typing import NamedTuple

from kuntur.cli.backups.snapshot import SET_ASIDE_PREFIX, discard, give, link_tree
from kuntur.daemon import backup_lock, spool_format
from kuntur.daemon.databases import is_damage, uri
from kuntur.daemon.last_commit import LastCommit, path_for
from kuntur.durable import sync_folder
from kuntur.errors import KunturError
from kuntur.schedd.store import FILE_NAME as QUEUE
from kuntur.schedd.store import WHEN_DAMAGED
from kuntur.transfer.worker.spool import FOLDER as FILES

_WORKSPACE = "salvage.part"


class Salvaged(NamedTuple):
    kept: LastCommit
    expected: LastCommit
    next_cluster: int
    aside: str  # where the files are as they were


def salvage(spool: str) -> str:
    """What was done, for the operator."""
    spool_format.check_format(spool)
    try:
        with backup_lock.backing_up(spool):
            done = _salvage(spool)
    except OSError as error:
        raise KunturError(
            f"cannot salvage the queue: {error.strerror}",
            file=error.filename or spool,
            remedy="Run this on the access point, as the daemons' user, with room in SPOOL.",
        ) from error
    if done is None:
        return "The queue has lost nothing, and was left as it is."
    kept, expected = done.kept, done.expected
    clusters = f"Submit again what was in the clusters after {kept.cluster}, up to {expected.cluster}.\n"
    return (
        f"The queue goes on without its last {max(0, expected.number - kept.number):,} commit(s).\n"
        f"{clusters * (kept.cluster < expected.cluster)}"
        "Jobs that ended in that time run again, and holds, removals and edits from it are undone.\n"
        f"New clusters start at {done.next_cluster}. The files as they were are in {done.aside}\n"
        "Start the schedd with `condor_on -daemon schedd`, or with `kuntur up` if the pool is stopped."
    )


def skip_used_ids(restored: str, spool: str, *, was_live: bool) -> None:
    """Users' logs and files are named after the ids that were given out since the backup."""
    queue, replaced = f"{restored}/{QUEUE}", LastCommit.read(f"{spool}/{QUEUE}")
    if not os.path.exists(queue) or not (replaced.cluster or was_live):
        return
    with closing(sqlite3.connect(uri(queue, "immutable=1"), uri=True)) as database:
        used = LastCommit(0, max(replaced.cluster, LastCommit.inside(database).cluster))
    (used if used == replaced else used.with_margin()).write(queue)  # equal after an orderly stop
    give(path_for(queue), os.stat(queue))


def _salvage(spool: str) -> Salvaged | None:
    """None if nothing is lost. Until its last step the queue is still refused, so it can be run again."""
    path, workspace = f"{spool}/{QUEUE}", f"{spool}/{_WORKSPACE}"
    expected = LastCommit.read(path)
    discard(workspace)
    os.mkdir(workspace, 0o700)
    try:
        # A WAL that was cut after it had been folded in would put old pages over new ones.
        with_wal, alone = f"{workspace}/with_wal", f"{workspace}/alone"
        copies = {with_wal: _try_copy(path, with_wal, ("", "-wal"))}
        if (whole := copies[with_wal]) is not None and whole.number >= expected.number:
            return None
        copies[alone] = _try_copy(path, alone, ("",))
        if not (sound := [(kept, copy) for copy, kept in copies.items() if kept is not None]):
            raise KunturError(
                "nothing can be salvaged: the database itself is damaged",
                file=path,
                remedy=f"It has not been changed. {WHEN_DAMAGED}",
            )
        kept, best = max(sound)
        aside = _set_aside(spool)
        give(best, os.stat(path))
        with suppress(FileNotFoundError):
            os.unlink(f"{path}-wal")
        sync_folder(spool)
        os.rename(best, path)
        sync_folder(spool)
        fresh = LastCommit(0, max(kept.cluster, expected.cluster)).with_margin()
        fresh.write(path)
        give(path_for(path), os.stat(path))
        return Salvaged(kept, expected, fresh.cluster + 1, aside)
    finally:
        discard(workspace)


def _try_copy(path: str, copy: str, suffixes: tuple[str, ...]) -> LastCommit | None:
    """Where a database made of these files ends, if it is sound."""
    for suffix in suffixes:
        if not suffix or os.path.exists(path + suffix):
            shutil.copy(path + suffix, copy + suffix)
    try:
        with closing(sqlite3.connect(uri(copy, "vfs=unix-excl"), uri=True)) as database:
            if database.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                return None
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()  # closing would hide its errors
            kept = LastCommit.inside(database)
    except sqlite3.Error as error:
        if is_damage(error):
            return None
        raise KunturError(
            f"cannot try a copy of the queue: {error}", file=copy, remedy="Make room in SPOOL, and try again."
        ) from error
    with open(copy, "rb") as file:
        os.fsync(file.fileno())
    return kept


def _set_aside(spool: str) -> str:
    """With the spooled files, since the schedd deletes those of jobs that it does not know."""
    aside = tempfile.mkdtemp(prefix=time.strftime(f"{SET_ASIDE_PREFIX}%Y%m%dT%H%M%S-"), dir=spool)
    give(aside, os.stat(spool))
    for name in (QUEUE, f"{QUEUE}-wal", FILES):
        link_tree(f"{spool}/{name}", f"{aside}/{name}")
    sync_folder(aside)
    return aside
