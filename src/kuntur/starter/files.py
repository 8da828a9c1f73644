"""A job's files: where they are, and moving them through kuntur.transfer under the job's ids."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import nullcontext, suppress

from kuntur.classad import quote
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.privacy import STDERR_ENDS
from kuntur.jobs.umask import JobUmask
from kuntur.starter.run import Failed, Run, describe_exit, printable
from kuntur.starter.tail import last_words
from kuntur.transfer import TransferError
from kuntur.transfer.frames import BLOCK_BYTES
from kuntur.transfer.landing import create
from kuntur.transfer.listing import open_file

REASON_STDERR_BYTES = 400
NAMES_SHOWN = 5
NAME_CHARACTERS = 200
FOLDER_WAIT_SECONDS = (5.0, 3600.0)
FOLDER_WAIT_SHARE = 0.1  # of the run's time

_FOR_OUTPUT = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOCTTY | os.O_NONBLOCK
_FOR_INPUT = os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK


def _in_folder(run: Run, attribute: str) -> str:
    name = run.job.get_str(attribute, "")
    return name if name.startswith("/") else f"{run.folder}/{name}" if name else os.devnull


def program_path(run: Run) -> str:
    return run.sandbox.executable if run.sandbox else run.job.get_str("Cmd", "")


def open_input(run: Run) -> int | None:
    """As in `open_capture`, None stands for /dev/null."""
    path = run.sandbox.stdin if run.sandbox else _in_folder(run, "In")
    return _open(run, path, _FOR_INPUT, "standard input", HoldCode.CANNOT_OPEN_INPUT)


def open_capture(run: Run, attribute: str, needs_stderr: bool) -> int | None:
    """Open the file for Out, Err, SetupOut and so on. A run's first use of one starts it afresh."""
    path = run.sandbox.capture(attribute) if run.sandbox else _in_folder(run, attribute)
    if path == os.devnull and needs_stderr and attribute.endswith("Err"):
        path = f"{run.scratch}/_condor_{attribute}"  # nobody asked for it, but a failure quotes it
    # In a sandbox, what is there already came with a checkpoint.
    afresh = os.O_TRUNC if not run.sandbox and path not in run.captures.values() else 0
    what = "standard output" if attribute.endswith("Out") else "standard error"
    descriptor = _open(run, path, _FOR_OUTPUT | afresh, what, HoldCode.CANNOT_OPEN_OUTPUT)
    run.captures[attribute] = path
    return descriptor


def _open(run: Run, path: str, flags: int, what: str, code: HoldCode) -> int | None:
    if path == os.devnull:
        return None
    try:
        with run.account, JobUmask(run.job):
            try:
                descriptor = os.open(path, flags, 0o666)  # without blocking, in case it is a named pipe
            except FileNotFoundError:
                if not (flags & os.O_CREAT and _could_have_transferred(run)):
                    raise
                os.makedirs(os.path.dirname(path), exist_ok=True)  # as a transfer would have
                descriptor = os.open(path, flags, 0o666)
    except OSError as error:
        reason = f"Failed to open '{path}' as {what}: {error.strerror} (errno {error.errno})"
        raise Failed("job", reason, code, error.errno or 0) from None
    os.set_blocking(descriptor, True)
    return descriptor


def _could_have_transferred(run: Run) -> bool:
    """Not where the initial folder is missing too, since its file system may not be mounted."""
    wish = run.job.get_str("ShouldTransferFiles", "").upper()
    return not run.sandbox and wish in ("IF_NEEDED", "YES") and os.path.isdir(run.folder)


def runnable_copy(run: Run, path: str) -> str:
    """Of a program with no run bit, which a transfer would have given it; "" if that is not the trouble."""
    with run.account, suppress(OSError, TransferError):
        may_travel = _could_have_transferred(run) and run.job.get_bool("TransferExecutable", True)
        if may_travel and not path.startswith(f"{run.scratch}/"):
            descriptor, status = open_file(path)
            with open(descriptor, "rb") as program:
                if not status.st_mode & 0o100:
                    copy = f"{run.scratch}/{os.path.basename(path)}"
                    with open(create(copy, 0o755), "wb") as file:
                        file.writelines(iter(lambda: program.read(BLOCK_BYTES), b""))
                    return copy
    return ""


def with_stderr(run: Run, text: str, attribute: str) -> str:
    """The sentence `text`, and then the end of that stderr on the same line."""
    words = " | ".join(line.strip() for line in last_words(run, attribute, REASON_STDERR_BYTES).splitlines())
    return f"{text}; {STDERR_ENDS}{words}" if words else text


def _transfer(run: Run, move: Callable[[], None]) -> None:
    run.note_transfer("Started")
    try:
        # Outputs may go to file:// URLs, straight from here.
        with run.account, JobUmask(run.job) if run.phase == "stage-out" else nullcontext():
            move()
    except TransferError as error:
        reason = error.cause
        if error.missing and run.phase == "stage-out" and run.has_exited and not run.succeeded:
            crash = with_stderr(run, f"The job {describe_exit(run.exit_code, run.signal)}", "Err")
            reason = f"{crash.removesuffix('.')}. {reason}"
        raise Failed(error.blame, reason, error.hold_code, error.errno, error.retry) from None
    finally:
        run.note_transfer("Finished")
        if run.sandbox:
            run.attributes["BytesRecvd"] = f"{run.sandbox.bytes_in}.0"
            run.attributes["BytesSent"] = f"{run.sandbox.bytes_out}.0"


def stage_in(run: Run) -> None:
    if run.sandbox:
        _transfer(run, run.sandbox.stage_in)


def stream(run: Run) -> None:
    if run.sandbox:
        _transfer(run, run.sandbox.stream)


def save_checkpoint(run: Run) -> None:
    if run.sandbox:
        _transfer(run, run.sandbox.save_checkpoint)


def return_captures(run: Run) -> None:
    if run.sandbox and run.captures:
        _transfer(run, run.sandbox.return_captures)


def stage_out(run: Run) -> None:
    """Bring back as much as the way in which the run ended calls for."""
    sandbox = run.sandbox
    if sandbox is None:
        return
    if run.failure:
        return_captures(run)
    elif run.evicted:
        if run.has_exited:
            _transfer(run, sandbox.evicted)
    else:
        sandbox.folder_patience = lambda: _folder_patience(run)
        _transfer(run, lambda: sandbox.stage_out(run.succeeded))
        if sandbox.left_behind:
            run.attributes["OutputsLeftBehind"] = quote(_some_of(sandbox.left_behind))
        elif "OutputsLeftBehind" in run.job:
            run.attributes["OutputsLeftBehind"] = "undefined"


def _folder_patience(run: Run) -> float:
    """A hold would throw the run's work away, so the longer it took, the longer its outputs wait."""
    if run.is_held_or_removed:
        return 0.0
    shortest, longest = FOLDER_WAIT_SECONDS
    return min(max(shortest, run.usage.running_seconds * FOLDER_WAIT_SHARE), longest)


def _some_of(names: tuple[str, ...]) -> str:
    shown = ", ".join(printable(name)[:NAME_CHARACTERS] for name in names[:NAMES_SHOWN])
    return shown + (f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else "")
