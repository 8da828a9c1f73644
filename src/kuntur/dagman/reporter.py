"""When each report is brought up to date. One that fails is tried again, and never stops the run."""

from __future__ import annotations

import os
import time
from itertools import count

from kuntur.dagman import debug_log, reports
from kuntur.dagman.files import replace_file
from kuntur.errors import KunturError
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.dagman.core import DagCore
    from kuntur.dagman.own_job import OwnJob

AD_SECONDS = 0.5
AD_AGE_SECONDS = 300.0  # `htcondor dag status` takes an ad twice as old for a sign of trouble
TABLE_SECONDS = DOT_SECONDS = 5.0
SHORTEST_STATUS_SECONDS = 0.5
RETRY_SECONDS = 5.0
REST_FOR_WORK = 20  # so that the files of a huge DAG take a small share of DAGMan's time


class _Report:
    def __init__(self, write: Callable[[], None], seconds: float, *, always: bool = False) -> None:
        self.write, self.seconds, self.always = write, seconds, always
        self.earliest = 0.0
        self.shows: object = None
        self.is_failing = False


class Reporter:
    def __init__(self, core: DagCore, own: OwnJob, log: debug_log.DebugLog) -> None:
        self.attributes: dict[str, str] = {}  # to be published with the next counts
        self._core, self._own, self._log = core, own, log
        self._has_ended = False
        self._dot_numbers = count()
        dag = core.ledger.dag
        self._reports = [
            _Report(self._publish, AD_SECONDS),
            _Report(self._publish, AD_AGE_SECONDS, always=True),
            _Report(lambda: log.tell(debug_log.table(core)), TABLE_SECONDS),
        ]
        if dag.status_file:
            seconds = max(dag.status_seconds, SHORTEST_STATUS_SECONDS)
            self._reports.append(_Report(self._write_status, seconds, always=dag.always_update_status))
        if dag.dot_file and dag.updates_dot:
            self._reports.append(_Report(self._write_dot, DOT_SECONDS))
        elif dag.dot_file:
            self._write(_Report(self._write_dot, 0))

    def update(self) -> float:
        """When to call it again, if nothing happens before."""
        for report in self._stale():
            if time.monotonic() >= report.earliest:
                self._write(report)
        return min((report.earliest for report in self._stale()), default=float("inf"))

    def finish(self) -> None:
        self._has_ended = True
        for report in self._reports:
            self._write(report)

    def _stale(self) -> list[_Report]:
        return [report for report in self._reports if report.always or report.shows != self._version()]

    def _version(self) -> object:
        return self._core.ledger.changes, self._core.is_halted

    def _write(self, report: _Report) -> None:
        began = time.thread_time()
        try:
            report.write()
        except (KunturError, OSError) as error:
            if not report.is_failing:
                self._log.say(f"WARNING: the DAG's status cannot be reported: {error}")
            report.is_failing, rest = True, RETRY_SECONDS
        else:
            report.is_failing, report.shows, rest = False, self._version(), report.seconds
        report.earliest = time.monotonic() + max(rest, (time.thread_time() - began) * REST_FOR_WORK)

    def _publish(self) -> None:
        moment = {"DAG_AdUpdateTime": str(int(time.time()))}
        self._own.publish(reports.attributes(self._core) | self.attributes | moment)

    def _write_status(self) -> None:
        dag, wall = self._core.ledger.dag, time.time()
        next_update = None if self._has_ended else wall + dag.status_seconds
        replace_file(dag.status_file, reports.status_file(self._core, wall, next_update))

    def _write_dot(self) -> None:
        dag = self._core.ledger.dag
        path = dag.dot_file
        if not dag.overwrites_dot:
            path = next(
                name for number in self._dot_numbers if not os.path.exists(name := f"{path}.{number}")
            )
        header = read_text(dag.dot_header) + "\n" if dag.dot_header else ""
        replace_file(path, reports.dot_file(self._core.ledger, time.time(), header))
