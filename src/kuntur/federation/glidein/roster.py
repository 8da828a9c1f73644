"""The glideins in this host's queue, each with the slot that it has in the pool."""

from __future__ import annotations

import os
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from kuntur.classad import ClassAd
from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.federation.glidein.orders import FAILURE_MARK
from kuntur.jobs.codes import Status
from kuntur.jobs.privacy import MARKED
from kuntur.wire.trust import abroad

_READ = (
    *("JobStatus", "EnteredCurrentStatus", "HoldReason", "Iwd", "Err", "Owner", "GridResource"),
    *("GlideinSite", "GlideinTry", "GridJobWaitReason", "AnnexManager"),
    *("AnnexName", "AnnexPool", "AnnexEnd", "EC2InstanceName", "EC2PublicAddress", "EC2PrivateAddress"),
)
_STDERR_BYTES = 1 << 16


class Stage(Enum):
    QUEUED = "queued"
    STARTING = "starting"  # or on its way out: it runs, and has no slot
    JOINED = "joined"
    FAILED = "failed"
    LEAVING = "leaving"


class Glidein(NamedTuple):
    job: ClassAd
    slot: ClassAd | None = None  # its partitionable one
    obstacle: str = ""  # why its resource cannot be used at present

    @property
    def order(self) -> tuple[int, int]:
        return self.job.get_int("ClusterId", 0), self.job.get_int("ProcId", 0)

    @property
    def id(self) -> str:
        return "{}.{}".format(*self.order)

    @property
    def site(self) -> str:
        return self.job.get_str("GlideinSite", "")

    @property
    def stage(self) -> Stage:
        status = self.job.get_int("JobStatus", 0)
        if status in (Status.REMOVED, Status.COMPLETED):
            return Stage.LEAVING
        if status == Status.HELD:
            return Stage.FAILED
        return Stage.JOINED if self.slot else Stage.QUEUED if status == Status.IDLE else Stage.STARTING

    def reason(self) -> str:
        """Why it failed or waits."""
        job = self.job
        if self.stage is not Stage.FAILED:
            return self.obstacle or job.get_str("GridJobWaitReason", "")
        said = job.get_str("HoldReason", "")
        with (
            suppress(OSError),
            open(os.path.join(job.get_str("Iwd", ""), job.get_str("Err", "")), "rb") as file,
        ):
            said += f"\n{file.read(_STDERR_BYTES).decode(errors='replace')}"
        return said.removeprefix(MARKED).rpartition(FAILURE_MARK)[2].strip().partition("\n")[0]


def queued_glideins(config: Config, constraint: str = "true") -> list[Glidein]:
    wanted = f"GlideinSite isnt undefined && ({constraint})"
    schedd = Schedd(config)
    jobs = list(schedd.jobs(constraint=wanted, projection=_READ))
    resources = schedd.endpoint.call("elsewhere")["resources"] if jobs else []
    obstacles = {(each["owner"], each["resource"]): each["problem"] for each in resources}
    return [
        Glidein(job, None, obstacles.get((job.get_str("Owner"), job.get_str("GridResource")), ""))
        for job in jobs
    ]


def with_slots(config: Config, glideins: list[Glidein], pool: str | None = None) -> list[Glidein]:
    """A slot's name ends in that of its kit, which tells it from one of another access point's."""
    config = abroad.for_flocking(config, pool) if pool else config
    ads = Collector(config, pool).ads("Machine", "GLIDEIN_Job isnt undefined && DynamicSlot =!= true")
    slots = {
        (ad.get_str("GLIDEIN_Job", ""), ad.get_str("Name", "").rpartition("@")[2]): ad
        for ad in map(ClassAd, ads)
    }
    return [
        each._replace(slot=slots.get((each.id, os.path.basename(each.job.get_str("Iwd", "")))))
        for each in glideins
    ]
