"""One job in full: its timeline, its use against its request, and the end of its output."""

from __future__ import annotations

import binascii
import math
import time
from itertools import chain
from typing import Any

from kuntur.classad import ClassAd
from kuntur.client.schedd import Schedd
from kuntur.errors import KunturError
from kuntur.insight.listing import NotFound, job_row
from kuntur.insight.output import end_of_file
from kuntur.jobs.states import manages_a_dag, state_of

OUTPUT_BYTES = 16_384
PHASES = ("stage-in", "setup", "launch", "run", "cleanup", "stage-out")
# The name, the unit, the attributes of the request and of the use, and how many of theirs make the unit.
_RESOURCES = (
    ("cpus", "cores", "RequestCpus", "CpusUsage", 1),
    ("memory", "MiB", "RequestMemory", "MemoryUsage", 1),
    ("disk", "MiB", "RequestDisk", "DiskUsage", 1024),
    ("gpus", "GPUs", "RequestGPUs", "GPUsAverageUsage", 1),
)


def find_job(schedd: Schedd, name: str) -> ClassAd:
    """The queue comes first, so a job that leaves it meanwhile is found in the history."""
    for job in chain(schedd.jobs(ids=[name]), schedd.history(ids=[name])):
        return job
    raise NotFound(f"job {name} is in neither the queue nor the history")


def describe(job: ClassAd) -> dict[str, Any]:
    now = job.get_int("ServerTime", int(time.time()))
    return job_row(job, now) | {
        "time": now,
        "queued": "ServerTime" in job,
        "is_dag": manages_a_dag(job),
        "starts": job.get_int("NumJobStarts", 0),
        "failed_in": job.get_str("FailurePhase"),
        "timeline": timeline(job, now),
        "resources": resources(job),
        "attributes": dict(sorted(job.texts().items(), key=lambda entry: entry[0].lower())),
    }


def timeline(job: ClassAd, now: int) -> list[dict[str, Any]]:
    """The ad keeps only the first start and the latest run, so what lies between them is one span."""
    state, since = state_of(job), job.get_int("EnteredCurrentStatus", now)
    submitted = job.get_int("QDate", now)
    first, latest = job.get_int("JobStartDate"), job.get_int("JobCurrentStartDate")
    spans: list[tuple[str, float]] = []
    if first is None or latest is None:
        last = now if state == "idle" else since
        spans += [("waiting", last - submitted)] * (last > submitted or state != "held")
    else:
        spans.append(("waiting", first - submitted))
        spans += [("earlier runs", latest - first)] * (job.get_int("NumShadowStarts", 1) > 1)
        ran = now - latest if state == "running" else job.get_int("LastRemoteWallClockTime", since - latest)
        spans += _phases(job, ran, is_running=state == "running")
        last = now if state == "idle" else since
        if state == "idle" or (state in ("held", "removed") and last - latest - ran > 1):
            spans.append(("waiting", last - latest - ran))
    if state == "held":
        spans.append(("held", now - since))
    found, start = [], float(submitted)
    for phase, seconds in spans:
        found.append({"phase": phase, "start": round(start, 2), "seconds": round(max(seconds, 0), 2)})
        start += max(seconds, 0)
    return found


def _phases(job: ClassAd, ran: int, *, is_running: bool) -> list[tuple[str, float]]:
    """The starter times each phase that is not over at once, and reports it when the phase ends."""
    timed = dict(filter(None, map(_timed_phase, job.get_str("ActivationPhases", "").split())))
    executing = job.get_int("JobCurrentStartExecutingDate")
    if not timed and executing and (before := executing - job.get_int("JobCurrentStartDate", executing)) > 1:
        timed["stage-in"] = before
    rest = max(0, ran - sum(timed.values()))
    if executing:
        timed.setdefault("run", rest)
    elif is_running or not timed:
        phase = job.get_str("FailurePhase", "")
        phase = phase if phase in PHASES else "stage-in"
        timed[phase] = timed.get(phase, 0) + rest
    return [(phase, timed[phase]) for phase in PHASES if phase in timed]


def _timed_phase(word: str) -> tuple[str, float] | None:
    phase, _, seconds = word.partition("=")
    is_number = seconds.replace(".", "", 1).isdecimal() and len(seconds) < 20
    return (phase, float(seconds)) if phase in PHASES and is_number else None


def resources(job: ClassAd) -> list[dict[str, Any]]:
    found = []
    for name, unit, request, usage, scale in _RESOURCES:
        if asked := amount(job, request):
            used = amount(job, usage) if job.get_int("NumJobStarts") else None
            found.append(
                {
                    "name": name,
                    "unit": unit,
                    "requested": asked / scale,
                    "used": used and round(used / scale, 3),
                }
            )
    return found


def amount(job: ClassAd, attribute: str) -> float | None:
    value = job.get_float(attribute)
    return value if value is not None and math.isfinite(value) and value >= 0 else None


def output(schedd: Schedd, job: ClassAd, name: str, stream: str) -> dict[str, Any]:
    """`text` is None if it cannot be had, and `note` then says why."""
    try:
        if state_of(job) == "running":
            data = binascii.a2b_base64(schedd.tail(name, stream, limit=OUTPUT_BYTES)["data"])
        elif not job.get_int("NumShadowStarts"):
            raise KunturError("the job has not run")  # a file of that name is from some other job
        else:
            data = end_of_file(job, "Out" if stream == "stdout" else "Err", OUTPUT_BYTES)
    except KunturError as error:
        kept = job.get_str("StderrTail") if stream == "stderr" else None
        note = f"{error.file}: {error.cause}" if error.file else error.cause
        return {"text": kept, "cut": False, "note": None if kept else note}
    return {"text": data.decode(errors="replace"), "cut": len(data) == OUTPUT_BYTES, "note": None}
