"""Another Kuntur pool: `grid_resource = condor SCHEDD POOL`.

A job is queued there on hold, and is released by the arrival of its files. So a request that lands late,
after the job was given up here, starts nothing.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import kuntur.client.remote  # noqa: F401  (see open_backend)
from kuntur.classad import AdText, ClassAd, quote
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.backends.interface import GridJob, OutOfReach, Sighting, Unavailable
from kuntur.federation.copies import fresh_copy
from kuntur.jobs.codes import HoldCode, Status, Universe
from kuntur.transfer.errors import Broken, TransferError
from kuntur.transfer.spooling import Spool
from kuntur.wire.address import split_address

PREFIX = "remote_"
TIMEOUT_SECONDS = 30.0
UNDELIVERED_SECONDS = 7 * 86400
_UNDELIVERED = "Its sender has yet to deliver it"
_MEASURES = """RemoteHost LastRemoteHost RemoteUserCpu RemoteSysCpu ResidentSetSize ImageSize MemoryUsage
    DiskUsage CpusUsage CpusProvisioned MemoryProvisioned DiskProvisioned GPUsProvisioned BytesSent BytesRecvd
    LastRemoteWallClockTime ExitBySignal ExitCode ExitSignal StderrTail""".split()  # noqa: SIM905
_STATE = ("ForwardKey", "JobStatus", "JobCurrentStartExecutingDate")
_REASONS = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "RemoveReason")
# A schedd refuses with these words for the time being, and with any others for good.
_PASSING = ("cannot write its queue", "would pass the limit", "is not reserved for you", "you were taken for")
_NOT_OURS = (
    "it was sent under another identity than the present one. Put back the token that it was sent with"
)


class CondorBackend:
    def __init__(self, config: Config, words: list[str]) -> None:
        if len(words) != 2:
            raise KunturError(
                "a condor resource names a schedd and its pool",
                remedy="Write: grid_resource = condor SCHEDD CENTRAL_MANAGER",
            )
        self._config, (self._name, self._pool) = config, words
        split_address(self._pool)
        self._found: Schedd | None = None

    def submit(self, job: GridJob) -> str:
        ad = ad_abroad(job)
        with self._contact() as schedd:
            cluster = {"id": schedd.new_cluster(), "ad": ad.texts(), "jobs": [{}]}
        with self._contact(may_be_refused=True) as schedd:
            reply = schedd.endpoint.call("submit", confidential=True, key=job.key, clusters=[cluster])
        name = f"{int(reply['clusters'][0]['id'])}.0"
        with self._contact() as schedd:
            found = list(schedd.jobs(ids=[name], projection=["JobStatus", "HoldReasonCode"]))
            code = found[0].get_int("HoldReasonCode") if found else None
            if code == HoldCode.SUBMITTED_ON_HOLD:
                schedd.act("release", ids=[name], reason="it was forwarded")
        if code == HoldCode.SPOOLING_INPUT:
            with self._transfer(HoldCode.INPUT_TRANSFER) as spool:
                spool.send_inputs(name, _spooled_inputs(job) if job.spool else ad)
        return name

    def poll(self, jobs: Sequence[GridJob]) -> dict[str, Sighting]:
        with self._contact() as schedd:
            if not jobs:
                verdict = schedd.endpoint.call("authorize")
                if not (write := verdict["levels"]["WRITE"])["allowed"]:
                    raise KunturError(f"it refuses jobs from {verdict['identity']}: {write['reason']}")
                return {}
            projection = [*_STATE, *_REASONS, *_MEASURES]
            ads = schedd.jobs(ids=[job.remote_id for job in jobs], projection=projection, committed=True)
            seen = {ad.get_str("ForwardKey", ""): _sighting(ad) for ad in ads}
            if missing := [job.remote_id for job in jobs if job.key not in seen]:
                for ad in schedd.history(ids=missing, projection=[*_STATE, *_REASONS]):
                    seen[ad.get_str("ForwardKey", "")] = _removed(ad)
        return {job.key: seen.get(job.key) or _removed(ClassAd()) for job in jobs}

    def collect(self, job: GridJob) -> None:
        ad = ad_abroad(job)
        if not _travels(ad):
            return
        try:
            with self._transfer(HoldCode.OUTPUT_TRANSFER) as spool:
                spool.fetch_outputs(job.remote_id, _spooled_outputs(job, ad) if job.spool else ad)
        except Unavailable as error:
            if error.cause.startswith(f"job {job.remote_id} belongs to "):
                raise OutOfReach(_NOT_OURS) from error
            raise

    def cancel(self, job: GridJob) -> bool:
        ids, ours = [job.remote_id] if job.remote_id else [], f"ForwardKey =?= {quote(job.key)}"
        if job.ad and ids and _travels(ad_abroad(job)) and not self._return_captures(job, ours):
            return False
        with self._contact() as schedd:
            # Each is answered after a commit, so the job cannot come back from a crash there.
            is_done = f"JobStatus == {Status.COMPLETED:d}"
            let_go = schedd.edit({"ForwardCollected": "true"}, ids=ids, constraint=f"{ours} && {is_done}")
            removed = schedd.act(
                "remove", ids=ids, constraint=f"{ours} && !({is_done})", reason="its sender withdrew it"
            )
            if not (let_go["denied"] or removed["denied"]):
                return not any(True for _ in schedd.jobs(ids=ids, constraint=ours, projection=["JobStatus"]))
        raise OutOfReach(_NOT_OURS)

    def _return_captures(self, job: GridJob, ours: str) -> bool:
        """False until the copy has stopped. It is held first, since a removal takes its stdout with it."""
        ids = [job.remote_id]
        with self._contact() as schedd:
            held = schedd.act("hold", ids=ids, constraint=ours, reason="its sender stopped it")
            has_run = f"{ours} && JobStatus != {Status.REMOVED:d} && NumShadowStarts > 0"
            copies = list(schedd.jobs(ids=ids, constraint=has_run, projection=["CurrentHosts"]))
        if held["denied"]:
            raise OutOfReach(_NOT_OURS)
        if any(copy.get_int("CurrentHosts", 0) for copy in copies):
            return False
        if copies:
            with suppress(TransferError):  # that must not keep the job from leaving
                self.collect(job)
        return True

    @contextmanager
    def _contact(self, *, may_be_refused: bool = False) -> Iterator[Schedd]:
        try:
            if self._found is None:
                self._found = Schedd(self._config, self._name, self._pool)
                self._found.endpoint.timeout = TIMEOUT_SECONDS
            yield self._found
        except (KunturError, Broken) as error:
            is_passing = isinstance(error, Unreachable | Interrupted | Broken)
            if may_be_refused and not is_passing and not any(words in str(error) for words in _PASSING):
                raise
            self._found = None  # it may come back at another address
            raise Unavailable(str(error).replace("\n", ". ")) from error

    @contextmanager
    def _transfer(self, hold_code: HoldCode) -> Iterator[Spool]:
        """Only trouble with a file is the job's own."""
        own: TransferError | None = None
        with self._contact() as schedd, closing(Spool(schedd)) as spool:
            try:
                yield spool
            except TransferError as error:
                own = error
        if own:
            raise TransferError(own.cause, own.errno, hold_code=own.hold_code or hold_code)


