"""Checking a submit file without queueing or running anything."""

from __future__ import annotations

from itertools import count

from kuntur.errors import KunturError
from kuntur.submit.context import Options
from kuntur.submit.description import Description
from kuntur.submit.settings import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config

_COMMAND_REFUSED = "a command cannot be included here"  # the statement reader's words


def check_file(path: str, config: Config) -> list[Finding]:
    """What is amiss in the file, in its order. One that condor_submit would refuse ends with an "error"."""
    description = None
    try:
        description = Description.from_file(path, config, options=Options(dry_run=True, run_commands=False))
        description.build(count(1).__next__)
    except KunturError as error:
        if error.cause == _COMMAND_REFUSED:
            cause = "a check runs no command, so this file cannot be checked"
            return [
                Finding("suspect", "", cause, error.file, error.line, "Try it with: condor_submit -dry-run -")
            ]
        fault = Finding("error", "", error.cause, error.file, error.line, error.remedy)
        return [*(description.warnings if description else ()), fault]
    return description.warnings
