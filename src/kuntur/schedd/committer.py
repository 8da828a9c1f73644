"""Group commit: one transaction at a time, with all that changed while the last was written."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from kuntur.daemon.clock import now
from kuntur.daemon.databases import is_damage
from kuntur.errors import KunturError
from kuntur.schedd.admission import Submission
from kuntur.schedd.core import ScheddCore
from kuntur.schedd.effects import Changes
from kuntur.schedd.history_file import HistoryFile
from kuntur.schedd.store import WHEN_DAMAGED, Store

RETRY_SECONDS = 0.5
MOST_JOBS_TO_SHARE_A_COMMIT = 100
DAMAGED = f"The file is damaged. Stop the schedd. {WHEN_DAMAGED}"
NOTHING_QUEUED = "Nothing was queued. Submit again when there is room."

log = logging.getLogger("kuntur.schedd")
T = TypeVar("T")


class Committer:
    def __init__(
        self,
        store: Store,
        history_file: HistoryFile,
        thread: ThreadPoolExecutor,
        core: ScheddCore,
        turn: Callable[[], None],
    ) -> None:
        self.store, self.history_file = store, history_file
        self._thread, self._core, self._turn = thread, core, turn
        self._loop = asyncio.get_running_loop()
        self._busy = False
        self._problem = ""  # why the last commit failed, until one succeeds
        self._submissions: deque[tuple[Submission, asyncio.Future[None]]] = deque()
        self._waiting: list[asyncio.Future[None]] = []

    @property
    def is_idle(self) -> bool:
        return bool(self._problem) or not (self._busy or self._core.queue.has_changes)

    async def read(self, query: Callable[..., T], *arguments: Any) -> T:
        try:
            return await self._loop.run_in_executor(self._thread, query, *arguments)
        except sqlite3.Error as error:
            remedy = DAMAGED if is_damage(error) else None
            raise KunturError(
                f"cannot read the job queue: {error}", file=self.store.path, remedy=remedy
            ) from error

    def check_writable(self) -> None:
        if self._problem:
            raise self._refusal(self._problem, "Nothing was changed. Try again when there is room.")

    async def flush(self) -> None:
        """Return once every change so far is on disk."""
        if self._problem:
            raise self._unsaved()
        if self._busy or self._core.queue.has_changes:
            self._waiting.append(done := self._loop.create_future())
            self._turn()
            await done

    async def submit(self, submission: Submission) -> None:
        """A submission enters the queue only once it is on disk, so a refusal leaves no trace."""
        self.check_writable()
        self._submissions.append((submission, done := self._loop.create_future()))
        self._turn()
        await done

    async def stage(self, changes: Changes) -> None:
        """Write a submission's jobs so far, so that no single commit keeps the others waiting."""
        self.check_writable()
        ahead, changes.jobs = Changes(jobs=changes.jobs), []
        try:
            await self._loop.run_in_executor(self._thread, self.store.commit_large, ahead)
        except sqlite3.Error as error:
            raise self._refusal(str(error), NOTHING_QUEUED) from error

    async def unstage(self, clusters: list[int]) -> bool:
        """Whether the ids can be used again. What this fails to remove, the next start does."""
        try:
            for cluster in clusters:
                while await self._loop.run_in_executor(self._thread, self.store.unstage_some, cluster):
                    pass
        except sqlite3.Error:
            return False
        return True

    def start_next(self) -> None:
        """Called in every turn."""
        if self._busy:
            return
        if self._submissions:
            group = [self._submissions.popleft()]
            # Large ones go alone: where the disk has no room for one, it may have for the others.
            while self._submissions and _is_small(group[0][0]) and _is_small(self._submissions[0][0]):
                group.append(self._submissions.popleft())
            changes = [submission.changes for submission, _ in group]
            self._write(
                changes, lambda error: self._on_submissions_written(group, error), not _is_small(group[0][0])
            )
            return
        self._commit_changes()

    def _commit_changes(self) -> None:
        waiting, self._waiting = self._waiting, []
        if (changes := self._core.take_changes()) is None:
            _resolve(waiting, None)
        else:
            self._write([changes], lambda error: self._on_changes_written(changes, waiting, error))

    def _write(
        self, group: list[Changes], then: Callable[[sqlite3.Error | None], None], is_large: bool = False
    ) -> None:
        commit = self.store.commit_large if is_large else self.store.commit

        def work() -> None:
            try:
                commit(*group)
                self._loop.call_soon_threadsafe(then, None)
                for changes in group:
                    self.history_file.on_committed(changes)
            except sqlite3.Error as error:
                self._loop.call_soon_threadsafe(then, error)
            except Exception as bug:
                self._loop.call_soon_threadsafe(_raise, bug)

        self._busy = True
        self._thread.submit(work)

    def _on_submissions_written(
        self, group: list[tuple[Submission, asyncio.Future[None]]], error: Exception | None
    ) -> None:
        self._busy = False
        if error is None:
            for submission, _ in group:
                self._core.on_submitted(submission, now())
        _resolve(
            [done for _, done in group],
            error and self._refusal(str(error), NOTHING_QUEUED),
        )
        self._commit_changes()  # so that a stream of submissions cannot starve the running jobs
        self._turn()

    def _on_changes_written(
        self, changes: Changes, waiting: list[asyncio.Future[None]], error: Exception | None
    ) -> None:
        if error is None:
            if self._problem:
                log.warning("the job queue can be written again")
            self._busy, self._problem = False, ""
            self._core.on_committed(changes)
            _resolve(waiting, None)
        else:
            if not self._problem:
                log.error(
                    "cannot write %s: %s. No job starts or completes until it can.", self.store.path, error
                )
            self._problem = str(error)
            _resolve([*waiting, *self._waiting], self._unsaved())
            _resolve(
                [done for _, done in self._submissions], self._refusal(self._problem, "Nothing was queued.")
            )
            self._waiting, self._submissions = [], deque()
            self._loop.call_later(
                RETRY_SECONDS, self._write, [changes], lambda e: self._on_changes_written(changes, [], e)
            )
        self._turn()

    def _unsaved(self) -> KunturError:
        return self._refusal(
            self._problem, "The change takes effect when there is room, unless the schedd stops first."
        )

    def _refusal(self, problem: str, remedy: str) -> KunturError:
        remedy = DAMAGED if self.store.is_damaged else remedy
        return KunturError(
            f"the schedd cannot write its queue: {problem}", file=self.store.path, remedy=remedy
        )


def _is_small(submission: Submission) -> bool:
    has_factory = any(cluster.digest for cluster in submission.clusters)  # which holds all its items
    return len(submission.jobs) <= MOST_JOBS_TO_SHARE_A_COMMIT and not has_factory


def _resolve(futures: list[asyncio.Future[None]], error: Exception | None) -> None:
    for future in futures:
        if future.done():
            continue
        if error:
            future.set_exception(error)
        else:
            future.set_result(None)


def _raise(error: Exception) -> None:
    raise error
