"""`grid_resource = batch condor`: a job in a real HTCondor pool, of which this host is an access point.

HTCondor carries the parcel's scratch folder to the machine and back, and none of the job's own text
enters the submit file. A completed job stays in the queue there until it has been collected.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from kuntur.classad import ClassAd, quote, unparse
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends import wrapper
from kuntur.federation.backends.commands import Commands, extra_arguments
from kuntur.federation.backends.interface import GridJob, Sighting, Unavailable
from kuntur.federation.backends.parcel import SCRIPT, Parcel
from kuntur.jobs.codes import Status

_KEY = "KunturParcel"
_USAGE = ("RemoteUserCpu", "RemoteSysCpu", "ResidentSetSize", "LastRemoteWallClockTime")
_RESULT = ("ExitBySignal", "ExitCode", "ExitSignal", "HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_READ = (_KEY, "ClusterId", "JobStatus", *_RESULT, *_USAGE)
_QUEUE_IS_FULL = re.compile(r"MAX_JOBS_(SUBMITTED|PER_OWNER)")
_REQUESTS = {"request_cpus": "RequestCpus", "request_memory": "RequestMemory", "request_gpus": "RequestGPUs"}


class HTCondorBackend:
    def __init__(self, config: Config, words: list[str]) -> None:
        if words:
            raise KunturError(
                f"Kuntur reaches HTCondor only through this host's access point, not at {words[0][:100]!r}",
                remedy="Write `batch condor`.",
            )
        self._config = config
        theirs = config.get("BATCH_HTCONDOR_CONFIG")
        variables = {"CONDOR_CONFIG": theirs} if theirs else {}
        self._commands = Commands(config.require("BATCH_HTCONDOR_BIN"), "BATCH_HTCONDOR_BIN", variables)

    def submit(self, job: GridJob) -> str:
        parcel, ad = Parcel(self._config, job.key), ClassAd(job.ad)
        for attribute, command in (("BatchQueue", "batch_queue"), ("BatchProject", "batch_project")):
            if attribute in ad:
                raise KunturError(f"HTCondor has no {command}", remedy="Use batch_extra_submit_args.")
        parcel.pack(job, records_result=False)
        if parcel.has("id") and (known := self._queue(parcel).get(parcel.name)):
            return f"{known.get_int('ClusterId', 0)}.0"
        parcel.write("job.sub", _description(ad, parcel))
        parcel.write("id", "")
        output, complaint = self._commands.attempt(
            "condor_submit", "-terse", *extra_arguments(ad), "job.sub", folder=parcel.folder
        )
        if _QUEUE_IS_FULL.search(complaint):
            raise Unavailable(complaint)
        if complaint and parcel.name in self._queue(parcel):
            return self.submit(job)  # only the answer was lost
        if not (found := re.search(r"(?m)^[0-9]+\.0", output)):
            raise KunturError(f"HTCondor refuses it: {complaint or output[:200]}")
        return found[0]

    def poll(self, jobs: Sequence[GridJob]) -> dict[str, Sighting]:
        queue = self._queue()
        parcels = {job.key: Parcel(self._config, job.key) for job in jobs}
        return {key: _sighting(parcel, queue.get(parcel.name)) for key, parcel in parcels.items()}

    def collect(self, job: GridJob) -> None:
        Parcel(self._config, job.key).unpack(job)

    def cancel(self, job: GridJob) -> bool:
        parcel = Parcel(self._config, job.key)
        if there := self._queue(parcel).get(parcel.name):
            # It fails if the job has left meanwhile, or is on its way out.
            self._commands.attempt("condor_rm", str(there.get_int("ClusterId", 0)))
            if self._queue(parcel):
                return False
        parcel.remove()
        return True

    def _queue(self, only: Parcel | None = None) -> dict[str, ClassAd]:
        """A job that is left out counts as removed, so an answer is taken whole or not at all."""
        constraint = f"{_KEY} == {quote(only.name)}" if only else f"{_KEY} isnt undefined"
        constraint += f" && KunturUid == {os.getuid()}"
        flags = ("-allusers", "-constraint", constraint, "-json", "-attributes", ",".join(_READ))
        listing = self._commands.run("condor_q", *flags).strip() or "[]"
        try:
            jobs = json.loads(listing, strict=False)
            ads = [
                ClassAd({name: unparse(job[name]) for name in _READ if job.get(name) is not None})
                for job in jobs
            ]
        except (ValueError, TypeError, AttributeError) as error:
            raise Unavailable(f"condor_q's answer cannot be read: {error}") from error
        return {ad.get_str(_KEY, ""): ad for ad in ads}


def _description(job: ClassAd, parcel: Parcel) -> str:
    lines = {
        "executable": SCRIPT,
        "should_transfer_files": "YES",
        "transfer_input_files": wrapper.SCRATCH,
        "transfer_output_files": wrapper.SCRATCH,
        "leave_in_queue": "JobStatus == 4",
        "batch_name": "kuntur",
        f"MY.{_KEY}": quote(parcel.name),
        "MY.KunturUid": str(os.getuid()),
    }
    lines |= {command: str(number) for command, name in _REQUESTS.items() if (number := job.get_int(name, 0))}
    if disk := job.get_int("RequestDisk", 0):
        lines["request_disk"] = f"{disk}K"
    if seconds := job.get_int("BatchRuntime", 0) or job.get_int("AllowedJobDuration", 0):
        lines["allowed_execute_duration"] = str(seconds)
    return "".join(f"{command} = {value}\n" for command, value in lines.items()) + "queue\n"


def _sighting(parcel: Parcel, job: ClassAd | None) -> Sighting:
    status = job.get_int("JobStatus", 0) if job else Status.REMOVED
    if job is None or status == Status.REMOVED:
        return Sighting(Status.REMOVED, reason="the job was removed in HTCondor")
    usage = {
        name: str(amount)
        for name in _USAGE
        if (amount := job.evaluate(name)) and type(amount) in (int, float)
    }
    if status == Status.COMPLETED:
        by_signal = job.get_bool("ExitBySignal", False)
        return parcel.ended(job.get_int("ExitSignal" if by_signal else "ExitCode", 0), by_signal, usage)
    if status == Status.HELD:
        reason = f"HTCondor held it: {job.get_str('HoldReason', 'it gives no reason')}"
        codes = job.get_int("HoldReasonCode", 0), job.get_int("HoldReasonSubCode", 0)
        return Sighting(Status.HELD, usage, reason, *codes)
    return Sighting(Status.IDLE if status == Status.IDLE else Status.RUNNING, usage)
