"""The reports of condor_q -analyze, -better-analyze and -reverse-analyze."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from kuntur.classad import ClassAd
from kuntur.cli.views.jobs import HELD, IDLE, STATUS_NAMES, needs_a_slot, status
from kuntur.cli.views.table import SPILL, Column, job_id, numbers, render
from kuntur.insight.matching import (
    Clause,
    Fit,
    Matcher,
    accepts,
    conflict,
    conjuncts,
    reads,
    spelled,
    try_clauses,
)

_UNITS = {"requestmemory": " (mb)", "memory": " (mb)", "requestdisk": " (kb)", "disk": " (kb)"}


def report(jobs: list[ClassAd], slot_ads: list[ClassAd], wanted: set[str]) -> Iterator[str]:
    """`wanted` holds any of "better", "summary", "reverse" and "verbose"."""
    matcher = Matcher(slot_ads)
    if not jobs:
        yield "There is no such job to analyze."
    elif "reverse" in wanted and "summary" in wanted:
        yield from _slot_summary(jobs, matcher)
    elif "reverse" in wanted:
        for slot in matcher.slots:
            yield from _slot_report(slot, jobs)
    elif "summary" in wanted:
        yield from _job_summary(jobs, matcher)
    else:
        for job in jobs:
            yield from _job_report(job, matcher, wanted)


def _job_report(job: ClassAd, matcher: Matcher, wanted: set[str]) -> Iterator[str]:
    cluster, proc = job_id(job)
    name, label = f"{cluster}.{proc:03}", f"{cluster:03}.{proc:03}:"
    fit = matcher.fit(job)
    if needs_a_slot(job) and ("better" in wanted or (status(job) == IDLE and not fit.willing)):
        yield from _requirements(job, f"job {name}")
        yield from _attributes(job, f"Job {name}")
        yield from _conditions(fit.clauses, f"job {name}", "Slots")
    if status(job) != IDLE:
        yield from ("", f"{label}  Job is {STATUS_NAMES.get(status(job), 'in an unknown state').lower()}.")
    if status(job) == HELD:
        yield from ("", f"Hold reason: {job.get_str('HoldReason', 'none is recorded')}")
    if not needs_a_slot(job):
        yield from ("", f"{label}  Job is in a universe that takes no slot.")
    elif status(job) == IDLE or "better" in wanted:
        yield from _verdict(label, fit, matcher.slots, "verbose" in wanted)
    yield ""


def _requirements(ad: ClassAd, whose: str) -> Iterator[str]:
    expr = ad.lookup("Requirements")
    text = "undefined" if expr is None else expr.old_text
    yield from (f"The Requirements expression for {whose} is", "")
    indent = " " * 4
    yield from textwrap.wrap(
        text, 80, initial_indent=indent, subsequent_indent=indent, break_long_words=False
    )
    yield ""


def _attributes(ad: ClassAd, who: str) -> Iterator[str]:
    yield from (f"{who} defines the following attributes:", "")
    requirements = ad.lookup("Requirements")
    for name in reads(ad, requirements)[0] if requirements else []:
        if expr := ad.lookup(name):
            yield f"    {spelled(name, ad)} = {expr.old_text}{_UNITS.get(name, '')}"
    yield ""


def _conditions(clauses: list[Clause], whose: str, counted: str) -> Iterator[str]:
    yield from (f"The Requirements expression for {whose} reduces to these conditions:", "")
    yield from (f"{counted:>13}", "Step   Matched  Condition", "----- --------- ---------")
    steps = [(len(clause.met_by), clause.expr.old_text) for clause in clauses]
    if len(together := conflict(clauses)) > 1:
        steps.append((0, " && ".join(f"[{clauses.index(clause)}]" for clause in together)))
    for number, (count, text) in enumerate(steps):
        yield f"{f'[{number}]':<5} {count:>8}  {text}"


def _verdict(label: str, fit: Fit, slots: list[ClassAd], verbose: bool) -> Iterator[str]:
    machines = len({slot.get_str("Machine", "") for slot in slots})
    yield ""
    considered = f"{len(slots)} slots on {machines} machines"
    yield f"{label}  Run analysis summary ignoring user priority.  Of {considered},"
    for group, words in (
        (fit.rejected, "are rejected by your job's requirements"),
        (fit.refusing, "reject your job because of their own requirements"),
        (fit.willing, "match and are willing to run your job"),
    ):
        yield f"{len(group):7} slots {words}"
        yield from (f"            {slot.get_str('Name', '')}" for slot in group if verbose)
    if fit.willing:
        yield f"{len(fit.free):7} of those have room for it now"
    elif fit.refusing:
        yield from ("", "WARNING:  Be advised:", "   Job did not match any machines's constraints")
    else:
        yield from ("", "WARNING:  Be advised:", "   No machines matched the job's constraints")


def _job_summary(jobs: list[ClassAd], matcher: Matcher) -> Iterator[str]:
    yield f"Analyzing matches for {len(matcher.slots)} slots"
    rows = []
    for job in filter(needs_a_slot, jobs):
        fit = matcher.fit(job)
        counts = (len(fit.refusing) + len(fit.willing), len(fit.refusing), len(fit.willing) - len(fit.free))
        rows.append(
            ["{}.{}".format(*job_id(job)), *map(str, (*counts, len(fit.free))), job.get_str("Owner", "")]
        )
    counted = numbers("Matches Requirements", "Machine Rejects Job", "Busy", "Available")
    yield from render([Column(" JobId", 13), *counted, Column("Owner", fit=SPILL)], rows)


def _slot_counts(slot: ClassAd, jobs: list[ClassAd]) -> tuple[int, int, int]:
    """How many jobs the slot accepts, how many accept it, and how many both."""
    verdicts = [(accepts(slot, job), accepts(job, slot)) for job in jobs]
    return sum(own for own, _ in verdicts), sum(theirs for _, theirs in verdicts), sum(map(all, verdicts))


def _slot_report(slot: ClassAd, jobs: list[ClassAd]) -> Iterator[str]:
    name = slot.get_str("Name", "")
    yield from ("", f"-- Slot: {name} : Analyzing matches for {len(jobs)} Jobs", "")
    yield from _requirements(slot, "this slot")
    yield from _attributes(slot, "This slot")
    yield from _conditions(try_clauses(slot, conjuncts(slot, "Requirements"), jobs), "this slot", "Jobs")
    own, theirs, both = _slot_counts(slot, jobs)
    yield from ("", f"{name}: Run analysis summary of {len(jobs)} jobs.")
    yield f"{both:5} ({100 * both / len(jobs):.2f} %) match both slot and job requirements."
    yield f"{own:5} match the requirements of this slot."
    yield f"{theirs:5} have job requirements that match this slot."


def _slot_summary(jobs: list[ClassAd], matcher: Matcher) -> Iterator[str]:
    yield f"Analyzing matches for {len(jobs)} jobs"
    rows = [[slot.get_str("Name", ""), *map(str, _slot_counts(slot, jobs))] for slot in matcher.slots]
    yield from render([Column("Name"), *numbers("Slot Accepts", "Job Accepts", "Both")], rows)
