"""Real daemons on five hosts in network namespaces, under random kills, freezes and partitions. Needs root.

Each round submits a batch of jobs, strikes while they are submitted or run, ends the fault, and times a
new job through the host that was struck. Timers and limits are Kuntur's defaults, but for the jobs' lease,
which some faults outlast.
"""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random

from chaos.audit import audit_jobs, litter, print_times
from chaos.grounds import Site
from chaos.mayhem import Mayhem, title
from chaos.waiting import until
from chaos.workload import Workload, resident_of
from hosts.lab import Lab

RERUN_LIMIT_SECONDS = 5.0
PAIR_CHANCE = 0.15
DRAWS_PER_FAULT = 50


class Chaos:
    def __init__(self, site, workload, random):
        self.site, self.workload, self._random = site, workload, random
        self._mayhem = Mayhem(site, random)
        self.recoveries, self.reruns = defaultdict(list), defaultdict(list)
        self.struck = 0
        self.unsupervised = []

    def run(self, jobs, faults):
        for node in self.site.nodes:
            self.workload.submit_resident(node)
        self.workload.probe(self.site.nodes, "first")
        with ThreadPoolExecutor(1) as user:
            while self.struck < faults:
                count = 2 if faults - self.struck > 1 and self._random.random() < PAIR_CHANCE else 1
                due = jobs * (self.struck + count) // faults - len(self.workload.names)
                submitted = user.submit(self.workload.submit_batch, self.workload.batch(due))
                time.sleep(self._random.uniform(0, 2))
                self._round(count)
                submitted.result()
        self.workload.submit_batch(self.workload.batch(jobs - len(self.workload.names)))

    def _round(self, count):
        struck_at = time.time()
        strikes = [self._strike(None)]
        if count == 2:
            strikes.append(self._strike(strikes[0].host))
        for strike in sorted(strikes, key=lambda strike: strike.seconds):
            time.sleep(max(0.0, struck_at + strike.seconds - time.time()))
            if strike.ends_leases:
                self.unsupervised += [
                    f"{resident_of(node)} after {strike.name}"
                    for node in self._cut_off_by(strike)
                    if self.workload.is_running(resident_of(node))
                ]
            strike.end()
        ended_at = time.time()
        self.struck += count
        name = strikes[0].name if count == 1 else "two faults at once"
        told = ", ".join(f"{each.name} on {each.host.name} for {each.seconds} s" for each in strikes)
        print(f"{time.strftime('%H:%M:%S')} {self.struck:4} {told}: ", end="", flush=True)
        nodes = [strike.host for strike in strikes if strike.host in self.site.nodes]
        self.workload.probe(nodes or [self._random.choice(self.site.nodes)], self.struck)
        self.recoveries[name].append(time.time() - ended_at)
        print(f"recovered in {self.recoveries[name][-1]:.1f} s", flush=True)
        if name in ("kill startd", "kill starter_template", "kill master of node", "cut power of node"):
            self.reruns[name].append(self._restart_of(nodes[0], struck_at) - ended_at)
        for strike in strikes:
            for node in self._cut_off_by(strike) if strike.ends_leases else ():
                self.reruns[strike.name].append(self._restart_of(node, struck_at) - ended_at)

    def _cut_off_by(self, strike):
        return self.site.nodes if strike.host is self.site.access else [strike.host]

    def _strike(self, spare):
        for _ in range(DRAWS_PER_FAULT):
            if strike := self._mayhem.strike(spare):
                return strike
        raise TimeoutError("no fault found a victim")

    def _restart_of(self, node, since):
        def restarts():
            return [
                when for name, when in self.workload.starts() if name == resident_of(node) and when > since
            ]

        return until(restarts, f"the job on {node.name} to run again")[0]

    def drain(self):
        access = self.site.access
        access.run("condor_rm", "-constraint", 'regexp("^resident", ChaosName)')
        with suppress(TimeoutError):  # what is left is counted as lost
            until(lambda: not access.run("condor_q", "-af", "ProcId").stdout, "the queue to empty", 300)
        print(access.run("condor_q", "-af", "ChaosName", "JobStatus", "HoldReason").stdout, end="")


def titles_on(site):
    return [each for host in site.hosts for each in map(title, host.processes()) if each]


def settled(find):
    """What `find` still gives after time to tidy up."""
    with suppress(TimeoutError):
        until(lambda: not find(), "nothing to be left", 20)
    return find()


def strays_of_jobs(site):
    """An idle pool has daemons, their templates and their workers, and no starter."""
    names = [each.split()[0] for each in titles_on(site)]
    return [name for name in names if name == "condor_starter" or not name.startswith("condor_")]


def play(options, site, folder):
    random = Random(options.seed)
    site.start()
    workload = Workload(site.access, folder / "register", random)
    chaos = Chaos(site, workload, random)
    chaos.run(options.jobs, options.faults)
    chaos.drain()
    findings = audit_jobs(workload)
    findings["jobs that outlived their lease"] = chaos.unsupervised
    findings["expired leases not logged"] = [] if (expired := workload.expired_leases()) else ["all"]
    findings["processes left"] = settled(lambda: strays_of_jobs(site))
    findings["folders and files left"] = settled(lambda: litter(workload, site.nodes))
    site.stop()
    findings["processes left"] += settled(lambda: titles_on(site))
    findings["daemons' internal errors"] = [line for host in site.hosts for line in host.internal_errors()]
    slow = [f"{seconds:.1f} s" for seconds in chaos.reruns["kill startd"] if seconds >= RERUN_LIMIT_SECONDS]
    findings[f"reruns over {RERUN_LIMIT_SECONDS:g} s after a startd died"] = slow

    print_times("From a fault's end to a new job's output", chaos.recoveries)
    print_times("From a fault's end to a lost job's rerun", {k: v for k, v in chaos.reruns.items() if v})
    started = workload.times_started()
    print(f"\n{len(workload.names):,} jobs, {chaos.struck} faults, seed {options.seed}")
    print(f"  {'jobs run twice':38} {sum(started[name] > 1 for name in workload.names):5}")
    print(f"  {'leases that expired':38} {expired:5}")
    for name, cases in findings.items():
        print(f"  {name:38} {len(cases):5}  {', '.join(cases[:5])}".rstrip())
    return not any(findings.values())


def main():
    parser = argparse.ArgumentParser(prog="python -m chaos", description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--nodes", type=int, default=3)
    parser.add_argument(
        "--seed", type=int, default=0, help="for the choice of faults; timing is the machine's"
    )
    options = parser.parse_args()
    if not (1 <= options.jobs <= 100_000 and 1 <= options.faults <= 10_000 and 1 <= options.nodes <= 20):
        parser.error("give 1 to 100,000 jobs, 1 to 10,000 faults and 1 to 20 nodes")
    try:
        lab = Lab()
    except AssertionError as lack:
        sys.exit(f"ERROR: {lack}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Jobs sign their register there, and each has a /tmp of its own.
    folder, passed = Path(tempfile.mkdtemp(prefix="kuntur-chaos-", dir="/run")), False
    folder.chmod(0o755)
    with lab:
        site = Site(lab, options.nodes)
        try:
            passed = play(options, site, folder)
        except TimeoutError as error:
            print(f"\nThe pool did not recover: {error}")
        finally:
            if passed:
                shutil.rmtree(folder)
            else:
                site.keep_evidence(folder)
            print("Passed." if passed else f"FAILED. The logs are in {folder}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
