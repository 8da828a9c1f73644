import os

import pytest
from transfer.rig import AccessPoint, Machine


@pytest.fixture(scope="session")
def access(tmp_path_factory):
    with AccessPoint(tmp_path_factory.mktemp("access")) as started:
        yield started


@pytest.fixture
def machine(access, tmp_path):
    made = Machine(access, tmp_path)
    yield made
    made.transfers.close()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
