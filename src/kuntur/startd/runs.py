"""A run on its way through the startd: the schedd's orders go down to the starter, and its reports go up."""

from __future__ import annotations

from math import inf

from msgspec.structs import replace

from kuntur.classad import ClassAd, is_true
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.resources import carve
from kuntur.jobs.states import is_success
from kuntur.startd import borrowing, reclaiming
from kuntur.startd.accounts import choose_account, choose_isolation
from kuntur.startd.ads import describe
from kuntur.startd.claims import await_schedd, close_claim, forget_claim, spawn_starter
from kuntur.startd.policing import pause, police, stop, vacate_seconds
from kuntur.startd.state import Claim, Haste, Machine, Run
from kuntur.starter.full_disk import FOUND_FULL, as_full_disk, may_be_from_full_disk
from kuntur.starter.messages import Footprint, FromStarter, Launch
from kuntur.wire.messages.runs import (
    Activate,
    Answer,
    Edit,
    Ended,
    Failure,
    Outcome,
    Pause,
    Paused,
    Progress,
    Question,
    Started,
    Stop,
)

LAST_REPORT_SECONDS = 5.0  # for which a startd that is shutting down waits for the schedd to take a report
NO_SCHEDD = "the schedd cannot be reached at present"


def activate(machine: Machine, claim: Claim, order: Activate) -> None:
    if order.run == claim.last_run:
        return
    if claim.run:
        refusal = Ended(claim.name, order.run, Outcome.REFUSED, reason="the slot has another job")
        machine.tell_schedd(claim.schedd, refusal)
        return
    job, slot, schedd = ClassAd(order.job_ad, ClassAd(order.cluster_ad)), claim.slot, claim.schedd
    reason = _objection(machine, claim, job)
    current = claim.has_starter and claim.starter_revision == machine.revision
    slot_ad = None if current else describe(machine, slot).texts()
    run = claim.run = Run(order.run, job, machine.now, order.lease, schedd.confirmed_at + order.lease)
    claim.last_run, claim.give_up_at = order.run, inf
    machine.wake_by(run.starter_deadline)
    if reason:
        _turn_away(machine, claim, run, Ended(claim.name, run.id, Outcome.REFUSED, reason=reason))
        return
    try:
        account = choose_account(machine, claim, job)
    except KunturError as error:
        failure = Failure("launch", "machine", error.cause, HoldCode.UNKNOWN_USER.value, retry=True)
        _turn_away(machine, claim, run, Ended(claim.name, run.id, Outcome.FAILED, failure=failure))
        return
    if not claim.has_starter:
        spawn_starter(machine, claim)
    claim.starter_revision = machine.revision
    isolation = choose_isolation(machine, claim, job, account)
    launch = Launch(
        order, slot_ad, schedd.address, claim.offer.fingerprint, account, run.starter_deadline, isolation
    )
    reclaiming.end_overbooking(machine)  # the room of a free static slot may have been lent
    machine.tell_starter(claim, launch)
    slot.job_starts += 1
    machine.job_starts += 1
    machine.restate(slot)
    if slot.watches_jobs:
        machine.wake_by(machine.read_at + machine.policy.polling_interval)


def collect(machine: Machine, claim: Claim, run: Run) -> None:
    if not run.ended:
        close_claim(machine, claim, f"the schedd has no use for job {run.id}")
        return
    claim.run = None
    await_schedd(machine, claim, machine.policy.match_timeout)
    police(machine, claim)


def obey(machine: Machine, claim: Claim, run: Run, order: Stop | Pause | Edit | Question | Answer) -> None:
    if isinstance(order, Stop):
        grace = 0.0 if order.fast else vacate_seconds(describe(machine, claim.slot), run)
        stop(machine, claim, run, order.cause, grace)
    elif isinstance(order, Pause):
        pause(machine, claim, run, order.suspend, run.paused_by_policy)
    else:
        machine.tell_starter(claim, order)
        if isinstance(order, Answer):
            run.questions.discard(order.number)
        elif isinstance(order, Edit):
            run.job.update(order.changes | run.usage)  # what was measured here stands
            police(machine, claim, poll=True)


