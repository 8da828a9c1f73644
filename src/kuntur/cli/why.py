"""kuntur why"""

from __future__ import annotations

from itertools import chain

from kuntur.classad import ClassAd
from kuntur.cli.command import Arguments
from kuntur.cli.selection import PLACE_USAGE, Place, as_job_id, query_config
from kuntur.cli.views.output import printable
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.dagman.recognition import is_dag
from kuntur.errors import KunturError
from kuntur.insight.inquiry import Inquiry

USAGE = f"""
Usage: kuntur why [FLAG]... (CLUSTER.PROC | CLUSTER | DAG_FILE)...

Say why a job waits, or why it was held, was removed or failed, and which command would help.
For a cluster, one job is explained for each way in which its jobs have fared.
For a DAG, it tells how far it has got, which nodes failed or are stuck, and how to go on.

{PLACE_USAGE}
"""


def run(arguments: Arguments) -> int:
    place, wanted = Place(), []
    while arguments.advance():
        if not arguments.is_flag and (job := as_job_id(arguments.word)):
            wanted.append(job)
        elif not arguments.is_flag and is_dag(arguments.word):
            wanted.append(arguments.word)
        elif not place.take(arguments):
            raise arguments.unknown()
    if not wanted:
        raise KunturError(
            "name the job to explain", remedy="For example: kuntur why 12.0. condor_q lists the ids."
        )
    config = query_config()
    inquiry = Inquiry(config, place.schedd(config), place.pool)
    wanted = [as_job_id(each) or inquiry.dag_job(each) for each in wanted]
    for number, lines in enumerate(chain.from_iterable(map(inquiry.about, wanted))):
        print("\n" * bool(number) + "\n".join(map(printable, lines)))
    return 0


def explain_job(config: Config, job: ClassAd) -> list[str]:
    """The lines that `kuntur why` prints for the job with this whole ad."""
    return [printable(line) for line in Inquiry(config, Schedd(config)).explain(job)]
