"""While a job runs: measure it, report its usage, stream its output, and enforce its limits."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator

from kuntur.jobs.codes import OUT_OF_SUBCODE, HoldCode
from kuntur.starter import files
from kuntur.starter.gpus import GpuMeter, assigned_gpus
from kuntur.starter.messages import Footprint
from kuntur.starter.run import Failed, Run
from kuntur.starter.scratch import sizes
from kuntur.starter.watch import Watch, steady
from kuntur.wire.messages.runs import Progress

FIRST_SAMPLE_SECONDS = 1.0

_STREAM_SECONDS = 1.0
_WALK_SLICE_SECONDS = 0.05
_REST_FACTOR = 20  # so that measuring a vast job or folder takes a twentieth of the time at most
_QUIET_REST_FACTOR = 500
_CHANGE_WORTH_TELLING = 0.02
_FAST_GROWTH_KIB = 32 << 10  # from one sample to the next, which then comes sooner
_FAST_GROWTH_DIVISOR = 5


class Meter:
    """It is made when a first sample is due, so short jobs never pay for one."""

    def __init__(self, run: Run, watch: Watch) -> None:
        self._run = run
        self._watch = watch
        self._gpus = GpuMeter(gpus) if (gpus := assigned_gpus(run.slot)) else None
        self._disk_limit_kib = run.slot.get_int("Disk", 0) if run.settings.enforce_disk else 0
        self._interval = min(FIRST_SAMPLE_SECONDS, run.settings.update_interval)
        self._report_due = self._sample_due = self._walk_due = 0.0
        self._stream_due = 0.0 if run.sandbox and run.sandbox.streams else math.inf
        self._walk: Iterator[int] | None = None
        self._walked_bytes = 0
        self._walk_seconds = 0.0
        self._memory_kib = self._disk_kib = 0  # held now
        self._last_total_kib = 0
        self._free_kib = 0  # of the disk, when the last walk began
        self._told = (0, 0)

    def tick(self) -> float:
        """Do what is due, and return when to be called again."""
        run, now = self._run, steady()
        if now >= self._stream_due:
            files.stream(run)
            self._stream_due = now + _STREAM_SECONDS
        if self._walk is None and now >= max(self._sample_due, self._walk_due):
            self._begin_walk(now)
        if self._walk is not None:
            self._measure_disk(self._walk)
        if now >= self._sample_due:
            self._sample_due = now + self._measure_processes()
            if now >= self._report_due:
                self._report()
                self._report_due = now + self._interval
                self._interval = min(2 * self._interval, run.settings.update_interval)
            self._sample_due = min(self._sample_due, self._report_due)
        self._tell_footprint()
        return min(self._sample_due, self._stream_due, now if self._walk else math.inf)

    def _report(self) -> None:
        run = self._run
        attributes = run.usage.attributes() | run.attributes | {"NumPids": str(run.usage.processes)}
        self._watch.send_if_heard(Progress(run.claim, run.id, attributes))

    def _tell_footprint(self) -> None:
        run, held = self._run, (-(-self._memory_kib // 1024), self._disk_kib)
        is_news = any(
            abs(amount - told) > _CHANGE_WORTH_TELLING * told
            for amount, told in zip(held, self._told, strict=True)
        )
        if is_news and not run.at_access_point and not self._watch.channel.unsent:
            self._told = held
            self._watch.send(Footprint(run.claim, run.id, *held))

    def _measure_processes(self) -> float:
        """Returns the seconds until the next time."""
        run, began = self._run, time.process_time()
        self._memory_kib = self._watch.containment.measure(run)
        if self._gpus:
            run.attributes |= self._gpus.sample()
        before, self._last_total_kib = self._last_total_kib, self._memory_kib + self._disk_kib
        is_growing = self._last_total_kib - before > _FAST_GROWTH_KIB
        interval = run.settings.limit_interval / (_FAST_GROWTH_DIVISOR if is_growing else 1)
        return max(interval, _REST_FACTOR * (time.process_time() - began))

    def _begin_walk(self, now: float) -> None:
        """A vast folder, such as an unpacked environment, is walked seldom unless the disk's use changes."""
        try:
            disk = os.statvfs(self._run.scratch)
        except OSError:
            return  # the job has removed its folder
        free_kib = disk.f_bavail * disk.f_frsize // 1024
        is_quiet = abs(free_kib - self._free_kib) < _CHANGE_WORTH_TELLING * self._disk_kib
        if not is_quiet or now >= self._walk_due + _QUIET_REST_FACTOR * self._walk_seconds:
            self._walk, self._walked_bytes, self._walk_seconds = sizes(self._run.scratch), 0, 0.0
            self._free_kib = free_kib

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
        self._walk_due = steady() + _REST_FACTOR * self._walk_seconds
        self._run.usage.note_disk(self._walked_bytes)
        walked_kib = -(-self._walked_bytes // 1024)
        self._disk_kib = max(self._disk_kib, walked_kib) if self._walk else walked_kib
        # The clean-up is spared, since it may be what frees the space.
        if 0 < self._disk_limit_kib < self._disk_kib and self._run.phase != "cleanup":
            reason = (
                f"Job has gone over its disk limit of {self._disk_limit_kib} KiB. Last measured usage: "
                f"{self._run.usage.disk_kib} KiB. Consider resubmitting with a higher request_disk."
            )
            raise Failed("job", reason, HoldCode.OUT_OF_RESOURCES, OUT_OF_SUBCODE["Disk"])
