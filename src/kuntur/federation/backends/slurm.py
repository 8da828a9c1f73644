"""`grid_resource = batch slurm`: a job under the Slurm whose commands are on this host.

A job is known there by its name, which holds its key, so it is found even if sbatch's answer was lost.
"""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kuntur.classad import ClassAd, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends import wrapper
from kuntur.federation.backends.commands import Commands, extra_arguments
from kuntur.federation.backends.interface import GridJob, OutOfReach, Sighting, Unavailable
from kuntur.federation.backends.parcel import SCRIPT, Parcel, name_of
from kuntur.jobs.codes import HoldCode, Status

LOG = "slurm.log"
NFS_SECONDS = 70.0  # for which a client may, by default, not see another's new file
POLL_SECONDS = 1.0  # squeue's manual asks programs to spare the controller
IDS_PER_COMMAND = 500
NO_ROOM_SECONDS = 10.0  # for which sbatch is not asked again about the same partition and account

# The states of squeue's manual. Any other is one in which the job still has its allocation.
_WAITING = {
    "PENDING",
    "CONFIGURING",
    "REQUEUED",
    "REQUEUE_FED",
    "REQUEUE_HOLD",
    "RESV_DEL_HOLD",
    "SPECIAL_EXIT",
}
_LOST = {"CANCELLED", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "REVOKED"}
_OVER_A_LIMIT = {
    "TIMEOUT": ("it reached its time limit; raise batch_runtime", HoldCode.JOB_TOO_LONG, 0),
    "OUT_OF_MEMORY": ("it ran out of memory; raise request_memory", HoldCode.OUT_OF_RESOURCES, 102),
    "DEADLINE": ("it could not finish by its deadline", HoldCode.UNSPECIFIED, 0),
}
_ENDED = {"COMPLETED", "FAILED", *_LOST, *_OVER_A_LIMIT}
# What sbatch says when the same job may well be taken later.
_PASSING = re.compile(
    r"unable to contact|timed out|temporarily|try again|communication|connection|zero bytes|standby mode"
    r"|authentication|submissions disabled",
    re.IGNORECASE,
)
# The same, but of one partition, account or QOS alone.
_NO_ROOM = re.compile(r"SubmitJob|inactive or drain")
_INHERITED = (
    "SLURM_CONF",
    "SBATCH_ACCOUNT",
    "SBATCH_PARTITION",
    "SBATCH_QOS",
    "LD_LIBRARY_PATH",
    "LANG",
    "TZ",
)


class Entry(NamedTuple):
    id: str
    state: str
    reason: str
    nodes: str


