"""A pool in the virtual machine, started and used as its people would."""

import pwd
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = Path(sys.executable).parent
PATIENCE = 240
MOUNT = Path("/sys/fs/cgroup")


def until(check, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, f"still waiting for {what() if callable(what) else what}"
        time.sleep(0.5)
    return result


def shell(user, line, check=True):
    """An ordinary user gets a login session, as by ssh."""
    line = f"export PATH={COMMANDS}:$PATH; {line}"
    command = ["bash", "-c", line] if user == "root" else ["runuser", "-l", user, "-c", line]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, cwd="/")
    assert not (check and done.returncode), f"{line} exited {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def text_of(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def cgroup_of(pid):
    return MOUNT / text_of(f"/proc/{pid}/cgroup").strip().removeprefix("0::/")


def alive(pid):
    return text_of(f"/proc/{pid}/stat").rpartition(")")[2].split()[:1] not in ([], ["Z"])


def daemon_pids():
    """The machine is ours alone, so all such processes are the pool's."""
    found = (path.parent for path in Path("/proc").glob("[0-9]*/comm") if text_of(path).startswith("condor_"))
    return [int(path.name) for path in found if alive(path.name)]


def kuntur_cgroups():
    return sorted(MOUNT.glob("**/kuntur[-.]*"))


class Job:
    def __init__(self, pool, user, name):
        self.pool, self.user = pool, user
        self.folder = Path(pwd.getpwnam(user).pw_dir) / f"{pool.owner}-{name}"
        self.id = None

    def text(self, name):
        return text_of(self.folder / name)

    def lines(self, count=1):
        return until(lambda: len(lines := self.text("out").splitlines()) >= count and lines, self.describe)

    def event(self, number):
        """The text of the first such event, once it is in the log."""

        def found():
            events = self.text("log").split("...\n")[:-1]
            return next((event for event in events if event.startswith(f"{number:03} ")), None)

        return until(found, lambda: f"event {number} of {self.describe()}")

    def describe(self):
        return (
            f"job {self.id}, whose log and stderr are:\n{self.text('log')[-1500:]}{self.text('err')[-500:]}"
        )

    def attributes(self, *names, command="condor_q"):
        return until(lambda: shell(self.user, f"{command} {self.id} -af {' '.join(names)}"), names).split()

    def remove(self):
        shell(self.user, f"condor_rm {self.id}")
        self.event(9)


class Pool:
    """Root's is for all, and ana and ben use it. Ana's is her personal pool."""

    def __init__(self, owner, knobs=""):
        self.owner = owner
        self.neighbour = "ben" if owner == "root" else owner
        self.home = Path("/var/lib/kuntur" if owner == "root" else "/home/ana/.local/state/kuntur/vm")
        self.settings = Path("/etc/condor/config.d") if owner == "root" else self.home / "config.d"
        shell(owner, f"mkdir -p {self.settings}; echo {shlex.quote(knobs)} >{self.settings}/99-test.conf")

    def up(self):
        shell(self.owner, "kuntur up --system" if self.owner == "root" else "kuntur up")

    def discard(self):
        shell(self.owner, "kuntur down --fast", check=False)
        for log in ("StartLog", "StarterLog"):
            print(f"--- {log}\n{text_of(self.home / 'log' / log)[-4000:]}")
        for folder in (self.home, "/etc/condor"):
            shutil.rmtree(folder, ignore_errors=True)

    def submit(self, name, program, commands="", user="ana"):
        """`program` is a script, with its #! line."""
        job = Job(self, user, name)
        job.folder.mkdir()
        (job.folder / "job").write_text(program)
        (job.folder / "job").chmod(0o755)
        (job.folder / "job.sub").write_text(
            "executable = job\noutput = out\nerror = err\nlog = log\nshould_transfer_files = no\n"
            f"{commands}\nqueue\n"
        )
        shutil.chown(job.folder, user)
        job.id = shell(user, f"cd {job.folder} && condor_submit -terse job.sub").split()[0]
        return job
