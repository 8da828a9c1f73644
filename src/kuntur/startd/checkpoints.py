"""Having the running jobs store checkpoints, and telling how much of their work is not yet stored."""

from __future__ import annotations

from kuntur.startd.state import Claim, Machine, Run
from kuntur.starter.messages import Checkpoint


def ask_for_checkpoints(machine: Machine, claims: list[Claim]) -> None:
    for claim in claims:
        if (run := claim.live_run) and not claim.closed and run.started and _can_checkpoint(run):
            machine.log(f"{claim.slot.short_name}: job {run.id} is asked for a checkpoint")
            machine.tell_starter(claim, Checkpoint(claim.name, run.id))


def describe_runs(machine: Machine, claims: list[Claim]) -> list[dict[str, object]]:
    return [
        _describe(machine, claim, run) for claim in claims if (run := claim.live_run) and not claim.closed
    ]


def _can_checkpoint(run: Run) -> bool:
    return "CheckpointSignal" in run.job and "SuccessCheckpointExitCode" in run.job


def _describe(machine: Machine, claim: Claim, run: Run) -> dict[str, object]:
    # From this run's reports, since the job's ad may hold an earlier run's.
    checkpoints = int(run.usage.get("JobCurrentCheckpoints", 0))
    stored_at = run.stopwatch.checkpointed_at if checkpoints else run.began.steady
    return {
        "job": str(run.id),
        "schedd": claim.offer.schedd,
        "slot": claim.slot.name,
        "began": run.began.steady,
        "can_checkpoint": _can_checkpoint(run),
        "executing": bool(run.started) and not run.suspended,
        "checkpoints": checkpoints,
        "unsaved_seconds": max(0, int(machine.now.steady - stored_at)) if run.started else 0,
    }
