"""The faults. Every signal goes to a process on a host that this run made."""

import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil
from chaos.waiting import until
from chaos.workload import LEASE_SECONDS

# The last is longer than a link's heartbeat waits.
OUTAGE_SECONDS = (1, 3, 12)
PAST_THE_LEASE_SECONDS = LEASE_SECONDS + 6
FREEZE_ROUNDS = 20


@dataclass
class Strike:
    name: str
    host: object
    seconds: float = 0.0
    end: Callable[[], None] = lambda: None
    ends_leases: bool = False


def title(process):
    """Empty once it has ended."""
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # psutil refuses a pid that has been used again
            process.send_signal(number)


def kill_and_wait(processes):
    send(processes, signal.SIGKILL)
    until(lambda: not any(map(_is_alive, processes)), "killed processes to go")


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def freeze_all(host):
    """Parents first, so that none sees a child stop; and again, until no new one has appeared."""
    frozen = []
    for _ in range(FREEZE_ROUNDS):
        if not (moving := [process for process in host.processes() if process not in frozen]):
            break
        send(moving, signal.SIGSTOP)
        frozen += moving
    return frozen


class Mayhem:
    def __init__(self, site, random):
        self._site, self._random = site, random
        self._deck = [*random.sample(DECK, len(DECK)), CUT_OFF]  # so that the shortest run ends a lease

    def strike(self, spare=None):
        """Faults come off a shuffled deck, so that a run meets them all. None if it had no victim."""
        self._deck = self._deck or self._random.sample(DECK, len(DECK))
        fault, role, *arguments = self._deck.pop()
        host = self._random.choice(self._site.nodes) if role == "node" else getattr(self._site, role)
        return None if host is spare else fault(self, host, role, *arguments)

    def _find(self, host, name):
        found = [process for process in host.processes() if title(process).split()[:1] == [f"condor_{name}"]]
        return [self._random.choice(found)] if found else []

    def _outage(self):
        return self._random.choice(OUTAGE_SECONDS)

    def outlast_leases(self, host, role, fault, *arguments):
        strike = fault(self, host, role, *arguments)
        return strike and Strike(
            f"{strike.name}, past leases", host, PAST_THE_LEASE_SECONDS, strike.end, True
        )

    def kill(self, host, role, name):
        victims = self._find(host, name)
        send(victims, signal.SIGKILL)
        return Strike(f"kill {name}", host) if victims else None

    def kill_master(self, host, role):
        """It is started again at once, as a service manager would."""
        kill_and_wait(self._find(host, "master"))
        return Strike(f"kill master of {role}", host, 0, host.start_master)

    def cut_power(self, host, role):
        kill_and_wait(freeze_all(host))
        return Strike(f"cut power of {role}", host, self._random.choice((0, 3)), host.start_master)

    def freeze(self, host, role, name):
        victims = self._find(host, name)
        send(victims, signal.SIGSTOP)
        strike = Strike(f"freeze {name}", host, self._outage(), lambda: send(victims, signal.SIGCONT))
        return strike if victims else None

    def freeze_host(self, host, role):
        frozen = freeze_all(host)
        return Strike(f"freeze all of {role}", host, self._outage(), lambda: send(frozen, signal.SIGCONT))

    def partition(self, host, role, other_role=None):
        site = self._site
        others = [getattr(site, other_role)] if other_role else [h for h in site.hosts if h is not host]
        heal = site.partition(host, others)
        return Strike(f"part {role} from {other_role or 'all'}", host, self._outage(), heal)


CUT_OFF = (Mayhem.outlast_leases, "node", Mayhem.partition, "access")
# No whole node is frozen past a lease: its stopped job would still be there when the next run starts.
DECK = [
    CUT_OFF,
    (Mayhem.outlast_leases, "node", Mayhem.freeze, "startd"),
    (Mayhem.outlast_leases, "node", Mayhem.cut_power),
    (Mayhem.outlast_leases, "access", Mayhem.partition),
    (Mayhem.outlast_leases, "access", Mayhem.freeze, "schedd"),
    (Mayhem.outlast_leases, "access", Mayhem.cut_power),
    *[(Mayhem.kill, "node", "startd")] * 4,
    *[(Mayhem.kill, "access", "schedd")] * 3,
    (Mayhem.kill, "access", "files"),
    (Mayhem.kill, "node", "starter"),
    (Mayhem.kill, "node", "starter_template"),
    (Mayhem.kill, "central", "collector"),
    (Mayhem.kill, "central", "negotiator"),
    *[
        (fault, role)
        for fault in (Mayhem.kill_master, Mayhem.cut_power)
        for role in ("node", "access", "central")
    ],
    (Mayhem.freeze, "node", "startd"),
    (Mayhem.freeze, "node", "starter"),
    (Mayhem.freeze, "access", "schedd"),
    (Mayhem.freeze, "central", "collector"),
    (Mayhem.freeze, "central", "negotiator"),
    (Mayhem.freeze_host, "node"),
    (Mayhem.partition, "node", "access"),
    (Mayhem.partition, "node", "central"),
    (Mayhem.partition, "access", "central"),
    (Mayhem.partition, "node"),
    (Mayhem.partition, "access"),
    (Mayhem.partition, "central"),
]
