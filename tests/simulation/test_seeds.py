import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from simulation.constraints import ACTIONS
from simulation.faults import FAULTS
from simulation.scenario import run_seed


def simulate(*arguments, **environment):
    environment |= {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "simulation", *arguments]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def test_every_invariant_holds_for_200_seeds_that_meet_every_fault():
    totals = Counter()
    for seed in range(200):
        try:
            totals += run_seed(seed)
        except Exception as error:
            error.add_note(f"Replay it with: PYTHONPATH=tests python -m simulation --seed {seed}")
            raise

    assert all(totals[fault.__name__] >= 10 for fault in FAULTS)
    assert totals["reruns"] >= 50
    assert all(totals[f"unmade jobs reached by {action}"] >= 10 for action in ACTIONS)


def test_a_seed_replays_exactly_in_another_process_whatever_ran_before():
    traces = {seed: [] for seed in range(12)}
    for seed, trace in traces.items():
        run_seed(seed, trace.append)

    for hash_seed, seed in enumerate(sorted(traces, key=lambda seed: len(traces[seed]))[-3:]):
        replay = simulate("--seed", str(seed), PYTHONHASHSEED=str(hash_seed))
        assert replay.splitlines() == [*traces[seed], f"seed {seed}: every invariant held"]


def test_the_command_runs_a_range_of_seeds_and_sums_them_up():
    assert "0 of 3 seeds failed" in simulate("--seeds", "3", "--workers", "1")
