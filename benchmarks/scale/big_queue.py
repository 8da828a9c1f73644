"""100,000 and 1,000,000 queued jobs: their memory, and what they cost everybody else."""

import os
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from rig import config_of, cpu_seconds, resident_mib, run_sizes, show  # isort: skip
from pool import Pool, until
from race import NOOP, SLOTS, drain, timed

from kuntur.client.schedd import Schedd

AT_ONCE = 100_000
PROBE_SECONDS = 0.02
NEVER_RUNS = NOOP + (
    "arguments = $(Process)\noutput = out.$(Process)\n+Part = $(Process)\nrequirements = Absent =?= 1\n"
)


def with_small_requests(pool, bystander, name, work):
    """They look up and edit one job, by the clock, so that a stall counts for all that it delays."""
    config, schedd = config_of(pool), pool.pid("schedd")

    def ask(number, due):
        if number % 2:
            assert Schedd(config).edit({"Asked": str(number)}, ids=[bystander])["done"] == 1
        else:
            assert len(list(Schedd(config).jobs(ids=[bystander]))) == 1
        return time.perf_counter() - due

    with ThreadPoolExecutor(64) as threads:
        asked, began, cpu = [], time.perf_counter(), cpu_seconds(schedd)
        working = threads.submit(timed, work)
        while not working.done():
            due = began + len(asked) * PROBE_SECONDS
            time.sleep(max(0, due - time.perf_counter()))
            asked.append(threads.submit(ask, len(asked), due))
    waits = sorted(one.result() for one in asked)
    show(name, working.result(), f"s, with {cpu_seconds(schedd) - cpu:.2f} s of the schedd's CPU")
    show("  99% of small requests meanwhile", 1000 * waits[len(waits) * 99 // 100], "ms")


def throughput(pool, name):
    return statistics.median(3000 / drain(pool, NOOP, 3000, f"{name}{turn}.log") for turn in range(3))


def measure(home, size):
    each = int(min(size, 1) * AT_ONCE)
    count = each * max(1, int(size))
    print(f"{count:,} queued jobs")
    with Pool(home, f"NUM_CPUS = {SLOTS}") as pool:
        bystander, clusters = f"{pool.submit(f'{NEVER_RUNS}queue')}.0", []
        if size >= 1:
            show("jobs a second with an empty queue", throughput(pool, "empty"))

        def submit():
            clusters.extend(pool.submit(f"{NEVER_RUNS}queue {each}") for _ in range(count // each))

        def search():
            found = pool.out("condor_q", "-constraint", "Part % 1000 == 7", "-af", "Part")
            assert len(found.split()) == count // 1000

        def list_all():
            assert pool.out("condor_q", "-af", "Part").count("\n") == count

        def is_back():
            return f"{count + 1} jobs" in pool.run("condor_q", "-totals", check=False).stdout

        with_small_requests(pool, bystander, f"submitting them, {each:,} at a time", submit)
        show("the schedd's memory", resident_mib(pool.pid("schedd")), "MiB")
        if size >= 1:
            show("jobs a second with them queued", throughput(pool, "full"))
        with_small_requests(pool, bystander, "a constraint over them", search)
        with_small_requests(pool, bystander, "listing them all", list_all)
        os.kill(pool.pid("schedd"), signal.SIGKILL)
        show("back after kill -9", timed(lambda: until(is_back, "the queue", 300, 0.1)), "s")
        show("  the schedd's CPU for that", cpu_seconds(pool.pid("schedd")), "s")
        show("  its memory at the peak", resident_mib(pool.pid("schedd"), "VmHWM"), "MiB")
        remove = ["condor_rm", *map(str, clusters)]
        with_small_requests(pool, bystander, "removing them", lambda: pool.run(*remove))
        assert pool.out("condor_q", "-af", "Part") == "0"


if __name__ == "__main__":
    run_sizes(measure)
