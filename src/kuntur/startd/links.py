"""The link to each schedd that holds claims here, and the leases that hang on it."""

from __future__ import annotations

from math import inf

from msgspec.structs import replace

from kuntur.startd import runs
from kuntur.startd.claims import announcement, close_claim, plan_hang_up
from kuntur.startd.effects import HangUp
from kuntur.startd.state import Claim, Machine, Schedd
from kuntur.starter.messages import Lease
from kuntur.wire.messages.claims import PING_SECONDS, Collected, Ping, Pong, Release, Resume, ToStartd
from kuntur.wire.messages.runs import Activate, Answer, Elapsed, Paused, Progress, Question

# While the link is up, a starter hears of a later deadline only once it has gained this part of a lease.
RENEWAL_SHARE = 0.05


def on_up(machine: Machine, schedd: Schedd, local: bool) -> None:
    schedd.connected, schedd.local, schedd.resumed_at = True, local, machine.now.steady
    schedd.ping_at = machine.now.steady + PING_SECONDS
    machine.wake_by(schedd.ping_at)
    for claim in list(schedd.claims.values()):
        expire(machine, claim)
    claims = [claim for claim in schedd.claims.values() if not claim.closed]
    listed = [announcement(machine, claim) for claim in claims]
    machine.tell_schedd(
        schedd, Resume(machine.name, machine.incarnation, machine.now.steady, listed, schedd.via)
    )
    for claim in claims:
        _repeat_reports(machine, claim)
    schedd.missed_a_loss = False
    plan_hang_up(machine, schedd)


def on_down(machine: Machine, schedd: Schedd) -> None:
    schedd.connected, schedd.ping_at = False, inf
    if schedd.claims:
        machine.log(f"lost the link to {schedd.key}; its jobs run on under their leases")
    else:
        _hang_up(machine, schedd)
    _renew(machine, schedd, least_gain=0.0)
    for claim in schedd.claims.values():
        runs.limit_wait_at_shutdown(machine, claim)
        if run := claim.live_run:
            runs.fail_questions(machine, claim, run)


def on_message(machine: Machine, schedd: Schedd, message: ToStartd) -> None:
    if isinstance(message, Pong):
        _confirm(machine, schedd, min(message.stamp, machine.now.steady))
        return
    if schedd.confirmed_at < schedd.resumed_at:
        _confirm(machine, schedd, schedd.resumed_at)  # whatever comes on this link answers its Resume
    claim = schedd.claims.get(message.claim)
    if claim is None or claim.closed:
        return
    if isinstance(message, Activate):
        runs.activate(machine, claim, message)
    elif isinstance(message, Release):
        claim.released = True
        close_claim(machine, claim, "the schedd released it")
    elif (run := claim.run) and run.id == message.run and isinstance(message, Collected):
        runs.collect(machine, claim, run)
    elif run and run.id == message.run and not run.ended and not isinstance(message, Collected):
        runs.obey(machine, claim, run, message)
    elif isinstance(message, Question):
        machine.tell_schedd(
            schedd, Answer(message.claim, message.run, message.number, error="the job has ended")
        )


def review(machine: Machine, schedd: Schedd) -> None:
    if not schedd.claims and machine.is_due(schedd.hang_up_at):
        _hang_up(machine, schedd)
    elif schedd.connected and machine.is_due(schedd.ping_at):
        machine.tell_schedd(schedd, Ping(machine.now.steady))
        schedd.ping_at = machine.now.steady + PING_SECONDS
        machine.wake_by(schedd.ping_at)


def expire(machine: Machine, claim: Claim) -> None:
    if claim.closed:
        return
    if claim.run and machine.is_due(claim.schedd.confirmed_at + claim.run.lease):
        close_claim(machine, claim, f"the lease of job {claim.run.id} ended with no word from its schedd")
    elif machine.is_due(claim.give_up_at):
        close_claim(machine, claim, "the schedd did not answer")


def _confirm(machine: Machine, schedd: Schedd, stamp: float) -> None:
    if stamp > schedd.confirmed_at:
        schedd.confirmed_at = stamp
        _renew(machine, schedd, RENEWAL_SHARE)


def _renew(machine: Machine, schedd: Schedd, least_gain: float) -> None:
    for claim in schedd.claims.values():
        if (run := claim.live_run) and not claim.closed:
            deadline = schedd.confirmed_at + run.lease
            if deadline - run.starter_deadline > least_gain * run.lease:
                run.starter_deadline = deadline
                machine.tell_starter(claim, Lease(deadline))


def _repeat_reports(machine: Machine, claim: Claim) -> None:
    run = claim.run
    if run is None:
        return
    now, stopwatch = machine.now.steady, run.stopwatch
    seconds, suspended = round(now - run.began.steady), round(stopwatch.suspended_seconds(now))
    machine.tell_schedd(claim.schedd, Elapsed(claim.name, run.id, seconds, suspended, bool(run.ended)))
    if run.started:
        machine.tell_schedd(claim.schedd, replace(run.started, seconds_ago=int(now - stopwatch.started_at)))
    if run.usage:
        machine.tell_schedd(claim.schedd, Progress(claim.name, run.id, dict(run.usage)))
    if run.ended:
        machine.tell_schedd(claim.schedd, replace(run.ended, seconds_ago=int(now - stopwatch.ended_at)))
    elif run.started:
        machine.tell_schedd(claim.schedd, Paused(claim.name, run.id, run.suspended))


def _hang_up(machine: Machine, schedd: Schedd) -> None:
    del machine.schedds[schedd.key]
    machine.effects.append(HangUp(schedd.key))
