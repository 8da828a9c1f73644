"""USER_JOB_WRAPPER: the site's script that is started in place of each job's program, and execs it."""

from __future__ import annotations

import errno
import os

from kuntur.jobs.codes import HoldCode
from kuntur.starter.launch import cannot_execute
from kuntur.starter.run import Failed, Run
from kuntur.starter.tail import read_part

ERROR_VARIABLE = "_CONDOR_WRAPPER_ERROR_FILE"
_ERROR_FILE = "_condor_wrapper_failure"
_MAX_ERROR_BYTES = 1024


def wrap(run: Run, words: list[str], variables: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    return [run.settings.wrapper, *words], variables | {ERROR_VARIABLE: f"{run.scratch}/{_ERROR_FILE}"}


def check_startable(run: Run) -> None:
    """The job is not to blame for the site's script."""
    path = run.settings.wrapper
    with run.account:
        if os.path.isfile(path) and os.access(path, os.X_OK, effective_ids=True):
            return
        number = errno.EACCES if os.path.exists(path) else errno.ENOENT
    raise _machines_fault(cannot_execute(run, path, number).reason, number)


def check_ended(run: Run) -> None:
    try:
        message = read_part(run, f"{run.scratch}/{_ERROR_FILE}", 0, _MAX_ERROR_BYTES)[0]
    except OSError:
        return
    run.phase = "launch"
    raise _machines_fault(" ".join(os.fsdecode(message).split()) or "it gave no reason", 0)


def _machines_fault(reason: str, subcode: int) -> Failed:
    return Failed("machine", f"USER_JOB_WRAPPER failed: {reason}", HoldCode.CANNOT_START, subcode, retry=True)
