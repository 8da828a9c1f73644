"""The conditions of `if` and `elif`, after their macros are expanded."""

from __future__ import annotations

from kuntur import CONDOR_VERSION
from kuntur.config.references import is_name
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.config.macros import Lookup

_WORDS = {"true": True, "t": True, "yes": True, "false": False, "f": False, "no": False}
# For each operator, the signs of (our version - theirs) that satisfy it.
_COMPARISONS = {"==": (0,), "!=": (-1, 1), ">=": (0, 1), "<=": (-1, 0), ">": (1,), "<": (-1,), "=": (0,)}


def literal_truth(text: str) -> bool | None:
    """The truth of a word such as `yes`, or of a number."""
    if (truth := _WORDS.get(text.lower())) is not None:
        return truth
    try:
        return float(text) != 0 if text[-1:].isdigit() or text.endswith(".") else None
    except ValueError:
        return None


def holds(condition: str, lookup: Lookup, other: Callable[[str], bool | None] | None = None) -> bool:
    """`other` may decide a condition that the language does not know."""
    text = condition.strip()
    negated = text.startswith("!")
    truth = _simple(text.removeprefix("!").strip(), lookup)
    if truth is not None:
        return truth != negated
    if other and (truth := other(text)) is not None:
        return truth
    raise KunturError(
        f"{text[:200]!r} is not a valid if condition",
        remedy="A condition is true, false, a number, `defined NAME` or `version >= X.Y`. "
        "For an expression, set `TEST = ...` and write `if $INT(TEST)`.",
    )


def _simple(text: str, lookup: Lookup) -> bool | None:
    if not text:
        return False
    word, *rest = text.split(None, 1)
    if word.lower() == "defined":
        return _defined(rest[0], lookup) if rest else False
    if text.lower().startswith("version"):
        return _version(text[len("version") :].strip())
    return literal_truth(text)


def _defined(text: str, lookup: Lookup) -> bool | None:
    word, *rest = text.split(None, 1)
    if rest and word.lower() == "use":
        from kuntur.config.templates import is_template

        category, _, name = rest[0].partition(":")
        return is_template(category.strip(), name.strip())
    if rest:
        return None
    # `defined $(X)` arrives here as X's value.
    if literal_truth(text) is not None or not is_name(text):
        return True
    return bool(lookup(text.lower()))


def _version(text: str) -> bool | None:
    operator = next((operator for operator in _COMPARISONS if text.startswith(operator)), None)
    if operator is None:
        return None
    fields = text.removeprefix(operator).strip().removeprefix("v").split(".")
    if len(fields) > 3 or not all(field.isascii() and field.isdigit() and len(field) < 9 for field in fields):
        return None
    theirs = [int(field) for field in fields]
    ours = [int(field) for field in CONDOR_VERSION.split()[1].split(".")][: len(theirs)]
    return (ours > theirs) - (ours < theirs) in _COMPARISONS[operator]
