"""100,000 and 1,000,000 finished jobs: the time that condor_history takes, from start to exit."""

import statistics
from functools import partial

from rig import run_sizes, show  # isort: skip
from pool import Pool, until
from race import NOOP, drain, timed

from kuntur.schedd.effects import Changes, ClusterRow, JobRow
from kuntur.schedd.store import FILE_NAME, Store

CLUSTER_SIZE = 100
USERS = 50


def multiply_history(spool, count):
    """With copies of the one real job that it holds. user0 has only the oldest hundred."""
    store = Store(str(spool), count + 1)
    ((job,), shared) = store.history_page({}, None, True, 1)
    for cluster in range(2, 2 + count // CLUSTER_SIZE):
        owner = "user0" if cluster == 2 else f"user{1 + cluster % (USERS - 1)}"
        ad = shared[1] | {"ClusterId": str(cluster), "Owner": f'"{owner}"'}
        rows = [(owner, JobRow(cluster, n, job.ad | {"ProcId": str(n)})) for n in range(CLUSTER_SIZE)]
        clusters = [ClusterRow(cluster, owner, ad, CLUSTER_SIZE, None, None)]
        store.commit(Changes(clusters=clusters, finished=rows, emptied=[cluster]))
    store.close()


def measure(home, size):
    count = int(size * 100_000)
    print(f"{count:,} jobs in the history")
    pool = Pool(home, f"MAX_HISTORY_JOBS = {count + 1}")
    with pool:
        drain(pool, NOOP, 1, "job.log")
        until(lambda: pool.out("condor_history", "-af", "ClusterId"), "the job to reach the history")
    multiply_history(home / "spool", count)
    show("the database", (home / "spool" / FILE_NAME).stat().st_size / 2**20, "MiB")

    def ask(lines, *words):
        assert len(pool.out("condor_history", *words).splitlines()) == 1 + lines

    with pool:
        for name, *question in (
            ("one job by its id", 1, "3.7"),
            ("the newest hundred of a busy user", 100, "user7", "-limit", "100"),
            ("the newest hundred of a user who left long ago", 100, "user0", "-limit", "100"),
        ):
            show(name, 1000 * statistics.median(timed(partial(ask, *question)) for _ in range(9)), "ms")


if __name__ == "__main__":
    run_sizes(measure)
