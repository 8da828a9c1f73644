"""Whether a DAGMan that starts begins a run, or carries on with the one in the nodes log."""

from __future__ import annotations

import os
import time

from kuntur.classad import quote
from kuntur.dagman import notes, rescue
from kuntur.dagman.files import remove_file, replace_file
from kuntur.errors import KunturError
from kuntur.eventlog import LogReader, append_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kuntur.client.schedd import Schedd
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


def close_if_removed(start: notes.Start, files: Files, job: str, schedd: Schedd) -> bool:
    """A DAGMan `job` that is removed while it is not running leaves no rescue file, so this writes it."""
    from kuntur.dagman.replay import replay

    if job.count("#") < 2:
        return False  # it was run by hand
    ids, removed = [job.split("#")[-2]], f"JobStatus == 3 && GlobalJobId == {quote(job)}"
    found = [*schedd.jobs(ids=ids, constraint=removed), *schedd.history(ids=ids, constraint=removed)]
    if not found:
        return False
    try:
        ledger = replay(found[0])
    except KunturError:
        return False  # carrying on loses nothing
    left = f"DAGManNodesLog =?= {quote(os.path.realpath(files.nodes_log))}"
    schedd.act("remove", constraint=left, reason="its DAG was removed")
    if start.rescue_out:
        replace_file(start.rescue_out, rescue.text(ledger), durably=True)
    return True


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
