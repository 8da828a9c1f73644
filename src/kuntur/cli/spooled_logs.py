"""The event logs of spooled jobs whose schedd, on another host, could not reach them."""

from __future__ import annotations

import os

from kuntur.classad import ClassAd
from kuntur.cli.views.jobs import COMPLETED, status
from kuntur.cli.views.table import job_id
from kuntur.errors import KunturError
from kuntur.eventlog import Event, format_event
from kuntur.eventlog.appending import append_events
from kuntur.eventlog.events import LOG_PROBLEM
from kuntur.eventlog.reading import LogReader
from kuntur.jobs.umask import umask_of


class SpooledLogs:
    def __init__(self) -> None:
        self._logged: dict[str, set[tuple[int, int]]] = {}

    def make_good(self, job: ClassAd) -> None:
        """If the log tells nothing of this completed job, add its submission, its last start and its end."""
        name = job.get_str("UserLog", "")
        if name in ("", "/dev/null") or status(job) != COMPLETED:
            return
        if LOG_PROBLEM in job:
            return  # the schedd still has its events, and will write them
        path = os.path.join(job.get_str("Iwd", ""), name)
        if job_id(job) not in self._jobs_in(path):
            try:
                append_events(path, _events(job), umask=umask_of(job) or 0)
            except OSError as error:
                raise KunturError(
                    f"cannot write this log: {error.strerror}", file=path, remedy="Mend that, and try again."
                ) from None

    def _jobs_in(self, path: str) -> set[tuple[int, int]]:
        if path not in self._logged:
            reader = LogReader(path)
            self._logged[path] = {(one.cluster, one.proc) for some in iter(reader.read, []) for one in some}
        return self._logged[path]


def _events(job: ClassAd) -> list[str]:
    cluster, proc = job_id(job)

    def event(kind: Event, moment: str, **details: object) -> str:
        return format_event(kind, cluster, proc, job.get_int(moment, 0), job, **details)

    schedd = job.get_str("GlobalJobId", "").partition("#")[0]
    texts = [event(Event.SUBMIT, "QDate", host=f"<{schedd}>")]
    if slot := job.get_str("LastRemoteHost", ""):
        texts.append(
            event(Event.EXECUTE, "JobCurrentStartDate", host=f"<{slot.rpartition('@')[2]}>", slot=slot)
        )
    return [*texts, event(Event.TERMINATE, "CompletionDate")]
