import pytest
from startd import bench

from kuntur.starter.messages import SLOT_UID, Launch


@pytest.mark.parametrize(
    ("schedd", "account"),
    [
        ("lab", "alice"),
        ("ap.lab", "alice"),
        ("second@AP.LAB", "alice"),
        ("ap.notlab", SLOT_UID),
        ("ap.lab@outside", SLOT_UID),
    ],
)
def test_only_a_schedd_inside_the_domain_has_jobs_run_as_their_owners(monkeypatch, schedd, account):
    monkeypatch.setattr(bench, "SCHEDD", schedd)
    machine = bench.Bench(uid_of={"alice": 1000, "nobody": 65534}.get, local=False)
    assert machine.orders(machine.run_job(owner="alice"), Launch)[0].account == account
