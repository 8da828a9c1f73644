"""Answering condor_q and condor_history. The replies are described in kuntur.client.schedd."""

from __future__ import annotations

import sys
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from typing import Any

from kuntur.classad import AdText, ClassAd, is_true, parse, references, unparse
from kuntur.daemon.pacing import Pacer
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode, Status, Universe
from kuntur.jobs.states import state_of
from kuntur.schedd.committer import Committer
from kuntur.schedd.factories import Factories, is_stalled
from kuntur.schedd.model import Cluster, Counts, Job, no_counts
from kuntur.schedd.queue import Queue
from kuntur.schedd.selection import Selection, SelectionRequest
from kuntur.schedd.unmade import Unmade
from kuntur.schedd.viewer import Viewer
from kuntur.wire.access import Caller

JOBS_PER_STEP = 200
HISTORY_PAGE = 200
ALWAYS_SENT = ("ClusterId", "ProcId")
OF_FACTORY = (
    *("ClusterId", "Owner", "User", "QDate", "Cmd", "JobBatchName"),
    *("TotalSubmitProcs", "JobMaterializeLimit", "JobMaterializeMaxIdle"),
)


class SummaryRequest(SelectionRequest, frozen=True):
    projection: list[str] = []


class JobsRequest(SummaryRequest, frozen=True):
    limit: int | None = None
    unsuccessful: bool = False  # leave out those that have succeeded

    def wants(self, job: ClassAd) -> bool:
        return not self.unsuccessful or state_of(job) != "succeeded"


class QueueRequest(JobsRequest, frozen=True):
    committed: bool = False  # the reply ends only when no crash can take back what it showed


class HistoryRequest(JobsRequest, frozen=True):
    forwards: bool = False
    since: str = ""


class _Part:
    """Jobs on their way to a caller, with what a cluster's jobs share sent once."""

    def __init__(self, viewer: Viewer, projection: list[str], extra: AdText) -> None:
        self._view = viewer.view
        self._projection = projection and [*projection, *ALWAYS_SENT]
        self._extra = extra
        self._shared: dict[str, AdText] = {}
        self._wanted: dict[int, set[str]] = {}
        self.jobs: list[tuple[str, AdText]] = []

    def add(self, cluster: int, ad: ClassAd) -> None:
        ad = self._view(ad)
        assert ad.parent is not None
        key = str(cluster)
        if not self._projection:
            if key not in self._shared:
                self._shared[key] = ad.parent.texts() | self._extra
            self.jobs.append((key, ad.texts(inherited=False)))
            return
        if (wanted := self._wanted.get(cluster)) is None:
            wanted = self._wanted[cluster] = references(ad.parent, self._projection).own
            self._shared[key] = _only(ad.parent.texts(), wanted) | self._extra
        own = {name.spelling: text for name, text in ad.own.items() if name in wanted}
        if not all(map(_is_plain, own.values())):
            own = _only(ad.texts(), references(ad, self._projection).own)
        self.jobs.append((key, own))

    def take(self) -> dict[str, object]:
        part: dict[str, object] = {"shared": self._shared, "jobs": self.jobs}
        self._shared, self._wanted, self.jobs = {}, {}, []
        return part


def _only(texts: AdText, wanted: set[str]) -> AdText:
    return {name: text for name, text in texts.items() if name.lower() in wanted}


def _is_plain(text: str) -> bool:
    """Whether it is a number or one string, and so refers to nothing."""
    return text.replace(".", "").isdecimal() or (text[0] == text[-1] == '"' and text.count('"') == 2)


async def jobs(
    queue: Queue, factories: Factories, committer: Committer, viewer: Viewer, request: QueueRequest
) -> AsyncGenerator[object, None]:
    async with aclosing(_queued(queue, factories, viewer, request)) as parts:
        async for part in parts:
            yield part
    if request.committed:
        await committer.flush()


async def _queued(
    queue: Queue, factories: Factories, viewer: Viewer, request: JobsRequest
) -> AsyncGenerator[object, None]:
    selection, pacer = Selection(request, viewer), Pacer()
    part = _Part(viewer, request.projection, {"ServerTime": str(int(time.time()))})
    left = request.limit if request.limit is not None and request.limit >= 0 else sys.maxsize
    for cluster in selection.clusters(queue):
        for chosen in _walk(cluster, selection, factories):
            found = [job for job in chosen if request.wants(job.ad)] if request.unsuccessful else chosen
            for job in found[:left]:
                part.add(cluster.id, job.ad)
            if (left := left - len(found)) <= 0:
                yield part.take()
                return
            if len(part.jobs) >= JOBS_PER_STEP:
                yield part.take()
            await pacer.breathe()
    yield part.take()


def _walk(cluster: Cluster, selection: Selection, factories: Factories) -> Iterator[list[Job]]:
    """The selected jobs that are made, and the unmade ones that are named by their own ids."""
    if not cluster.unmade or selection.covers(cluster.id, cluster.owner):
        yield from selection.walk(cluster, JOBS_PER_STEP)
        return
    for proc in sorted(selection.procs.get(cluster.id, ())):
        job = cluster.jobs.get(proc) or factories.preview(cluster, proc)
        yield [job] if job and selection.accepts(job.ad) else []


