"""Which jobs a request means."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import compress

from kuntur.classad import ClassAd, is_true, parse
from kuntur.classad.sieve import Sieve
from kuntur.errors import KunturError
from kuntur.schedd.model import Cluster, Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.viewer import Viewer
from kuntur.wire.messages.base import Request

MAX_IDS = 1_000_000
FEWEST_TO_SIEVE = 4
_ONE_CLUSTER = re.compile(r"ClusterId (?:==|=\?=|is) ([1-9][0-9]{0,14})", re.IGNORECASE)
_JOB_ID = re.compile(r"([0-9]{1,15})(?:\.([0-9]{1,15})?)?")


class SelectionRequest(Request, frozen=True):
    ids: list[str] = []
    owners: list[str] = []
    constraint: str = ""


def parse_id(text: str) -> tuple[int, int | None]:
    if not (found := _JOB_ID.fullmatch(text)):
        raise KunturError(
            f"{text[:80]!r} is not a job id", remedy="Write a cluster, as in 12, or a job, as in 12.3."
        )
    return int(found[1]), None if found[2] is None else int(found[2])


class Selection:
    def __init__(self, request: SelectionRequest, viewer: Viewer) -> None:
        self.view = viewer.view
        if len(request.ids) + len(request.owners) > MAX_IDS:
            raise KunturError(f"more than {MAX_IDS:,} ids and owners", remedy="Use a constraint.")
        self.owners = {owner.partition("@")[0] for owner in request.owners}
        self.constraint = parse(request.constraint) if request.constraint else None
        if self.constraint and self.constraint.literal is True:
            self.constraint = None
        self.whole: set[int] = set()
        self.procs: dict[int, set[int]] = {}
        for cluster, proc in map(parse_id, request.ids):
            if proc is None:
                self.whole.add(cluster)
            else:
                self.procs.setdefault(cluster, set()).add(proc)
        self.has_ids = bool(request.ids)
        if self.constraint and not (self.has_ids or self.owners):
            # Programs name their jobs this way, and are spared a search of the whole queue or history.
            for clause in self.constraint.conjuncts():
                if found := _ONE_CLUSTER.fullmatch(clause.text):
                    self.whole, self.has_ids = {int(found[1])}, True

    def covers(self, cluster: int, owner: str) -> bool:
        """Whether the ids and owners take in the whole cluster."""
        return not (self.has_ids or self.owners) or cluster in self.whole or owner in self.owners

    def accepts(self, ad: ClassAd) -> bool:
        return self.constraint is None or is_true(self.constraint.evaluate(self.view(ad)))

    def clusters(self, queue: Queue) -> list[Cluster]:
        if self.has_ids and not self.owners:
            return [
                queue.clusters[n] for n in sorted((self.whole | self.procs.keys()) & queue.clusters.keys())
            ]
        chosen = [c for c in queue.clusters.values() if self.covers(c.id, c.owner) or c.id in self.procs]
        return sorted(chosen, key=lambda cluster: cluster.id)

    def candidates(self, cluster: Cluster) -> list[Job]:
        """The cluster's jobs that the ids and owners take in, before the constraint."""
        if self.covers(cluster.id, cluster.owner):
            return list(cluster.in_order())
        return [cluster.jobs[proc] for proc in sorted(self.procs.get(cluster.id, ())) if proc in cluster.jobs]

    def walk(self, cluster: Cluster, step: int) -> Iterator[list[Job]]:
        """The selected jobs among up to `step` candidates. The queue may change between two lists."""
        jobs = self.candidates(cluster)
        if self.constraint is None or len(jobs) < FEWEST_TO_SIEVE:
            step = 1 if self.constraint else step
            for start in range(0, len(jobs), step):
                yield [job for job in jobs[start : start + step] if self.accepts(job.ad) and job.queued]
            return
        shared = self.view(cluster.ad)
        sieve, start = Sieve(self.constraint, shared, None if shared is cluster.ad else self.view), 0
        while batch := jobs[start : start + step]:
            verdicts = sieve.verdicts([job.ad for job in batch])
            start += len(verdicts)
            yield [job for job in compress(batch, verdicts) if job.queued]
