import pytest

import kuntur


@pytest.fixture(scope="module")
def running_pool():
    with kuntur.temporary_pool(NUM_CPUS=4, MEMORY=4096) as pool:
        yield pool


@pytest.fixture
def pool(running_pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield running_pool
    for job in running_pool.jobs():
        job.remove()
