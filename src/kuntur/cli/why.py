"""kuntur why: gather what is known about a job, and print the explanation."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kuntur.classad import ClassAd
from kuntur.cli.analysis.explanation import Situation, explain, explain_unborn, has_failed, path_of
from kuntur.cli.analysis.mismatch import count
from kuntur.cli.command import Arguments
from kuntur.cli.selection import MAX_ID, PLACE_USAGE, Place, as_job_id, login, query_config
from kuntur.cli.views.jobs import needs_a_slot, status
from kuntur.cli.views.output import printable
from kuntur.cli.views.table import job_id
from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status

USAGE = f"""
Usage: kuntur why [FLAG]... (CLUSTER.PROC | CLUSTER)...

Say why a job waits, or why it was held, was removed or failed, and which command would help.
For a cluster, one job is explained for each way in which its jobs have fared.

{PLACE_USAGE}
"""
MOST_KINDS = 8
STDERR_BYTES = 2048
_KIND = (
    "JobStatus",
    "HoldReasonCode",
    "ExitCode",
    "ExitSignal",
    "RequestCpus",
    "RequestMemory",
    "RequestDisk",
)


def run(arguments: Arguments) -> int:
    place, wanted = Place(), []
    while arguments.advance():
        if not arguments.is_flag and (job := as_job_id(arguments.word)):
            wanted.append(job)
        elif not place.take(arguments):
            raise arguments.unknown()
    if not wanted:
        raise KunturError(
            "name the job to explain", remedy="For example: kuntur why 12.0. condor_q lists the ids."
        )
    config = query_config()
    inquiry = Inquiry(config, place)
    for number, lines in enumerate(chain.from_iterable(map(inquiry.about, wanted))):
        print("\n" * bool(number) + "\n".join(map(printable, lines)))
    return 0


def explain_job(config: Config, job: ClassAd) -> list[str]:
    """The lines that `kuntur why` prints for the job with this whole ad."""
    return [printable(line) for line in Inquiry(config, Place()).explain(job)]


class Inquiry:
    def __init__(self, config: Config, place: Place) -> None:
        self._config = config
        self._pool = place.pool
        self._schedd: Schedd = place.schedd(config)

    def about(self, wanted: str) -> Iterator[list[str]]:
        """A paragraph for each kind of job under that id."""
        kinds = self._kinds(wanted)
        for (cluster, proc), number in kinds[:MOST_KINDS]:
            for job in self._find(f"{cluster}.{proc}", ()):
                alike = [f"The same state holds for {count(number - 1, 'more job')} of the cluster."]
                yield self.explain(job) + alike * (number > 1)
                break
        if len(kinds) > MOST_KINDS:
            yield [
                f"{count(sum(number for _, number in kinds[MOST_KINDS:]), 'more job')} fared in other ways."
            ]
        if not kinds:
            yield self._unborn(wanted)

    def _find(self, wanted: str, projection: tuple[str, ...]) -> Iterator[ClassAd]:
        """The queue comes first, so a job that leaves it meanwhile is found in the history."""
        yield from self._schedd.jobs(ids=[wanted], projection=projection)
        yield from self._schedd.history(ids=[wanted], projection=projection)

    def _kinds(self, wanted: str) -> list[tuple[tuple[int, int], int]]:
        """The first job of each kind, with the number of that kind. Those that went wrong come first."""
        jobs = {job_id(ad): ad for ad in self._find(wanted, ("ClusterId", "ProcId", "ExitBySignal", *_KIND))}
        kinds: dict[tuple[object, ...], list[tuple[int, int]]] = {}
        for each, ad in sorted(jobs.items()):
            ended_well = status(ad) == Status.COMPLETED and not has_failed(ad)
            relevant = _KIND if status(ad) == Status.IDLE else _KIND[:4]
            kinds.setdefault((ended_well, *(ad.get_int(name, None) for name in relevant)), []).append(each)
        return [(ids[0], len(ids)) for _, ids in sorted(kinds.items(), key=lambda entry: bool(entry[0][0]))]

    def _unborn(self, wanted: str) -> list[str]:
        cluster_id, _, proc = wanted.partition(".")
        projection = ("ClusterId", "TotalSubmitProcs", "JobMaterializeMaxIdle", "JobMaterializeLimit")
        for cluster in self._schedd.summary(ids=[cluster_id], projection=projection)["clusters"]:
            ad = ClassAd(cluster["ad"])
            if cluster["unborn"] and cluster["last"] < int(proc or 0) < ad.get_int(
                "TotalSubmitProcs", MAX_ID
            ):
                return explain_unborn(wanted, ad, cluster["unborn"])
        raise KunturError(
            f"job {wanted} is in neither the queue nor the history",
            remedy="List the ids with condor_q -nobatch, or with condor_history.",
        )

    def explain(self, job: ClassAd) -> list[str]:
        situation = Situation(job.get_int("ServerTime", int(time.time())), stderr=_stderr(job))
        if status(job) == Status.IDLE and needs_a_slot(job):
            ahead = self._priorities_ahead(job)
            situation = situation._replace(
                own_jobs_ahead=len(ahead), priority_to_lead=max(ahead, default=0) + 1
            )
            try:
                collector = Collector(self._config, self._pool)
                situation = situation._replace(slots=[ClassAd(ad) for ad in collector.ads("Machine")])
                situation = situation._replace(standing=self._standing(collector, job))
            except KunturError as error:
                situation = situation._replace(unreachable=f"No match can be made: {error.cause}.")
        return explain(job, situation)

    def _priorities_ahead(self, job: ClassAd) -> list[int]:
        """The JobPrio of each idle job of the same owner that comes before this one."""
        (cluster, proc), priority = job_id(job), job.get_int("JobPrio", 0)
        earlier = f"ClusterId < {cluster} || (ClusterId == {cluster} && ProcId < {proc})"
        ahead = f"JobStatus == 1 && (JobPrio > {priority} || (JobPrio == {priority} && ({earlier})))"
        ads = self._schedd.jobs(owners=[job.get_str("Owner", "")], constraint=ahead, projection=["JobPrio"])
        return [ad.get_int("JobPrio", 0) for ad in ads]

    def _standing(self, collector: Collector, job: ClassAd) -> Any:
        owner, _, domain = job.get_str("User", "").partition("@")
        return collector.relay(
            "NEGOTIATOR",
            "",
            "explain",
            submitter=f"{job.get_str('AccountingGroup', owner)}@{domain}",
            schedd=self._schedd.ping()["name"],
            job=job_id(job),
            ad=job.texts(),
        )


def _stderr(job: ClassAd) -> str:
    """What the machine reported with a failure or, for a job of one's own, the end of the file."""
    if tail := job.get_str("StderrTail", ""):
        return tail
    path = path_of(job, "Err")
    if not (has_failed(job) and job.get_str("Owner", "") == login() and os.path.isfile(path)):
        return ""
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - STDERR_BYTES, 0))
            return file.read(STDERR_BYTES).decode(errors="replace")
    except OSError:
        return ""
