"""kuntur run"""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kuntur.cli import hang_up, progress
from kuntur.cli.batch import Batch, describe_failure
from kuntur.cli.command import Arguments, warn
from kuntur.cli.job_outputs import await_stopped_jobs, remarks
from kuntur.cli.local_pool import LocalPool
from kuntur.cli.one_command import OneCommand
from kuntur.cli.submission import submit
from kuntur.cli.why import explain_job
from kuntur.client.connection import Unreachable
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.dagman.recognition import is_dag
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status
from kuntur.jobs.requests import HOW_TO_RELEASE
from kuntur.jobs.states import state_of
from kuntur.submit.description import Description

USAGE = """
Usage: kuntur run FILE [NAME=VALUE...]
       kuntur run DAG [FLAGS OF condor_submit_dag] [NAME=VALUE...]
       kuntur run [NAME=VALUE...] -- COMMAND [ARGUMENTS]

Submit a file, or one command, and wait. Each NAME=VALUE is a further submit command.
If no pool is up, your personal pool is started, and stopped again unless other jobs are in it.
Ctrl-C removes the jobs. If the terminal is closed, they carry on, and the pool stays up.
A DAG resumes from its rescue file, unless -force is given.

The exit status is 0 only if every job succeeded. A command runs in this folder with this
environment, its output appears here, and its exit status is passed on.
"""
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run(arguments: Arguments) -> int:
    file, appends, words = None, [], None
    while words is None and not (file and is_dag(file)) and arguments.advance():
        if arguments.word == "--":
            words = arguments.rest()
        elif arguments.is_flag:
            raise arguments.unknown()
        elif "=" in arguments.word and not os.path.exists(arguments.word):
            appends.append(arguments.word)
        elif file is None:
            file = arguments.word
        else:
            raise KunturError(
                "kuntur run takes one submit file", remedy="For a command: kuntur run -- COMMAND ARGS"
            )
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    hang_up.outlive(reader_too=words is None)
    config = load_config("SUBMIT")
    if file is not None and words is None and _is_a_program(file):
        raise KunturError(
            f"{file} is a program, not a submit file", remedy=f"Run it with: kuntur run -- {file}"
        )
    if file is not None and words is None and is_dag(file):
        return _run_dag(config, file, appends, arguments)
    if file is not None and words is None:
        return _run_file(config, Description.from_file(file, config, appends=appends))
    if file is None and words is not None:
        return _run_command(config, OneCommand(words), appends)
    raise KunturError("give either a submit file, or -- and a command", remedy="See --help.")


def _is_a_program(name: str) -> bool:
    if not os.path.isfile(name):
        return not os.path.exists(name) and shutil.which(name) is not None
    with suppress(OSError), open(name, "rb") as file:
        line = file.readline(200)
        return (
            line.startswith((b"#!/", b"\x7fELF")) and b"condor_submit" not in line and b"kuntur" not in line
        )
    return False


def _run_file(config: Config, description: Description) -> int:
    with _borrowed_pool(config) as visit, visit.batch(description) as batch:
        began = time.monotonic()
        print(f"{batch.total} job(s) submitted to cluster {', '.join(batch.ids)}.", flush=True)
        with progress.for_output() as display:
            batch.follow(display)
        await_stopped_jobs(Schedd(config), batch.members)
        for line in remarks(config, batch.members, ids=batch.ids):
            print(line)
        if (result := batch.result()).is_success:
            print(f"{batch.total} job(s) succeeded in {time.monotonic() - began:.1f} s.")
            return 0
        failures, unsuccessful = batch.failures(result), batch.total - result.counts["succeeded"]
        for job in failures:
            print(*describe_failure(job), sep="\n")
        if result.unmade:
            print(f"{result.unmade} job(s) are not made yet, and wait for a release.")
        if (unlisted := unsuccessful - len(failures) - result.unmade) > 0:
            print(f"The history has no record of its own for {unlisted} more.")
        print(f"{unsuccessful} of {batch.total} job(s) did not succeed.")
        if result.unmade or result.counts["held"]:
            first = "kuntur up, and then " if visit.pool.started_here else ""
            ids = " ".join(batch.ids)
            print(f"Held jobs stay in the queue. To go on: {first}condor_release {ids} (or condor_rm {ids}).")
        return 1


def _run_dag(config: Config, file: str, appends: list[str], arguments: Arguments) -> int:
    from kuntur.cli.dag_batch import DagBatch
    from kuntur.cli.submit_dag import Workflow, options_for_run

    workflow = Workflow(options_for_run(file, appends, arguments))
    description = workflow.description(config)
    for warning in workflow.dag.warnings:
        warn(warning)
    with _borrowed_pool(config) as visit:
        workflow.refuse_if_queued(Schedd(config))
        workflow.lay_out()
        with visit.batch(description, kind=DagBatch) as batch:
            began = time.monotonic()
            resuming = f" It resumes from {workflow.rescue_file}." if workflow.rescue_file else ""
            print(f"{file} was submitted as job {batch.ids[0]}.{resuming}", flush=True)
            with progress.for_output() as display:
                batch.follow(display)
            assert isinstance(batch, DagBatch)
            await_stopped_jobs(Schedd(config), batch.members)
            for line in remarks(config, batch.members, since=batch.ad().get_int("QDate", 0)):
                print(line)
            state = state_of(ad := batch.ad())
            # A FINAL node that tidies up gives the status 0 to a DAG with work left undone.
            if state == "succeeded" and not ad.get_str("DAG_RescueFile", ""):
                print(f"The DAG succeeded in {time.monotonic() - began:.1f} s.")
                if ad.get_int("DAG_NodesFailed"):
                    print(*explain_job(config, ad), sep="\n")
                return 0
            print(*explain_job(config, ad), sep="\n")
            if state not in ("succeeded", "failed", "removed"):
                first = "after kuntur up and " if visit.pool.started_here else ""
                print(f"The DAG stays in the queue, and goes on {first}once its held jobs are released.")
            return 1


