"""The jobs of a chaos run. Each signs a register outside its sandbox, so that what ran is known."""

import fcntl
import hashlib
import time
from collections import Counter

from chaos.waiting import until

SUBMIT_TRIES = 200
SLOTS_PER_NODE = 4
LEASE_SECONDS = 20
# A node has room for that many batch jobs, and beside them always for its resident and a probe.
NODE_KNOBS = f"NUM_CPUS = {SLOTS_PER_NODE + 2}\nMEMORY = {SLOTS_PER_NODE * 1024 + 256}\n"

# The lock is held by all of a run's processes, so a second run notices any that is left of the first.
SCRIPT = """#!/bin/sh
register=$1 name=$2 seconds=$3
(umask 0; : >>"$register/locks/$name")  # the next run may have another account
exec 9>>"$register/locks/$name"
flock -n 9 || echo "$name" >>"$register/overlaps"
echo "$name $(date +%s.%N)" >>"$register/starts"
case $name in *3) env -i setsid /bin/sleep 3600 </dev/null >/dev/null 2>&1 & ;; esac
sleep "$seconds"
{ echo "$name"; cat input; } | sha256sum >digest
echo "$name"
"""

DESCRIPTION = """executable = job.sh
arguments = {register} $(name) $(seconds)
+ChaosName = "$(name)"
should_transfer_files = YES
transfer_input_files = input
transfer_output_files = digest
transfer_output_remaps = "digest = out/$(name).digest"
output = out/$(name).out
log = jobs.log
request_disk = 1024
job_lease_duration = {lease}
{commands}
queue name, seconds from (
{rows}
)
"""


class Workload:
    def __init__(self, access, register, random):
        self.access, self.register, self._random = access, register, random
        self.names = []  # of the jobs that are to complete
        self.input = random.randbytes(100_000)
        (register / "locks").mkdir(parents=True)
        for name in ("starts", "overlaps"):
            (register / name).touch()
        for path in (register, *register.iterdir()):
            path.chmod(0o777)
        access.run("mkdir", "out")
        (access.work / "input").write_bytes(self.input)
        (access.work / "job.sh").write_text(SCRIPT)
        (access.work / "job.sh").chmod(0o755)

    def batch(self, count):
        """The names and durations of that many new jobs."""
        jobs = {f"job{len(self.names) + n}": self._random.choice((0, 0.2, 1, 2, 4)) for n in range(count)}
        self.names += jobs
        return jobs

    def submit_batch(self, jobs):
        self._submit(jobs, "request_memory = 1024")

    def submit_resident(self, node):
        """A job that runs on that node until it is removed, so that every fault meets one."""
        self._submit({resident_of(node): 86400}, _pinned_to(node))

    def probe(self, nodes, label):
        """Have a new job matched, run and completed on each node."""
        names = [f"probe-{label}-{node.name}-x" for node in nodes]
        for name, node in zip(names, nodes, strict=True):
            self._submit({name: 0}, _pinned_to(node))
        until(
            lambda: all((self.access.work / f"out/{name}.digest").exists() for name in names),
            f"{names} to end",
        )

    def starts(self):
        """Each start's job and time."""
        lines = (self.register / "starts").read_text().splitlines()
        return [(name, float(when)) for name, when in map(str.split, lines)]

    def is_running(self, name):
        with open(self.register / "locks" / name, "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def expired_leases(self):
        return (self.access.work / "jobs.log").read_text().count("Job disconnected too long")

    def has_right_output(self, name):
        digest = hashlib.sha256(f"{name}\n".encode() + self.input).hexdigest()
        expected = {f"{name}.digest": f"{digest}  -\n", f"{name}.out": f"{name}\n"}
        out = self.access.work / "out"
        return all(
            (out / file).exists() and (out / file).read_text() == text for file, text in expected.items()
        )

    def times_started(self):
        return Counter(name for name, _ in self.starts())

    def _submit(self, jobs, commands):
        """As a careful user would: after an error, look whether the jobs are there before trying again."""
        if not jobs:
            return
        first = next(iter(jobs))
        rows = "\n".join(f"{name} {seconds}" for name, seconds in jobs.items())
        path = self.access.work / f"{first}.sub"
        path.write_text(
            DESCRIPTION.format(register=self.register, lease=LEASE_SECONDS, commands=commands, rows=rows)
        )
        for _ in range(SUBMIT_TRIES):
            if self.access.run("condor_submit", path.name, check=False).returncode == 0 or self._is_known(
                first
            ):
                path.unlink()
                return
            time.sleep(0.1)
        raise TimeoutError(f"{path.name} was refused {SUBMIT_TRIES} times")

    def _is_known(self, name):
        def ask(command):
            done = self.access.run(
                command, "-constraint", f'ChaosName == "{name}"', "-af", "ProcId", check=False
            )
            return done.returncode == 0 and [done.stdout.strip()]

        return any(until(lambda each=each: ask(each), each)[0] for each in ("condor_q", "condor_history"))


def resident_of(node):
    return f"resident-{node.name}-x"


def _pinned_to(node):
    return f'request_memory = 128\npriority = 10\nrequirements = Machine == "{node.name}"'
