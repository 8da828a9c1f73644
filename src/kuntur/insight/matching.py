"""Which slots could run a job, and which clauses rule out the others.

A partitionable slot is judged whole, as if its jobs had ended, so that "busy" is never taken for "too small".
"""

from __future__ import annotations

from typing import NamedTuple

from kuntur.classad import ClassAd, Expr, is_true, parse, references
from kuntur.jobs.resources import carve, resource_names, set_free_units


class Clause(NamedTuple):
    expr: Expr
    met_by: frozenset[int]  # places in the list of ads that it was tried on


class Fit(NamedTuple):
    """Each slot is in one of `rejected`, `refusing` and `willing`."""

    clauses: list[Clause]
    rejected: list[ClassAd]  # by the job's Requirements
    refusing: list[ClassAd]  # by their own
    willing: list[ClassAd]
    free: list[ClassAd]  # those of the willing that have room now


class Matcher:
    def __init__(self, ads: list[ClassAd]) -> None:
        self._as_they_are = [ad for ad in ads if not ad.get_bool("DynamicSlot", False)]
        self.slots = [emptied(ad) for ad in self._as_they_are]
        self.claimed = [ad for ad in ads if ad.get_str("State", "") == "Claimed"]
        self._read_by_slots = {name for ad in self.slots for name in references(ad, ["Requirements"]).target}
        self._fits: dict[tuple[tuple[str, str | None], ...], Fit] = {}

    def fit(self, job: ClassAd) -> Fit:
        """Worked out once for all the jobs that look alike to matching."""
        requests = [name for name in job.names() if name.lower().startswith(("request", "require"))]
        read = references(job, [*requests, *self._read_by_slots]).own
        key = tuple((name, job.text(name)) for name in sorted(read))
        if key not in self._fits:
            self._fits[key] = self._try(job)
        return self._fits[key]

    def shortages(self, job: ClassAd, fit: Fit) -> dict[str, tuple[float, float]]:
        """The resources that no willing machine has enough of free: the request, and the most that is."""
        willing = set(map(id, fit.willing))
        pairs = zip(self.slots, self._as_they_are, strict=True)
        slots = [as_it_is for slot, as_it_is in pairs if id(slot) in willing]
        if not all(slot.get_bool("PartitionableSlot", False) for slot in slots):
            return {}
        amounts = {
            name: (
                job.get_float(f"Request{name}", 0.0, slots[0]),
                max(slot.get_float(name, 0.0) for slot in slots),
            )
            for name in resource_names(slots[0])
        }
        return {name: (asked, free) for name, (asked, free) in amounts.items() if asked > free}

    def _try(self, job: ClassAd) -> Fit:
        fit = Fit(try_clauses(job, conjuncts(job, "Requirements"), self.slots), [], [], [], [])
        for slot, as_it_is in zip(self.slots, self._as_they_are, strict=True):
            if not accepts(job, slot):
                fit.rejected.append(slot)
            elif not accepts(slot, job):
                fit.refusing.append(slot)
            else:
                fit.willing.append(slot)
                if as_it_is.get_str("State", "") == "Unclaimed" and carve(job, as_it_is) is not None:
                    fit.free.append(slot)
        return fit


def accepts(ad: ClassAd, other: ClassAd) -> bool:
    return is_true(ad.evaluate("Requirements", other))


def emptied(slot: ClassAd) -> ClassAd:
    if not slot.get_bool("PartitionableSlot", False):
        return slot
    whole = slot.copy()
    for name in resource_names(slot):
        if total := slot.text(f"TotalSlot{name}"):
            whole.set_text(name, total)
        if f"Free{name}" in slot and (units := slot.get_str(f"Assigned{name}", "")):
            set_free_units(whole, name, units.split(","))
    return whole


def conjuncts(ad: ClassAd, name: str, seen: frozenset[str] = frozenset()) -> list[Expr]:
    """The clauses of an attribute. One that only names another expression gives way to that one's."""
    found: dict[str, Expr] = {}
    for clause in (ad.lookup(name) or parse("undefined")).conjuncts():
        inner = clause.text.lower().removeprefix("my.")
        expr = ad.lookup(inner) if inner.isidentifier() and inner not in seen and len(seen) < 4 else None
        opened = (
            conjuncts(ad, inner, seen | {inner}) if expr is not None and expr.literal is None else [clause]
        )
        found |= {each.text: each for each in opened}
    return list(found.values())


def try_clauses(ad: ClassAd, clauses: list[Expr], others: list[ClassAd]) -> list[Clause]:
    return [
        Clause(
            expr, frozenset(place for place, other in enumerate(others) if is_true(expr.evaluate(ad, other)))
        )
        for expr in clauses
    ]


def conflict(clauses: list[Clause]) -> list[Clause]:
    """Clauses that nothing meets together, with none to spare; [] if something meets them all."""

    def met(chosen: list[Clause]) -> bool:
        return not chosen or bool(frozenset.intersection(*(clause.met_by for clause in chosen)))

    if met(clauses):
        return []
    needed = list(clauses)
    for clause in reversed(clauses):
        if not met(rest := [other for other in needed if other is not clause]):
            needed = rest
    return needed


def reads(ad: ClassAd, expr: Expr) -> tuple[list[str], list[str]]:
    """The lower-case names that `expr` reads in `ad`, and in the other ad of a match."""
    probe = ClassAd({"_probe": expr.text}, ad)
    found = references(probe, ["_probe"])
    return sorted(name for name in found.own if name in ad), sorted(found.target)


def spelled(name: str, *ads: ClassAd) -> str:
    return next((each for ad in ads for each in ad.names() if each.lower() == name), name)
