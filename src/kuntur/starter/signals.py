"""With which signal a job is asked to leave, and how long it then has."""

from __future__ import annotations

import signal

from kuntur.starter.messages import Evict
from kuntur.starter.run import Run
from kuntur.wire.messages.runs import Cause

_OWN_SIGNAL = {Cause.REMOVE: "RemoveKillSig", Cause.HOLD: "HoldKillSig"}


def _named_signal(run: Run, attribute: str) -> int:
    """The ad may give a number, or a name with or without SIG. Anything else is 0."""
    value = run.job.evaluate(attribute)
    if isinstance(value, str):
        name = f"SIG{value.upper().removeprefix('SIG')}"
        value = (
            int(value) if value.isdecimal() and len(value) < 4 else signal.Signals.__members__.get(name, 0)
        )
    return int(value) if isinstance(value, int) and 0 < value < signal.NSIG else 0


def checkpoint_signal(run: Run) -> int:
    return _named_signal(run, "CheckpointSignal") if "SuccessCheckpointExitCode" in run.job else 0


def soft_signal(run: Run, cause: Cause) -> int:
    if cause is Cause.VACATE:
        if run.checkpoint_asked:
            return signal.SIGCONT  # it is writing a checkpoint, and will then exit
        special = checkpoint_signal(run)
    else:
        special = _named_signal(run, _OWN_SIGNAL[cause])
    return special or _named_signal(run, "KillSig") or signal.SIGTERM


def grace_seconds(run: Run, order: Evict) -> float:
    return min(order.grace, run.number("JobMaxVacateTime", run.number("KillSigTimeout", order.grace)))
