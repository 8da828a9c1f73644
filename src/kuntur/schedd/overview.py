"""The operations behind the web page and `kuntur top`, whose replies stay small however long the queue is.

kuntur.insight reads them. This module is loaded at the first of them.
"""

from __future__ import annotations

import heapq
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from kuntur.classad import AdText, ClassAd, references
from kuntur.daemon.clock import now
from kuntur.daemon.pacing import Pacer
from kuntur.jobs.states import STATE_OF_STATUS, STATES, batch_of, manages_a_dag, state_of
from kuntur.schedd.activity import by_state
from kuntur.schedd.cluster_counts import cluster_counts, queued_by_state
from kuntur.schedd.committer import Committer
from kuntur.schedd.endings import Endings
from kuntur.schedd.model import Cluster, Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.viewer import Viewer

if TYPE_CHECKING:
    from kuntur.schedd.overview_requests import ActivityRequest, BatchesRequest, PageRequest

CLUSTERS_PER_STEP = 1000


class Overview:
    def __init__(self, queue: Queue, committer: Committer) -> None:
        self._queue, self._committer = queue, committer
        self._endings = Endings(committer)
        queue.on_leaving = self._endings.on_leaving
        self._batch_ids: dict[int, int] = {}  # by cluster, whose ad never changes

    async def activity(self, request: ActivityRequest) -> dict[str, Any]:
        moment, queue = now(), self._queue
        samples = queue.activity.series(queue.sample(moment.steady), request.step, request.points)
        return {
            "time": moment.wall,
            "into_step": moment.steady % request.step,
            "samples": [sample and sample[1:] for sample in samples],
            "owners": {owner: by_state(counts) for owner, counts in queue.by_owner.items() if any(counts)},
        }

    async def batches(self, viewer: Viewer, request: BatchesRequest) -> dict[str, Any]:
        """Those in the queue come first, and the newest first among them and among the rest."""
        await self._endings.catch_up()
        queued = await self._queued(request.batch, request.owner)
        ended = self._endings.batches
        over = [
            batch
            for batch, each in ended.items()
            if batch not in queued
            and each.own_row
            and request.batch in (None, batch)
            and request.owner in ("", each.owner)
        ]
        end = request.offset + request.limit
        chosen = [*heapq.nlargest(end, queued), *heapq.nlargest(end, over)][request.offset : end]
        rows, left_behind, pacer = [], {}, Pacer()
        for batch in chosen:
            rows.append(row := self._row(batch, queued.get(batch, []), viewer))
            if live := self._own_ad(batch):
                row["ad"] = _projected(viewer, live, request.projection)
            elif batch in ended and ended[batch].own_row:
                left_behind[ended[batch].own_row] = row
            await pacer.breathe()
        for number, ad in (await self._endings.ads([*left_behind])).items():
            left_behind[number]["ad"] = _projected(viewer, ad, request.projection)
        await self._count_exactly([row for row in rows if not manages_a_dag(ClassAd(row["ad"]))])
        return {"queued": len(queued), "total": len(queued) + len(over), "batches": rows}

    async def job_page(self, viewer: Viewer, request: PageRequest) -> dict[str, Any]:
        """The queue by id, then the history from its newest job. `next` is the last job's place."""
        await self._endings.catch_up()
        found: list[tuple[list[int], ClassAd]] = []
        after, wanted = request.after, request.limit + 1
        if len(after) != 1:
            queued = await self._queued(request.batch, request.owner)
            clusters = sorted(
                (each for members in queued.values() for each in members), key=lambda each: each.id
            )
            jobs = islice(_jobs(clusters, request.state, tuple(after)), wanted)
            found = [([job.cluster.id, job.proc], job.ad) for job in jobs]
        if len(found) < wanted and request.state not in ("idle", "running", "held"):
            before = after[0] if len(after) == 1 else None
            numbers = self._endings.numbers(request.batch, request.owner, request.state, before)
            ads = await self._endings.ads([*islice(numbers, wanted - len(found))])
            found += [([number], ad) for number, ad in ads.items()]
        page, pacer = [], Pacer()
        for _, ad in found[: request.limit]:
            page.append(_projected(viewer, ad, request.projection))
            await pacer.breathe()
        return {"time": time.time(), "jobs": page, "next": found[-2][0] if len(found) == wanted else None}

    async def _queued(self, batch: int | None, owner: str) -> dict[int, list[Cluster]]:
        found: dict[int, list[Cluster]] = {}
        emptied = {
            job.cluster
            for job in self._endings.leaving.values()
            if job.cluster.id not in self._queue.clusters
        }
        clusters, known, pacer = [*self._queue.clusters.values(), *emptied], self._batch_ids, Pacer()
        if len(known) > 2 * len(clusters):
            known.clear()
        for start in range(0, len(clusters), CLUSTERS_PER_STEP):
            for cluster in clusters[start : start + CLUSTERS_PER_STEP]:
                its = known.get(cluster.id) or known.setdefault(cluster.id, batch_of(cluster.ad, cluster.id))
                if (batch is None or batch == its) and (not owner or owner == cluster.owner):
                    found.setdefault(its, []).append(cluster)
            await pacer.breathe()
        return found

    def _row(self, batch: int, clusters: list[Cluster], viewer: Viewer) -> dict[str, Any]:
        ended = self._endings.batches.get(batch)
        counts = Counter(ended.counts if ended else None)
        workers = [each for each in clusters if each.id != batch or not manages_a_dag(each.ad)]
        for cluster in workers:
            counts.update(queued_by_state(cluster))
        ids = {cluster.id for cluster in workers}
        counts.update(
            state_of(job.ad) for (cluster, _), job in self._endings.leaving.items() if cluster in ids
        )
        return {
            "id": batch,
            "queued": bool(clusters),
            "counts": {state: counts[state] for state in STATES},
            "unborn": sum(each.unmade.size for each in workers if each.unmade),
            "ended_at": ended.last_at if ended and not clusters else None,
            # Its nodes may outlive a DAG's own job.
            "ad": _projected(viewer, clusters[0].ad, ["Owner", "QDate", "JobBatchName"]) if clusters else {},
        }

    async def _count_exactly(self, rows: list[dict[str, Any]]) -> None:
        """A batch that is one cluster has counts that do not depend on the history."""
        by_id = {row["id"]: row for row in rows if "ClusterId" in ClassAd(row["ad"]) or not row["queued"]}
        for found in await cluster_counts(self._queue, self._committer, [*by_id]):
            found["counts"]["idle"] -= found["unmade_idle"]
            by_id[found["id"]] |= {"counts": found["counts"], "unborn": found["unmade_idle"]}

    def _own_ad(self, batch: int) -> ClassAd | None:
        if cluster := self._queue.clusters.get(batch):
            return (next(iter(cluster.in_order()), None) or cluster.as_a_whole()).ad
        return next((job.ad for job in self._endings.leaving.values() if job.cluster.id == batch), None)


def _jobs(clusters: list[Cluster], state: str, after: tuple[int, ...]) -> Iterator[Job]:
    wanted = "succeeded" if state == "failed" else state
    statuses = {status for status, its in STATE_OF_STATUS.items() if wanted in ("", its)}
    last_cluster, last_proc = after or (0, 0)
    for cluster in clusters:
        if cluster.id >= last_cluster and any(map(cluster.counts.__getitem__, statuses)):
            beyond = last_proc if cluster.id == last_cluster else -1
            for job in cluster.in_order():
                if job.status in statuses and job.proc > beyond and (not state or state_of(job.ad) == state):
                    yield job


def _projected(viewer: Viewer, ad: ClassAd, names: list[str]) -> AdText:
    seen = viewer.view(ad)
    return {name: text for name in references(seen, names).own if (text := seen.text(name))}
