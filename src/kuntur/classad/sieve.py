"""One condition, tested on many ads that share a parent."""

from __future__ import annotations

import re
from collections.abc import Callable
from time import monotonic

from kuntur.classad.ad import KEYS, ClassAd
from kuntur.classad.dependencies import references
from kuntur.classad.expr import Expr
from kuntur.classad.limits import MAX_STEPS, Budget, GaveUp
from kuntur.classad.values import is_true

SLICE_SECONDS = 0.002
QUICK_STEPS = 40
_CALL = re.compile(r"\w\(")


class Sieve:
    """An ad that overrides nothing which the condition reads has its parent's verdict."""

    def __init__(
        self, condition: Expr, parent: ClassAd, view: Callable[[ClassAd], ClassAd] | None = None
    ) -> None:
        """With `view`, each ad is judged by what that makes of it, which has `parent` for its parent."""
        self._condition, self._view = condition, view
        read = references(parent, [name for _, name in condition.references])
        self._read = [KEYS[name] for name in read.own]
        # With few operators and no function, it takes long only where it spends from the budget.
        self._is_quick = condition.cost <= QUICK_STEPS and not _CALL.search(condition.text)
        is_steady = not (condition.volatile or read.volatile)
        verdict = is_true(condition.evaluate(parent))  # which also compiles it
        self._inherited = verdict if is_steady else None

    def verdicts(self, ads: list[ClassAd]) -> list[bool]:
        """For the first of `ads`, and as many more as a slice of time allows."""
        run, inherited, is_quick, view = self._condition.run, self._inherited, self._is_quick, self._view
        # Where one overrides it, the next ones usually do too, and looking would only cost time.
        read = self._read if inherited is not None and ads[0].own.keys().isdisjoint(self._read) else None
        budget, deadline = Budget(), monotonic() + SLICE_SECONDS
        found: list[bool] = []
        for ad in ads:
            if read is not None and ad.own.keys().isdisjoint(read):
                found.append(bool(inherited))
                continue
            try:
                value = run(view(ad) if view else ad, None, budget)
            except (GaveUp, RecursionError):
                return [*found, False]
            found.append(value is not False and is_true(value))
            if budget.steps != MAX_STEPS or not is_quick:
                budget.steps = MAX_STEPS
                if monotonic() > deadline:
                    break
        return found
