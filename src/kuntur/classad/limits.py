"""How large an expression may be and how much work it may cause, since daemons evaluate users' text."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.values import Value

MAX_LENGTH = 8 << 20  # characters in an expression, or in a string that a function builds
MAX_TOKENS = 100_000
MAX_DEPTH = 250  # every walk of a tree takes up to three frames a level, of Python's thousand
MAX_STEPS = 600_000  # a step is a token evaluated, a list item visited or CHARACTERS_A_STEP handled
CHARACTERS_A_STEP = 32
MAX_PATTERN_LENGTH = 16_000
MAX_PATTERN_SECONDS = 0.25
# For a pattern that has run away before, since it may be tried on every job and every slot.
SUSPECT_PATTERN_SECONDS = 0.0003
SUSPECT_SECONDS_A_BYTE = 1e-6


class GaveUp(Exception):
    """The evaluation passed a limit. Unlike ERROR, no part of the expression can test for this."""


class Budget:
    """What is left to one evaluation. The defaults are on the class, so making one costs nothing."""

    steps = MAX_STEPS
    open_lists: dict[tuple[int, int], list[Value]] | None = None

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise GaveUp
