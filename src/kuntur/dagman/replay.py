"""Each node's state in a run, worked out from outside as a restarted DAGMan would. Nothing is written."""

from __future__ import annotations

import os

from kuntur.dagman import notes, rescue
from kuntur.dagman.files import Files
from kuntur.dagman.jobs import Jobs
from kuntur.dagman.ledger import Ledger
from kuntur.dagman.options import Options
from kuntur.dagman.reader import read_dag
from kuntur.errors import KunturError
from kuntur.eventlog import LogReader
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad import ClassAd


def replay(job: ClassAd) -> Ledger:
    """`job` is the whole ad of a DAGMan job. Raises KunturError if the files no longer tell of its run."""
    folder, files = job.get_str("Iwd", "/"), job.evaluate("DAG_Files")
    if not isinstance(files, list | tuple) or not files:
        raise KunturError("this DAG has not started")
    options = Options([str(file) for file in files])
    reader = LogReader(os.path.join(folder, Files(options).nodes_log))
    entries = reader.read()
    if not entries or not (start := notes.read_start(entries[0])):
        raise KunturError("this does not hold the DAG's run", file=reader.path)
    use_dag_dir = job.get_bool("DAG_UseDagDir", False)
    dag = read_dag(
        options.files, use_dag_dir=use_dag_dir, read=lambda path: read_text(os.path.join(folder, path))
    )
    if start.rescue_in:
        rescue.apply(rescue.current_name(os.path.join(folder, start.rescue_in), reader.path), dag)
    ledger = Ledger(dag, always_run_post=job.get_bool("DAG_AlwaysRunPost", False))
    jobs, managers = Jobs(ledger, f"{job.get_int('ClusterId')}.{job.get_int('ProcId')}"), set()
    while entries:
        for entry in entries:
            jobs.on_entry(entry)
        managers |= {each.job for each in map(notes.read_start, entries) if each}
        ledger.lines.clear()
        entries = reader.read()
    if job.get_str("GlobalJobId") not in managers:
        raise KunturError("a later run of the DAG has replaced this log", file=reader.path)
    return ledger