def on_report(machine: Machine, claim: Claim, report: FromStarter) -> None:
    run = claim.live_run
    if run is None or claim.closed or (report.claim, report.run) != (claim.name, run.id):
        return
    if isinstance(report, Ended):
        _end(machine, claim, run, report)
        return
    if isinstance(report, Footprint):
        reclaiming.on_footprint(machine, claim, run, report)
        return
    machine.tell_schedd(claim.schedd, report)
    if isinstance(report, Started):
        run.started, run.stopwatch.started_at = report, machine.now.steady
    elif isinstance(report, Progress):
        if report.attributes.get("JobCurrentCheckpoints") != run.usage.get("JobCurrentCheckpoints"):
            run.stopwatch.checkpointed_at = machine.now.steady
        run.usage |= report.attributes
        run.job.update(report.attributes)
        if FOUND_FULL in report.attributes:
            machine.note_full_disk()
        machine.touch(claim.slot)
    elif isinstance(report, Paused):
        run.suspended = report.suspended
        run.stopwatch.set_suspended(report.suspended, machine.now.steady)
        machine.restate(claim.slot)
        return  # the next poll decides, or SUSPEND and CONTINUE, both true, would spin
    elif isinstance(report, Question):
        run.questions.add(report.number)
        if not claim.schedd.connected:
            fail_questions(machine, claim, run)
    if claim.slot.watches_jobs:
        police(machine, claim, poll=True)


def on_starter_exit(machine: Machine, claim: Claim) -> None:
    claim.has_starter = False
    if claim.closed:
        forget_claim(machine, claim)
    elif run := claim.live_run:
        claim.ending = claim.ending or "its starter died"
        reason = run.evicted_because or f"the starter on {claim.slot.name} died"
        _end(
            machine,
            claim,
            run,
            Ended(claim.name, run.id, Outcome.EVICTED, attributes=run.usage, reason=reason),
        )


def fail_questions(machine: Machine, claim: Claim, run: Run) -> None:
    for number in sorted(run.questions):
        machine.tell_starter(claim, Answer(claim.name, run.id, number, error=NO_SCHEDD))
    run.questions.clear()


def limit_wait_at_shutdown(machine: Machine, claim: Claim) -> None:
    """An eviction is not worth waiting for a schedd that is away: it will find the run gone."""
    if machine.stopping not in (None, Haste.PEACEFUL) and claim.run and claim.run.ended:
        worthwhile = claim.schedd.connected or claim.run.ended.outcome is not Outcome.EVICTED
        await_schedd(machine, claim, LAST_REPORT_SECONDS if worthwhile else 0.0)


def _objection(machine: Machine, claim: Claim, job: ClassAd) -> str:
    slot = claim.slot
    if not (slot.starts_anything or is_true(describe(machine, slot).evaluate("Start", job))):
        return f"START is not true for the job on {slot.name}"
    picks_units = any(slot.share.units.values())
    fits = carve(job, slot.ad) if picks_units else is_true(slot.ad.evaluate("WithinResourceLimits", job))
    return "" if fits else f"the job does not fit in {slot.name}"


def _turn_away(machine: Machine, claim: Claim, run: Run, ended: Ended) -> None:
    claim.ending = ended.failure.reason if ended.failure else ended.reason
    machine.log(f"{claim.slot.short_name}: job {run.id} was turned away: {claim.ending}")
    _end(machine, claim, run, ended)


def _has_failed(run: Run, ended: Ended) -> bool:
    if ended.outcome is Outcome.EXITED:
        return not is_success(run.job, ended.exit_code)
    return ended.outcome is Outcome.FAILED


def _end(machine: Machine, claim: Claim, run: Run, ended: Ended) -> None:
    if run.hold and ended.outcome is Outcome.EVICTED:
        usage = run.usage | ended.attributes
        ended = replace(ended, outcome=Outcome.FAILED, failure=run.hold, attributes=usage)
    if run.met_full_disk and _has_failed(run, ended) and may_be_from_full_disk(ended.failure):
        failure = ended.failure if ended.outcome is Outcome.FAILED else None
        failure = as_full_disk(failure, "the scratch disk was full while the job ran")
        ended = replace(ended, outcome=Outcome.FAILED, failure=failure)
    ended = reclaiming.with_larger_request(machine, claim, run, ended)
    if ended.failure and ended.failure.disk_full:
        claim.ending = claim.ending or "the scratch disk was full"  # so its Disk may not be there
    elif ended.closing:
        claim.ending = claim.ending or "its starter takes no further job"
    elif machine.now.steady - claim.opened.steady >= machine.policy.claim_worklife:
        claim.ending = claim.ending or "CLAIM_WORKLIFE is over"
    if reason := machine.why_ending(claim):
        claim.ending, ended = reason, replace(ended, closing=True)
    run.ended = ended
    if machine.borrowers:
        borrowing.recount(machine, claim)
    run.stopwatch.stop(machine.now.steady)
    machine.tell_schedd(claim.schedd, ended)
    machine.restate(claim.slot)
    limit_wait_at_shutdown(machine, claim)
