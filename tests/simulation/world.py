"""Simulated time. One step is one callback, and all chance comes from one seed."""

import heapq
from itertools import count
from random import Random

MAX_STEPS = 500_000


class Violation(AssertionError):
    """An invariant does not hold. `law` names which."""

    def __init__(self, law, detail):
        super().__init__(f"{law}: {detail}")
        self.law = law


class World:
    def __init__(self, seed, trace=None):
        """`trace` is called with a line for all that happens."""
        self.random = Random(seed)
        self.now = 0.0
        self.steps = 0
        self.trace = trace
        self.checks = []  # called after every step
        self.acting_host = None
        self._agenda = []
        self._order = count()
        self._countdowns = {}

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action, arguments))

    def after_steps(self, steps, action):
        """Steps bunch up where something is under way, so this finds moments that the clock would miss."""
        self._countdowns.setdefault(self.steps + 1 + steps, []).append(action)

    def about(self, seconds):
        """A delay that is usually near `seconds`, and now and then several times that."""
        return self.random.expovariate(1 / seconds)

    def chance(self, probability):
        return self.random.random() < probability

    def note(self, who, *words):
        if self.trace:
            self.trace(f"{self.now:10.4f} {who}: {' '.join(map(str, words))}")

    def run_until(self, condition, seconds):
        """Whether the condition came true in that time."""
        end, agenda = self.now + seconds, self._agenda
        while not condition():
            if not agenda or agenda[0][0] > end:
                self.now = end
                return False
            self.now, _, action, arguments = heapq.heappop(agenda)
            self.steps += 1
            action(*arguments)
            for action in self._countdowns.pop(self.steps, ()):
                action()
            for check in self.checks:
                check()
            if self.steps > MAX_STEPS:
                raise Violation("everything finishes", f"still busy after {MAX_STEPS} steps")
        return True
