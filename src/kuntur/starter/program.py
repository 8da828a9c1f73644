"""The job's own program: waiting for its time, running it, and starting it again after each checkpoint."""

from __future__ import annotations

import errno
import math
import time

from kuntur.jobs.codes import HoldCode
from kuntur.jobs.words import job_arguments
from kuntur.starter import containers, files
from kuntur.starter.claim import Claim
from kuntur.starter.full_disk import shortage_for
from kuntur.starter.launch import CRLF_REMEDY, is_crlf_script
from kuntur.starter.messages import Evict
from kuntur.starter.run import Failed, Interrupted, Run
from kuntur.starter.signals import checkpoint_signal
from kuntur.starter.supervise import supervise
from kuntur.starter.watch import steady
from kuntur.wire.messages.runs import Cause, Progress, Started

_COMMAND_NOT_FOUND = 127


def await_deferral(run: Run, claim: Claim) -> None:
    if "DeferralTime" not in run.job:
        return
    start = run.job.get_float("DeferralTime", None, run.slot)
    if start is None:
        reason = f"deferral_time is not a time in seconds since 1970: {run.job.text('DeferralTime')}"
        raise Failed("job", reason, HoldCode.MISSED_DEFERRAL)
    window = run.number("DeferralWindow", run.number("CronWindow", 0))
    if (late := int(time.time()) - start) > window:
        reason = (
            f"Job missed deferred execution time by {late:.0f} s, and its deferral_window is {window:.0f} s. "
            "Widen the window, or set a later deferral_time."
        )
        raise Failed("job", reason, HoldCode.MISSED_DEFERRAL)
    expression = run.job.lookup("DeferralTime")
    clock = time.time
    if expression and expression.volatile:  # time() + 60 is a duration, whatever the wall clock does
        start, clock = start - time.time() + steady(), steady
    while (early := start - clock()) > 0:
        claim.watch.wait(run, steady() + early)


def run_program(run: Run, claim: Claim) -> None:
    path = files.program_path(run)
    words = [path if containers.image_of(run) else _absolute(run, path), *job_arguments(run.job)]
    checkpoints = 0

    def on_start() -> None:
        run.phase = "run"
        if not checkpoints:
            claim.watch.send_start(Started(run.claim, run.id, {"JobPid": str(run.process)}))
        else:
            run.attributes["JobPid"] = str(run.process)
            claim.watch.send_if_heard(Progress(run.claim, run.id, run.usage.attributes() | run.attributes))

    while True:
        run.checkpoint_asked = False
        try:
            run.exit_code, run.signal = supervise(run, claim, words, ("Out", "Err"), {}, on_start)
        except Failed as failure:
            was_denied = (failure.code, failure.subcode) == (HoldCode.CANNOT_START, errno.EACCES)
            if not (was_denied and (copy := files.runnable_copy(run, words[0]))):
                raise
            words[0] = copy
            continue
        if not _wrote_checkpoint(run):
            if run.checkpoint_asked and run.signal == checkpoint_signal(run):
                # It had not yet set its handler. That is no result, so it runs again.
                reason = "it was killed by its checkpoint_signal"
                run.eviction = run.eviction or Evict(run.claim, run.id, Cause.VACATE, math.inf, reason)
                raise Interrupted
            break
        run.exit_code = run.signal = None
        checkpoints += 1
        _store_checkpoint(run, claim, checkpoints)
        if run.eviction:
            raise Interrupted
    if "AllowedExecuteDuration" in run.job:  # which does not cover the clean-up or the output's transfer
        run.attributes["JobCurrentStartTransferOutputDate"] = str(int(time.time()))
        claim.watch.send(Progress(run.claim, run.id, run.usage.attributes() | run.attributes))
    if run.exit_code == _COMMAND_NOT_FOUND and is_crlf_script(run, _absolute(run, path)):
        run.phase = "launch"
        raise Failed("job", f"Failed to execute '{path}'. {CRLF_REMEDY}", HoldCode.CANNOT_START, errno.ENOENT)


def _absolute(run: Run, path: str) -> str:
    return path if path.startswith("/") else f"{run.folder}/{path}"


def _wrote_checkpoint(run: Run) -> bool:
    if run.signal is None:
        return run.exit_code == run.job.get_int("SuccessCheckpointExitCode", None)
    by_signal = run.job.get_bool("SuccessCheckpointExitBySignal", False)
    return by_signal and run.signal == run.job.get_int("SuccessCheckpointExitSignal", None)


def _store_checkpoint(run: Run, claim: Claim, count: int) -> None:
    try:
        if run.sandbox and shortage_for(run, try_writing=True):
            raise Failed("machine", "the checkpoint may have been cut short, and was not stored", retry=True)
        files.save_checkpoint(run)
    except Failed as failure:
        failure.code = HoldCode.CHECKPOINT_FAILED.value
        raise
    run.attributes |= {"JobCurrentCheckpoints": str(count), "LastCheckpointTime": str(int(time.time()))}
    claim.watch.send_if_heard(Progress(run.claim, run.id, run.usage.attributes() | run.attributes))
