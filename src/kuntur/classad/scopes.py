"""What a name refers to.

A bare name is sought in its own ad and then in the ads around that one. Only at the top level does it
fall through to the target. An attribute of the target is evaluated with MY and TARGET swapped.
"""

from __future__ import annotations

from time import time

from kuntur.classad.ad import KEYS, ClassAd, Key, ScopedAd
from kuntur.classad.expr import MEANINGS, Expr, learn
from kuntur.classad.limits import Budget
from kuntur.classad.values import ERROR, UNDEFINED, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.expr import Compiled

SCOPE_NAMES = frozenset(("my", "self", "target", "other", "parent", "root"))


def text_value(text: str, my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
    meaning = MEANINGS.get(text)
    if meaning is None:
        meaning = learn(text)
    if type(meaning) is not Expr:
        return meaning
    budget.spend(meaning.cost)
    return meaning.run(my, target, budget)


def outermost(ad: ClassAd) -> ClassAd:
    while ad.enclosing is not None:
        ad = ad.enclosing
    return ad


def holder(key: Key, ad: ClassAd | None) -> tuple[ClassAd, str] | None:
    """The innermost ad that has the attribute, and its text there."""
    while ad is not None:
        if (text := ad.find(key)) is not None:
            return ad, text
        ad = ad.enclosing
    return None


def _within(key: Key, ad: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
    if found := holder(key, ad):
        return text_value(found[1], found[0], target, budget)
    if key in SCOPE_NAMES:
        return _scope(key, ad, target)
    return int(time()) if key == "currenttime" else UNDEFINED


def _scope(key: str, my: ClassAd, target: ClassAd | None) -> Value:
    if key in ("target", "other"):
        return UNDEFINED if target is None else ScopedAd(target, None, outermost(my))
    ad = my.enclosing if key == "parent" else my if key in ("my", "self") else outermost(my)
    return UNDEFINED if ad is None else ScopedAd(ad, ad.enclosing, target)


def select(base: Value, key: Key, budget: Budget) -> Value:
    """`base.name`"""
    if isinstance(base, ScopedAd):
        return _within(key, base, base.target, budget)
    if isinstance(base, list):
        budget.spend(len(base))
        return [select(item, key, budget) for item in base]
    return UNDEFINED if base is UNDEFINED else ERROR


def absolute_name(name: str) -> Compiled:
    key = KEYS[name]
    return lambda my, target, budget: _within(key, outermost(my), target, budget)


# The three closures below are most of all evaluation, so each has text_value's first lines written out.


def bare_name(name: str) -> Compiled:
    key = KEYS[name]
    built_in = key in SCOPE_NAMES or key == "currenttime"

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        text = my.own.get(key)
        if text is None and (my.parent is None or (text := my.parent.find(key)) is None):
            if built_in or my.enclosing is not None:
                return _within(key, my, target, budget)
            if target is None or (text := target.find(key)) is None:
                return UNDEFINED
            my, target = target, my
        meaning = MEANINGS.get(text)
        if meaning is None and text.isdigit() and text.isascii() and len(text) < 19 and text[0] != "0":
            return int(text)  # a constraint may meet a million of these, each once
        if meaning is None or type(meaning) is Expr:
            return text_value(text, my, target, budget)
        return meaning

    return run


def my_name(name: str) -> Compiled:
    key = KEYS[name]

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        text = my.own.get(key)
        if text is None:
            return _within(key, my, target, budget)
        meaning = MEANINGS.get(text)
        if meaning is None or type(meaning) is Expr:
            return text_value(text, my, target, budget)
        return meaning

    return run


def target_name(name: str) -> Compiled:
    key = KEYS[name]
    built_in = key in SCOPE_NAMES or key == "currenttime"

    def run(my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        if target is None:
            return UNDEFINED
        text = target.own.get(key)
        if text is None and (target.parent is None or (text := target.parent.find(key)) is None):
            return _within(key, target, outermost(my), budget) if built_in else UNDEFINED
        meaning = MEANINGS.get(text)
        if meaning is None or type(meaning) is Expr:
            return text_value(text, target, outermost(my), budget)
        return meaning

    return run
