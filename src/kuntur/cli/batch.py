"""Following submitted clusters to their end, and telling what went wrong."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from kuntur.classad import ClassAd, references
from kuntur.cli.progress import Quiet, Tally
from kuntur.cli.views.output import printable
from kuntur.cli.why import explain_job
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.insight.explanation import path_of
from kuntur.jobs.codes import HoldCode, Status

FIRST_POLL_SECONDS = 0.01
LONGEST_POLL_SECONDS = 0.25
STALL_SECONDS = 3.0
OUTAGE_SECONDS = 30.0
REMOVAL_SECONDS = 5.0
STDERR_LINES = 5
STDERR_BYTES = 2048
OUTCOME = [
    *("JobStatus", "ExitCode", "ExitBySignal", "ExitSignal", "HoldReason", "RemoveReason"),
    *("StderrTail", "Err", "Iwd", "NumJobStarts", "TransferOutputRemaps", "ShouldTransferFiles"),
]


class Result(NamedTuple):
    """What the schedd's counts say of a batch. They outlast its history."""

    total: int
    counts: Counter[str]  # by state
    unmade: int  # of the idle and the held
    first_failures: list[ClassAd]  # of each cluster; they tell only how the job ended

    @property
    def is_success(self) -> bool:
        return self.counts["succeeded"] == self.total


class Batch:
    def __init__(self, config: Config, schedd: Schedd, counts: list[tuple[int, int]]) -> None:
        self.ids = [str(cluster) for cluster, _ in counts]
        self.total = sum(count for _, count in counts)
        self._config, self._schedd = config, schedd

    @property
    def members(self) -> str:
        """A constraint that holds for its jobs alone."""
        return f"member(ClusterId, {{{', '.join(self.ids)}}})"

    def follow(self, display: Quiet, on_poll: Callable[[], None] = lambda: None) -> None:
        """Return when every job has ended, or is held with nothing to release it."""
        pause, explained, done = FIRST_POLL_SECONDS, False, 0
        heard = moving = time.monotonic()
        while True:
            try:
                tally, is_over = self._look()
            except (Unreachable, Interrupted) as error:
                if time.monotonic() - heard > OUTAGE_SECONDS:
                    remedy = f"The jobs are still queued. When it is back: condor_q {' '.join(self.ids)}"
                    raise KunturError(error.cause, remedy=remedy) from error
            else:
                heard = time.monotonic()
                display.update(tally)
                on_poll()
                if is_over:
                    return
                if tally.done != done or (not explained and self._is_at_work(tally)):
                    done, moving = tally.done, heard
                elif not explained and heard - moving > STALL_SECONDS:
                    explained = True
                    for job in self._schedd.jobs(ids=self.ids, constraint="JobStatus != 4", limit=1):
                        display.say("\n".join(explain_job(self._config, job)))
            time.sleep(pause)
            pause = min(pause * 1.15, LONGEST_POLL_SECONDS)

    def remove(self, reason: str) -> None:
        """Return once the jobs' processes are gone. One that ignores its signal is killed."""
        self._schedd.act("remove", ids=self.ids, reason=reason)
        for action in ("vacate-fast", "remove-force"):  # after the first, stdout and stderr still return
            deadline = time.monotonic() + REMOVAL_SECONDS
            while any(self._schedd.jobs(ids=self.ids, projection=["ProcId"], limit=1)):
                if time.monotonic() > deadline:
                    self._schedd.act(action, ids=self.ids)
                    break
                time.sleep(0.05)

    def result(self) -> Result:
        counts: Counter[str] = Counter()
        rows = self._schedd.counts([*map(int, self.ids)])
        for row in rows:
            counts.update(row["counts"])
        unmade = sum(row["unmade_idle"] + row["unmade_held"] for row in rows)
        firsts = [ClassAd(row["first_failure"]) for row in rows if row["first_failure"]]
        return Result(self.total, counts, unmade, firsts)

    def failures(self, result: Result) -> list[ClassAd]:
        """Those that are still known. The queue is read before the history, so none slips between."""
        queued = self._schedd.jobs(ids=self.ids, unsuccessful=True, projection=OUTCOME)
        ended = (self._schedd.history(ids=[one], unsuccessful=True, projection=OUTCOME) for one in self.ids)
        return by_id(chain(result.first_failures, queued, *ended))

    def _is_at_work(self, tally: Tally) -> bool:
        return tally.running > 0

    def _look(self) -> tuple[Tally, bool]:
        summary = self._schedd.summary(ids=self.ids, projection=["ProcId"])
        clusters, factories = summary["clusters"], [ClassAd(texts) for texts in summary["factories"]]

        def count(*statuses: Status) -> int:
            return sum(cluster["counts"][status] for cluster in clusters for status in statuses)

        running, idle = count(Status.RUNNING, Status.SUSPENDED), count(Status.IDLE)
        is_making = not all(ad.get_bool("JobMaterializeStalled") for ad in factories)
        unmade = summary["unmade"]
        tally = Tally(
            self.total, running, idle + unmade[Status.IDLE], count(Status.HELD) + unmade[Status.HELD]
        )
        return tally, not (running or idle or is_making or (tally.held and self._expects_release(self.ids)))

    def _expects_release(self, ids: Sequence[str] = (), constraint: str = "true") -> bool:
        wanted = ["PeriodicRelease", "PeriodicRemove", "HoldReasonCode"]
        for job in self._schedd.jobs(
            ids=ids, constraint=f"JobStatus == 5 && {constraint}", projection=wanted
        ):
            is_manual = job.get_int("HoldReasonCode") == HoldCode.USER_REQUEST
            if not is_manual and (
                job.get_bool("PeriodicRelease") or references(job, ["PeriodicRelease"]).volatile
            ):
                return True
        return False


def by_id(jobs: Iterable[ClassAd]) -> list[ClassAd]:
    """Of two ads of one job, the later is kept."""
    found = {(job.get_int("ClusterId", 0), job.get_int("ProcId", 0)): job for job in jobs}
    return [found[key] for key in sorted(found)]


def describe_failure(job: ClassAd, *, with_stderr: bool = True) -> Iterator[str]:
    name = f"Job {job.get_int('ClusterId')}.{job.get_int('ProcId')}"
    status = job.get_int("JobStatus")
    if status == Status.HELD:
        yield printable(f"{name} is held: {job.get_str('HoldReason', '')}")
    elif status == Status.REMOVED:
        yield printable(f"{name} was removed: {job.get_str('RemoveReason', '')}")
    elif status != Status.COMPLETED:
        yield f"{name} has not ended"
    elif job.get_bool("ExitBySignal"):
        yield f"{name} was killed by signal {job.get_int('ExitSignal')}"
    elif (code := job.get_int("ExitCode")) is None:
        yield f"{name} ended, but its exit code is not known"
    else:
        yield f"{name} failed with exit code {code}"
    if with_stderr:
        for line in _end_of_stderr(job).splitlines()[-STDERR_LINES:]:
            yield f"    | {printable(line)}"


def _end_of_stderr(job: ClassAd) -> str:
    if tail := job.get_str("StderrTail"):
        return tail
    path = path_of(job, "Err")
    if not job.get_int("NumJobStarts") or not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - STDERR_BYTES))
            return file.read().decode(errors="replace")
    except OSError:
        return ""
