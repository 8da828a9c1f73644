"""The share that each submitter is due now: where the line would end up if slots came in any size.

It is for reports. No decision rests on it, since it does not know which slots a job can use.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from kuntur.daemon.clock import Now
from kuntur.negotiator.ledger import SLACK, Group, Submitter
from kuntur.negotiator.market import Market

HALVINGS = 48


class Claimant(NamedTuple):
    weight: float
    demand: float
    floor: float = 0.0


def requested(market: Market, submitter: Submitter) -> float:
    """Its load, and the weight of its idle jobs that some slot could run."""
    total = submitter.load
    for jobs in submitter.classes:
        placement = market.on_empty_slot(jobs)
        if placement and not market.ledger.full_limit(placement.limits):
            total += max(0, jobs.wanted - jobs.holds) * placement.weight
    return total


def due_shares(market: Market, now: Now) -> dict[Submitter, float]:
    ledger = market.ledger
    members: dict[Group, dict[Submitter, Claimant]] = {}
    for submitter in market.demands.waiting | ledger.users:
        ledger.refresh(submitter, now)
        record = submitter.account.record
        demand = min(requested(market, submitter), inf if record.ceiling is None else record.ceiling)
        leaf = submitter.path[-1] if submitter.path else ledger.root
        members.setdefault(leaf, {})[submitter] = Claimant(1 / submitter.priority, demand, record.floor)

    def demand_of(group: Group) -> float:
        own = sum(claimant.demand for claimant in members.get(group, {}).values())
        return min(group.cap, own + sum(map(demand_of, group.children)))

    def hand_down(group: Group, amount: float) -> dict[Submitter, float]:
        own = members.get(group, {})
        shares = dict(zip(own, divide(amount, list(own.values())), strict=True))
        claimants = [Claimant(max(child.quota, SLACK), demand_of(child)) for child in group.children]
        for child, part in zip(group.children, divide(amount, claimants), strict=True):
            shares |= hand_down(child, part)
        return shares

    return hand_down(ledger.root, market.slots.weight)


def divide(amount: float, claimants: list[Claimant]) -> list[float]:
    """In proportion to the weights, with nobody below a floor or above a demand."""

    def at(level: float) -> list[float]:
        return [min(demand, max(floor, level * weight)) for weight, demand, floor in claimants]

    if sum(claimant.demand for claimant in claimants) <= amount:
        return [claimant.demand for claimant in claimants]
    if (floors := sum(at(0))) >= amount:
        return [part * amount / floors if floors else 0.0 for part in at(0)]
    # Weights span many orders of magnitude, so the search is on a logarithmic scale.
    low, high = 1e-30, 1e60
    for _ in range(HALVINGS):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if sum(at(middle)) < amount else (low, middle)
    return at(high)
