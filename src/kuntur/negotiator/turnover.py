"""Ending claims at job boundaries, so that reuse does not keep a slot from someone who is owed it.

Nobody knows which job ends first, so more claims are ended than are owed. That costs little: the line
decides again over each freed slot, and gives it back if nobody is ahead any more.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from kuntur.daemon.clock import Now
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.holds import outranks
from kuntur.negotiator.ledger import Submitter
from kuntur.negotiator.line import lead, place_in_line
from kuntur.negotiator.market import Market
from kuntur.negotiator.slots import SHAPE_ATTRIBUTE, Claim

CLEAR_LEAD = 0.98  # priorities drift, and a near tie is not worth a new claim
STEPS_A_REVIEW = 5000
STEPS_A_CLASS = 1000
ENDINGS_A_JOB = 8
REST_SECONDS = 5.0


class Turnover:
    def __init__(self, market: Market, now: Now) -> None:
        self._market = market
        self._now = now
        self._steps = 0

    def run(self, front: list[JobClass]) -> None:
        users = [user for user in self._market.ledger.users if user.open_claims]
        users.sort(key=place_in_line, reverse=True)
        for jobs in front if users else ():
            submitter = jobs.submitter
            if self._steps >= STEPS_A_REVIEW:
                return
            if submitter.next_review <= self._now.steady and (is_in_the_way := self._test_for(jobs)):
                before = self._steps
                if not self._free_slots(jobs, users, is_in_the_way) and self._steps - before >= STEPS_A_CLASS:
                    submitter.next_review = self._now.steady + REST_SECONDS  # let those behind have a turn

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
        at_ceiling = ledger.at_ceiling(submitter, placement.weight)

        def is_in_the_way(claim: Claim) -> bool:
            if (at_ceiling and claim.submitter is not submitter) or (
                group and group not in claim.submitter.path
            ):
                return False
            if limit:
                return any(name == limit for name, _ in claim.limits)
            return bool(group) or market.verdict_if_emptied(jobs, claim.slot, self._now) is not None

        return is_in_the_way

    def _free_slots(
        self, jobs: JobClass, users: list[Submitter], is_in_the_way: Callable[[Claim], bool]
    ) -> int:
        submitter, stop = jobs.submitter, self._steps + STEPS_A_CLASS
        enough, ended = ENDINGS_A_JOB * (jobs.wanted - jobs.holds), 0
        margin = CLEAR_LEAD if submitter.load else 1.0
        behind = [submitter] if self._is_overtaken(jobs) else []
        for user in users:
            self._steps += 1
            if user is not submitter:
                if lead(submitter, user) >= margin or self._steps >= stop:
                    break
                behind.append(user)
        stop = self._steps + STEPS_A_CLASS
        for user in behind:
            for claim in list(islice(user.open_claims, max(0, stop - self._steps))):
                if ended >= enough:
                    return ended
                self._steps += 1
                user.open_claims[claim] = user.open_claims.pop(claim)  # the next review starts with others
                if user is submitter:
                    owed = claim.ad.get_int(SHAPE_ATTRIBUTE, None) != jobs.shape
                else:
                    owed = lead(submitter, user, claim.weight) < margin
                if owed and is_in_the_way(claim):
                    self._market.end_claim(claim, f"job {jobs.next_job} of {submitter.name} is ahead in line")
                    ended += 1
        return ended

    def _is_overtaken(self, jobs: JobClass) -> bool:
        """Whether the submitter's own claims would go on to jobs that are to come after these."""
        last = jobs.submitter.classes[-1]
        return last is not jobs and outranks(jobs, last, self._market.policy.hold_after_seconds, self._now)