def _run_command(config: Config, command: OneCommand, appends: list[str]) -> int:
    with command:
        description = command.description(config, appends)
        with _borrowed_pool(config) as visit, visit.batch(description, command.attributes()) as batch:
            batch.follow(progress.Quiet(), command.relay_output)
            command.relay_output(is_last=True)
            for line in remarks(config, batch.members, ids=batch.ids):
                print(line, file=sys.stderr)
            if (result := batch.result()).is_success:
                return 0
            if not (failures := batch.failures(result)):
                raise KunturError(
                    f"the schedd does not know how job {batch.ids[0]} ended",
                    remedy="Its queue may have been replaced. Run the command again.",
                )
            for line in describe_failure(job := failures[0], with_stderr=False):
                print(line.partition(HOW_TO_RELEASE)[0], file=sys.stderr)
            if job.get_int("JobStatus") == Status.HELD:
                batch.remove("its output has nowhere to go")
                print(
                    "A command cannot be released, so it was removed. Run it again instead.", file=sys.stderr
                )
            return (
                128 + job.get_int("ExitSignal", 0)
                if job.get_bool("ExitBySignal")
                else job.get_int("ExitCode") or 1
            )


class _Visit:
    """One use of a pool, which knows which of the queue's jobs are no reason to keep the pool up."""

    def __init__(self, pool: LocalPool) -> None:
        self.pool = pool
        self._schedd = Schedd(pool.config)
        self._ours: Batch | None = None
        self._since = int(time.time())

    def reach(self) -> None:
        try:
            if not self.pool.config.personal:
                self._schedd.ping()
                return
        except Unreachable:
            if "SCHEDD" not in map(str.upper, self.pool.config.get_list("DAEMON_LIST")):
                raise
        self.pool.ensure()

    @contextmanager
    def batch(
        self, description: Description, attributes: dict[str, str] | None = None, kind: type[Batch] = Batch
    ) -> Iterator[Batch]:
        config, schedd = self.pool.config, self._schedd

        def adopt(clusters: list[dict[str, Any]]) -> None:
            for cluster in clusters:
                cluster["ad"] |= attributes or {}
            self._ours = kind(config, schedd, [(cluster["id"], 0) for cluster in clusters])

        try:
            submission = submit(description, config, schedd, on_built=adopt)
            for warning in submission.warnings:
                warn(warning)
            if not submission.counts:
                raise KunturError(
                    "no job is queued", file=description.name, remedy="End it with a line: queue"
                )
            yield kind(config, schedd, submission.counts)
        except (KeyboardInterrupt, BrokenPipeError):
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            if self._ours:
                self._ours.remove("kuntur run was interrupted")
                print("\nInterrupted: the jobs were removed.", file=sys.stderr)
            raise

    def has_other_jobs(self) -> bool:
        """Jobs that lay dormant before the pool was started can lie dormant again."""
        ours = self._ours.members if self._ours else "false"
        dormant = f"JobStatus >= 3 && JobStatus <= 5 && EnteredCurrentStatus < {self._since}"
        return any(self._schedd.jobs(constraint=f"!{ours} && !({dormant})", projection=["ProcId"], limit=1))


@contextmanager
def _borrowed_pool(config: Config) -> Iterator[_Visit]:
    visit = _Visit(pool := LocalPool(config))
    with _presence(config) as presence:
        try:
            visit.reach()
            yield visit
        finally:
            if pool.started_here and not hang_up.happened and pool.state():
                for number in STOP_SIGNALS:
                    signal.signal(number, signal.SIG_IGN)
                if _is_alone(presence) and not visit.has_other_jobs():
                    pool.stop("graceful")
                else:
                    print("The pool stays up for its other jobs. Stop it with: kuntur down", file=sys.stderr)


@contextmanager
def _presence(config: Config) -> Iterator[int | None]:
    """A shared lock, so that one run does not stop the pool under another that is about to submit."""
    try:
        os.makedirs(folder := config.require("LOCK"), exist_ok=True)
        descriptor = os.open(os.path.join(folder, "RunLock"), os.O_CREAT | os.O_RDWR, 0o600)
    except PermissionError:
        yield None  # the pool is somebody else's, so this run cannot start or stop it
        return
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield descriptor
    finally:
        os.close(descriptor)


def _is_alone(presence: int | None) -> bool:
    try:
        if presence is not None:
            fcntl.flock(presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
