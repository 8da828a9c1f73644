"""Ending claims at job boundaries, so that reuse does not keep a slot from someone who is owed it.

Nobody knows which job ends first, so more claims are ended than are owed. That costs little: the line
decides again over each freed slot, and gives it back if nobody is ahead any more.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from kuntur.daemon.clock import Now
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.holds import Holds, outranks
from kuntur.negotiator.ledger import Group, Submitter
from kuntur.negotiator.line import fullness, lead, standing
from kuntur.negotiator.market import Market
from kuntur.negotiator.slots import SHAPE_ATTRIBUTE, Claim

CLEAR_LEAD = 0.98  # priorities drift, and a near tie is not worth a new claim
STEPS_A_REVIEW = 5000
STEPS_A_CLASS = 1000
ENDINGS_A_JOB = 8
REST_SECONDS = 5.0


class Turnover:
    def __init__(self, market: Market, holds: Holds, now: Now) -> None:
        self._market = market
        self._holds = holds
        self._cut_short = False
        self._now = now
        self._steps = 0
        self._turn = int(now.steady)
        users = [user for user in market.ledger.users if user.open_claims]
        users.sort(key=lambda user: standing(user, _next_weight(user)), reverse=True)
        by_group: dict[tuple[Group, ...], list[Submitter]] = {}
        for user in users:
            by_group.setdefault(user.path, []).append(user)
        # The fullest groups first, and in each the members who are furthest back.
        self._groups = [
            by_group[path] for path in sorted(by_group, key=lambda path: [-fullness(group) for group in path])
        ]

    def run(self, front: list[JobClass]) -> bool:
        """True if it left claims for the next review."""
        self._end_excess()
        for jobs in front:
            submitter, before = jobs.submitter, self._steps
            if before >= STEPS_A_REVIEW:
                return True
            if jobs.holds >= jobs.wanted or submitter.next_review > self._now.steady:
                continue
            if not self._free_slots(jobs) and self._steps - before >= STEPS_A_CLASS:
                submitter.next_review = self._now.steady + REST_SECONDS  # let those behind have a turn
        return self._cut_short

    def _free_slots(self, jobs: JobClass) -> int:
        submitter, ended = jobs.submitter, 0
        margin = CLEAR_LEAD if submitter.load else 1.0
        users = self._behind(submitter, margin) + ([submitter] if self._is_overtaken(jobs) else [])
        is_in_the_way = self._test_for(jobs) if users else None
        if is_in_the_way is None:
            return 0
        for claim in list(islice((claim for user in users for claim in user.open_claims), STEPS_A_CLASS)):
            self._steps += 1
            user = claim.submitter
            user.open_claims[claim] = user.open_claims.pop(claim)  # the next review starts with others
            if user is submitter:
                owed = claim.ad.get_int(SHAPE_ATTRIBUTE, None) != jobs.shape
            else:
                owed = lead(submitter, user, claim.weight) < margin
            if owed and is_in_the_way(claim):
                self._market.end_claim(claim, f"job {jobs.next_job} of {submitter.name} is ahead in line")
                ended += 1
                if ended >= ENDINGS_A_JOB * (jobs.wanted - jobs.holds):
                    self._cut_short = True
                    break
        return ended

    def _behind(self, submitter: Submitter, margin: float) -> list[Submitter]:
        """Those who would be served after `submitter` even with one claim less."""
        behind = []
        for members in self._groups:
            for user in members:
                self._steps += 1
                if user is not submitter and user.open_claims:
                    if lead(submitter, user, _next_weight(user)) >= margin:
                        break
                    behind.append(user)
        # Each review starts with other users, or one with many claims of no use could hide the rest.
        start = (
            self._turn % len(behind) if sum(len(user.open_claims) for user in behind) > STEPS_A_CLASS else 0
        )
        return behind[start:] + behind[:start]

    def _test_for(self, jobs: JobClass) -> Callable[[Claim], bool] | None:
        """Which claims would help the class by ending: those with its limit, its quota or its slots."""
        market, ledger, submitter = self._market, self._market.ledger, jobs.submitter
        placement = market.on_empty_slot(jobs)
        if placement is None:
            return None
        limit, group = ledger.full_limit(placement.limits), ledger.full_group(submitter, placement.weight)
        if limit and dict(placement.limits)[limit] > market.policy.limit(limit):
            return None
        if group and placement.weight > group.cap:
            return None
        only_its_own = ledger.at_ceiling(submitter, placement.weight)

        def is_in_the_way(claim: Claim) -> bool:
            if only_its_own and claim.submitter is not submitter:
                return False
            if group and group not in claim.submitter.path:
                return False
            if limit:
                return any(name == limit for name, _ in claim.limits)
            return bool(group) or self._makes_room(claim, jobs, placement.weight)

        return is_in_the_way

    def _makes_room(self, claim: Claim, jobs: JobClass, weight: float) -> bool:
        """Room that is too small for the job is of use only if it can be held."""
        slot = claim.slot
        verdict = self._market.verdict_if_emptied(jobs, slot, self._now)
        if verdict is None or not slot.partitionable or self._holds.may_hold(slot, weight, self._now):
            return verdict is not None
        cores, memory = (slot.ad.get_int(name, 0) + claim.ad.get_int(name, 0) for name in ("Cpus", "Memory"))
        return verdict.cores <= cores and verdict.memory <= memory

    def _end_excess(self) -> None:
        """A ceiling, a quota or a limit may have fallen below what is in use."""
        ledger = self._market.ledger
        limits = {name for name in ledger.limits_in_use if ledger.full_limit(((name, 0.0),))}
        for user in ledger.users:
            over = ledger.at_ceiling(user, 0) or ledger.full_group(user, 0)
            for claim in list(user.open_claims) if over or limits else ():
                if over or any(name in limits for name, _ in claim.limits):
                    self._market.end_claim(claim, "more is in use than a ceiling, a quota or a limit allows")

    def _is_overtaken(self, jobs: JobClass) -> bool:
        """Whether the submitter's own claims would go on to jobs that are to come after these."""
        last = jobs.submitter.classes[-1]
        return last is not jobs and outranks(jobs, last, self._market.policy.hold_after_seconds, self._now)


def _next_weight(user: Submitter) -> float:
    return next(iter(user.open_claims)).weight
