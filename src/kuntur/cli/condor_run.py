"""condor_run"""

from __future__ import annotations

import os
import shutil
import signal
import sys
import time

from kuntur.cli import hang_up
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.submission import submit
from kuntur.client.schedd import Schedd
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.eventlog import Event, LogEntry, LogFollower
from kuntur.submit.description import Description
from kuntur.submit.quoting import literal
from kuntur.submit.whole_environment import with_environment

USAGE = """
Usage: condor_run [-u UNIVERSE] [-a COMMAND ...] "SHELL COMMAND"

Run a shell command as a job, in this folder and with this environment; print its output and exit with its
status. The machine must share this file system. Interrupting condor_run removes the job;
closing the terminal does not.

  -u UNIVERSE  vanilla (the default), local or scheduler
  -a COMMAND   A submit command, such as "request_memory = 2GB"

CONDOR_ARCH, CONDOR_OPSYS and CONDOR_REQUIREMENTS in the environment narrow the choice of machine.
"""
REMOVAL_PATIENCE_SECONDS = 10.0
_ENDS = (Event.TERMINATE, Event.ABORT)


@command(USAGE)
def main(arguments: Arguments) -> int:
    appends: list[str] = []
    words: list[str] = []
    while arguments.advance():
        if not arguments.is_flag:
            words = [arguments.word, *arguments.rest()]
        elif arguments.flag("universe"):
            appends.append(f"universe = {arguments.value('a universe')}")
        elif arguments.flag("append"):
            appends.append(arguments.value("a submit command"))
        else:
            raise arguments.unknown()
    if not words:
        raise KunturError("there is no command to run", remedy='Give one: condor_run "make all"')
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    hang_up.outlive(reader_too=False)
    files = {role: f".condor_{role}.{os.getpid()}" for role in ("run", "log", "out", "error")}
    try:
        _remove(files)  # what a killed process of the same id left
        with open(os.open(files["run"], os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777), "wb") as script:
            script.write(os.fsencode(f"#!{os.environ.get('SHELL') or '/bin/sh'}\n{' '.join(words)}\n"))
        return _report(_run(files, appends), files)
    finally:
        kept = ("out", "error") if hang_up.dropped_output else ()  # they are then the only copy
        _remove({role: name for role, name in files.items() if role not in kept})


def _description(files: dict[str, str]) -> str:
    clauses = [f"({own})"] if (own := os.environ.get("CONDOR_REQUIREMENTS")) else []
    for attribute in ("Arch", "OpSys"):
        if value := os.environ.get(f"CONDOR_{attribute.upper()}"):
            clauses.append(f'{attribute} == "{value}"')
    return f"""
        executable = {files["run"]}
        log = {files["log"]}
        output = {files["out"]}
        error = {files["error"]}
        should_transfer_files = NO
        requirements = {literal(" && ".join(clauses))}
        queue
    """


def _run(files: dict[str, str], appends: list[str]) -> LogEntry:
    """The event that ends the job. However this is left, the job is out of the queue."""
    config = load_config("SUBMIT")
    schedd = Schedd(config)
    appends, shortfall = with_environment(config, appends, "condor_run -a getenv=NAME,PREFIX_* COMMAND")
    if shortfall:
        warn(shortfall)
    description = Description.from_text(_description(files), config, name="condor_run", appends=appends)
    done = submit(description, config, schedd)
    entry = None
    with LogFollower(os.path.abspath(files["log"])) as log:
        try:
            for warning in done.warnings:
                warn(warning)
            while entry is None:
                entry = next((new for new in log.wait() if new.code in (*_ENDS, Event.HOLD)), None)
            return entry
        finally:
            if entry is None or entry.code not in _ENDS:
                schedd.act("remove", ids=[str(done.counts[0][0])], reason="condor_run has ended")
                _await_end(log)


def _await_end(log: LogFollower) -> None:
    """Otherwise the last event would make the log again, after it is deleted."""
    deadline = time.monotonic() + REMOVAL_PATIENCE_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        if any(entry.code in _ENDS for entry in log.wait(left)):
            return


def _report(entry: LogEntry, files: dict[str, str]) -> int:
    for role, stream in (("out", sys.stdout), ("error", sys.stderr)):
        if os.path.exists(files[role]):
            with open(files[role], "rb") as file:
                shutil.copyfileobj(file, stream.buffer)
            stream.flush()
    if entry.code != Event.TERMINATE:
        fate = "was held, and is now removed" if entry.code == Event.HOLD else "was removed"
        raise KunturError(f"job {entry.cluster}.{entry.proc} {fate}: {entry.reason or 'no reason is given'}")
    if entry.exit_signal is not None:
        warn(f"the command was killed by signal {entry.exit_signal}")
        return 128 + entry.exit_signal
    return entry.exit_code or 0


def _remove(files: dict[str, str]) -> None:
    for name in files.values():
        try:
            os.unlink(name)
        except FileNotFoundError:
            pass
