from starter.machine import value

from kuntur.starter.messages import Checkpoint
from kuntur.wire.messages.runs import Cause, Ended, Outcome, Started

ON_REQUEST = (
    "trap 'echo saved; exit 85' USR1; trap 'echo told to leave; exit 1' TERM; echo ready; sleep 300 & wait"
)
CHECKPOINTING = {"SuccessCheckpointExitCode": 85, "CheckpointSignal": "SIGUSR1"}


def test_the_checkpoint_code_starts_the_program_again_within_one_run(claim):
    body = "echo step; [ $(wc -l < job.out) = 3 ] || exit 85; exit 4"
    ended = claim.run(body, SuccessCheckpointExitCode=85, SetupCommand="echo once", SetupOut="setup.out")
    assert (ended.exit_code, value(ended, "JobCurrentCheckpoints"), claim.lines()) == (4, 2, ["step"] * 3)
    assert claim.lines("setup.out") == ["once"]
    assert sum(isinstance(message, Started) for message in claim.heard) == 1


def test_a_job_checkpoints_on_request_and_carries_on_and_again_when_it_is_vacated(claim):
    claim.start(ON_REQUEST, **CHECKPOINTING)
    claim.written("job.out")
    claim.send(Checkpoint("claim", claim.id))
    assert claim.written("job.out", 3) == ["ready", "saved", "ready"]
    claim.evict()
    ended = claim.next(Ended)
    assert (ended.outcome, value(ended, "JobCurrentCheckpoints"), claim.lines()[3:]) == (
        Outcome.EVICTED,
        2,
        ["saved"],
    )


def test_a_removed_job_is_not_asked_for_a_checkpoint(claim):
    claim.start(ON_REQUEST, **CHECKPOINTING)
    claim.written("job.out")
    claim.evict(Cause.REMOVE)
    claim.next(Ended)
    assert claim.lines() == ["ready", "told to leave"]


def test_a_job_that_named_no_signal_is_left_alone(claim):
    claim.start(ON_REQUEST, SuccessCheckpointExitCode=85)
    claim.written("job.out")
    claim.send(Checkpoint("claim", claim.id))
    claim.evict()
    claim.next(Ended)
    assert claim.lines() == ["ready", "told to leave"]


def test_a_job_that_dies_of_its_checkpoint_signal_has_not_completed(claim):
    claim.start("exec sleep 300", **CHECKPOINTING)
    claim.send(Checkpoint("claim", claim.id))
    ended = claim.next(Ended)
    assert ended.outcome is Outcome.EVICTED and "checkpoint_signal" in ended.reason
