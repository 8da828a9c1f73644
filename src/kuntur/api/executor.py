"""Functions as jobs."""

from __future__ import annotations

import atexit
import concurrent.futures
import os
import pickle
import queue
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from itertools import count, groupby
from types import TracebackType
from typing import Any, ParamSpec, TypeVar

from kuntur.api import call
from kuntur.api.errors import PoolUnavailable
from kuntur.api.job import act
from kuntur.api.pool import Pool, connect
from kuntur.api.temporary import temporary_pool
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.eventlog import Event, LogEntry, LogFollower
from kuntur.jobs.codes import Status

MOST_CALLS_AT_ONCE = 1000
LOOK_SECONDS = 0.1
OUTAGE_SECONDS = 120.0
PING_SECONDS = 5.0
OWN_COMMANDS = ("executable", "arguments", "log", "initialdir", "transfer_output_files", "items", "count")

P = ParamSpec("P")
T = TypeVar("T")


class RemoteTraceback(Exception):
    """The `__cause__` of an exception that a job raised."""


class _Call(concurrent.futures.Future[Any]):
    """It stays pending while its job runs, since only a pending future can be cancelled."""

    def __init__(self, number: int, commands: Mapping[str, Any]) -> None:
        super().__init__()
        self.number, self.commands = number, commands
        self.job_id: str | None = None
        self.has_started = False

    def running(self) -> bool:
        return self.has_started and not self.done()


