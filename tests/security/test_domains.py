import pytest
from startd import bench

from kuntur.starter.messages import Launch


@pytest.mark.parametrize(
    ("schedd", "account"),
    [
        ("lab", "alice"),
        ("ap.lab", "alice"),
        ("second@AP.LAB", "alice"),
        ("ap.notlab", "nobody"),
        ("ap.lab@outside", "nobody"),
    ],
)
def test_only_a_schedd_inside_the_domain_has_jobs_run_as_their_owners(monkeypatch, schedd, account):
    monkeypatch.setattr(bench, "SCHEDD", schedd)
    machine = bench.Bench(uid_of={"alice": 1000, "nobody": 65534}.get, local=False)
    assert machine.orders(machine.run_job(owner="alice"), Launch)[0].account == account
