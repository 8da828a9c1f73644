"""Forwarding and routing under faults, and bugs planted in them that the seeds must catch."""

from collections import Counter

import pytest

from kuntur.federation.backends.condor import CondorBackend
from kuntur.schedd.elsewhere.core import Elsewhere
from simulation.federation import FORWARD, add_home, federated_pool, run_seed, send
from simulation.world import Violation


def test_every_invariant_holds_while_jobs_are_forwarded_and_routed():
    totals = Counter()
    for seed in range(40):
        try:
            totals += run_seed(seed)
        except Exception as error:
            error.add_note(
                f"Replay it with: PYTHONPATH=tests python -m simulation --scenario federation --seed {seed}"
            )
            raise

    assert min(totals["forwarded"], totals["routed"]) >= 40


def test_a_periodic_rule_sees_what_the_resource_reports_long_after_the_submission():
    with federated_pool() as pool:
        pool.add_central_manager()
        pool.add_schedd()
        add_home(pool, "Nearby")
        pool.schedds[0].crash()
        (job,) = send(pool, commands=f"{FORWARD}\nperiodic_remove = GridJobStatus =?= 1")
        job.removal_asked = True
        pool.advance(200)  # past several reviews, in which nothing about the job changed
        assert not job.in_history
        pool.schedds[0].restart()
        pool.run_until(job.is_removed, within=200)


def a_restarted_schedd_forgets_what_it_handed_over(patch):
    patch.setattr(Elsewhere, "recover", lambda self, job, run: setattr(job, "run", None))


def a_cancellation_is_not_waited_for(patch):
    patch.setattr(CondorBackend, "cancel", lambda self, job: True)


def the_files_are_not_fetched(patch):
    patch.setattr(CondorBackend, "collect", lambda self, job: None)


@pytest.mark.parametrize(
    "plant",
    [
        a_restarted_schedd_forgets_what_it_handed_over,
        a_cancellation_is_not_waited_for,
        the_files_are_not_fetched,
    ],
)
def test_a_planted_bug_is_caught(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(Violation):
        for seed in range(40):
            run_seed(seed)
