import pytest

from simulation.pool import Pool


@pytest.fixture
def pool():
    """One access point and one machine of two cores. Every story must leave it clean."""
    with Pool() as pool:
        pool.add_central_manager()
        pool.add_schedd()
        pool.add_startd(cpus=2)
        pool.advance(5)
        yield pool
        pool.stop_faults()
        pool.run_until_clean(within=120)
