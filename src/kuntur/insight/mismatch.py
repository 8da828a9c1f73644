"""In plain words: why no machine matches a job, and the smallest edit after which one would."""

from __future__ import annotations

import difflib
import shlex
from collections import Counter
from collections.abc import Iterator

from kuntur.classad import UNDEFINED, ClassAd, Expr, Value, is_true, nodes, parse, quote, unparse
from kuntur.insight.matching import Clause, Fit, accepts, conflict, conjuncts, reads, spelled

MOST_LISTED = 3
_UNITS = {"memory": " MiB", "disk": " KiB"}
_COMPARISONS = {">": ">=", "<": "<=", ">=": ">=", "<=": "<=", "==": "==", "=?=": "=?=", "is": "=?="}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def explain_rejection(name: str, job: ClassAd, fit: Fit, slots: list[ClassAd]) -> Iterator[str]:
    """For a job whose Requirements no slot meets."""
    unmet = [clause for clause in fit.clauses if not clause.met_by]
    if unmet:
        for clause in unmet[:MOST_LISTED]:
            yield f"No machine meets {clause.expr.old_text}{_own_values(job, clause.expr)}."
            yield from _on_offer(job, clause.expr, _otherwise_suitable(fit, unmet, slots))
    else:
        unmet = conflict(fit.clauses)
        yield "Each clause of its Requirements is met somewhere, but no machine meets these together:"
        for clause in unmet:
            met = f"{len(clause.met_by):,} of {count(len(slots), 'slot')}"
            yield f"    {clause.expr.old_text}{_own_values(job, clause.expr)}: {met}"
        unmet = sorted(unmet, key=lambda clause: not _request_in(job, clause.expr))[:1]
    changes = _mend(job, fit, unmet, slots)
    if changes:
        words = " ".join(f"{key} {shlex.quote(parse(text).old_text)}" for key, text in changes.items())
        yield f"To run it on today's machines: condor_qedit {name} {words}"
    else:
        yield f"To see every clause: condor_q -better-analyze {name}"


def _own_values(ad: ClassAd, expr: Expr) -> str:
    names = sorted({name for scope, name in expr.references if scope != "target" and name in ad})
    shown = [f"{spelled(name, ad)} is {unparse(ad.evaluate(name), old=True)}" for name in names[:MOST_LISTED]]
    return f", where {' and '.join(shown)}" if shown else ""


def _otherwise_suitable(fit: Fit, unmet: list[Clause], slots: list[ClassAd]) -> list[ClassAd]:
    others = [clause.met_by for clause in fit.clauses if clause not in unmet]
    return [slot for place, slot in enumerate(slots) if all(place in met_by for met_by in others)] or slots


def _on_offer(job: ClassAd, expr: Expr, slots: list[ClassAd]) -> Iterator[str]:
    """What the machines have for the attributes that the clause reads."""
    for name in reads(job, expr)[1][:MOST_LISTED]:
        having = [slot for slot in slots if slot.evaluate(name, job) is not UNDEFINED]
        if not having:
            if (missing := _as_written(name, expr)) is not None:
                yield f"No machine has {missing}{_did_you_mean(missing, slots)}"
            continue
        attribute = spelled(name, having[0])
        values = [slot.evaluate(name, job) for slot in having]
        if all(map(_is_number, values)):
            choose = min if "<" in expr.text and ">" not in expr.text else max
            best = choose(having, key=lambda slot: slot.get_float(name, 0.0, job))
            amount = unparse(best.evaluate(name, job)) + _UNITS.get(name, "")
            extreme = "least" if choose is min else "most"
            yield f"The {extreme} {attribute} on offer is {amount}, on {_machine(best)}."
        else:
            common = Counter(unparse(value, old=True)[:80] for value in values).most_common()
            listed = ", ".join(f"{text} ({count(number, 'slot')})" for text, number in common[:MOST_LISTED])
            yield f"{attribute} is {listed}{', ...' if len(common) > MOST_LISTED else '.'}"


def _as_written(name: str, expr: Expr) -> str | None:
    start = expr.text.lower().find(name)
    return expr.text[start : start + len(name)] if start >= 0 else None


def _did_you_mean(name: str, slots: list[ClassAd]) -> str:
    known = {each.lower(): each for slot in slots[:100] for each in slot.names()}
    known.pop(name.lower(), None)
    close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.85)
    if close:
        return f"; did you mean {known[close[0]]}?"
    is_a_value = any(quote(name).lower() in map(str.lower, slot.texts().values()) for slot in slots[:100])
    return f"; to mean the text, write {quote(name)} with its quotes." if is_a_value else "."


def _is_number(value: Value) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _machine(slot: ClassAd) -> str:
    return slot.get_str("Machine", "") or slot.get_str("Name", "a machine")


def _request_in(job: ClassAd, expr: Expr) -> str | None:
    """The Request<Name> attribute that the clause weighs against the machine's <Name>."""
    direct = {name for _, name in expr.references}
    return next((spelled(f"request{n}", job) for n in sorted(direct) if f"request{n}" in direct), None)


