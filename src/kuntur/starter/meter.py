"""While a job runs: measure it, report its usage, stream its output, and enforce its limits."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

from kuntur.jobs.codes import HoldCode
from kuntur.starter import files
from kuntur.starter.gpus import GpuMeter, assigned_gpus
from kuntur.starter.limits import memory_limit_mib
from kuntur.starter.run import Failed, Run
from kuntur.starter.scratch import sizes
from kuntur.starter.watch import Watch, steady
from kuntur.wire.messages.runs import Progress

FIRST_SAMPLE_SECONDS = 1.0
DISK_EXCEEDED = 104

_STREAM_SECONDS = 1.0
_WALK_SLICE_SECONDS = 0.05
_WALK_REST_FACTOR = 20  # so that measuring a vast folder takes a twentieth of the time at most


class Meter:
    """It is made when a first sample is due, so short jobs never pay for one."""

    def __init__(self, run: Run, watch: Watch) -> None:
        self._run = run
        self._watch = watch
        self._gpus = GpuMeter(gpus) if (gpus := assigned_gpus(run.slot)) else None
        self._memory_mib = memory_limit_mib(run)
        self._disk_kib = run.slot.get_int("Disk", 0) if run.settings.enforce_disk else 0
        self._interval = min(FIRST_SAMPLE_SECONDS, run.settings.update_interval)
        self._report_due = self._sample_due = self._walk_due = 0.0
        self._stream_due = 0.0 if run.sandbox and run.sandbox.streams else math.inf
        self._walk: Iterator[int] | None = None
        self._walked_bytes = 0
        self._walk_seconds = 0.0

    def tick(self) -> float:
        """Do what is due, and return when to be called again."""
        run, now = self._run, steady()
        if now >= self._stream_due:
            files.stream(run)
            self._stream_due = now + _STREAM_SECONDS
        if self._walk is None and now >= max(self._sample_due, self._walk_due):
            self._walk, self._walked_bytes, self._walk_seconds = sizes(run.scratch), 0, 0.0
        if self._walk is not None:
            self._measure_disk(self._walk)
        if now >= self._sample_due:
            self._measure_processes()
            if now >= self._report_due:
                self._report()
                self._report_due = now + self._interval
                self._interval = min(2 * self._interval, run.settings.update_interval)
            closely = self._memory_mib or self._disk_kib or self._gpus
            self._sample_due = min(
                self._report_due, now + run.settings.limit_interval if closely else math.inf
            )
        return min(self._sample_due, self._stream_due, now if self._walk else math.inf)

    def _report(self) -> None:
        run = self._run
        attributes = run.usage.attributes() | run.attributes | {"NumPids": str(run.usage.processes)}
        self._watch.send_if_heard(Progress(run.claim, run.id, attributes))

    def _measure_processes(self) -> None:
        self._watch.containment.measure(self._run)
        if self._gpus:
            self._run.attributes |= self._gpus.sample()

    def _measure_disk(self, walk: Iterator[int]) -> None:
        began = time.monotonic()
        with self._run.account:
            for size in walk:
                self._walked_bytes += size
                if time.monotonic() - began > _WALK_SLICE_SECONDS:
                    break
            else:
                self._walk = None
        self._walk_seconds += time.monotonic() - began
        self._walk_due = steady() + _WALK_REST_FACTOR * self._walk_seconds
        self._run.usage.note_disk(self._walked_bytes)
        # The clean-up is spared, since it may be what frees the space.
        if self._disk_kib and self._walked_bytes > self._disk_kib * 1024 and self._run.phase != "cleanup":
            reason = (
                f"Job has gone over its disk limit of {self._disk_kib} KiB. Last measured usage: "
                f"{self._run.usage.disk_kib} KiB. Consider resubmitting with a higher request_disk."
            )
            raise Failed("job", reason, HoldCode.OUT_OF_RESOURCES, DISK_EXCEEDED)