def ad_abroad(job: GridJob) -> ClassAd:
    """Each remote_NAME becomes NAME, so a job with remote_remote_NAME can be passed on once more."""
    home = ClassAd(job.ad)
    ad, overrides = fresh_copy(home), {}
    for name, text in ad.texts().items():
        if name.lower().startswith(PREFIX):
            ad.delete(name)
            overrides[name[len(PREFIX) :]] = text
    ad.delete("GridResource")
    ad.set("JobUniverse", int(Universe.VANILLA))
    ad.update(overrides)
    shares_files = ad.get_str("ShouldTransferFiles", "").upper() == "NO" and not job.spool
    undelivered = f"HoldReason =?= {quote(_UNDELIVERED)} && time() - QDate > {UNDELIVERED_SECONDS}"
    ad.update(
        {
            "PeriodicRemove": f"({undelivered}) || ({ad.text('PeriodicRemove') or 'false'})",
            "JobStatus": f"{Status.HELD:d}",
            "HoldReasonCode": f"{HoldCode.SUBMITTED_ON_HOLD if shares_files else HoldCode.SPOOLING_INPUT:d}",
            "HoldReason": quote(_UNDELIVERED),
            "ForwardKey": quote(job.key),
            "ForwardedFrom": quote(home.get_str("GlobalJobId", "")),
            "LeaveJobInQueue": f"JobStatus == {Status.COMPLETED:d} && ForwardCollected =!= true",
        }
    )
    return ad


def _travels(abroad: ClassAd) -> bool:
    return abroad.get_int("HoldReasonCode") == HoldCode.SPOOLING_INPUT


def _spooled_inputs(job: GridJob) -> ClassAd:
    return ClassAd({"Iwd": quote(job.spool), "TransferInput": '"input/"'})


def _spooled_outputs(job: GridJob, ad: ClassAd) -> ClassAd:
    """They stay as they are named in a scratch folder, until their owner fetches them."""
    os.makedirs(folder := f"{job.spool}/output", exist_ok=True)
    kept = {name: text for name in ("TransferOutput", "PreserveRelativePaths") if (text := ad.text(name))}
    return ClassAd(kept | {"Iwd": quote(folder)})


def _sighting(ad: ClassAd) -> Sighting:
    status = ad.get_int("JobStatus", 0)
    if status == Status.REMOVED:
        return _removed(ad)
    if status == Status.HELD:
        codes = ad.get_int("HoldReasonCode", 0), ad.get_int("HoldReasonSubCode", 0)
        return Sighting(Status.HELD, {}, _text(ad, "HoldReason"), *codes)
    has_started = status != Status.IDLE and ad.get_int("JobCurrentStartExecutingDate", 0) > 0
    if status not in (Status.COMPLETED, Status.SUSPENDED):
        status = Status.RUNNING if has_started else Status.IDLE
    measures: AdText = {name: text for name in _MEASURES if (text := ad.text(name))}
    return Sighting(Status(status), measures)


def _removed(ad: ClassAd) -> Sighting:
    reason = _text(ad, "RemoveReason")
    return Sighting(
        Status.REMOVED, reason=f"it was removed there: {reason}" if reason else "it is no longer there"
    )


def _text(ad: ClassAd, name: str) -> str:
    return ad.get_str(name, "").encode(errors="replace").decode()
