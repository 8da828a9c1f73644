import pytest
from starter.machine import Claim, Machine


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine"), "STARTER_UPDATE_INTERVAL = 0.1") as started:
        yield started


@pytest.fixture
def claim(machine, tmp_path):
    with Claim(machine, tmp_path) as opened:
        yield opened
    assert machine.scratches() == []
