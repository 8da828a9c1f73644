"""Each bug is planted in the production code, and the 200 seeds of the tests must catch it."""

import pytest

from kuntur.schedd.effects import ToStartd
from kuntur.schedd.factories import Factories
from kuntur.schedd.journal import Journal
from kuntur.schedd.shadows import Shadows
from kuntur.schedd.store import Store
from kuntur.startd import claims, links
from simulation import laws
from simulation.scenario import run_seed
from simulation.world import Violation


def the_schedd_tells_a_machine_before_it_commits(patch):
    def send(self, machine, message):
        if machine.link is not None:
            self._queue.effects.append(ToStartd(machine.link, message))

    patch.setattr(Shadows, "_send", send)


def a_restarted_schedd_appends_events_without_looking(patch):
    recover = Journal.recover

    def recover_blindly(self, rows, offsets):
        recover(self, rows, offsets)
        self._queue.effects[:] = [append._replace(check_from=None) for append in self._queue.effects]

    patch.setattr(Journal, "recover", recover_blindly)


def a_restarted_schedd_does_not_wait_out_the_lease(patch):
    patch.setattr(Shadows, "recover", lambda self, job, now: self._runs.on_lost(job, "forgotten", now))


def the_schedd_takes_any_report_of_a_claim_for_its_present_job(patch):
    def job_of_report(self, link, report):
        machine = self._by_link.get(link)
        claim = machine and machine.claims.get(report.claim)
        return claim and claim.job

    patch.setattr(Shadows, "job_of_report", job_of_report)


def the_store_forgets_the_submission_key(patch):
    patch.setattr(Store, "clusters_of_submission", lambda self, owner, key: [])


def the_store_forgets_to_write_the_history(patch):
    commit = Store.commit

    def commit_and_lose_the_history(self, *group):
        commit(self, *group)
        self._db.execute("DELETE FROM history")

    patch.setattr(Store, "commit", commit_and_lose_the_history)


def the_schedd_judges_unmade_jobs_by_the_first(patch):
    patch.setattr(Factories, "agree_on", lambda self, cluster, part, names: True)


def the_store_forgets_what_was_done_to_unmade_jobs(patch):
    write = Store._write_ranges

    def write_bare(self, cluster, ranges):
        write(self, cluster, {stop: each and each._replace(changes={}) for stop, each in ranges.items()})

    patch.setattr(Store, "_write_ranges", write_bare)


def the_startd_carves_without_subtracting(patch):
    patch.setattr(claims, "subtract", lambda slot, share: None)
    patch.setattr(claims, "restore", lambda slot, share: None)


def the_startd_counts_the_lease_from_the_loss_of_the_link(patch):
    on_down = links.on_down

    def renew_and_go_down(machine, schedd):
        schedd.confirmed_at = machine.now.steady
        on_down(machine, schedd)

    patch.setattr(links, "on_down", renew_and_go_down)


def the_startd_does_not_repeat_its_reports(patch):
    patch.setattr(links, "_repeat_reports", lambda machine, claim: None)


@pytest.mark.parametrize(
    ("plant", "law"),
    [
        (the_schedd_tells_a_machine_before_it_commits, laws.RECORDED_FIRST),
        (a_restarted_schedd_appends_events_without_looking, laws.LOGGED_ONCE),
        (a_restarted_schedd_does_not_wait_out_the_lease, laws.ONE_AT_A_TIME),
        (the_schedd_takes_any_report_of_a_claim_for_its_present_job, laws.COMPLETES_ONCE),
        (the_store_forgets_the_submission_key, laws.QUEUED_ONCE),
        (the_store_forgets_to_write_the_history, laws.NOTHING_LOST),
        (the_schedd_judges_unmade_jobs_by_the_first, laws.EXACT),
        (the_store_forgets_what_was_done_to_unmade_jobs, laws.EXACT),
        (the_startd_carves_without_subtracting, laws.NOT_OVERBOOKED),
        (the_startd_counts_the_lease_from_the_loss_of_the_link, laws.WITHIN_LEASE),
        (the_startd_does_not_repeat_its_reports, laws.FINISHES),
    ],
)
def test_the_simulator_catches_it_when(plant, law, monkeypatch):
    plant(monkeypatch)

    assert any(broken_law(seed) == law for seed in range(200))


def broken_law(seed):
    try:
        run_seed(seed)
    except Violation as violation:
        return violation.law
    return None
