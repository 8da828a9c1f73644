"""Who has what: the load of every submitter, group and concurrency limit.

A load is the slot weight that someone has or has been promised. Fairness, quotas and ceilings go by
load, while an account is charged only for claims.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil, inf
from typing import TYPE_CHECKING

from kuntur.daemon.clock import Now
from kuntur.negotiator.accounts import Account, AccountRecord
from kuntur.negotiator.limits import Limits
from kuntur.negotiator.policy import ROUNDING, GroupRule, Policy

if TYPE_CHECKING:
    from kuntur.negotiator.demand import JobClass
    from kuntur.negotiator.slots import Claim

NO_GROUP = "<none>"
SLACK = 1e-6  # loads are sums of floats


@dataclass(slots=True, eq=False)
class Group:
    """Submitters sit in leaves only: a group with subgroups has a leaf without a rule for its own members."""

    name: str
    rule: GroupRule | None = None
    children: list[Group] = field(default_factory=list)
    quota: float = 0.0
    cap: float = inf
    load: float = 0.0


@dataclass(slots=True, eq=False)
class Submitter:
    name: str
    account: Account
    path: tuple[Group, ...] = ()  # from below the root down to its leaf
    default_factor: float = 1.0
    priority: float = 0.0  # effective, as of the last `Ledger.refresh`
    load: float = 0.0
    step: float = 1.0  # the weight of its last match
    classes: list[JobClass] = field(default_factory=list)
    open_claims: dict[Claim, None] = field(default_factory=dict)  # those that would take another job
    victims: dict[Claim, None] = field(default_factory=dict)  # claims whose room is promised to it
    next_review: float = 0.0

    @property
    def factor(self) -> float:
        return self.account.record.factor or self.default_factor

    @property
    def group(self) -> Group | None:
        return next((group for group in reversed(self.path) if group.rule), None)


class Ledger:
    def __init__(self, policy: Policy, records: list[AccountRecord], now: Now) -> None:
        self.submitters = {record.name: Submitter(record.name, Account(record, now)) for record in records}
        self.limits_in_use: dict[str, float] = {}
        self.users: dict[Submitter, None] = {}  # those that have a claim
        self.unsaved: dict[Submitter, None] = {}
        self.pool_weight = 0.0
        self.policy = policy
        self.adopt(policy, now)

    def adopt(self, policy: Policy, now: Now) -> None:
        for submitter in self.submitters.values():
            submitter.account.catch_up(now, self.policy.half_life)
        self.policy = policy
        self.root = Group(NO_GROUP)
        self.groups: dict[str, Group] = {"": self.root}
        self._paths: dict[str, tuple[Group, ...]] = {"": ()}
        for key, rule in policy.groups.items():
            parent = key.rpartition(".")[0]
            group = self.groups[key] = Group(rule.name, rule)
            self.groups[parent].children.append(group)
            self._paths[key] = (*self._paths[parent], group)
        for key, group in self.groups.items():
            if group.children:
                group.children.append(Group(group.name))
                self._paths[key] += (group.children[-1],)
        self._divide(self.root, self.pool_weight)
        for submitter in self.submitters.values():
            self._place(submitter)

    def resize(self, pool_weight: float) -> None:
        if pool_weight != self.pool_weight:
            self.pool_weight = pool_weight
            self._divide(self.root, pool_weight)

    def submitter(self, name: str, now: Now) -> Submitter:
        submitter = self.submitters.get(name)
        if submitter is None:
            submitter = self.submitters[name] = Submitter(
                name, Account(AccountRecord(name, as_of=now.wall), now)
            )
            self._place(submitter)
        return submitter

    def drop_blank(self, names: Iterable[str]) -> None:
        """Forget those of these submitters who have nothing, want nothing, and have nothing on record."""
        for name in names:
            submitter = self.submitters.get(name)
            if submitter is None or submitter.load or submitter.classes or submitter in self.users:
                continue
            record = submitter.account.record
            if record == AccountRecord(name, as_of=record.as_of):
                del self.submitters[name]

    def refresh(self, submitter: Submitter, now: Now) -> None:
        submitter.priority = (
            submitter.account.catch_up(now, self.policy.half_life).real_priority * submitter.factor
        )

    def add_load(self, submitter: Submitter, weight: float) -> None:
        submitter.load = _sum(submitter.load, weight)
        for group in submitter.path:
            group.load = _sum(group.load, weight)

    def add_held(self, submitter: Submitter, weight: float, now: Now) -> None:
        self.refresh(submitter, now)
        submitter.account.held = _sum(submitter.account.held, weight)
        self.add_load(submitter, weight)

    def add_limits(self, limits: Limits, sign: int) -> None:
        for name, amount in limits:
            if in_use := _sum(self.limits_in_use.pop(name, 0.0), sign * amount):
                self.limits_in_use[name] = in_use

    def add_use(self, submitter: Submitter, sign: int, weight: float, now: Now) -> None:
        submitter.account.change_use(sign, sign * weight, now, self.policy.half_life)
        self.unsaved[submitter] = None
        if submitter.account.slots:
            self.users[submitter] = None
        else:
            del self.users[submitter]

    def at_ceiling(self, submitter: Submitter, weight: float) -> bool:
        ceiling = submitter.account.record.ceiling
        return ceiling is not None and submitter.load + weight > ceiling + SLACK

    def full_group(self, submitter: Submitter, weight: float) -> Group | None:
        for group in reversed(submitter.path):
            if group.load + weight > group.cap + SLACK:
                return group
        return None

    def full_limit(self, limits: Limits) -> str | None:
        for name, amount in limits:
            if self.limits_in_use.get(name, 0.0) + amount > self.policy.limit(name) + SLACK:
                return name
        return None

    def admits(self, submitter: Submitter, weight: float, limits: Limits) -> bool:
        return not (
            self.at_ceiling(submitter, weight)
            or self.full_group(submitter, weight)
            or self.full_limit(limits)
        )

    def _place(self, submitter: Submitter) -> None:
        submitter.path = self._paths[self.policy.group_of(submitter.name)]
        submitter.default_factor = self.policy.factor_of(submitter.name)
        for group in submitter.path:
            group.load += submitter.load

    def _divide(self, group: Group, quota: float) -> None:
        """Static quotas come first, dynamic ones share the rest, and its own members get what is left."""
        group.quota = quota
        if group.rule and not group.rule.accepts_surplus:
            # Rounded up, or the fractions of dynamic quotas would keep cores idle.
            group.cap = ceil(quota - ROUNDING)
        rules = [child.rule for child in group.children if child.rule]
        rest = max(0.0, quota - sum(rule.quota for rule in rules if not rule.dynamic))
        for child in group.children:
            if child.rule is None:
                self._divide(child, rest * max(0.0, 1 - sum(rule.quota for rule in rules if rule.dynamic)))
            else:
                self._divide(child, child.rule.quota * (rest if child.rule.dynamic else 1))


def _sum(total: float, change: float) -> float:
    total += change
    return total if total > SLACK else 0.0
