"""200 and 2,000 emulated machines of 25 cores, on TLS to a real collector, negotiator and schedd."""

import multiprocessing
import os
import signal
import time

from rig import config_of, cpu_seconds, resident_mib, run_sizes, show  # isort: skip
from emulated_startd import emulate
from pool import Pool, until
from race import NOOP, timed

CORES = 25
EMULATORS = 2
STEADY_SECONDS = 20
DAEMONS = ("schedd", "collector", "negotiator")


def count(pool, constraint):
    done = pool.run("condor_q", "-constraint", constraint, "-af", "ProcId", check=False)
    return len(done.stdout.split())


def fill_and_restart(pool, machines, answered):
    def wait(check, what):
        return timed(lambda: until(check, what, 1200, 1))

    jobs = machines * CORES
    wait(lambda: len(pool.out("condor_status", "-af", "Name").split()) == machines, "the machines")
    before = resident_mib(pool.pid("schedd"))
    pool.submit(f"{NOOP}should_transfer_files = YES\narguments = $(Process)\nqueue {jobs}")
    show("starting them", wait(lambda: count(pool, "NumJobStarts > 0") == jobs, "all to start"), "s")
    time.sleep(5)
    began = {name: cpu_seconds(pool.pid(name)) for name in DAEMONS}
    time.sleep(STEADY_SECONDS)
    for name, cpu in began.items():
        used = 100 * (cpu_seconds(pool.pid(name)) - cpu) / STEADY_SECONDS
        show(f"the {name}", resident_mib(pool.pid(name)), f"MiB, and {used:.0f}% of a core")
    show("the schedd's memory for each job", 1024 * (resident_mib(pool.pid("schedd")) - before) / jobs, "KiB")

    killed = time.perf_counter()
    os.kill(pool.pid("schedd"), signal.SIGKILL)
    until(lambda: answered.value < machines, "the loss to be noticed", every=0.01)
    time.sleep(1)
    wait(lambda: answered.value == machines, "all to reconnect")
    show("all reconnected after kill -9", time.perf_counter() - killed, "s")
    time.sleep(5)
    show("jobs that lost their lease", lost := jobs - count(pool, "JobStatus == 2 && NumShadowStarts == 1"))
    assert not lost


def measure(home, size):
    machines = int(200 * size)
    print(f"{machines:,} machines and {machines * CORES:,} running jobs")
    with Pool(home, "USE_LOCAL_SOCKETS = false", "MASTER COLLECTOR NEGOTIATOR SCHEDD") as pool:
        names, answered = [f"node{number}" for number in range(machines)], multiprocessing.Value("i")
        arguments = CORES, config_of(pool, "STARTD"), answered
        emulators = [
            multiprocessing.Process(target=emulate, args=(names[part::EMULATORS], *arguments))
            for part in range(EMULATORS)
        ]
        for emulator in emulators:
            emulator.start()
        try:
            fill_and_restart(pool, machines, answered)
        finally:
            for emulator in emulators:
                emulator.kill()
                emulator.join()


if __name__ == "__main__":
    run_sizes(measure)
