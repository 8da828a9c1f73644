"""The attributes that evaluating part of an ad may read, through any number of references."""

from __future__ import annotations

from kuntur.classad.expr import MEANINGS, Expr, learn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from kuntur.classad.ad import ClassAd


class References:
    """Lower-case names: in the ad itself, and in whichever ad is its target."""

    __slots__ = ("own", "target", "volatile")

    def __init__(self) -> None:
        self.own: set[str] = set()
        self.target: set[str] = set()
        self.volatile = False


def references(ad: ClassAd, names: Iterable[str]) -> References:
    """`own` includes `names` themselves. A bare name that the ad lacks is in both sets."""
    found = References()
    found.own.update(map(str.lower, names))
    pending = list(found.own)
    while pending:
        text = ad.text(pending.pop())
        if text is None:
            continue
        meaning = MEANINGS.get(text)
        if meaning is None:
            meaning = learn(text)
        if type(meaning) is not Expr:
            continue
        found.volatile = found.volatile or meaning.volatile
        for scope, name in meaning.references:
            if scope == "target" or (scope == "" and name not in ad):
                found.target.add(name)
            if scope != "target" and name not in found.own:
                found.own.add(name)
                pending.append(name)
    return found
