"""What a run of chaos has cost: the queue's account held against the register, the logs and the disks."""

import re
from collections import Counter, defaultdict
from statistics import median

SUBMITTED, TERMINATED = "000", "005"


def audit_jobs(workload):
    """For each thing that must not happen, the jobs to which it did."""
    access = workload.access
    attributes = ("ChaosName", "ClusterId", "ProcId", "JobStatus", "ExitCode")
    records = defaultdict(list)
    for line in access.run("condor_history", "-af", *attributes).stdout.splitlines():
        name, cluster, proc, *outcome = line.split()
        records[name].append((int(cluster), int(proc), outcome))
    heads = re.findall(r"^(\d{3}) \((\d+)\.(\d+)\.", (access.work / "jobs.log").read_text(), re.MULTILINE)
    events = Counter((code, int(cluster), int(proc)) for code, cluster, proc in heads)

    def logged(code, name):
        return sum(events[code, cluster, proc] for cluster, proc, _ in records[name])

    names = workload.names
    return {
        "jobs lost": [name for name in names if ["4", "0"] not in [record[2] for record in records[name]]],
        "jobs completed twice": [n for n in names if len(records[n]) > 1 or logged(TERMINATED, n) > 1],
        "jobs with wrong output": [name for name in names if not workload.has_right_output(name)],
        "jobs not logged once": [n for n in names if {logged(SUBMITTED, n), logged(TERMINATED, n)} != {1}],
        "jobs run twice at once": (workload.register / "overlaps").read_text().split(),
    }


def litter(workload, nodes):
    """Scratch folders, and files of transfers that were cut short."""
    scratch = [path for node in nodes for path in node.execute.glob("dir_*")]
    work = workload.access.work
    expected = {"out", "input", "job.sh", "jobs.log"}
    strays = [path for path in work.iterdir() if path.name not in expected]
    strays += [
        path for path in (work / "out").iterdir() if not re.fullmatch(r"[\w-]+\.(out|digest)", path.name)
    ]
    return [str(path) for path in scratch + strays]


def print_times(title, samples):
    print(f"\n{title:40} times  median s  longest s")
    for name, seconds in sorted(samples.items()):
        print(f"  {name:38} {len(seconds):5} {median(seconds):9.2f} {max(seconds):10.2f}")