async def summary(
    queue: Queue, factories: Factories, caller: Caller, viewer: Viewer, request: SummaryRequest
) -> dict[str, Any]:
    """As in HTCondor, the totals leave out the scheduler universe, where workflows' own jobs run."""
    selection, pacer = Selection(request, viewer), Pacer()
    everyone, mine, selected, clusters = no_counts(), no_counts(), no_counts(), []
    unmade_counts, factory_ads = no_counts(), []
    for cluster in queue.clusters.values():
        if _is_counted(cluster):
            _add(everyone, cluster.counts)
            if cluster.owner == caller.user:
                _add(mine, cluster.counts)
    for cluster in selection.clusters(queue):
        counts, ends = await _count(cluster, selection, factories, pacer)
        if _is_counted(cluster):
            _add(selected, counts)
        if (unmade := cluster.unmade) and selection.covers(cluster.id, cluster.owner):
            unmade_counts[Status.HELD] += unmade.held
            unmade_counts[Status.IDLE] += unmade.size - unmade.held
            if request.projection:
                factory_ads.append(_factory_ad(cluster, unmade, viewer))
            if not ends and selection.constraint is None:  # or else nothing would show the cluster
                procs = unmade.ranges[0].start, unmade.ranges[-1].stop - 1
                ends = [Job(cluster, proc, cluster.as_a_whole().ad) for proc in procs]
        if ends and request.projection:
            seen = viewer.view(ends[0].ad)
            ad = _only(seen.texts(), references(seen, [*request.projection, *ALWAYS_SENT]).own)
            unborn = unmade.size if unmade else 0
            first, last = ends[0].proc, ends[-1].proc
            clusters.append(
                {"id": cluster.id, "counts": counts, "first": first, "last": last, "unborn": unborn, "ad": ad}
            )
        await pacer.breathe()
    totals = {"all": everyone, "mine": mine, "selected": selected, "unmade": unmade_counts}
    return {"user": caller.user, **totals, "clusters": clusters, "factories": factory_ads}


def _factory_ad(cluster: Cluster, unmade: Unmade, viewer: Viewer) -> AdText:
    """Of a cluster that has jobs yet to be made."""
    ad, counts = viewer.view(cluster.as_a_whole().ad), cluster.counts
    is_paused = unmade.held == unmade.size and ad.get_int("HoldReasonCode") == HoldCode.USER_REQUEST
    return _only(ad.texts(), references(ad, OF_FACTORY).own) | {
        "JobMaterializeNextProcId": str(unmade.next_to_make().start),
        "JobMaterializePaused": str(int(is_paused)),
        "JobsUnmaterialized": str(unmade.size),
        "JobsUnmaterializedHeld": str(unmade.held),
        "JobMaterializeStalled": unparse(is_stalled(cluster)),
        "JobsPresent": str(len(cluster.jobs)),
        "JobsRunning": str(counts[Status.RUNNING] + counts[Status.SUSPENDED]),
        "JobsIdle": str(counts[Status.IDLE]),
        "JobsHeld": str(counts[Status.HELD]),
    }


async def _count(
    cluster: Cluster, selection: Selection, factories: Factories, pacer: Pacer
) -> tuple[Counts, list[Job]]:
    """The cluster's selected jobs by status, and the first and last of them."""
    if selection.constraint is None and selection.covers(cluster.id, cluster.owner):
        present = cluster.in_order()
        return list(cluster.counts), [
            next(iter(present)),
            next(reversed(cluster.jobs.values())),
        ] if present else []
    counts = no_counts()
    ends: list[Job] = []
    for found in _walk(cluster, selection, factories):
        for job in found:
            counts[job.status] += 1
        if found:
            ends = [ends[0] if ends else found[0], found[-1]]
        await pacer.breathe()
    return counts, ends


def _is_counted(cluster: Cluster) -> bool:
    return cluster.ad.get_int("JobUniverse") != Universe.SCHEDULER


def _add(total: Counts, counts: Counts) -> None:
    for status, count in enumerate(counts):
        total[status] += count


async def history(
    committer: Committer, viewer: Viewer, request: HistoryRequest
) -> AsyncGenerator[object, None]:
    selection, part = Selection(request, viewer), _Part(viewer, request.projection, {})
    since = parse(request.since) if request.since else None
    where = {} if since else _indexed_columns(selection)
    left = request.limit if request.limit is not None and request.limit >= 0 else float("inf")
    with suppress(KunturError):
        await committer.flush()  # a job that has just left the queue must be found
    beyond, pacer = None, Pacer()
    while left:
        rows, shared = await committer.read(
            committer.store.history_page, where, beyond, request.forwards, HISTORY_PAGE
        )
        parents = {cluster: ClassAd(texts) for cluster, texts in shared.items()}
        for row in rows:
            ad = ClassAd(row.ad, parents[row.cluster])
            if not left or (since and is_true(since.evaluate(viewer.view(ad)))):
                left = 0
                break
            is_named = selection.covers(row.cluster, row.owner) or row.proc in selection.procs.get(
                row.cluster, ()
            )
            if is_named and selection.accepts(ad) and request.wants(ad):
                part.add(row.cluster, ad)
                left -= 1
            await pacer.breathe()
        yield part.take()
        if len(rows) < HISTORY_PAGE:
            return
        beyond = rows[-1].number


def _indexed_columns(selection: Selection) -> dict[str, int | str]:
    """What all the selected rows have in common, as far as an index can use it."""
    clusters = selection.whole | selection.procs.keys()
    if len(selection.owners) == 1 and not clusters:
        return {"owner": min(selection.owners)}
    if selection.owners or len(clusters) != 1:
        return {}
    (cluster,) = clusters
    procs = selection.procs.get(cluster, set())
    return (
        {"cluster": cluster}
        if selection.whole or len(procs) > 1
        else {"cluster": cluster, "proc": min(procs)}
    )
