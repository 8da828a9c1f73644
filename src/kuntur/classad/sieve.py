"""One condition, tested on many ads that share a parent."""

from __future__ import annotations

from time import monotonic

from kuntur.classad.ad import KEYS, ClassAd
from kuntur.classad.dependencies import references
from kuntur.classad.expr import Expr
from kuntur.classad.limits import MAX_STEPS, Budget, GaveUp
from kuntur.classad.values import is_true

SLICE_SECONDS = 0.002


class Sieve:
    """An ad that overrides nothing which the condition reads has its parent's verdict."""

    def __init__(self, condition: Expr, parent: ClassAd) -> None:
        self._condition = condition
        read = references(parent, [name for _, name in condition.references])
        self._read = [KEYS[name] for name in read.own]
        is_steady = not (condition.volatile or read.volatile)
        self._inherited = is_true(condition.evaluate(parent)) if is_steady else None

    def verdicts(self, ads: list[ClassAd]) -> list[bool]:
        """For the first of `ads`, and as many more as a slice of time allows."""
        condition, read, inherited = self._condition, self._read, self._inherited
        budget, deadline = Budget(), monotonic() + SLICE_SECONDS
        found = []
        for ad in ads:
            if inherited is not None:
                for key in read:
                    if key in ad.own:
                        break
                else:
                    found.append(inherited)
                    continue
            budget.steps = MAX_STEPS
            try:
                value = condition.run(ad, None, budget)
            except (GaveUp, RecursionError):
                value, budget = False, Budget()
            found.append(value is not False and is_true(value))
            if monotonic() > deadline:
                break
        return found
