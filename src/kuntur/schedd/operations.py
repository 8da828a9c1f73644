"""The requests that commands make of the schedd, each answered only once its changes are on disk."""

from __future__ import annotations

import asyncio
import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count, islice
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from kuntur.classad import AdText, ClassAd
from kuntur.daemon.clock import now
from kuntur.daemon.pacing import Pacer
from kuntur.errors import KunturError
from kuntur.eventlog.events import LOG_PROBLEM
from kuntur.schedd import match_macros, queries
from kuntur.schedd.actions import ALREADY, DENIED, DONE, WRONG_STATUS, ActRequest, EditRequest, Fates, Steps
from kuntur.schedd.admission import Submission, SubmitRequest
from kuntur.schedd.cluster_counts import cluster_counts
from kuntur.schedd.effects import Changes
from kuntur.schedd.model import Job
from kuntur.schedd.overview_requests import offer_overview
from kuntur.schedd.selection import MAX_IDS, parse_id
from kuntur.wire.access import Caller, Denied
from kuntur.wire.faults import ReportFaults
from kuntur.wire.messages.base import Request
from kuntur.wire.messages.runs import Answer, Question, RunId

if TYPE_CHECKING:
    from kuntur.schedd.committer import Committer
    from kuntur.schedd.core import ScheddCore
    from kuntur.schedd.viewer import Viewer
    from kuntur.wire.server import Server

MAX_KEY_CHARACTERS = 1024
MAX_SUBMISSIONS_AT_ONCE = 1000
JOBS_PER_COMMIT = 2000  # of a large request, so that small ones never wait long for the disk
MAX_TAIL_BYTES = 16 << 20
TAIL_SECONDS = 20.0
LOG_WAIT_SECONDS = 10.0


class TailRequest(Request, frozen=True):
    job: str
    file: str = "stdout"
    offset: int | None = None
    limit: int = 1024


class CountsRequest(Request, frozen=True):
    clusters: Annotated[list[Annotated[int, Meta(ge=0, le=2**62)]], Meta(max_length=MAX_IDS)]


class NewClustersRequest(Request, frozen=True):
    count: int


class SubmitEachRequest(Request, frozen=True):
    submissions: list[SubmitRequest]


class BackUpRequest(Request, frozen=True):
    path: str


def _check_number_of_submissions(number: int) -> None:
    if number > MAX_SUBMISSIONS_AT_ONCE:
        raise KunturError(f"one request may make at most {MAX_SUBMISSIONS_AT_ONCE:,} submissions")


