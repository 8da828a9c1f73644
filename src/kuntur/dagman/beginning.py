"""Whether a DAGMan that starts begins a run, or carries on with the one in the nodes log."""

from __future__ import annotations

import os
import time

from kuntur.dagman import notes, rescue
from kuntur.dagman.files import remove_file
from kuntur.errors import KunturError
from kuntur.eventlog import LogReader, append_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kuntur.config import Config
    from kuntur.dagman.files import Files
    from kuntur.dagman.lock import Lock
    from kuntur.dagman.options import Options


def earlier_start(files: Files, lock: Lock, job: str, options: Options) -> notes.Start | None:
    """That of the run to carry on with: this job's own, even if it has ended, or one left unfinished."""
    first = None
    for start in _starts(files.nodes_log):
        first = first or start
        if start.job == job:
            return start
    if lock.holder == job:
        raise KunturError(
            "this run's nodes log is gone, so nothing tells which nodes have run",
            file=files.nodes_log,
            remedy="Put it back. To start afresh, remove the DAG with condor_rm and submit it with -force.",
        )
    return first if lock.holder or options.recovers else None


def new_start(files: Files, options: Options, config: Config) -> notes.Start:
    rescue_in = rescue.to_read(files.rescue_stem, options, config)
    if options.rescue_number:
        rescue.retire(files.rescue_stem, after=options.rescue_number)
    return notes.Start(os.urandom(8).hex(), "", rescue_in, rescue.to_write(files.rescue_stem, config))


def enter(start: notes.Start, files: Files, lock: Lock, job: str) -> None:
    """Make the run this job's. Nothing may be submitted before."""
    if not start.job:
        remove_file(files.nodes_log)
    if start.job != job:
        start.job = job
        append_events(files.nodes_log, [notes.format_start(start, time.time())])
    lock.mark(job)


def _starts(path: str) -> Iterator[notes.Start]:
    reader = LogReader(path)
    while entries := reader.read():
        yield from filter(None, map(notes.read_start, entries))
