"""condor_transfer_data: fetch the outputs of jobs that were submitted with -spool."""

from __future__ import annotations

import sys

from kuntur.cli.command import Arguments, command
from kuntur.cli.selection import PLACE_USAGE, Place, Selection, login
from kuntur.cli.version import take_common
from kuntur.config import load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.client.schedd import Schedd

USAGE = f"""
Usage: condor_transfer_data [FLAG]... (CLUSTER | CLUSTER.PROC | USER)... | -all

Copy the outputs of jobs that were submitted with -spool to where their submit files send them.
A completed job keeps its files, and its place in the queue, for ten days or until condor_rm.

  -all                    for all your spooled jobs
  -constraint EXPR        only for the jobs for which EXPR is true
{PLACE_USAGE}
"""


@command(USAGE)
def main(arguments: Arguments) -> int:
    selection, place, everything = Selection(constraints=["StageInFinish > 0"]), Place(), False
    while arguments.advance():
        if arguments.flag("all"):
            everything = True
        elif not (selection.take(arguments) or place.take(arguments) or take_common(arguments)):
            raise arguments.unknown()
    if not (everything or selection.ids or selection.owners or selection.constraints[1:]):
        raise KunturError(
            "You did not specify any jobs", remedy="Give job ids, clusters, users, -constraint EXPR or -all."
        )
    if everything:
        selection.owners.append(login())
    return _fetch(place.schedd(load_config()), selection)


def _fetch(schedd: Schedd, selection: Selection) -> int:
    """One job's failure does not keep the others' files away."""
    from kuntur.cli.spooled_logs import SpooledLogs
    from kuntur.transfer.spooling import Spool

    jobs = list(schedd.jobs(**selection.arguments))
    if not jobs:
        raise KunturError(
            "no such job with spooled files is in the queue",
            remedy="Only -spool leaves any. List such jobs with: condor_q -constraint 'StageInFinish > 0'",
        )
    print("Fetching data files...")
    spool, logs, status = Spool(schedd), SpooledLogs(), 0
    for job in jobs:
        name = f"{job.get_int('ClusterId', 0)}.{job.get_int('ProcId', 0)}"
        try:
            spool.fetch_outputs(name, job)
        except KunturError as error:
            print(f"ERROR: the files of job {name} stay in the spool: {error}", file=sys.stderr)
            status = 1
            continue
        try:
            logs.make_good(job)
        except KunturError as error:
            print(f"ERROR: {error}", file=sys.stderr)
            status = 1
    spool.close()
    return status
