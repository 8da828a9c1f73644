"""The hosts of a chaos run: a pool set up by root with `kuntur up` and `kuntur join`, and used by alice."""

import re
import shutil
from itertools import count
from pathlib import Path

import psutil
from chaos.waiting import until
from chaos.workload import NODE_KNOBS

USER = "alice"
INTERNAL_ERROR = re.compile(r"^.*(?:Traceback|internal error).*$", re.MULTILINE)


class Machine:
    def __init__(self, lab, name, knobs=""):
        self.name, self.host = name, lab.host(name)
        self.host.write("/etc/condor/config.d/10-chaos", knobs)
        self.work = self.host.folder / "home" / USER

    @property
    def execute(self):
        return self._folder("EXECUTE")

    @property
    def logs(self):
        return self._folder("LOG")

    def run(self, *words, check=True):
        return self.host.run(*words, check=check, user=USER)

    def processes(self):
        """The daemons, jobs and orphans: all that descend from the host's process 1, as no command does."""
        return psutil.Process(int(self.host.pid)).children(recursive=True)

    def start_master(self):
        self.host.run("sh", "-c", 'setsid --fork condor_master -f >>"$1" 2>&1', "sh", self._stderr)

    def internal_errors(self):
        logs = [path for path in (self._stderr, *self.logs.iterdir()) if path.is_file()]
        return [
            f"{self.name}/{path.name}: {line}"
            for path in logs
            for line in INTERNAL_ERROR.findall(path.read_text(errors="replace"))
        ]

    @property
    def _stderr(self):
        return self.host.folder / "master.stderr"

    def _folder(self, knob):
        return self.host.path(self.host.out("condor_config_val", knob))


class Site:
    def __init__(self, lab, nodes):
        self.central = Machine(lab, "central", "DAEMON_LIST = MASTER\nuse ROLE : CentralManager\n")
        self.access = Machine(lab, "access")
        self.nodes = [Machine(lab, f"node{number + 1}", NODE_KNOBS) for number in range(nodes)]
        self.hosts = [self.central, self.access, *self.nodes]
        self._tables = count()

    def start(self):
        central = self.central.host
        central.run("kuntur", "up", "--system", "--listen", central.address)
        for machine in (self.access, *self.nodes):
            role = "--submit" if machine is self.access else "--execute"
            machine.host.run("kuntur", "join", "--system", central.out("kuntur", "invite", role))

    def stop(self):
        for machine in reversed(self.hosts):
            until(lambda m=machine: not m.host.run("kuntur", "down", check=False).returncode, "kuntur down")

    def partition(self, machine, others):
        """Packets between them vanish, with no error to tell of it. Returns what heals that."""
        table = f"ip chaos{next(self._tables)}"
        addresses = ", ".join(other.host.address for other in others)
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; ip {side} {{ {addresses} }} drop; }}\n"
            for hook, side in (("input", "saddr"), ("output", "daddr"))
        )
        machine.host.run("nft", "-f", "-", input=f"table {table} {{\n{chains}}}\n")
        return lambda: machine.host.run("nft", f"delete table {table}")

    def keep_evidence(self, folder: Path):
        for machine in self.hosts:
            shutil.copytree(machine.logs, folder / machine.name)
        for path in self.access.work.glob("*.log"):
            shutil.copy(path, folder)
