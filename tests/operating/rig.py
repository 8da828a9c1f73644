"""Real pools and jobs for the tests of an operator's work."""

from pool import Pool, until

NAMES = "".join(f"{daemon}_NAME = {{0}}@localhost\n" for daemon in ("MASTER", "SCHEDD", "STARTD"))
CHECKPOINTS = "checkpoint_signal = SIGUSR1\ncheckpoint_exit_code = 85\ntransfer_checkpoint_files = state\n"

# It counts its checkpoints in `state`, signs in with the count that it found, and runs until it is let go.
COUNTER = """#!/bin/sh
count=$(cat state 2>/dev/null || echo 0)
trap 'echo $((count + 1)) >state; exit 85' USR1
echo "$count" >>"$1/starts"
while [ -d "$1" ] && [ ! -e "$1/go" ]; do sleep 0.05; done
"""


def machine(home, name="one", knobs="", **options):
    return Pool(home / name, f"{NAMES.format(name)}NUM_CPUS = 4\nMEMORY = 4096\n{knobs}", **options)


class Job:
    def __init__(self, pool, commands=""):
        self.pool = pool
        self.board = pool.work / f"board{len(list(pool.work.glob('board*')))}"
        script = pool.write(f"{self.board.name}/counter.sh", COUNTER)
        transfer = "" if "universe" in commands else "should_transfer_files = YES\n"
        text = f"executable = {script}\narguments = {self.board}\nrequest_disk = 1024\n{transfer}{commands}"
        cluster = pool.submit(f"{text}\nqueue")
        self.id = f"{cluster}.0"

    def starts(self):
        """The number of checkpoints that each start of the program found behind it."""
        starts = self.board / "starts"
        return [int(line) for line in starts.read_text().split()] if starts.exists() else []

    def running(self, start=1):
        status = ("condor_q", self.id, "-af", "JobStatus", "NumJobStarts > 0")
        until(lambda: len(self.starts()) >= start, f"start {start} of job {self.id}", every=0.05)
        until(lambda: self.pool.out(*status) == "2 true", f"the schedd to know that {self.id} runs")
        return self

    def completes(self):
        (self.board / "go").touch()
        outcome = ("condor_history", self.id, "-af", "JobStatus", "ExitCode")
        assert until(lambda: self.pool.out(*outcome), f"job {self.id} to end") == "4 0"


def refusal(pool, *command):
    """What a command says as it fails cleanly."""
    done = pool.run(*command, check=False)
    assert done.returncode != 0, done
    assert "Traceback" not in done.stderr
    return done.stderr


def configure(pool, knobs):
    pool.config.write_text(f"{pool.config.read_text()}{knobs}\n")


def log(pool, name):
    path = pool.home / "log" / name
    return path.read_text() if path.exists() else ""


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ready(pool):
    pool.run("condor_who", "-wait:60", "IsReady")
    return pool
