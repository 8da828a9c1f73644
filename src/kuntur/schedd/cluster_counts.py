"""How all the jobs of some clusters stand, whether or not the history still has them."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Any

from kuntur.daemon.pacing import Pacer
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status
from kuntur.jobs.states import STATES, state_of
from kuntur.schedd.activity import by_state
from kuntur.schedd.committer import Committer
from kuntur.schedd.effects import OutcomeRow
from kuntur.schedd.model import Cluster
from kuntur.schedd.queue import Queue, outcome_row


async def cluster_counts(queue: Queue, committer: Committer, ids: list[int]) -> list[dict[str, Any]]:
    """In order of id. The rows are described in kuntur.client.schedd."""
    rows, gone, pacer = [], [], Pacer()
    for number in set(ids):
        if cluster := queue.clusters.get(number):
            rows.append(_row(outcome_row(cluster), cluster))
        else:
            gone.append(number)
        await pacer.breathe()
    with suppress(KunturError):  # on a full disk, the last ones to leave are unknown for now
        await committer.flush()
    rows += [_row(stored, None) for stored in await committer.read(committer.store.outcomes, gone)]
    return sorted(rows, key=lambda row: row["id"])


def queued_by_state(cluster: Cluster) -> Counter[str]:
    """Its made jobs."""
    counts = Counter(by_state(cluster.counts))
    if cluster.counts[Status.COMPLETED]:
        completed = (job for job in cluster.jobs.values() if job.status == Status.COMPLETED)
        failed = sum(state_of(job.ad) == "failed" for job in completed)
        counts.update(failed=failed, succeeded=-failed)
    return counts


def _row(stored: OutcomeRow, cluster: Cluster | None) -> dict[str, Any]:
    left, unmade = stored.outcomes, cluster and cluster.unmade
    counts = queued_by_state(cluster) if cluster else Counter()
    counts.update(succeeded=left.succeeded, failed=left.failed, removed=left.removed)
    if unmade:
        counts.update(idle=unmade.size - unmade.held, held=unmade.held)
    return {
        "id": stored.cluster,
        "owner": stored.owner,
        "size": stored.size,
        "counts": {state: counts[state] for state in STATES},
        "unmade_idle": unmade.size - unmade.held if unmade else 0,
        "unmade_held": unmade.held if unmade else 0,
        "first_failure": left.first_failure,
    }
