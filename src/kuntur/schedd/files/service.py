"""The schedd's side of files: who may ask for what. The work itself is done in kuntur.transfer.worker."""

from __future__ import annotations

import asyncio
import errno
import hashlib
import logging
import os
import pwd
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, Protocol

from aiohttp import web
from aiohttp.http import HttpProcessingError

from kuntur.classad import AdText, ClassAd
from kuntur.config import Config
from kuntur.daemon.backup_lock import is_backing_up
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode, Status
from kuntur.jobs.umask import umask_of
from kuntur.schedd.files.direct import DirectPump
from kuntur.schedd.files.gate import Gate
from kuntur.schedd.files.pump import Pump
from kuntur.schedd.files.workers import Workers
from kuntur.transfer.errors import Record, TransferError
from kuntur.transfer.rules import JobFiles, is_spooled, spool_of
from kuntur.transfer.worker import spool
from kuntur.wire.access import Caller, Denied
from kuntur.wire.messages.runs import RunId
from kuntur.wire.server import Server

MAX_SMALL_WRITES = 32  # appends to logs at once, and likewise to streamed outputs
ABANDONED_CHECK_SECONDS = 2.0
BACKUP_CHECK_SECONDS = 2.0
_JOB_ID = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})")
_CUT = (OSError, HttpProcessingError, web.RequestPayloadError)
_LOGGED_TRANSFERS = {"list": "input", "file": "input file", "output": "output", "checkpoint": "checkpoint"}

log = logging.getLogger("kuntur.files")
stats = logging.getLogger("kuntur.shadow.stats")


class QueueView(Protocol):
    def running_job(self, ticket: str) -> tuple[RunId, ClassAd] | None:
        """The current attempt only, with $$() filled in."""

    def job(self, cluster: int, proc: int) -> ClassAd | None: ...

    def may_change(self, caller: Caller, ad: ClassAd) -> bool: ...

    async def record(self, cluster: int, proc: int, changes: AdText) -> None:
        """Durable on return."""

    async def input_spooled(self, cluster: int, proc: int, changes: AdText) -> None:
        """As `record`, and it lifts the hold for spooling."""