class SlurmBackend:
    def __init__(self, config: Config, words: list[str]) -> None:
        if words:
            raise KunturError(
                f"Kuntur reaches Slurm only through this host's commands, not at {words[0][:100]!r}",
                remedy="Write `batch slurm`, or send the job to an entry point on that cluster.",
            )
        self._config = config
        variables = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        self._commands = Commands(config.get("BATCH_SLURM_BIN") or "", "BATCH_SLURM_BIN", variables)
        self._poll_at = 0.0
        self._missed_since: dict[str, float] = {}
        self._no_room: dict[tuple[str | None, ...], tuple[str, float]] = {}

    def submit(self, job: GridJob) -> str:
        parcel, flags = Parcel(self._config, job.key), _requests(ad := ClassAd(job.ad))
        parcel.pack(job, records_result=True)
        if parcel.has("id") and (known := parcel.tail("id") or self._find(parcel)):
            return known
        place = tuple(map(ad.text, ("BatchQueue", "BatchProject", "BatchExtraSubmitArgs")))
        complaint, until = self._no_room.get(place, ("", 0.0))
        if time.monotonic() < until:
            raise OutOfReach(complaint)
        parcel.write("id", "")
        own = (
            f"--job-name={parcel.name}",
            f"--chdir={parcel.folder}",
            f"--output={LOG}",
            "--open-mode=append",
        )
        output, complaint = self._commands.attempt(
            "sbatch", *flags, *own, "--no-requeue", "--parsable", SCRIPT, folder=parcel.folder
        )
        if _NO_ROOM.search(complaint):
            self._no_room[place] = complaint, time.monotonic() + NO_ROOM_SECONDS
            raise OutOfReach(complaint)
        if _PASSING.search(complaint):
            raise Unavailable(complaint)
        if complaint:
            self._queue()  # it is not the job's fault if this fails too
            raise KunturError(f"Slurm refuses it: {complaint}")
        if not (numbers := re.findall(r"(?m)^([0-9]+)(?:;.*)?$", output)):
            raise KunturError(f"sbatch gave no job id, but said: {output[:200]!r}")
        parcel.write("id", numbers[-1])
        return str(numbers[-1])

    def poll(self, jobs: Sequence[GridJob]) -> dict[str, Sighting]:
        if time.monotonic() < self._poll_at:
            return {}
        queue = self._queue()
        self._poll_at = time.monotonic() + POLL_SECONDS
        queue |= self._accounts([job.remote_id for job in jobs if name_of(job.key) not in queue])
        parcels = {job.key: Parcel(self._config, job.key) for job in jobs}
        return {key: self._sighting(parcel, queue.get(parcel.name)) for key, parcel in parcels.items()}

    def collect(self, job: GridJob) -> None:
        Parcel(self._config, job.key).unpack(job)

    def cancel(self, job: GridJob) -> bool:
        parcel = Parcel(self._config, job.key)
        if not parcel.has(wrapper.STATUS) and self._is_live(parcel):
            self._commands.run("scancel", f"--user={os.getuid()}", f"--name={parcel.name}")
            if self._is_live(parcel):
                return False
        self._missed_since.pop(parcel.name, None)
        parcel.return_captures(job)
        parcel.remove()
        return True

    def _is_live(self, parcel: Parcel) -> bool:
        entry = self._queue(f"--name={parcel.name}").get(parcel.name)
        return entry is not None and entry.state not in _ENDED

    def _find(self, parcel: Parcel) -> str:
        if entry := self._queue(f"--name={parcel.name}").get(parcel.name):
            return entry.id
        return "unknown" if parcel.has(wrapper.STARTED) else ""

    def _queue(self, *filters: str) -> dict[str, Entry]:
        """With --all, hidden partitions too."""
        flags = ("--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i|%T|%r|%N|%j")
        return _entries(self._commands.run("squeue", *flags, *filters))

    def _accounts(self, ids: list[str]) -> dict[str, Entry]:
        """Of jobs that ended over MinJobAge ago. A cluster need not keep accounts."""
        numbers = list(filter(str.isdecimal, ids))
        found: dict[str, Entry] = {}
        flags = (
            "--noheader",
            "--parsable2",
            "--allocations",
            "--format=JobIDRaw,State,ExitCode,NodeList,JobName",
        )
        with suppress(Unavailable):
            for start in range(0, len(numbers), IDS_PER_COMMAND):
                listed = ",".join(numbers[start : start + IDS_PER_COMMAND])
                found |= _entries(self._commands.run("sacct", *flags, f"--jobs={listed}"))
        return {name: entry for name, entry in found.items() if entry.state in _ENDED}

    def _sighting(self, parcel: Parcel, entry: Entry | None) -> Sighting:
        job_id, state, reason, nodes = entry or Entry("", "FORGOTTEN", "", "")
        attributes = {"BatchState": quote(state)} | ({"BatchNodes": quote(nodes)} if nodes else {})
        if state in _WAITING:
            return Sighting(Status.IDLE, attributes, f"Slurm has job {job_id} as {state}: {reason}")
        if entry and state not in _ENDED:
            return Sighting(Status.RUNNING, attributes)
        if state in _LOST:
            return Sighting(Status.REMOVED, attributes, f"Slurm ended job {job_id} as {state}")
        if state in _OVER_A_LIMIT:
            why, code, subcode = _OVER_A_LIMIT[state]
            return Sighting(Status.HELD, attributes, f"Slurm ended job {job_id}: {why}", code.value, subcode)
        if (status := parcel.tail(wrapper.STATUS)).isdecimal():
            by_signal = int(status) > 128 and bool(parcel.tail(wrapper.OBITUARY))
            attributes |= parcel.run_time()
            return parcel.ended(int(status) - 128 * by_signal, by_signal, attributes)
        if not entry:
            return Sighting(Status.REMOVED, attributes, "Slurm no longer knows the job, which left no result")
        since = self._missed_since.setdefault(parcel.name, time.monotonic())
        if reason != "JobLaunchFailure" and time.monotonic() - since < NFS_SECONDS:
            return Sighting(Status.RUNNING, attributes)
        hint = parcel.tail(LOG) or f"See whether {nodes or 'its node'} can write in {parcel.folder}"
        why = f"Slurm ended job {job_id} as {state} ({reason}), and it left no result. {hint}"
        return Sighting(Status.HELD, attributes, why, HoldCode.CANNOT_START.value)


def _entries(listing: str) -> dict[str, Entry]:
    """By name. Of two copies, only one runs the job, and the other ends at once."""
    found: dict[str, Entry] = {}
    for line in listing.splitlines():
        if len(fields := line.split("|", 4)) == 5:
            job_id, state, reason, nodes, name = fields
            if name not in found or found[name].state in _ENDED:
                found[name] = Entry(job_id, state.partition(" ")[0], reason, nodes)
    return found


def _requests(job: ClassAd) -> list[str]:
    seconds = job.get_float("BatchRuntime", 0.0) or job.get_float("AllowedJobDuration", 0.0)
    wanted = {
        "--cpus-per-task=": job.get_int("RequestCpus", 1),
        "--mem=": max(job.get_int("RequestMemory", 0), 0),
        "--gres=gpu:": job.get_int("RequestGPUs", 0),
        "--time=": math.ceil(seconds / 60) if 0 < seconds < 2**31 else 0,
        "--partition=": job.get_str("BatchQueue", ""),
        "--account=": job.get_str("BatchProject", ""),
    }
    flags = [f"{flag}{value}" for flag, value in wanted.items() if value]
    return ["--nodes=1", "--ntasks=1", *flags, *extra_arguments(job)]
