"""Gathering what is known about a job, for the answer of `kuntur why`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from typing import Any

from kuntur.classad import ClassAd, quote
from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.insight import overuse
from kuntur.insight.abroad import Abroad
from kuntur.insight.ads import job_id, needs_a_slot
from kuntur.insight.explanation import Situation, explain, explain_unborn
from kuntur.insight.mismatch import count
from kuntur.insight.output import end_of_file
from kuntur.insight.workflow_explanation import WorkflowExplanation
from kuntur.jobs.codes import Status
from kuntur.jobs.privacy import public_job
from kuntur.jobs.states import has_failed, manages_a_dag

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


class Inquiry:
    def __init__(self, config: Config, schedd: Schedd, pool: str | None = None) -> None:
        self._config = config
        self._pool = pool
        self._schedd = schedd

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
        untold = [] if "." in wanted else self._untold(int(wanted), sum(number for _, number in kinds))
        if untold:
            yield untold
        elif not kinds:
            raise KunturError(
                f"job {wanted} is in neither the queue nor the history",
                remedy="List the ids with condor_q -nobatch, or with condor_history.",
            )

    def _find(self, wanted: str, projection: tuple[str, ...]) -> Iterator[ClassAd]:
        """The queue comes first, so a job that leaves it meanwhile is found in the history."""
        yield from self._schedd.jobs(ids=[wanted], projection=projection)
        yield from self._schedd.history(ids=[wanted], projection=projection)

    def _kinds(self, wanted: str) -> list[tuple[tuple[int, int], int]]:
        """The first job of each kind, with the number of that kind. Those that went wrong come first."""
        projection = ("ExitBySignal", "OutputsLeftBehind", *overuse.ATTRIBUTES, *_KIND)
        jobs = {job_id(ad): ad for ad in self._find(wanted, projection)}
        kinds: dict[tuple[object, ...], list[tuple[int, int]]] = {}
        for each, ad in sorted(jobs.items()):
            ended_well = ad.get_int("JobStatus") == Status.COMPLETED and not has_failed(ad)
            relevant = _KIND if ad.get_int("JobStatus") == Status.IDLE else _KIND[:4]
            kind = (ended_well, not ad.get_str("OutputsLeftBehind", ""), any(overuse.describe([ad])))
            kinds.setdefault((*kind, *(ad.get_int(name, None) for name in relevant)), []).append(each)
        return [(ids[0], len(ids)) for _, ids in sorted(kinds.items(), key=lambda entry: bool(entry[0][0]))]

    def _untold(self, cluster: int, told: int) -> list[str]:
        """For a cluster some of whose jobs are not made yet, or have left the history."""
        for row in self._schedd.counts([cluster]):
            if told < row["size"]:
                counts = ", ".join(f"{number:,} {state}" for state, number in row["counts"].items() if number)
                return [
                    f"In all, cluster {cluster} has {count(row['size'], 'job')}: {counts or 'none counted'}."
                ]
        return []

    def _unborn(self, job: ClassAd) -> list[str]:
        cluster, proc = job_id(job)
        unborn = sum(row["unmade_idle"] + row["unmade_held"] for row in self._schedd.counts([cluster]))
        return explain_unborn(f"{cluster}.{proc}", job, unborn)

    def dag_job(self, file: str) -> str:
        """The id of the latest DAGMan job that was submitted for this file."""
        same = f"JobUniverse == 7 && UserLog =?= {quote(os.path.abspath(file) + '.dagman.log')}"
        for search in (self._schedd.jobs, self._schedd.history):
            for ad in search(constraint=same, projection=["ClusterId"], limit=1):
                return str(ad.get_int("ClusterId"))
        cause = "no run of this DAG is in the queue or the history"
        raise KunturError(cause, file=file, remedy="kuntur check looks for mistakes in it.")

    def explain(self, job: ClassAd) -> list[str]:
        if job.get_int("JobStatus") == Status.IDLE and not job.get_bool("JobMaterialized", True):
            return self._unborn(job)
        if manages_a_dag(job):
            return list(WorkflowExplanation(self._schedd, self._explain_job, _stderr).explain(job))
        return self._explain_job(job)

    def _explain_job(self, job: ClassAd) -> list[str]:
        situation = Situation(job.get_int("ServerTime", int(time.time())), stderr=_stderr(job))
        abroad = Abroad(self._config, self._schedd, self._pool, _explain_there)
        if whereabouts := abroad.follow(job):
            return [explain(job, situation)[0], *whereabouts]
        prospects: list[str] = []
        if job.get_int("JobStatus") == Status.IDLE and needs_a_slot(job):
            prospects += abroad.prospects(job)
            if self._config.get("FACTORY_SITES") and not self._pool:
                from kuntur.insight.sites import prospects_at_sites

                prospects += prospects_at_sites(self._config, job)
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
        elif job.get_int("JobStatus") == Status.IDLE:
            alike = f"JobStatus == {Status.RUNNING:d} && JobUniverse == {job.get_int('JobUniverse', 0)}"
            running = self._schedd.jobs(constraint=alike, projection=["Owner"])
            situation = situation._replace(local_jobs=list(running))
        else:
            situation = situation._replace(slots=overuse.slot_sizes([job], self._config, self._pool))
        return explain(job, situation) + prospects

    def _priorities_ahead(self, job: ClassAd) -> list[int]:
        """The JobPrio of each idle job of the same owner that gets a slot before this one."""
        (cluster, proc), priority = job_id(job), job.get_int("JobPrio", 0)
        earlier = f"ClusterId < {cluster} || (ClusterId == {cluster} && ProcId < {proc})"
        ahead = f"JobStatus == 1 && (JobPrio > {priority} || (JobPrio == {priority} && ({earlier})))"
        wanted = ["JobPrio", "JobUniverse"]
        ads = self._schedd.jobs(owners=[job.get_str("Owner", "")], constraint=ahead, projection=wanted)
        return [ad.get_int("JobPrio", 0) for ad in ads if needs_a_slot(ad)]

    def _standing(self, collector: Collector, job: ClassAd) -> Any:
        owner, _, domain = job.get_str("User", "").partition("@")
        return collector.relay(
            "NEGOTIATOR",
            "",
            "explain",
            submitter=f"{job.get_str('AccountingGroup', owner)}@{domain}",
            schedd=self._schedd.ping()["name"],
            job=job_id(job),
            ad=public_job(job).texts(),
        )


def _explain_there(config: Config, schedd: Schedd, pool: str | None, job: ClassAd) -> list[str]:
    return Inquiry(config, schedd, pool).explain(job)


def _stderr(job: ClassAd) -> str:
    """What the machine reported with a failure or, for a job of one's own, the end of the file."""
    if tail := job.get_str("StderrTail", ""):
        return tail
    try:
        return end_of_file(job, "Err", STDERR_BYTES).decode(errors="replace") if has_failed(job) else ""
    except KunturError:
        return ""
