"""What runs in the virtual machine: `work` until the power goes, and `audit FACTS` at the next boot.

Each prints JSON, a line at a time.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from pool import Pool, until

DISK = Path("/srv")
JOBS_PER_CLUSTER = 4
MOST_CLUSTERS = 20
PATIENCE_SECONDS = 600
KNOBS = "NUM_CPUS = 2\nNOT_RESPONDING_TIMEOUT = 600\n"
DESCRIPTION = f"""executable = /bin/sh
transfer_executable = false
arguments = "-c 'seq 20000 >result; echo $(Cluster).$(Process)'"
should_transfer_files = YES
transfer_output_files = result
transfer_output_remaps = "result = out/$(Cluster).$(Process).result"
output = out/$(Cluster).$(Process).out
request_disk = 4096
log = events.log
queue {JOBS_PER_CLUSTER}
"""
RESULT = "".join(f"{number}\n" for number in range(1, 20001))


def say(**fact):
    print(json.dumps(fact), flush=True)


def ids(pool, command, *flags):
    return pool.out(command, *flags, "-format", "%d.", "ClusterId", "-format", "%d\n", "ProcId").split()


def mounted_pool():
    # With these options, nothing reaches the disk soon unless it is flushed.
    subprocess.run(["mount", "-o", "commit=3600,noauto_da_alloc", "/dev/vdb", DISK], check=True)
    Path("/proc/sys/vm/dirty_expire_centisecs").write_text("360000")
    return Pool(DISK / "pool", KNOBS, collector="127.0.0.1:9618")


def work():
    pool = mounted_pool()
    (pool.work / "out").mkdir()
    pool.start()
    os.sync()
    held = pool.submit("executable = /bin/true\nrequirements = false\nqueue")
    pool.run("condor_hold", str(held))
    say(held=f"{held}.0")
    pool.run("condor_userprio", "-setfactor", "guest@example.org", "77")
    say(factor=77)
    for _ in range(MOST_CLUSTERS):
        cluster = pool.submit(DESCRIPTION)
        say(submitted=[f"{cluster}.{proc}" for proc in range(JOBS_PER_CLUSTER)])
        say(completed=ids(pool, "condor_history"))


def has_output(pool, job):
    files = {pool.work / f"out/{job}.out": f"{job}\n", pool.work / f"out/{job}.result": RESULT}
    return all(path.exists() and path.read_text() == text for path, text in files.items())


def audit(facts):
    pool = mounted_pool()
    submitted, completed = set(facts["submitted"]), set(facts["completed"])
    logged = pool.events("events.log")
    say(outputs_lost=sorted(job for job in completed if not has_output(pool, job)))
    say(events_lost=sorted(job for job in completed if (5, job) not in logged))

    pool.master = subprocess.Popen(["condor_master", "-f"], env=pool.env)
    log, began = pool.home / "log/SchedLog", time.monotonic()
    while pool.run("condor_q", check=False).returncode:
        if time.monotonic() > began + PATIENCE_SECONDS or (
            log.exists() and b"cannot start" in log.read_bytes()
        ):
            say(schedd_refused=[log.read_text(errors="replace")[-500:]])
            return
    waiting = ("-constraint", 'Cmd != "/bin/true"')
    until(lambda: not ids(pool, "condor_q", *waiting), "the jobs to end", PATIENCE_SECONDS)

    history, events = ids(pool, "condor_history"), Counter(pool.events("events.log"))
    say(jobs_lost=sorted(submitted - set(history)))
    say(jobs_with_wrong_output=[job for job in history if not has_output(pool, job)])
    say(jobs_not_logged_once=[job for job in history if (events[0, job], events[5, job]) != (1, 1)])
    say(jobs_run_again=sorted(job for job in completed if events[1, job] > logged.count((1, job))))
    say(holds_lost=sorted({facts["held"]} - set(ids(pool, "condor_q", "-constraint", "JobStatus == 5"))))
    say(factors_lost=[] if " 77.00" in pool.out("condor_userprio", "-allusers") else [facts["factor"]])
    fresh = pool.submit("executable = /bin/true\nhold = true\nqueue")
    say(ids_reused=sorted({f"{fresh}.0"} & {*submitted, facts["held"]}))
    pool.stop()


if __name__ == "__main__":
    work() if sys.argv[1] == "work" else audit(json.loads(sys.argv[2]))