class FileService:
    def __init__(self, config: Config, server: Server, queue: QueueView) -> None:
        self._queue = queue
        self._folder = os.path.abspath(os.path.join(config.require("SPOOL"), spool.FOLDER))
        self._workers = Workers(self._folder)
        self._inputs, self._outputs = Gate(0), Gate(0)
        self._streams, self._logs = Gate(MAX_SMALL_WRITES), Gate(MAX_SMALL_WRITES)
        self._gates = {
            **dict.fromkeys(("list", "digest", "file", "retrieve"), self._inputs),
            **dict.fromkeys(("output", "checkpoint", "spool"), self._outputs),
            **dict.fromkeys(("stream", "progress"), self._streams),
        }
        self._in_spool: dict[tuple[int, int], str] = {}  # job -> owner
        self._requests: dict[str, asyncio.Task[Any]] = {}  # by ticket
        self._cut_uploads: set[str] = set()  # tickets
        self._chores: set[asyncio.Task[None]] = set()
        self.reconfigure(config)
        server.stream("sandbox", self._serve_run)
        server.stream("spool", self._spool)
        server.stream("retrieve", self._retrieve)

    def reconfigure(self, config: Config) -> None:
        self._inputs.limit = config.get_int("MAX_CONCURRENT_UPLOADS")
        self._outputs.limit = config.get_int("MAX_CONCURRENT_DOWNLOADS")
        self._patience = config.get_float("TRANSFER_STALL_TIMEOUT")
        self._default_limits = {
            "MaxTransferInputMB": config.get_expr("MAX_TRANSFER_INPUT_MB"),
            "MaxTransferOutputMB": config.get_expr("MAX_TRANSFER_OUTPUT_MB"),
        }

    async def start(self) -> None:
        self._in_spool = await asyncio.to_thread(_list_spool, self._folder)
        for cluster, proc in list(self._in_spool):
            if self._queue.job(cluster, proc) is None:
                self.forget(cluster, proc)
        with suppress(KeyError):
            self._workers.get(pwd.getpwuid(os.getuid()).pw_name)  # so that the first job does not wait for it

    async def close(self) -> None:
        for task in (*self._chores, *self._requests.values()):
            task.cancel()
        await self._workers.close()

    async def append_log(
        self, owner: str, path: str, texts: Sequence[str], check_from: int | None, umask: int | None = None
    ) -> int:
        """kuntur.eventlog.append_events, as that user. A ConnectionError leaves open whether it was done."""
        result = await self._call(
            owner, {"action": "log", "path": path, "texts": texts, "check_from": check_from, "umask": umask}
        )
        if "failure" in result:
            failure = TransferError.from_record(result)
            plain = failure.errno and not failure.hold_code
            raise OSError(failure.errno, os.strerror(failure.errno) if plain else failure.cause, path)
        return int(result["offset"])

    def forget(self, cluster: int, proc: int) -> None:
        """The job has left the queue. What this fails to remove, the next start does."""
        if (owner := self._in_spool.pop((cluster, proc), None)) is not None:
            self._in_background(self._forget(owner, f"{cluster}.{proc}"))

    async def _forget(self, owner: str, job: str) -> None:
        """A backup's copy of the queue may still have the job, and then needs its files."""
        while await asyncio.to_thread(is_backing_up, os.path.dirname(self._folder)):
            await asyncio.sleep(BACKUP_CHECK_SECONDS)
        await self._call(owner, {"action": "forget", "job": job})

    async def _serve_run(self, caller: Caller, request: web.BaseRequest) -> web.StreamResponse:
        ticket, action = request.headers.get("Ticket", ""), request.headers.get("Action", "")
        run, job = self._current(ticket)
        if action not in ("list", "digest", "file", "output", "checkpoint", "progress", "stream"):
            raise KunturError(f"a run cannot ask for {action[:40]!r}")
        order = self._order(action, run.cluster, run.proc, job, _token(ticket))
        if (earlier := self._requests.get(ticket)) is not None:
            earlier.cancel()  # a starter asks one thing at a time, so it has given up on that one
        task = asyncio.current_task()
        assert task is not None
        self._requests[ticket] = task
        pump, result, began = Pump(request, self._patience), None, time.monotonic()
        try:
            result = await self._pump(pump, job, order, lambda: self._current(ticket))
            if "checkpoint" in result:
                await self._queue.record(
                    run.cluster, run.proc, {"CheckpointNumber": str(result["checkpoint"])}
                )
            if kind := _LOGGED_TRANSFERS.get(action):
                moved, seconds = pump.sent_bytes + request.content.total_bytes, time.monotonic() - began
                stats.info("job %s: %s, %d bytes in %.3f s", run, kind, moved, seconds)
            return await pump.finish()
        except _CUT as error:
            log.info("a transfer (%s) of job %s was cut: %r", action, run, error)
            return pump.hang_up()
        finally:
            if self._requests.get(ticket) is task:
                del self._requests[ticket]
            if action in ("output", "checkpoint") and (result is None or "unfinished" in result):
                self._in_background(self._discard_once_over(ticket, job.get_str("Owner", "")))

    async def take_input(self, caller: Caller, job: str, frames: AsyncIterator[bytes]) -> None:
        _raise_failure(await self._take_input(caller, job, DirectPump(source=frames)))

    async def give_output(self, caller: Caller, job: str, take: Callable[[bytes], Awaitable[None]]) -> None:
        _raise_failure(await self._give_output(caller, job, DirectPump(sink=take)))

    async def confirm_output(self, caller: Caller, job: str) -> None:
        """The client says when the files are safe with it, since leave_in_queue may wait for that."""
        cluster, proc, ad = self._callers_job(caller, job)
        if ad.get_int("JobStatus", 0) == Status.COMPLETED:
            await self._queue.record(cluster, proc, {"StageOutFinish": _now()})

    async def _spool(self, caller: Caller, request: web.BaseRequest) -> web.StreamResponse:
        pump = Pump(request, self._patience)
        try:
            await self._take_input(caller, request.headers.get("Job", ""), pump)
            return await pump.finish()
        except _CUT:
            return pump.hang_up()

    async def _retrieve(self, caller: Caller, request: web.BaseRequest) -> web.StreamResponse:
        name = request.headers.get("Job", "")
        if request.headers.get("Action") == "confirm":
            await request.release()
            await self.confirm_output(caller, name)
            return web.Response()
        pump = Pump(request, self._patience)
        try:
            await self._give_output(caller, name, pump)
            return await pump.finish()
        except _CUT:
            return pump.hang_up()

    async def _take_input(self, caller: Caller, name: str, pump: Pump | DirectPump) -> Record:
        cluster, proc, job = self._callers_job(caller, name)

        def check_waiting() -> None:
            now = self._queue.job(cluster, proc)
            if now is None or now.get_int("HoldReasonCode", 0) != HoldCode.SPOOLING_INPUT:
                raise KunturError(f"job {cluster}.{proc} is not waiting for its input files")

        if is_spooled(job):  # the reply to an earlier request was lost
            raise KunturError(f"job {cluster}.{proc} has its input files already")
        check_waiting()
        began, order = _now(), self._order("spool", cluster, proc, job, os.urandom(6).hex())
        if "done" in (result := await self._pump(pump, job, order, check_waiting)):
            changes = {"StageInStart": began, "StageInFinish": _now()}
            await self._queue.input_spooled(cluster, proc, changes)
        return result

    async def _give_output(self, caller: Caller, name: str, pump: Pump | DirectPump) -> Record:
        cluster, proc, job = self._callers_job(caller, name)
        return await self._pump(pump, job, self._order("retrieve", cluster, proc, job, ""), lambda: None)

    def _current(self, ticket: str) -> tuple[RunId, ClassAd]:
        if (found := self._queue.running_job(ticket)) is None:
            raise Denied("the schedd no longer counts on this run of the job")
        return found

    def _callers_job(self, caller: Caller, name: str) -> tuple[int, int, ClassAd]:
        found = _JOB_ID.fullmatch(name)
        if found is None or (job := self._queue.job(int(found[1]), int(found[2]))) is None:
            raise KunturError(f"job {name[:40]} is not in the queue")
        if not self._queue.may_change(caller, job):
            raise Denied(f"job {name} belongs to {job.get_str('Owner', '')}, and you were taken for {caller}")
        return int(found[1]), int(found[2]), job

    def _order(self, action: str, cluster: int, proc: int, job: ClassAd, token: str) -> Record:
        rules = JobFiles.of(job)
        if not rules.spooled and not rules.iwd.startswith("/"):
            raise KunturError(f"the job's Iwd, {rules.iwd}, is not an absolute path")
        if rules.spooled or action in ("checkpoint", "spool"):
            self._in_spool[cluster, proc] = job.get_str("Owner", "")
        attribute = "MaxTransferInputMB" if action == "list" else "MaxTransferOutputMB"
        limit: object = job.get_int(attribute, None)
        if limit is None and (default := self._default_limits[attribute]) is not None:
            limit = default.evaluate(job)
        return {
            "action": action,
            "job": spool_of(job) or f"{cluster}.{proc}",
            "token": token,
            "rules": rules,
            "umask": umask_of(job),
            "limit_mb": int(limit) if isinstance(limit, int | float) and 0 <= limit < 1 << 40 else -1,
        }

    async def _pump(
        self, pump: Pump | DirectPump, job: ClassAd, order: Record, may_commit: Callable[[], Any]
    ) -> Record:
        owner, gate = job.get_str("Owner", ""), self._gates[order["action"]]
        await gate.enter(owner)
        try:
            async with self._workers.channel(owner) as channel:
                payload = await pump.run(channel, order, may_commit)
        finally:
            gate.leave(owner)
        return self._workers.result(owner, payload)

    async def _call(self, owner: str, order: Record) -> Record:
        await self._logs.enter(owner)
        try:
            return await self._workers.call(owner, order)
        except ConnectionError as error:
            raise ConnectionResetError(errno.ECONNRESET, f"the worker for {owner}'s files ended") from error
        finally:
            self._logs.leave(owner)

    async def _discard_once_over(self, ticket: str, owner: str) -> None:
        """Half an upload is kept for as long as its run may resume it."""
        if ticket in self._cut_uploads:
            return
        self._cut_uploads.add(ticket)
        try:
            while self._queue.running_job(ticket) is not None:
                await asyncio.sleep(ABANDONED_CHECK_SECONDS)
            await self._call(owner, {"action": "discard", "token": _token(ticket)})
        finally:
            self._cut_uploads.discard(ticket)

    def _in_background(self, chore: Coroutine[Any, Any, Any]) -> None:
        def on_done(task: asyncio.Task[None]) -> None:
            self._chores.discard(task)
            if not task.cancelled() and task.exception() is not None:
                log.warning("could not tidy a job's files: %s", task.exception())

        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(on_done)


def _list_spool(folder: str) -> dict[tuple[int, int], str]:
    os.makedirs(folder, 0o700, exist_ok=True)
    jobs = {}
    for owner in os.listdir(folder):
        with suppress(OSError):
            for name in os.listdir(f"{folder}/{owner}"):
                if found := _JOB_ID.fullmatch(name):
                    jobs[int(found[1]), int(found[2])] = owner
    return jobs


def _raise_failure(result: Record) -> None:
    if "failure" in result:
        raise TransferError.from_record(result)
    if "done" not in result:
        raise KunturError("the files were damaged on their way to or from the spool")


def _token(ticket: str) -> str:
    """It shows in the names of temporary files, which the ticket must not."""
    return hashlib.sha256(ticket.encode(errors="replace")).hexdigest()[:12]


def _now() -> str:
    return str(int(time.time()))
