"""Turnover and held room with real daemons and jobs."""

import pytest
from pool import Pool, until

EVICTED, TERMINATED = 4, 5
JOB = "executable = /bin/sleep\ntransfer_executable = false\nrequest_memory = 16\nrequest_disk = 1024\n"


@pytest.fixture
def pool(tmp_path):
    with Pool(tmp_path, "NUM_CPUS = 4\nLICENCE_LIMIT = 1") as pool:
        lengths = "arguments = $RANDOM_CHOICE(0.7, 1.1, 1.3)"
        pool.submit(f"{JOB}{lengths}\naccounting_group_user = deep\nlog = deep.log\nqueue 2000")
        until(lambda: TERMINATED in codes(pool, "deep.log"), "the deep queue to turn over")
        yield pool
        assert EVICTED not in codes(pool, "deep.log")


def codes(pool, log):
    return [code for code, _ in pool.events(log)]


def running(pool, cluster):
    return pool.out("condor_q", str(cluster), "-af", "JobStatus").split().count("2")


def test_a_newcomer_gets_its_share_from_reused_claims(pool):
    cluster = pool.submit(f"{JOB}arguments = 900\naccounting_group_user = new\nqueue 10")
    until(lambda: running(pool, cluster) == 2, "the newcomer's half of the pool")
    table = pool.out("condor_userprio")
    assert "deep@" in table and "new@" in table
    assert "is due 2" in pool.out("kuntur", "why", f"{cluster}.9")


@pytest.mark.parametrize(
    "whose", ["accounting_group_user = big", "accounting_group_user = deep\npriority = 1"]
)
def test_a_whole_machine_job_starts_amid_small_ones(pool, whose):
    pool.submit(f"{JOB}arguments = 0\nrequest_cpus = 4\n{whose}\nlog = big.log\nqueue")
    pool.wait("big.log")
    ended = codes(pool, "deep.log").count(TERMINATED)
    assert ended < 1000
    until(lambda: codes(pool, "deep.log").count(TERMINATED) > ended + 4, "the small jobs to go on")


def test_why_names_the_limit_in_the_way(pool):
    cluster = pool.submit(f"{JOB}arguments = 900\nconcurrency_limits = licence\nqueue 2")
    until(lambda: running(pool, cluster) == 1, "the licence to be taken")
    assert "licence has 1 of its 1 in use" in pool.out("kuntur", "why", f"{cluster}.1")