class Executor(concurrent.futures.Executor):
    """Each call is a job, with these submit commands. With no pool given or running, it has its own."""

    def __init__(self, pool: Pool | None = None, *, python: str = sys.executable, **commands: Any) -> None:
        try:
            import cloudpickle
        except ImportError:
            raise KunturError(
                "kuntur.Executor needs cloudpickle", remedy="Install Kuntur with its extra `executor`."
            ) from None
        self._dumps: Callable[[object], bytes] = cloudpickle.dumps
        self._python, self._commands = python, _allowed(commands)
        with ExitStack() as resources:
            self._pool = pool or _usual_pool() or resources.enter_context(temporary_pool())
            self._folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="kuntur-calls-"))
            shutil.copy(call.__file__, self._folder)
            self._resources = resources.pop_all()
        self._log = os.path.join(self._folder, "events")
        self._numbers, self._lock, self._is_closed = count(), threading.Lock(), False
        self._calls: dict[int, _Call] = {}  # until their jobs have left the queue
        self._by_job: dict[str, _Call] = {}
        self._news: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()  # to submit, or to remove
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._sender.start()
        self._watcher.start()
        atexit.register(self.shutdown)

    def submit(
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> concurrent.futures.Future[T]:
        return self.submit_with({}, fn, *args, **kwargs)

    def submit_with(
        self, commands: Mapping[str, Any], fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> concurrent.futures.Future[T]:
        """As `submit`, with further submit commands for this one call."""
        future = _Call(next(self._numbers), self._commands | _allowed(commands))
        data = pickle.dumps([os.path.abspath(folder) for folder in sys.path]) + self._dumps(
            (fn, args, kwargs)
        )
        with self._lock:
            if self._is_closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            with open(self._file("call", future), "wb") as file:
                file.write(data)
            self._calls[future.number] = future
            self._news.put(future)
        future.add_done_callback(lambda _: self._on_done(future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_closed = True
        if cancel_futures:
            for future in list(self._calls.values()):
                future.cancel()
        if wait:
            self._watcher.join()
            atexit.unregister(self.shutdown)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """After an exception, Ctrl-C too, nobody will read the results."""
        try:
            self.shutdown(cancel_futures=error is not None)
        except KeyboardInterrupt:
            self.shutdown(cancel_futures=True)
            raise

    def _file(self, kind: str, future: _Call) -> str:
        return os.path.join(self._folder, f"{kind}.{future.number}")

    def _on_done(self, future: _Call) -> None:
        if future.cancelled():
            future.set_running_or_notify_cancel()
            self._news.put(future)

    # The sender's thread

    def _send(self) -> None:
        while (first := self._news.get()) is not None:
            news = {first: None}
            while len(news) < MOST_CALLS_AT_ONCE and not self._news.empty():
                if (more := self._news.get()) is None:
                    return
                news[more] = None
            self._remove([future.job_id for future in news if future.job_id and future.number in self._calls])
            for future in news:
                if future.done() and not future.job_id:
                    self._forget(future)
            fresh = [future for future in news if not future.job_id and not future.done()]
            for _, alike in groupby(fresh, lambda future: future.commands):
                futures = list(alike)
                try:
                    self._submit_together(futures)
                except Exception as error:
                    self._fail(futures, error)

    def _submit_together(self, futures: list[_Call]) -> None:
        def on_cluster(cluster: int) -> None:
            for proc, future in enumerate(futures):
                future.job_id = f"{cluster}.{proc}"
                self._by_job[future.job_id] = future

        given = dict(futures[0].commands)
        inputs = given.pop("transfer_input_files", None) or []
        inputs = inputs.split(",") if isinstance(inputs, str) else inputs
        inputs = [inputs] if isinstance(inputs, os.PathLike) else inputs
        folder = self._folder.replace("$", "$(DOLLAR)")
        commands = {"error": f"{folder}/error.$(Item)", "should_transfer_files": "YES"} | given
        commands |= {
            "executable": self._python,
            "transfer_executable": False,
            "arguments": "call.py call.$(Item) result.$(Item)",
            "transfer_input_files": [f"{folder}/call.py", f"{folder}/call.$(Item)", *inputs],
            "transfer_output_files": "result.$(Item)",
            "transfer_output_remaps": f'"result.$(Item) = {folder}/result.$(Item)"',
            "log": f"{folder}/events",
        }
        self._pool._submit(None, commands, [future.number for future in futures], on_cluster=on_cluster)

    def _remove(self, ids: list[str]) -> None:
        deadline = time.monotonic() + OUTAGE_SECONDS
        while ids and time.monotonic() < deadline:
            with suppress(KunturError):  # the schedd is away, or its disk is full
                act(self._pool._schedd(), "remove", ids, "its future is done")
                return
            time.sleep(LOOK_SECONDS)

    # The watcher's thread

    def _watch(self) -> None:
        heard = asked = time.monotonic()
        try:
            with LogFollower(self._log) as follower:
                while self._calls or not self._is_closed:
                    for entry in follower.wait(LOOK_SECONDS):
                        self._on_event(entry)
                    if (now := time.monotonic()) - asked > PING_SECONDS:
                        asked = now
                        heard = now if not self._calls or self._is_pool_up() else heard
                    if now - heard > OUTAGE_SECONDS:
                        self._fail_all(PoolUnavailable(f"the schedd has been away for {OUTAGE_SECONDS:g} s"))
        except Exception as error:
            self._is_closed = True
            self._fail_all(error)
        finally:
            self._news.put(None)
            self._resources.close()

    def _on_event(self, entry: LogEntry) -> None:
        if (future := self._by_job.get(f"{entry.cluster}.{entry.proc}")) is None:
            return
        if entry.code == Event.EXECUTE:
            future.has_started = True
        elif entry.code in (Event.TERMINATE, Event.ABORT):
            if not future.done():
                self._collect(future, entry)
            self._forget(future)
        elif entry.code == Event.HOLD and "periodic_release" not in future.commands:
            error = self._error_of(future, entry)
            if error is not None:
                _settle(future, error)
                self._news.put(future)

    def _collect(self, future: _Call, entry: LogEntry) -> None:
        if entry.exit_code != 0:
            _settle(future, self._error_of(future, entry) or KunturError(entry.body))
            return
        told = ""
        try:
            with open(self._file("result", future), "rb") as file:
                told, pickled = pickle.load(file)
            outcome = pickle.loads(pickled)
        except Exception as error:
            outcome = KunturError(f"the outcome of job {future.job_id} cannot be read: {error!r}")
        else:
            if not told:
                with suppress(concurrent.futures.InvalidStateError):
                    future.set_result(outcome)
                return
        outcome.__cause__ = RemoteTraceback(f"in job {future.job_id}\n{told}") if told else None
        _settle(future, outcome)

    def _error_of(self, future: _Call, entry: LogEntry) -> KunturError | None:
        """None for a hold that a person has placed, or that is over."""
        try:
            job = self._pool.job(future.job_id or "")
        except KunturError:
            return KunturError(f"job {future.job_id}: {entry.body}")
        return None if job.state == "held" and job["HoldReasonCode"] == 1 else job.error

    def _is_pool_up(self) -> bool:
        with suppress(KunturError):
            self._check_log()
            return bool(self._pool._schedd().ping())
        return False

    def _check_log(self) -> None:
        """A schedd that cannot reach the folder holds the jobs, and no event says so."""

        def is_silent() -> bool:
            return not (os.path.exists(self._log) and os.path.getsize(self._log))

        if not (is_silent() and (sent := dict(self._by_job))):
            return
        held = self._pool._schedd().jobs(ids=[*sent], constraint=f"JobStatus == {Status.HELD:d}")
        if (reasons := {ad.get_str("HoldReason", "") for ad in held}) and is_silent():
            self._remove([*sent])
            error = KunturError(
                f"the schedd cannot use the folder {self._folder}: {min(reasons)}",
                remedy="Run this program on the access point, or set TMPDIR to a folder that both share.",
            )
            self._fail(sent.values(), error)

    def _fail_all(self, error: Exception) -> None:
        self._fail(list(self._calls.values()), error)

    def _fail(self, futures: Iterable[_Call], error: Exception) -> None:
        for future in futures:
            _settle(future, error)
            self._forget(future)

    def _forget(self, future: _Call) -> None:
        for kind in ("call", "result", "error"):
            with suppress(OSError):
                os.unlink(self._file(kind, future))
        self._by_job.pop(future.job_id or "", None)
        self._calls.pop(future.number, None)


def _settle(future: _Call, error: BaseException) -> None:
    with suppress(concurrent.futures.InvalidStateError):  # it was cancelled meanwhile
        future.set_exception(error)


def _allowed(commands: Mapping[str, Any]) -> dict[str, Any]:
    lower = {name.lower(): value for name, value in commands.items()}
    for name in (*OWN_COMMANDS, "transfer_output_remaps"):
        if name in lower:
            raise KunturError(f"an Executor sets {name} itself", remedy="Leave it out, or use Pool.submit.")
    if str(lower.get("universe")).lower() in ("local", "scheduler"):
        raise KunturError("an Executor's calls need file transfer, which that universe lacks")
    return lower


def _usual_pool() -> Pool | None:
    try:
        return connect()
    except PoolUnavailable:
        if load_config().personal:
            return None
        raise
