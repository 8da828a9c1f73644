"""Applying the owner's policy: when a job is suspended, retired, asked to leave, killed or held."""

from __future__ import annotations

from math import inf

from kuntur.classad import ClassAd, is_true, unparse
from kuntur.jobs.codes import HoldCode
from kuntur.startd.ads import LONGEST_SECONDS, describe, retirement_seconds
from kuntur.startd.claims import close_claim
from kuntur.startd.effects import CloseStarter
from kuntur.startd.state import Claim, Machine, Run, Slot
from kuntur.starter.messages import Evict
from kuntur.wire.messages.runs import Cause, Failure, Pause


def police(machine: Machine, claim: Claim, poll: bool = False) -> None:
    """Do whatever is due on a claim, and ask to be woken for what is not due yet.

    With `poll`, something that the policy's expressions read may have changed.
    """
    if claim.closed:
        return
    run = claim.run
    if run is None:
        if reason := machine.why_ending(claim):
            close_claim(machine, claim, reason)
        return
    if run.ended:
        return
    if run.kill_at < inf:
        _hasten(machine, claim, run)
    else:
        if poll and claim.slot.watches_jobs and run.started:
            _apply_expressions(machine, claim, run)
        if reason := machine.why_retiring(claim):
            _retire(machine, claim, run, reason)
    machine.restate(claim.slot)


def police_idle_slot(machine: Machine, slot: Slot) -> None:
    is_owner = slot.ad.text("IS_OWNER") != "false" and is_true(describe(machine, slot).evaluate("IS_OWNER"))
    if is_owner != slot.is_owner:
        slot.is_owner = is_owner
        machine.touch(slot, urgent=True)
    machine.restate(slot)


def latch(machine: Machine, slot: Slot) -> None:
    """For each of STARTD_LATCH_EXPRS, keep <Name>Value, and in <Name>Time when that last changed."""
    ad = describe(machine, slot)
    for name in machine.policy.latches:
        value = ad.evaluate(name)
        text = unparse(int(value) if isinstance(value, bool) else value)
        if slot.latched.get(f"{name}Value") != text:
            slot.latched |= {f"{name}Value": text, f"{name}Time": str(int(machine.now.wall))}
            machine.touch(slot)


def evict(
    machine: Machine, claim: Claim, reason: str, kill: bool = False, longest_grace: float = inf
) -> None:
    """Have the job leave now, for a reason of the machine's, and end the claim."""
    claim.ending = claim.ending or reason
    run = claim.live_run
    if run is None or claim.closed:
        police(machine, claim)
        return
    ad = describe(machine, claim.slot)
    if not run.evicted_because:
        run.evicted_because = reason
        machine.log(f"{claim.slot.short_name}: job {run.id} must leave: {reason}")
        if claim.preempted_by_policy and is_true(ad.evaluate("WANT_HOLD", run.job)):
            run.hold = _hold(claim, ad, run)
    grace = 0.0 if kill else min(longest_grace, _grace(ad, run))
    stop(machine, claim, run, Cause.HOLD if run.hold else Cause.VACATE, grace)


def stop(machine: Machine, claim: Claim, run: Run, cause: Cause, grace: float) -> None:
    """A later call can only bring the end forward."""
    # The starter keeps to the grace itself, and then runs the job's clean-up. This is the backstop.
    patience = grace + machine.policy.cleanup_grace if grace > 0 else machine.policy.killing_timeout
    is_sooner = not run.killed and (grace <= 0 or run.kill_at > machine.now.steady + patience)
    if is_sooner or (cause is not Cause.VACATE and not run.held_or_removed):
        machine.tell_starter(claim, Evict(claim.name, run.id, cause, grace, run.evicted_because))
        run.held_or_removed |= cause is not Cause.VACATE
    if not is_sooner:
        return
    run.killed = grace <= 0
    run.kill_at = machine.now.steady + patience
    machine.wake_by(run.kill_at)
    machine.restate(claim.slot)


def vacate_seconds(slot_ad: ClassAd, run: Run) -> float:
    return max(0.0, min(slot_ad.get_float("MachineMaxVacateTime", 0.0, run.job), LONGEST_SECONDS))


def pause(machine: Machine, claim: Claim, run: Run, by_user: bool, by_policy: bool) -> None:
    """A job runs only while neither its user nor the machine wants it suspended."""
    before = run.paused_by_user or run.paused_by_policy
    run.paused_by_user, run.paused_by_policy = by_user, by_policy
    if (by_user or by_policy) != before:
        machine.tell_starter(claim, Pause(claim.name, run.id, not before))


def _apply_expressions(machine: Machine, claim: Claim, run: Run) -> None:
    ad = describe(machine, claim.slot)

    def holds(name: str) -> bool:
        return is_true(ad.evaluate(name, run.job))

    may_preempt = run.paused_by_policy or not holds("WANT_SUSPEND")
    if may_preempt and not claim.preempted_by_policy and holds("PREEMPT"):
        claim.preempted_by_policy, claim.retiring = True, "the machine's PREEMPT is true"
        machine.touch(claim.slot)
        if retirement_seconds(ad, run) > 0:
            pause(machine, claim, run, run.paused_by_user, by_policy=False)
    elif run.paused_by_policy and holds("CONTINUE"):
        machine.log(f"{claim.slot.short_name}: job {run.id} continues: CONTINUE is true")
        pause(machine, claim, run, run.paused_by_user, by_policy=False)
    elif not may_preempt and holds("SUSPEND"):
        machine.log(f"{claim.slot.short_name}: job {run.id} is suspended: SUSPEND is true")
        pause(machine, claim, run, run.paused_by_user, by_policy=True)


def _retire(machine: Machine, claim: Claim, run: Run, reason: str) -> None:
    """The job is warned early enough to be gone when its retirement time is over."""
    ad = describe(machine, claim.slot)
    grace = _grace(ad, run)
    warning = min(grace, max(0.0, run.job.get_float("JobMaxVacateTime", grace, ad)))
    if machine.is_due(run.began.steady + retirement_seconds(ad, run) - warning):
        evict(machine, claim, reason)


def _hasten(machine: Machine, claim: Claim, run: Run) -> None:
    if run.killed:
        if machine.is_due(run.kill_at):
            machine.log(f"{claim.slot.short_name}: the starter of job {run.id} does not answer; ending it")
            machine.effects.append(CloseStarter(claim.name))
            run.kill_at = machine.now.steady + machine.policy.killing_timeout
        return
    watched = run.evicted_because and claim.slot.watches_jobs
    if machine.is_due(run.kill_at) or (
        watched and is_true(describe(machine, claim.slot).evaluate("KILL", run.job))
    ):
        stop(machine, claim, run, Cause.VACATE, 0.0)


def _grace(slot_ad: ClassAd, run: Run) -> float:
    return vacate_seconds(slot_ad, run) if is_true(slot_ad.evaluate("WANT_VACATE", run.job)) else 0.0


def _hold(claim: Claim, slot_ad: ClassAd, run: Run) -> Failure:
    why = slot_ad.get_str("WANT_HOLD_REASON", "", run.job) or "the machine's WANT_HOLD is true"
    subcode = slot_ad.get_int("WANT_HOLD_SUBCODE", 0, run.job)
    return Failure(
        "run", "job", f"Error from {claim.slot.name}: {why}", HoldCode.MACHINE_POLICY.value, subcode
    )
