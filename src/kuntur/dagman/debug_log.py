"""The .dagman.out file. Programs parse it, so its lines have HTCondor's wording."""

from __future__ import annotations

import os
import sys
import time

from kuntur import CONDOR_VERSION
from kuntur.dagman.states import State
from kuntur.jobs.codes import Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from kuntur.dagman.core import DagCore

USUAL_VERBOSITY = 2
_COLUMNS = (
    *(("Done", 5, State.DONE), ("Pre", 8, State.PRERUN), ("Queued", 9, State.SUBMITTED)),
    *(("Post", 8, State.POSTRUN), ("Ready", 8, State.READY), ("Un-Ready", 11, State.NOT_READY)),
    *(("Failed", 9, State.ERROR), ("Futile", 9, State.FUTILE)),
)


class DebugLog:
    def __init__(self, path: str, job: str) -> None:
        self.verbosity = USUAL_VERBOSITY
        self._path, self._name = path, f"condor_scheduniv_exec.{job}"

    def say(self, *lines: str) -> None:
        """No run depends on this file, so one that cannot be written does not stop it."""
        stamp = time.strftime("%m/%d/%y %H:%M:%S ")
        text = "".join(f"{stamp}{part}\n" for line in lines for part in line.split("\n"))
        try:
            with open(self._path, "ab") as file:
                file.write(text.encode(errors="surrogateescape"))
        except OSError:
            pass

    def tell(self, lines: Iterable[str]) -> None:
        """Of the usual course of things, which a low verbosity leaves out."""
        if kept := [line for line in lines if self.verbosity >= USUAL_VERBOSITY or line.startswith("ERROR")]:
            self.say(*kept)

    def begin(self) -> None:
        self.say(
            "*" * 54,
            f"** {self._name} (CONDOR_DAGMAN) STARTING UP",
            f"** {sys.argv[0]}",
            f"** {CONDOR_VERSION}",
            f"** PID = {os.getpid()}",
            "*" * 54,
        )

    def end(self, status: int) -> None:
        self.say(f"**** {self._name} (condor_DAGMAN) pid {os.getpid()} EXITING WITH STATUS {status}")


def table(core: DagCore) -> list[str]:
    ledger = core.ledger
    return [
        f"DAG status: {ledger.status.value} (DAG_STATUS_{ledger.status.name})",
        f"Of {ledger.total} nodes total:",
        "".join(f"{title:>{width}}" for title, width, _ in _COLUMNS),
        "".join(f"{'===':>{width}}" for _, width, _ in _COLUMNS),
        "".join(f"{ledger.counts[state]:>{width}}" for _, width, state in _COLUMNS),
        f"{core.jobs.counts[Status.HELD]} job proc(s) currently held",
    ]


def failures(core: DagCore) -> list[str]:
    lines = ["ERROR: the following job(s) failed:"]
    for run in core.ledger.failed:
        lines += [
            "---------------------- Job ----------------------",
            f"      Node Name: {run.node.name}",
            "    Node Status: STATUS_ERROR",
            f"          Error: {run.detail}",
            f"Job Submit File: {run.node.source}",
            " HTCondor Job ID: ({}.{}.0)".format(*run.attempt.last_job),
        ]
    return [*lines, "---------------------------------------\t<END>"] if core.ledger.failed else []
