"""What matching reads of a slot and of a job.

Whether a request fits is arithmetic, which is done on numbers. The clauses that only say so are left
out of both Requirements, or every partitionable slot would be a class of its own.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache

from kuntur.classad import AdText, ClassAd, ParseError, References, parse, references
from kuntur.classad.ad import KEYS, Key
from kuntur.jobs.resources import STANDARD
from kuntur.negotiator.policy import Policy
from kuntur.wire.messages.pool import Significant

PRE_JOB_RANK, POST_JOB_RANK = "NegotiatorPreJobRank", "NegotiatorPostJobRank"
MAX_SIGNIFICANT_NAMES = 10_000
MAX_REMEMBERED_SLOTS = 20_000
_ROUNDING_RULES = tuple(f"ModifyRequest{name}" for name in STANDARD)
CARVING_ATTRIBUTES = ("partitionableslot", "machineresources", *map(str.lower, _ROUNDING_RULES))
_JOB_FITS = re.compile(r"TARGET\.(Cpus|Memory|Disk) >= (?:MY\.)?(Request\1)", re.IGNORECASE)

Signature = tuple[str | None, ...]


@lru_cache(maxsize=4096)
def _without_arithmetic(requirements: str, requests: frozenset[str]) -> str:
    try:
        clauses = [clause.text for clause in parse(requirements).conjuncts()]
    except ParseError:
        return "error"
    kept = [
        clause
        for clause in clauses
        if clause.lower().removeprefix("my.") != "withinresourcelimits"
        and not ((fits := _JOB_FITS.fullmatch(clause)) and fits[2].lower() in requests)
    ]
    if len(kept) == len(clauses):
        return requirements
    return " && ".join(f"({clause})" for clause in kept) or "true"


def job_for_matching(texts: AdText) -> ClassAd:
    ad = ClassAd(texts)
    requests = frozenset(f"request{name.lower()}" for name in STANDARD if f"Request{name}" in ad)
    ad.set_text("Requirements", _without_arithmetic(ad.text("Requirements") or "undefined", requests))
    return ad


def slot_for_matching(slot: ClassAd, policy: Policy) -> ClassAd:
    ad = ClassAd(None, slot)
    ad.set_text("Requirements", _without_arithmetic(slot.text("Requirements") or "undefined", frozenset()))
    ad.set(PRE_JOB_RANK, policy.pre_job_rank or 0)
    ad.set(POST_JOB_RANK, policy.post_job_rank or 0)
    return ad


def slot_reads(for_matching: ClassAd, read_by_jobs: Iterable[str] = ()) -> References:
    return references(for_matching, ("Requirements", "Rank", PRE_JOB_RANK, POST_JOB_RANK, *read_by_jobs))


def signature_keys(names: Iterable[str]) -> tuple[Key, ...]:
    return tuple(KEYS[name] for name in sorted(names))


class SignificantNames:
    """The job attributes that slots and the policy read. They only grow, so schedds seldom regroup."""

    def __init__(self, policy: Policy) -> None:
        self.names: set[str] = set()
        self.version = 0
        self.adopt(policy)

    def adopt(self, policy: Policy) -> None:
        self._policy = policy
        self._keys: tuple[Key, ...] = ()
        self._seen: set[Signature] = set()
        self._groups = [rule.name for rule in policy.groups.values()]
        self._number()

    def message(self) -> Significant:
        return Significant(self.version, sorted(self.names), self._groups)

    def add(self, names: set[str]) -> None:
        if not names <= self.names and len(self.names) < MAX_SIGNIFICANT_NAMES:
            self.names |= names
            self._number()

    def _number(self) -> None:
        """The same names give the same version, so a new negotiator takes the classes as they are."""
        text = " ".join(sorted(self.names) + self._groups)
        self.version = 1 + zlib.crc32(text.encode()) if text else 0

    def note_slot(self, slot: ClassAd) -> None:
        if tuple(map(slot.own.get, self._keys)) in self._seen:
            return
        ad = slot_for_matching(slot, self._policy)
        ad.set("PreemptionRequirements", self._policy.preemption_requirements or False)
        ad.set("PreemptionRank", self._policy.preemption_rank or 0)
        reads = slot_reads(ad, ("PreemptionRequirements", "PreemptionRank"))
        rules = [rule for name in _ROUNDING_RULES if (rule := slot.lookup(name))]
        self.add(
            reads.target | {name for rule in rules for scope, name in rule.references if scope != "target"}
        )
        own = reads.own | {name.lower() for name in _ROUNDING_RULES}
        if not own.issubset(self._keys) or len(self._seen) >= MAX_REMEMBERED_SLOTS:
            self._keys = signature_keys(own.union(self._keys))
            self._seen.clear()
        self._seen.add(tuple(map(slot.own.get, self._keys)))