def _mend(job: ClassAd, fit: Fit, unmet: list[Clause], slots: list[ClassAd]) -> dict[str, str]:
    """The smallest changes after which some slot matches both ways; {} if there are none."""
    best: tuple[float, dict[str, str]] | None = None
    for slot in _otherwise_suitable(fit, unmet, slots):
        changes, distance = _changes_for(job, slot, fit.clauses, unmet)
        if best is not None and distance >= best[0]:
            continue
        edited = ClassAd(changes, job)
        if accepts(edited, slot) and accepts(slot, edited):
            best = distance, changes
    return best[1] if best else {}


def _changes_for(
    job: ClassAd, slot: ClassAd, clauses: list[Clause], unmet: list[Clause]
) -> tuple[dict[str, str], float]:
    """Lower a request to what the slot has, move a comparison to its value, and drop any other clause."""
    changes: dict[str, str] = {}
    kept = {clause.expr.text: clause.expr.text for clause in clauses}
    distance = 0.0
    for expr in (clause.expr for clause in unmet if not is_true(clause.expr.evaluate(job, slot))):
        request = _request_in(job, expr)
        amount = slot.get_int(request[len("request") :], None) if request else None
        if request and not amount:
            return {}, 1  # a job that asks for a GPU is not helped by running with none
        if request and amount:
            changes[request] = str(amount)
            distance += _distance(job.evaluate(request, slot), amount)
        elif moved := _moved_comparison(job, slot, expr):
            kept[expr.text] = moved[0]
            distance += moved[1]
        else:
            del kept[expr.text]
            distance += 1
    if list(kept.values()) != [clause.expr.text for clause in clauses]:
        changes["Requirements"] = " && ".join(f"({text})" for text in kept.values()) or "true"
    return changes, distance


def _moved_comparison(job: ClassAd, slot: ClassAd, expr: Expr) -> tuple[str, float] | None:
    """For a clause such as TARGET.Cpus > 64: the same with the slot's value, and how far off that is."""
    node = expr.node
    if not isinstance(node, nodes.Chain) or len(node.operators) != 1 or node.operators[0] not in _COMPARISONS:
        return None
    left, right = map(Expr, node.children)
    offered = left.evaluate(job, slot)
    if (
        not reads(job, left)[1]
        or reads(job, right)[1]
        or not (_is_number(offered) or isinstance(offered, str))
    ):
        return None
    text = f"{left.text} {_COMPARISONS[node.operators[0]]} {unparse(offered)}"
    return text, _distance(right.evaluate(job), offered)


def _distance(wanted: Value, offered: Value) -> float:
    """From 0 for equal values to 1."""
    if isinstance(wanted, int | float) and isinstance(offered, int | float):
        return min(abs(wanted - offered) / (max(abs(wanted), abs(offered)) or 1), 1)
    if isinstance(wanted, str) and isinstance(offered, str):
        return 1 - difflib.SequenceMatcher(None, wanted.lower()[:200], offered.lower()[:200]).ratio()
    return 1


def explain_refusal(name: str, job: ClassAd, refusing: list[ClassAd]) -> Iterator[str]:
    """For a job that suits some slots, none of which will have it."""
    by_reason: dict[str, list[ClassAd]] = {}
    for slot in refusing:
        by_reason.setdefault(_refusal(slot, job), []).append(slot)
    yield f"It fits {count(len(refusing), 'slot')}, but none will take it:"
    for reason, slots in sorted(by_reason.items(), key=lambda entry: -len(entry[1]))[:MOST_LISTED]:
        more = f" and {len(slots) - 1:,} more" if len(slots) > 1 else ""
        yield f"    {slots[0].get_str('Name', '')}{more}: {reason}."
    slot_name = shlex.quote(refusing[0].get_str("Name", ""))
    yield f"To see that machine's policy: condor_q -reverse-analyze {name} -machine {slot_name}"


def _refusal(slot: ClassAd, job: ClassAd) -> str:
    for attribute, label in (("Start", "START"), ("Requirements", "Requirements")):
        closed = slot.get_str("ClosedReason", "")
        if closed and (attribute != "Start" or slot.get_str("State", "") != "Owner"):
            return f"it takes no jobs now ({closed.rstrip('.')})"
        for clause in conjuncts(slot, attribute) if attribute in slot else []:
            if not is_true(clause.evaluate(slot, job)):
                if clause.literal is not None:
                    return f"its {label} is {clause.old_text}"
                values = _job_values(slot, job, clause) or _own_values(slot, clause)
                return f"its {label} needs {clause.old_text}{values}"
    return "it has no Requirements that hold"


def _job_values(slot: ClassAd, job: ClassAd, clause: Expr) -> str:
    names = [_as_written(name, clause) or spelled(name, job) for name in reads(slot, clause)[1][:MOST_LISTED]]
    shown = [f"{name} is {unparse(job.evaluate(name, slot), old=True)}" for name in names]
    return f", and the job's {' and '.join(shown)}" if shown else ""
