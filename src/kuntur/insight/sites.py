"""What the factory on this host can do for a job that waits, for `kuntur why`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from kuntur.classad import ClassAd, is_true
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.factory.core import Demand
from kuntur.federation.factory.sites import Site, read_sites
from kuntur.federation.factory.survey import OF_FACTORY
from kuntur.federation.glidein.roster import queued_glideins, with_slots

_UNITS = {"Cpus": "", "Memory": " MiB", "Disk": " KiB", "GPUs": ""}


def prospects_at_sites(config: Config, job: ClassAd) -> Iterator[str]:
    try:
        sites = read_sites(config)
        glideins = with_slots(config, queued_glideins(config, OF_FACTORY))
    except KunturError as error:
        yield f"The factory cannot bring it a machine: {error.cause}."
        return
    for site in sites:
        name = site.terms.site
        if not Demand(site, []).weigh(job)[0]:
            yield f"It does not fit the factory's site {name}: {_misfit(job, site)}."
            continue
        there = [each for each in glideins if each.site.lower() == name.lower()]
        stages = ", ".join(
            f"{count} {stage.value}" for stage, count in Counter(each.stage for each in there).items()
        )
        yield f"It fits the factory's site {name}, whose glideins are: {stages or 'none yet'}."
        yield from sorted({f"    {' '.join(reason.split())}" for each in there if (reason := each.reason())})[
            :3
        ]


def _misfit(job: ClassAd, site: Site) -> str:
    slot = site.slot
    for resource, unit in _UNITS.items():
        if (wanted := job.get_int(f"Request{resource}", 0, slot)) > (offered := slot.get_int(resource, 0)):
            return f"its Request{resource} is {wanted:,}{unit}, and a glidein there has {offered:,}"
    if not is_true(slot.evaluate("Requirements", job)):
        return "the site's START refuses it, or it would outlast a glidein"
    return "its Requirements are not true there"
