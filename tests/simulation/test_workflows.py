from collections import Counter

import pytest

from kuntur.dagman.core import DagCore
from simulation import workflows
from simulation.dagman import SUBMITTED_ONCE
from simulation.world import Violation


def test_every_law_of_a_dag_holds_for_40_seeds():
    totals = Counter()
    for seed in range(40):
        try:
            totals += workflows.run_seed(seed)
        except Exception as error:
            error.add_note(
                f"Replay it with: PYTHONPATH=tests python -m simulation --scenario dag --seed {seed}"
            )
            raise

    assert min(totals["dags_succeeded"], totals["dags_failed"], totals["retries"]) >= 5
    assert totals["dagman_restarts"] >= 20


def test_a_dagman_whose_keys_change_with_each_life_is_caught(monkeypatch):
    begin, lives = DagCore.__init__, iter(range(10**6))
    monkeypatch.setattr(
        DagCore, "__init__", lambda core, dag, policy, _, job: begin(core, dag, policy, str(next(lives)), job)
    )
    with pytest.raises(Violation, match=SUBMITTED_ONCE):
        for seed in range(500):
            workflows.run_seed(seed)
