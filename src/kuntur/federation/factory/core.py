"""The factory's decisions. It has no I/O and no memory: all that it knows of a site is in the queue."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil

from kuntur.classad import ClassAd, matches
from kuntur.federation.factory.sites import Site
from kuntur.federation.glidein.roster import Glidein, Stage
from kuntur.jobs.resources import carve, share_of

LONGEST_REST_SECONDS = 3600.0
_PENDING = (Stage.QUEUED, Stage.STARTING)


@dataclass(slots=True)
class Plan:
    submit: int = 0
    withdraw: list[str] = field(default_factory=list)
    failures: int = 0  # in a row; the new glideins carry it as GlideinTry
    complaint: str = ""


class Demand:
    """What the idle jobs would fill at one site, in glideins."""

    def __init__(self, site: Site, glideins: list[Glidein]) -> None:
        self.site, self.glideins = site, glideins
        self.all = Fraction()
        # A job that one of the site's glideins has room for is about to start, or waits for something else.
        self.unserved = Fraction()
        self._with_room = [each.slot for each in glideins if each.slot and each.slot.get_int("Cpus", 0) > 0]

    @property
    def is_saturated(self) -> bool:
        return self.all >= self.site.max_glideins and self.unserved >= min(
            self.site.max_pending, self.site.max_glideins
        )

    def weigh(self, job: ClassAd) -> tuple[Fraction, bool]:
        """The part of a glidein that the job takes, and whether none has room for it now."""
        slot = self.site.slot
        if not matches(job, slot) or (share := carve(job, slot)) is None:
            return Fraction(), False
        whole = share_of(slot).amounts
        side_by_side = min(whole[name] // amount for name, amount in share.amounts.items() if amount)
        has_room = any(matches(job, each) and carve(job, each) for each in self._with_room)
        return Fraction(1, side_by_side), not has_room

    def add(self, weight: tuple[Fraction, bool]) -> None:
        self.all += weight[0]
        self.unserved += weight[0] * weight[1]


def plan(demand: Demand, wall: float) -> Plan:
    site, glideins = demand.site, sorted(demand.glideins, key=lambda each: each.order)
    pending = [each for each in glideins if each.stage in _PENDING]
    queued = [each for each in pending if each.stage is Stage.QUEUED]
    joined = [each for each in glideins if each.stage is Stage.JOINED]
    failed = [each for each in glideins if each.stage is Stage.FAILED]

    surplus = max(len(pending) - ceil(demand.all), len(pending) + len(joined) - site.max_glideins, 0)
    decided = Plan(withdraw=[each.id for each in queued[::-1][:surplus]])
    # A site whose machines are not what its knobs say would otherwise fill up with glideins that sit idle.
    most_pending = site.max_pending - sum(_is_young_and_unused(each, site, wall) for each in joined)
    if failed:
        # The latest failure stays in the queue, for people to see, until a younger glidein has joined.
        latest = max(failed, key=lambda each: (each.order[0], _ended(each)))
        has_recovered = any(each.order[0] > latest.order[0] for each in joined)
        decided.withdraw += [each.id for each in failed if has_recovered or each is not latest]
        if not has_recovered:
            decided.failures = latest.job.get_int("GlideinTry", 0) + 1
            rest = min(site.backoff * 2 ** min(decided.failures - 1, 32), LONGEST_REST_SECONDS)
            decided.complaint = f"glidein {latest.id} failed; one more is tried after {rest:g} s"
            most_pending = min(most_pending, int(wall >= _ended(latest) + rest))
    room = min(ceil(demand.unserved), most_pending, site.max_glideins - len(joined))
    decided.submit = max(room - len(pending), 0)
    return decided


def _is_young_and_unused(glidein: Glidein, site: Site, wall: float) -> bool:
    slot = glidein.slot or ClassAd()
    is_young = slot.get_int("GLIDEIN_ToRetire", 0) - wall > site.terms.seconds / 2
    return is_young and slot.get_int("Cpus", 0) == slot.get_int("TotalSlotCpus", 0)


def _ended(glidein: Glidein) -> int:
    return glidein.job.get_int("EnteredCurrentStatus", 0)
