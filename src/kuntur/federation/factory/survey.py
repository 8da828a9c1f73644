"""Finding the factory's glideins, and the idle jobs of every access point that they could run."""

from __future__ import annotations

from fractions import Fraction

from kuntur.classad import ClassAd, references
from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.factory.core import Demand
from kuntur.federation.factory.sites import Site
from kuntur.federation.glidein.roster import Glidein, queued_glideins, with_slots
from kuntur.jobs.codes import Status, Universe

MAX_JOBS_SEEN = 200_000  # of one access point
TIMEOUT_SECONDS = 30.0
OF_FACTORY = "GlideinTry isnt undefined"
_IDLE = f'JobStatus == {Status.IDLE:d} && JobUniverse == {Universe.VANILLA:d} && Managed =!= "External"'
_ALWAYS_READ = {"requirements", "requestcpus", "requestmemory", "requestdisk", "requestgpus"}


def survey(config: Config, sites: list[Site]) -> tuple[list[Demand], list[Glidein], list[str]]:
    """Each site's demand, the glideins of sites that are no longer listed, and who could not be asked."""
    by_site: dict[str, list[Glidein]] = {}
    if glideins := queued_glideins(config, OF_FACTORY):
        for glidein in with_slots(config, glideins):
            by_site.setdefault(glidein.site.lower(), []).append(glidein)
    demands = [Demand(site, by_site.pop(site.terms.site.lower(), [])) for site in sites]
    problems = []
    for ad in Collector(config).ads("Scheduler", "TotalIdleJobs > 0", ["Name"]):
        try:
            _count_jobs(Schedd(config, ClassAd(ad).get_str("Name", "")), demands)
        except KunturError as error:
            problems.append(error.cause)
    return demands, [glidein for rest in by_site.values() for glidein in rest], problems


def _count_jobs(schedd: Schedd, demands: list[Demand]) -> None:
    """Jobs that look alike are matched once, and the reading stops when all sites are full."""
    schedd.endpoint.timeout = TIMEOUT_SECONDS
    read = _ALWAYS_READ.union(*(references(each.site.slot, ["Requirements"]).target for each in demands))
    weights: dict[object, list[tuple[Fraction, bool]]] = {}
    for job in schedd.jobs(constraint=_IDLE, projection=sorted(read), limit=MAX_JOBS_SEEN):
        looks = job.text("ClusterId"), *(item for item in job.own.items() if item[0] != "procid")
        if looks not in weights:
            weights[looks] = [demand.weigh(job) for demand in demands]
        for demand, weight in zip(demands, weights[looks], strict=True):
            demand.add(weight)
        if all(demand.is_saturated for demand in demands):
            return
