"""Why a submitter's job waits, as far as shares, quotas and limits go."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, NamedTuple

from msgspec import Meta

from kuntur.classad import ClassAd, matches
from kuntur.daemon.clock import Now
from kuntur.negotiator.accounts import LEAST_PRIORITY
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.holds import Holds
from kuntur.negotiator.ledger import Submitter
from kuntur.negotiator.line import place_in_line
from kuntur.negotiator.market import Market
from kuntur.negotiator.offers import Placement
from kuntur.negotiator.reads import slot_for_matching
from kuntur.negotiator.shares import due_shares
from kuntur.wire.messages.base import AdText, Request

MAX_SLOTS_TRIED = 1000


class Explain(Request, frozen=True):
    submitter: Annotated[str, Meta(max_length=1024)]
    schedd: str = ""
    job: tuple[int, int] | None = None
    ad: AdText | None = None


class Obstacle(NamedTuple):
    kind: str
    text: str
    remedy: str = ""


def explain(market: Market, holds: Holds, request: Explain, now: Now) -> dict[str, object]:
    shares, pool = due_shares(market, now), market.slots.weight
    line = sorted(market.demands.waiting, key=place_in_line)
    # The schedd decides whom a job is charged to, so its class knows better than the caller.
    schedd = market.demands.schedds.get(request.schedd)
    jobs = _class_of(list(schedd.classes.values()), request) if schedd and request.ad else None
    name = jobs.submitter.name if jobs else request.submitter
    submitter = market.ledger.submitters.get(name)
    priority, use, share, place, group = (
        LEAST_PRIORITY * market.policy.factor_of(name),
        0.0,
        0.0,
        None,
        None,
    )
    obstacles: list[Obstacle] = []
    if submitter:
        market.ledger.refresh(submitter, now)
        priority, use, share = submitter.priority, submitter.account.weight, shares.get(submitter, 0.0)
        place = line.index(submitter) + 1 if submitter.classes else None
        if its_group := submitter.group:
            group = {"name": its_group.name, "quota": its_group.quota, "use": its_group.load}
        if jobs := jobs or _class_of(submitter.classes, request):
            obstacles += _obstacles(market, holds, jobs, share, now)
    standing = f"is number {place} of {len(line)} in line" if place else "has no jobs waiting"
    return {
        "submitter": name,
        "priority": priority,
        "share": share,
        "use": use,
        "pool": pool,
        "place": place,
        "waiting": len(line),
        "group": group,
        "obstacles": [obstacle._asdict() for obstacle in obstacles],
        "summary": f"{name} uses {_amount(use)} of the pool's {_amount(pool)} cores, "
        f"is due {_amount(share)} at priority {priority:.2f}, and {standing}.",
    }


def _class_of(classes: list[JobClass], request: Explain) -> JobClass | None:
    classes = [jobs for jobs in classes if request.schedd in ("", jobs.schedd.name)]
    if named := [jobs for jobs in classes if jobs.order[1:] == request.job]:
        return named[0]
    if request.ad is None:
        return classes[0] if classes else None
    ad = ClassAd(request.ad)
    alike = [jobs for jobs in classes if all(ad.text(name) == text for name, text in jobs.texts.items())]
    return max(alike, key=lambda jobs: len(jobs.texts), default=None)


def _obstacles(market: Market, holds: Holds, jobs: JobClass, share: float, now: Now) -> Iterator[Obstacle]:
    placement = market.on_empty_slot(jobs)
    if placement is None:
        yield from _slot_constraint(market, jobs)
        return
    if jobs.wanted <= 0 and (offer := next((o for o in market.offers.open.values() if o.jobs is jobs), None)):
        if victims := len(offer.placement.victims):
            yield Obstacle(
                "preempting",
                f"It has been given {offer.placement.slot.name}, where {victims} job(s) must leave first.",
                "It starts when they end, or at the latest when their retirement time is over.",
            )
        return
    submitter = jobs.submitter
    caps = list(_caps(market, submitter, placement))
    yield from caps
    if avoided := market.avoided_by(jobs):
        yield Obstacle(
            "retry",
            f"It has failed on {', '.join(avoided)}, so it waits for another machine.",
            "To let it run on any machine now: condor_hold it, and then condor_release it.",
        )
    for slot, setback in islice(market.offers.setbacks.of(jobs).items(), 3):
        if setback.until > now.steady:
            text = f"The match with {slot} failed: {setback.reason}."
            yield Obstacle("refused", text, "It is tried again shortly. That machine's StartLog says more.")
    yield from _held_room(market, holds, jobs, now)
    others = len(market.demands.waiting | market.ledger.users) > 1
    if not caps and not jobs.holds and others and submitter.load + placement.weight / 2 > share:
        yield _over_share(submitter, placement, share)
    earlier = submitter.classes[: submitter.classes.index(jobs)]
    if ahead := sum(other.idle for other in earlier if market.could_run(other)):
        yield Obstacle(
            "order",
            f"{ahead} of {submitter.name}'s own jobs of other kinds come first.",
            "Move this one up with: condor_prio",
        )


def _over_share(submitter: Submitter, placement: Placement, share: float) -> Obstacle:
    if submitter.load >= share:
        text = f"{submitter.name} already has its share of the pool"
    else:
        text = f"Its {_amount(placement.weight)} cores would put {submitter.name} over its share of the pool"
    when = "the submitter's other jobs end" if submitter.load else "the others' use lowers their priority"
    return Obstacle(
        "share",
        f"{text}, so free slots go to others first.",
        f"It starts as {when}. See everyone's standing with: condor_userprio",
    )


def _caps(market: Market, submitter: Submitter, placement: Placement) -> Iterator[Obstacle]:
    ledger, needs = market.ledger, f"the job needs {_amount(placement.weight)}"
    for name, amount in placement.limits:
        if ledger.full_limit(((name, amount),)):
            yield Obstacle(
                "limit",
                f"The concurrency limit {name} has {_amount(ledger.limits_in_use.get(name, 0))} of its "
                f"{_amount(market.policy.limit(name))} in use, and the job needs {_amount(amount)}.",
                f"Wait for the jobs that hold it, or have {name.upper()}_LIMIT raised.",
            )
    if (group := ledger.full_group(submitter, placement.weight)) and group.rule:
        knob = f"GROUP_QUOTA_{'DYNAMIC_' if group.rule.dynamic else ''}{group.name}"
        yield Obstacle(
            "quota",
            f"The group {group.name} uses {_amount(group.load)} of its quota of {_amount(group.quota)} cores "
            f"and takes no surplus, and {needs}.",
            f"Wait for the group's jobs, or have {knob} raised or GROUP_ACCEPT_SURPLUS_{group.name} set.",
        )
    if ledger.at_ceiling(submitter, placement.weight):
        yield Obstacle(
            "ceiling",
            f"{submitter.name} uses {_amount(submitter.load)} of its ceiling of "
            f"{_amount(submitter.account.record.ceiling or 0)} cores, and {needs}.",
            "An administrator can raise it with: condor_userprio -setceiling",
        )


def _held_room(market: Market, holds: Holds, jobs: JobClass, now: Now) -> Iterator[Obstacle]:
    if own := next((slot for slot, hold in holds.by_slot.items() if hold.jobs is jobs), None):
        yield Obstacle(
            "held", f"Room is being held for it on {own.name}, where {len(own.claims)} jobs still run."
        )
        return
    for slot, hold in holds.by_slot.items():
        if slot.room and market.verdict_if_emptied(jobs, slot, now):
            yield Obstacle(
                "held",
                f"The free room on {slot.name} is held for job {hold.jobs.next_job} of "
                f"{hold.jobs.submitter.name}, which is larger and ahead in line.",
            )
            return


def _slot_constraint(market: Market, jobs: JobClass) -> Iterator[Obstacle]:
    fenced = (
        slot for startd in market.slots.startds.values() for slot in startd.slots.values() if not slot.allowed
    )
    for slot in islice(fenced, MAX_SLOTS_TRIED) if market.policy.slot_constraint else ():
        if matches(jobs.ad, slot_for_matching(slot.ad, market.policy)):
            yield Obstacle(
                "constraint",
                f"The slots that match it, such as {slot.name}, are outside NEGOTIATOR_SLOT_CONSTRAINT.",
                "Ask the pool's administrator about that setting.",
            )
            return


def _amount(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")
