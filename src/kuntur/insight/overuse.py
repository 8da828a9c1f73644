"""Saying that a job used more memory or disk than it asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kuntur.classad import ClassAd
from kuntur.client.collector import Collector
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.insight.ads import job_id, needs_a_slot
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.resources import BORROWABLE, USABLE_PART, size_text, whole_size

CONSTRAINT = " || ".join(
    f"({name}Usage > (OriginalRequest{name} ?: Request{name})) is true"
    f" || {name}UsageWhenRaised isnt undefined"
    for name in BORROWABLE
)
ATTRIBUTES = [
    "ClusterId",
    "ProcId",
    "JobUniverse",
    "NumJobStarts",
    "HoldReasonCode",
    "TransferInputSizeMB",
    *(
        pattern.format(name)
        for name in BORROWABLE
        for pattern in ("{}Usage", "Request{}", "OriginalRequest{}", "{}UsageWhenRaised")
    ),
]
_HEADROOM = 1.25
_PER_MIB = {"Memory": 1, "Disk": 1024}


def slot_sizes(jobs: list[ClassAd], config: Config, pool: str | None = None) -> list[ClassAd]:
    """The pool's slots, as far as `describe` needs them."""
    if not any(describe(jobs)):
        return []
    wanted = [prefix + name for name in BORROWABLE for prefix in ("", "TotalSlot")]
    try:
        return [ClassAd(ad) for ad in Collector(config, pool).ads("Machine", "DynamicSlot =!= true", wanted)]
    except KunturError:
        return []  # advice is no reason to fail


def describe(jobs: list[ClassAd], slots: Sequence[ClassAd] = ()) -> Iterator[str]:
    """For each resource, the job that used most, and a request that would do for all and fit a slot."""
    ran = [
        job
        for job in jobs
        if job.get_int("NumJobStarts", 0)
        and needs_a_slot(job)
        and job.get_int("HoldReasonCode") != HoldCode.OUT_OF_RESOURCES  # its reason has better advice
    ]
    for resource in BORROWABLE:
        if not (over := [job for job in ran if _used(job, resource) > _asked(job, resource) > 0]):
            continue
        job = max(over, key=lambda job: _used(job, resource))
        used = _used(job, resource)
        others = f" ({len(over):,} jobs used more than they asked for)" if len(over) > 1 else ""
        stopped = sum(f"{resource}UsageWhenRaised" in each for each in over)
        yield (
            "Job {}.{} used ".format(*job_id(job))
            + f"{size_text(resource, used)} of {resource.lower()}, more than the "
            f"{size_text(resource, _asked(job, resource))} that it asked for{others}."
        )
        which = "It was" if len(over) == 1 else f"{stopped:,} of them were"
        consequence = (
            f"{which} stopped for that, when the room was needed."
            if stopped
            else "Such a job is stopped and started again if the machine runs short."
        )
        enough = -int(-used * _HEADROOM // _PER_MIB[resource])
        if used <= (largest := max((whole_size(slot, resource) for slot in slots), default=0)):
            enough = min(enough, max(used, int(largest * USABLE_PART[resource])) // _PER_MIB[resource])
        yield f"{consequence} Next time, set request_{resource.lower()}={enough}MB"


def _used(job: ClassAd, resource: str) -> int:
    return max(job.get_int(f"{resource}Usage", 0), job.get_int(f"{resource}UsageWhenRaised", 0))


def _asked(job: ClassAd, resource: str) -> int:
    return job.get_int(f"OriginalRequest{resource}", job.get_int(f"Request{resource}", 0))
