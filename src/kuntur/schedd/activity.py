"""What the queue has done since the schedd started: counters for metrics, and samples for charts."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from kuntur.jobs.codes import Status
from kuntur.jobs.states import STATE_OF_STATUS, exit_code_of, is_success
from kuntur.schedd.model import Counts, Job, no_counts

SAMPLES_KEPT = 1000
RESOLUTIONS = (2, 20, 240)  # seconds; the last reaches back more than two days


class Sample(NamedTuple):
    """The last three are totals so far."""

    steady: float
    running: int
    idle: int
    held: int
    succeeded: int
    failed: int
    removed: int


def by_state(counts: Counts) -> dict[str, int]:
    states = dict.fromkeys(STATE_OF_STATUS.values(), 0)
    for status, state in STATE_OF_STATUS.items():
        states[state] += counts[status]
    return states


class Activity:
    """It is sampled when counts have changed, so it needs no timer, and a sample holds until the next."""

    def __init__(self) -> None:
        self.submitted = self.runs = self.holds = self.succeeded = self.failed = self.removed = 0
        self._samples: dict[int, deque[Sample]] = {step: deque(maxlen=SAMPLES_KEPT) for step in RESOLUTIONS}

    def on_status(self, job: Job, status: Status) -> None:
        """Before the job takes it."""
        if status == Status.RUNNING:
            self.runs += job.status == Status.IDLE
        elif status == Status.COMPLETED:
            if is_success(job.ad, exit_code_of(job.ad)):
                self.succeeded += 1
            else:
                self.failed += 1
        elif status == Status.REMOVED:
            self.removed += job.status != Status.COMPLETED
        elif status == Status.HELD:
            self.holds += 1

    def measure(self, steady: float, counts: Counts, managers: Counts | None) -> Sample:
        """As in condor_q's totals, the jobs that manage workflows are left out."""
        jobs = by_state([every - own for every, own in zip(counts, managers or no_counts(), strict=True)])
        ended = self.succeeded, self.failed, self.removed
        return Sample(steady, jobs["running"], jobs["idle"], jobs["held"], *ended)

    def keep(self, sample: Sample) -> None:
        for step, samples in self._samples.items():
            if len(samples) > 1 and samples[-1].steady // step == sample.steady // step:
                samples.pop()
            samples.append(sample)

    def series(self, latest: Sample, step: int, points: int) -> list[Sample | None]:
        """The state at the end of each step up to `latest`, and None where the schedd had not started."""
        samples = self._samples[max(each for each in RESOLUTIONS if each <= max(step, RESOLUTIONS[0]))]
        earlier, last_boundary = list(samples), latest.steady // step * step
        found: list[Sample | None] = [latest]
        for back in range(points - 1):
            while earlier and earlier[-1].steady > last_boundary - back * step:
                earlier.pop()
            found.append(earlier[-1] if earlier else None)
        return found[::-1]
