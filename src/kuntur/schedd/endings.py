"""A compact index of the newest part of the history, by batch and state. It is built when first asked for."""

from __future__ import annotations

import asyncio
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from kuntur.classad import AdText, ClassAd
from kuntur.errors import KunturError
from kuntur.jobs.states import STATES, batch_of, manages_a_dag, state_of
from kuntur.schedd.committer import Committer
from kuntur.schedd.model import Job
from kuntur.schedd.store import HistoryRow

MOST_JOBS = 200_000
MOST_BATCHES = 20_000
MOST_LEAVING = 2000
PAGE = 250
_ENDING = ("JobStatus", "ExitCode", "ExitBySignal", "JobSuccessExitCode")


@dataclass(slots=True)
class Ended:
    """The jobs of one batch that have left the queue."""

    owner: str
    counts: Counter[str] = field(default_factory=Counter)
    own_row: int = 0  # of a job of the batch's own cluster, from which the batch can be described
    last_at: int = 0


class Endings:
    def __init__(self, committer: Committer) -> None:
        self.batches: dict[int, Ended] = {}  # the one that ended a job last comes last
        self.leaving: dict[tuple[int, int], Job] = {}  # out of the queue, and not yet counted here
        self._committer = committer
        self._lock = asyncio.Lock()
        self._newest: int | None = None
        self._numbers, self._batch_ids, self._states = array("q"), array("q"), bytearray()

    def on_leaving(self, job: Job) -> None:
        if len(self.leaving) < MOST_LEAVING:  # nobody may ever ask again
            self.leaving[job.cluster.id, job.proc] = job

    async def catch_up(self) -> None:
        committer = self._committer
        async with self._lock:
            committed = list(self.leaving)
            with suppress(KunturError):
                await committer.flush()  # a job that has just left the queue must be found
            if self._newest is None:
                rows, _ = await committer.read(committer.store.history_page, {}, None, False, 1)
                self._newest = rows[0].number - MOST_JOBS if rows else 0
            while True:
                rows, shared = await committer.read(
                    committer.store.history_page, {}, self._newest, True, PAGE
                )
                self._take_in(rows, shared)
                if len(rows) < PAGE:
                    break
            for key in committed:  # a short history may have dropped them already
                self.leaving.pop(key, None)
            self._trim()

    def numbers(self, batch: int | None, owner: str, state: str, before: int | None) -> Iterator[int]:
        """Of the rows that fit, newest first. It is used up before the next `catch_up`."""
        fitting = {
            number
            for number, ended in self.batches.items()
            if batch in (None, number) and owner in ("", ended.owner) and (not state or ended.counts[state])
        }
        code = STATES.index(state) if state else None
        if fitting:
            rows = zip(
                reversed(self._numbers), reversed(self._batch_ids), reversed(self._states), strict=True
            )
            for number, its_batch, its_state in rows:
                if its_batch in fitting and code in (None, its_state) and (before is None or number < before):
                    yield number

    async def ads(self, numbers: list[int]) -> dict[int, ClassAd]:
        """Rows that the history has dropped meanwhile are left out."""
        page = self._committer.store.history_page

        def read() -> dict[int, ClassAd]:
            pages = (page({"number": number}, None, True, 1) for number in numbers)
            return {
                r.number: ClassAd(r.ad, ClassAd(shared[r.cluster])) for rows, shared in pages for r in rows
            }

        return await self._committer.read(read) if numbers else {}

    def _take_in(self, rows: list[HistoryRow], shared: dict[int, AdText]) -> None:
        clusters = {cluster: ClassAd(texts) for cluster, texts in shared.items()}
        places = {cluster: (batch_of(ad, cluster), manages_a_dag(ad)) for cluster, ad in clusters.items()}
        states: dict[tuple[object, ...], str] = {}  # most jobs end alike, and evaluating each would be slow
        for row in rows:
            batch, is_manager = places[row.cluster]
            if (state := states.get(key := (row.cluster, *map(row.ad.get, _ENDING)))) is None:
                state = states[key] = state_of(ClassAd(row.ad, clusters[row.cluster]))
            earlier = self.batches.pop(batch, None)
            ended = self.batches[batch] = earlier or Ended(row.owner)
            self.leaving.pop((row.cluster, row.proc), None)
            if not is_manager:
                ended.counts[state] += 1
            if batch == row.cluster:
                ended.own_row = row.number
            if (when := row.ad.get("EnteredCurrentStatus", "")).isdecimal() and len(when) < 20:
                ended.last_at = int(when)
            self._numbers.append(row.number)
            self._batch_ids.append(batch)
            self._states.append(STATES.index(state))
            self._newest = row.number

    def _trim(self) -> None:
        if len(self._numbers) > MOST_JOBS * 1.1:
            for column in (self._numbers, self._batch_ids, self._states):
                del column[:-MOST_JOBS]
        for batch in list(self.batches)[:-MOST_BATCHES]:
            del self.batches[batch]
