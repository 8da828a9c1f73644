"""Accounts as Accounting ads, which condor_userprio prints."""

from __future__ import annotations

from collections.abc import Iterable

from kuntur.classad import AdText, ClassAd, Value
from kuntur.daemon.clock import Now
from kuntur.negotiator.accounts import LEAST_PRIORITY
from kuntur.negotiator.ledger import NO_GROUP, SLACK, Group, Submitter
from kuntur.negotiator.market import Market
from kuntur.negotiator.shares import due_shares
from kuntur.wire.messages.base import Request


class Priorities(Request, frozen=True):
    roll_up: bool = False  # a group's figures include its subgroups'
    slots_of: str = ""  # instead of the accounts, list this submitter's slots


def priorities(market: Market, request: Priorities, now: Now) -> list[AdText]:
    if request.slots_of:
        return [
            _ad(Name=name, StartTime=claim.ad.get_int("EnteredCurrentState", 0), LastUpdate=int(now.wall))
            for startd in market.slots.startds.values()
            for name, claim in startd.claims.items()
            if claim.submitter.name == request.slots_of
        ]
    shares, submitters = due_shares(market, now), market.ledger.submitters.values()
    ads = []
    for submitter in submitters:
        share = shares.get(submitter, 0.0)
        fraction = share / market.slots.weight if share else 0.0
        ads.append(submitter_ad(market, submitter, now) | _ad(SubmitterLimit=share, SubmitterShare=fraction))
    return _group_ads(market, submitters, request.roll_up, now) + ads


def cycle_ad(market: Market, matches: int, seconds: float, now: Now) -> AdText:
    """There are no cycles, so HTCondor's figures for the last one cover the time since the last such ad."""
    classes = market.demands.all_classes()
    figures: dict[str, Value] = {
        "End": int(now.wall),
        "Duration": round(seconds),
        "CandidateSlots": len(market.slots.free.rooms),
        "ActiveSubmitterCount": len(market.demands.waiting),
        "NumSchedulers": len(market.demands.schedds),
        "NumIdleJobs": sum(jobs.idle for jobs in classes),
        "Matches": matches,
        "Rejections": sum(jobs.wanted > 0 for jobs in classes),
    }
    return _ad(**{f"LastNegotiationCycle{name}0": value for name, value in figures.items()})


def submitter_ad(market: Market, submitter: Submitter, now: Now) -> AdText:
    market.ledger.refresh(submitter, now)
    record, group = submitter.account.record, submitter.group
    return _usage(submitter.name, [submitter], now) | _ad(
        IsAccountingGroup=False,
        AccountingGroup=group.name if group else NO_GROUP,
        Priority=submitter.priority,
        PriorityFactor=submitter.factor,
        Floor=int(record.floor),
        Ceiling=-1 if record.ceiling is None else int(record.ceiling),
    )


def _group_ads(market: Market, submitters: Iterable[Submitter], roll_up: bool, now: Now) -> list[AdText]:
    ledger = market.ledger
    members: dict[Group, list[Submitter]] = {group: [] for group in ledger.groups.values()}
    for submitter in submitters:
        lineage = [ledger.root, *(group for group in submitter.path if group.rule)]
        for group in lineage if roll_up else lineage[-1:]:
            members[group].append(submitter)
    return [_group_ad(market, group, members[group], now) for group in members]


def _group_ad(market: Market, group: Group, members: list[Submitter], now: Now) -> AdText:
    rule = group.rule
    factor = (rule and rule.factor) or market.policy.default_factor
    real = LEAST_PRIORITY + sum(member.account.record.real_priority - LEAST_PRIORITY for member in members)
    parent = market.ledger.groups[group.name.lower().rpartition(".")[0]] if rule else group
    return _usage(group.name, members, now) | _ad(
        IsAccountingGroup=True,
        AccountingGroup=parent.name,
        Priority=real * factor,
        PriorityFactor=factor,
        ConfigQuota=rule.quota if rule else 0.0,
        EffectiveQuota=(group.children[-1] if group.children else group).quota,
        SubtreeQuota=group.quota,
        SurplusPolicy="no" if rule and not rule.accepts_surplus else "byquota",
        GroupSortKey=group.load / max(group.quota, SLACK),
        Requested=float(
            sum(
                member.account.weight + sum(jobs.idle * jobs.cores for jobs in member.classes)
                for member in members
            )
        ),
    )


def _usage(name: str, members: list[Submitter], now: Now) -> AdText:
    records = [member.account.record for member in members]
    return _ad(
        MyType="Accounting",
        Name=name,
        LastUpdate=int(now.wall),
        ResourcesUsed=sum(member.account.slots for member in members),
        WeightedResourcesUsed=float(sum(member.account.weight for member in members)),
        AccumulatedUsage=float(sum(record.slot_seconds for record in records)),
        WeightedAccumulatedUsage=float(sum(record.weighted_seconds for record in records)),
        BeginUsageTime=int(min((record.first_used for record in records if record.first_used), default=0)),
        LastUsageTime=int(max((record.last_used for record in records), default=0)),
    )


def _ad(**values: Value) -> AdText:
    ad = ClassAd()
    for name, value in values.items():
        ad.set(name, value)
    return ad.texts()
