"""A run, as an ordered list of steps. After a failure or an eviction, only the closing ones are left."""

from __future__ import annotations

import errno
import math
import traceback
from collections.abc import Callable

from kuntur.classad import quote
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.privacy import AD_UNUSABLE
from kuntur.starter import commands, files, program
from kuntur.starter.claim import Claim
from kuntur.starter.full_disk import check_disk
from kuntur.starter.isolation.job import in_own_thread
from kuntur.starter.log import flush_log, write_log
from kuntur.starter.messages import Isolation
from kuntur.starter.preparation import make_scratch, set_temporary_files_apart
from kuntur.starter.run import Failed, Interrupted, Run, describe_exit
from kuntur.starter.tail import last_words
from kuntur.starter.watch import SHORT_JOB_SECONDS, steady
from kuntur.transfer import uses_transfer
from kuntur.wire.messages.runs import Ended, Outcome

STDERR_TAIL_BYTES = 1024
SHORTEST_TIMED_STEP_SECONDS = 0.02

Step = tuple[str, Callable[[Run, Claim], None]]  # with the phase in which it starts


def _stage_in(run: Run, claim: Claim) -> None:
    if uses_transfer(run.job, run.slot):
        run.folder, run.sandbox = run.scratch, claim.sandbox(run)
        set_temporary_files_apart(run)
        files.stage_in(run)
    else:
        run.folder = run.job.get_str("RemoteIwd", "") or run.job.get_str("Iwd", run.scratch)


STEPS: tuple[Step, ...] = (
    ("stage-in", make_scratch),
    ("stage-in", _stage_in),
    ("setup", commands.set_up),
    ("launch", program.await_deferral),
    ("launch", program.run_program),  # the phase becomes "run" once the program has started
)
CLEAN_UP: Step = ("cleanup", commands.clean_up)
STAGE_OUT: Step = ("stage-out", lambda run, claim: files.stage_out(run))
RETURN_CAPTURES: Step = ("stage-out", lambda run, claim: files.return_captures(run))


def perform(run: Run, claim: Claim) -> Ended:
    if run.launch.isolation is Isolation.LANDLOCK:
        in_own_thread(lambda: _take_steps(run, claim))
        flush_log(run.settings)
    else:
        _take_steps(run, claim)
    if claim.isolator:
        claim.isolator.leave()
    if not _remove_scratch(run, claim) or claim.watch.has_strays:
        claim.is_soiled = True
    claim.watch.last_job_seconds = run.usage.running_seconds if run.has_exited else math.inf
    ended = _report(run, closing=claim.is_soiled or claim.watch.channel.closed)
    _log(run, ended)
    return ended


def _take_steps(run: Run, claim: Claim) -> None:
    for step in STEPS:
        if not _take(step, run, claim):
            break
    check_disk(run, claim)
    if not run.abandoned:
        _clean_up(run, claim)
    if not run.abandoned:
        _take(STAGE_OUT, run, claim)
    if run.failure:
        check_disk(run, claim)
    if run.evicted or run.abandoned:
        _return_captures(run, claim)
    if run.failure or run.is_held_or_removed or not (run.evicted or run.succeeded):
        _keep_stderr(run)


def _take(step: Step, run: Run, claim: Claim) -> bool:
    """The first failure is the one that counts."""
    run.phase, action = step
    began = steady()
    try:
        action(run, claim)
        return True
    except Interrupted:
        run.evicted = True
    except Exception as error:
        failure = _classify(error, run).in_phase(run.phase)
        if run.evicted or run.failure:
            write_log(run.settings, f"job {run.id}: also failed in {run.phase}: {failure.reason}")
        else:
            run.failure = failure
    finally:
        if (seconds := steady() - began) >= SHORTEST_TIMED_STEP_SECONDS:
            _note_time(run, seconds)
    return False


def _note_time(run: Run, seconds: float) -> None:
    run.phase_seconds[run.phase] = run.phase_seconds.get(run.phase, 0) + seconds
    spent = " ".join(f"{phase}={total:.2f}" for phase, total in run.phase_seconds.items())
    run.attributes["ActivationPhases"] = quote(spent)


def _classify(error: Exception, run: Run) -> Failed:
    if isinstance(error, Failed):
        return error
    if isinstance(error, KunturError | ValueError):
        cause = str(error).replace("\n", " ")
        return Failed("job", AD_UNUSABLE + cause, HoldCode.CANNOT_START, errno.EINVAL)
    # If the starter died of this instead, the job would be started again for ever.
    write_log(run.settings, f"job {run.id}: {traceback.format_exc()}")
    return Failed("machine", f"the starter failed: {error!r}", retry=True)


def _clean_up(run: Run, claim: Claim) -> None:
    """A job that was stopped has used up its grace, so its clean-up gets a short time of its own."""
    grace_ends = run.grace_ends
    if run.evicted:
        run.grace_ends = steady() + run.settings.cleanup_grace
    _take(CLEAN_UP, run, claim)
    if grace_ends < math.inf:
        run.grace_ends = grace_ends


def _return_captures(run: Run, claim: Claim) -> None:
    """Stdout and stderr may tell why a job had to be stopped, so they return even if it had no grace."""
    if not (run.is_held_or_removed or run.failure) or not run.sandbox or run.sandbox.captures_returned:
        return
    if claim.watch.channel.closed or steady() >= run.lease_ends:
        return  # the job may soon run elsewhere
    abandoned, run.abandoned, run.is_returning_captures = run.abandoned, "", True
    run.grace_ends = steady() + run.settings.output_grace
    if not _take(RETURN_CAPTURES, run, claim):
        write_log(run.settings, f"job {run.id}: its stdout and stderr could not be returned in full")
    run.abandoned = abandoned


def _keep_stderr(run: Run) -> None:
    setting_up = run.failure is not None and run.failure.phase == "setup"
    if text := last_words(run, "SetupErr" if setting_up else "Err", STDERR_TAIL_BYTES):
        run.attributes["StderrTail"] = quote(text)


def _remove_scratch(run: Run, claim: Claim) -> bool:
    if not run.scratch:
        return True
    in_a_rush = claim.watch.last_job_seconds < SHORT_JOB_SECONDS and not claim.watch.has_strays
    try:
        run.usage.note_disk(claim.folders.remove(run.scratch, hand_on=in_a_rush))
    except FileNotFoundError:
        pass
    except OSError as error:
        write_log(run.settings, f"job {run.id}: cannot remove {run.scratch}: {error}")
        return False
    return True


def _report(run: Run, closing: bool) -> Ended:
    attributes = run.usage.attributes() | run.attributes
    if run.evicted and not run.failure:
        reason = run.abandoned or (run.eviction.reason if run.eviction else "")
        return Ended(
            run.claim, run.id, Outcome.EVICTED, attributes=attributes, reason=reason, closing=closing
        )
    outcome = Outcome.FAILED if run.failure else Outcome.EXITED
    failure = run.failure or run.cleanup_failure
    return Ended(run.claim, run.id, outcome, run.exit_code, run.signal, attributes, failure, closing=closing)


def _log(run: Run, ended: Ended) -> None:
    if ended.failure:
        write_log(run.settings, f"job {run.id}: failed in {ended.failure.phase}: {ended.failure.reason}")
    elif ended.outcome is Outcome.EVICTED:
        write_log(run.settings, f"job {run.id}: evicted: {ended.reason or 'it was asked to leave'}")
    elif run.settings.verbose:
        write_log(run.settings, f"job {run.id}: {describe_exit(run.exit_code, run.signal)}")