class Operations:
    def __init__(
        self, name: str, server: Server, core: ScheddCore, committer: Committer, turn: Callable[[], None]
    ) -> None:
        self._name, self._server, self._core, self._committer, self._turn = (
            name,
            server,
            core,
            committer,
            turn,
        )
        self._submitting: dict[tuple[str, str], asyncio.Task[dict[str, Any]]] = {}
        self._unlogged: dict[Job, asyncio.Event] = {}
        self._questions: dict[tuple[RunId, int], asyncio.Future[Answer]] = {}
        self._question_numbers = count()
        server.operation(
            "jobs",
            queries.QueueRequest,
            lambda caller, request: queries.jobs(
                core.queue, core.factories, committer, self._viewer(caller), request
            ),
        )
        server.operation(
            "history",
            queries.HistoryRequest,
            lambda caller, request: queries.history(committer, self._viewer(caller), request),
        )
        server.operation("summary", queries.SummaryRequest, self._summary)
        server.operation("counts", CountsRequest, self._counts)
        offer_overview(server, core.queue, committer, self._viewer)
        server.operation("new_cluster", Request, lambda caller, _: {"cluster": core.new_cluster(str(caller))})
        server.operation("submit", SubmitRequest, self._submit)
        server.operation("new_clusters", NewClustersRequest, self._new_clusters)
        server.operation("submit_each", SubmitEachRequest, self._submit_each)
        server.operation("act", ActRequest, self._act)
        server.operation("edit", EditRequest, self._edit)
        server.operation("tail", TailRequest, self._tail)
        server.operation("reschedule", Request, self._reschedule)
        server.operation("back_up", BackUpRequest, self._back_up)

    def on_appended(self) -> None:
        for job, logged in self._unlogged.items():
            if not job.unlogged or LOG_PROBLEM in job.ad:
                logged.set()

    def on_answer(self, answer: Answer) -> None:
        if (waiting := self._questions.get((answer.run, answer.number))) and not waiting.done():
            waiting.set_result(answer)

    def _viewer(self, caller: Caller) -> Viewer:
        return self._core.actions.rights.viewer(caller)

    async def _summary(self, caller: Caller, request: queries.SummaryRequest) -> dict[str, Any]:
        about = {"name": self._name, "address": self._server.address, "time": int(time.time())}
        core, viewer = self._core, self._viewer(caller)
        return about | await queries.summary(core.queue, core.factories, caller, viewer, request)

    async def _counts(self, caller: Caller, request: CountsRequest) -> dict[str, Any]:
        return {"clusters": await cluster_counts(self._core.queue, self._committer, request.clusters)}

    def _new_clusters(self, caller: Caller, request: NewClustersRequest) -> dict[str, list[int]]:
        _check_number_of_submissions(request.count)
        return {"clusters": [self._core.new_cluster(str(caller)) for _ in range(request.count)]}

    async def _submit_each(self, caller: Caller, request: SubmitEachRequest) -> dict[str, Any]:
        """Submissions that share commits. Each has its own key, and is queued or refused by itself."""

        async def answer(submission: SubmitRequest) -> dict[str, Any]:
            try:
                return await self._submit(caller, submission)
            except KunturError as error:
                return {"refusal": str(error)}

        _check_number_of_submissions(len(request.submissions))
        return {"answers": await asyncio.gather(*map(answer, request.submissions))}

    async def _submit(self, caller: Caller, request: SubmitRequest) -> dict[str, Any]:
        """It runs to its end even if the caller leaves, and a repeat gets the first one's answer."""
        if not request.clusters or not 0 < len(request.key) <= MAX_KEY_CHARACTERS:
            raise KunturError(
                f"a submission needs clusters, and a key of 1 to {MAX_KEY_CHARACTERS} characters"
            )
        key = caller.user, request.key
        if (task := self._submitting.get(key)) is None:
            task = self._submitting[key] = asyncio.create_task(self._submit_once(caller, request))
            task.add_done_callback(
                lambda done: (self._submitting.pop(key), done.cancelled() or done.exception())
            )
        return await asyncio.shield(task)

    async def _submit_once(self, caller: Caller, request: SubmitRequest) -> dict[str, Any]:
        core, committer = self._core, self._committer
        if earlier := await committer.read(committer.store.clusters_of_submission, caller.user, request.key):
            return {"clusters": [{"id": cluster, "count": size} for cluster, size in earlier], "warnings": []}
        ids = [cluster.id for cluster in request.clusters]
        core.take_reservations(ids, str(caller))
        submission = Submission(Changes(request.key))
        submission.expect(request, caller, core.queue)
        pacer, has_staged, is_prepared = Pacer(), False, False
        try:
            for _ in core.admission.prepare(request, caller, core.queue, time.time(), submission):
                if len(submission.changes.jobs) >= JOBS_PER_COMMIT:
                    has_staged = True
                    await committer.stage(submission.changes)
                await pacer.breathe()
            is_prepared = True
            await committer.submit(submission)
        except KunturError:
            submission.cease_expecting(core.queue)
            is_clean = not has_staged or await committer.unstage([each.id for each in submission.clusters])
            if is_clean and not is_prepared:  # after an I/O error, a commit may be on the disk after all
                core.return_reservations(ids)
            raise
        finally:
            submission.cease_expecting(core.queue)
        core.queue.activity.submitted += sum(cluster.size for cluster in submission.clusters)
        while has_staged and core.is_placing:  # so that the caller's next request does not wait for that
            await asyncio.sleep(0.005)
        # A factory's own event is in the log ahead of its first job's.
        made_late = [job for one in submission.clusters if one.digest for job in islice(one.jobs.values(), 1)]
        for job in (*submission.jobs[-1:], *made_late):
            if job.unlogged and LOG_PROBLEM not in job.ad:
                await self._until_logged(job)
        clusters = [{"id": cluster.id, "count": cluster.size} for cluster in submission.clusters]
        return {"clusters": clusters, "warnings": list(submission.warnings)}

    async def _until_logged(self, job: Job) -> None:
        """condor_wait waits only for the jobs that it sees submitted, and often follows at once."""
        logged = self._unlogged[job] = asyncio.Event()
        give_up = asyncio.get_running_loop().call_later(LOG_WAIT_SECONDS, logged.set)
        await logged.wait()
        give_up.cancel()
        del self._unlogged[job]

    async def _act(self, caller: Caller, request: ActRequest) -> dict[str, Any]:
        tally: Counter[str] = Counter()
        fates: Fates = {} if request.itemize else None
        await self._change(self._core.actions.act(request, caller, now, tally, fates))
        return _outcomes(tally, (DONE, ALREADY, WRONG_STATUS, DENIED), fates)

    async def _edit(self, caller: Caller, request: EditRequest) -> dict[str, Any]:
        tally: Counter[str] = Counter()
        fates: Fates = {} if request.itemize else None
        await self._change(self._core.actions.edit(request, caller, now, tally, fates))
        return _outcomes(tally, (DONE, DENIED), fates)

    def _reschedule(self, caller: Caller, request: Request) -> dict[str, int]:
        self._core.on_collector_connected()
        self._turn()
        return {}

    async def _back_up(self, caller: Caller, request: BackUpRequest) -> dict[str, int]:
        if caller.uid not in (0, os.getuid()):
            raise Denied("a backup is written with the schedd's rights, so only its own user or root may ask")
        await self._committer.flush()
        await self._committer.read(self._committer.store.copy_to, request.path)
        return {}

    async def _change(self, steps: Steps) -> None:
        self._committer.check_writable()
        pacer = Pacer()
        with closing(steps):
            for _ in steps:
                self._turn()
                if pacer.is_due:
                    # Otherwise the store's thread falls behind, and its next commit keeps everybody waiting.
                    with suppress(KunturError):  # the last flush tells of it
                        await self._committer.flush()
                    await pacer.breathe()
        self._turn()
        await self._committer.flush()

    async def _tail(self, caller: Caller, request: TailRequest) -> Any:
        cluster, proc = parse_id(request.job)
        job = self._core.queue.job(cluster, proc or 0)
        if job is None or job.run is None:
            raise KunturError(f"job {request.job} is not running", remedy=f"See: kuntur why {request.job}")
        if job.run.delegate:
            raise KunturError(
                f"job {job} was sent on, and only its copy can be tailed", remedy=f"See: kuntur why {job}"
            )
        if not self.may_change(caller, job.ad):
            raise Denied(f"job {job} belongs to {job.cluster.owner}, and you were taken for {caller}")
        key = job.run_id, next(self._question_numbers)
        arguments = {
            "file": request.file,
            "offset": request.offset,
            "limit": max(0, min(request.limit, MAX_TAIL_BYTES)),
        }
        waiting = self._questions[key] = asyncio.get_running_loop().create_future()
        self._core.shadows.tell(job, Question(job.run.claim, *key, "tail", arguments))
        self._turn()
        try:
            answer = await asyncio.wait_for(waiting, TAIL_SECONDS)
        except TimeoutError:
            raise KunturError(f"the machine of job {job} did not answer in {TAIL_SECONDS:g} s") from None
        finally:
            del self._questions[key]
        if answer.error:
            raise KunturError(answer.error)
        return answer.result

    # The queue as the file service sees it

    def running_job(self, ticket: str) -> tuple[RunId, ClassAd] | None:
        if (job := self._core.shadows.job_of_ticket(ticket)) is None:
            return None
        return job.run_id, ClassAd(match_macros.as_run(job.ad.texts(inherited=False)), job.cluster.ad)

    def job(self, cluster: int, proc: int) -> ClassAd | None:
        job = self._core.queue.job(cluster, proc)
        return job.ad if job else None

    def may_change(self, caller: Caller, ad: ClassAd) -> bool:
        return self._core.actions.rights.may_change(caller, ad)

    async def record(self, cluster: int, proc: int, changes: AdText) -> None:
        if job := self._core.queue.job(cluster, proc):
            with ReportFaults("recording a transfer"):
                self._core.actions.apply_edit(job, changes, now())
            await self._committer.flush()

    async def input_spooled(self, cluster: int, proc: int, changes: AdText) -> None:
        if job := self._core.queue.job(cluster, proc):
            with ReportFaults("recording spooled input"):
                self._core.on_input_spooled(job, changes, now())
            await self._committer.flush()


def _outcomes(tally: Counter[str], kinds: tuple[str, ...], fates: Fates) -> dict[str, Any]:
    return {kind: tally[kind] for kind in kinds} | ({} if fates is None else {"jobs": fates})
