"""A simulated pool, for stories and for random runs alike."""

import os
import shutil
import tempfile
import time
from math import inf

from kuntur.classad.functions import clock
from simulation.central import Collector, Negotiator
from simulation.laws import FINISHES, Laws
from simulation.network import Network
from simulation.process import Host
from simulation.schedd import Schedd
from simulation.startd import Startd
from simulation.users import Plan, Submission
from simulation.world import Violation, World

MEMORY_FOLDER = "/dev/shm"


def minutes(count):
    return 60.0 * count


def hours(count):
    return 3600.0 * count


class _Time:
    """Stands in for the `time` module, so that time() in an expression reads the acting host's clock."""

    def __init__(self, world):
        self._world = world

    def time(self):
        return self._world.acting_host.now().wall

    def __getattr__(self, name):
        return getattr(time, name)


class Pool:
    """Use it in a `with` statement, and add its central manager first."""

    def __init__(self, seed=0, *, trace=None):
        self.world = World(seed, trace)
        self.network = Network(self.world, latency=0.001)
        self.laws = Laws(self)
        self.lost_reply_chance = 0.0
        self.schedds, self.startds, self.daemons, self.jobs = [], [], [], []
        self.unfinished = [self.laws.unfinished_business]  # each yields what is yet to be done
        self.submissions_by_key = {}

    def __enter__(self):
        in_memory = MEMORY_FOLDER if os.access(MEMORY_FOLDER, os.W_OK) else None
        self._folder = tempfile.mkdtemp(prefix="kuntur-simulation-", dir=in_memory)
        clock.time = _Time(self.world)
        return self

    def __exit__(self, *_):
        clock.time = time
        for schedd in self.schedds:
            schedd.disk.close()
        shutil.rmtree(self._folder)

    @property
    def schedd(self):
        return self.schedds[0]

    @property
    def startd(self):
        return self.startds[0]

    def add_central_manager(self, knobs=""):
        host = Host(self.world, "central")
        self.collector = self.start(Collector(self, host, "collector"))
        self.negotiator = self.start(Negotiator(self, host, knobs))

    def add_schedd(self, disk_seconds=0.001):
        host = Host(self.world, f"access{len(self.schedds) + 1}")
        self.schedds.append(Schedd(self, host, f"{self._folder}/{host.name}", disk_seconds))
        return self.start(self.schedds[-1])

    def add_startd(self, cpus=2, knobs=""):
        self.startds.append(Startd(self, Host(self.world, f"node{len(self.startds) + 1}"), cpus, knobs))
        return self.start(self.startds[-1])

    def start(self, daemon):
        """From now on it is exposed to every fault."""
        self.daemons.append(daemon)
        daemon.restart()
        return daemon

    def schedd_at(self, address):
        return next(schedd for schedd in self.schedds if schedd.address == address)

    def submit_many(self, plan, schedd=None):
        jobs = Submission(schedd or self.schedd, plan).jobs
        self.jobs += jobs
        return jobs

    def submit(self, **plan):
        return self.submit_many(Plan(**plan))[0]

    def advance(self, seconds):
        self.world.run_until(lambda: False, seconds)

    def run_until(self, condition, within=7200.0):
        """The simulated seconds that it took."""
        began = self.world.now
        if not self.world.run_until(condition, within):
            raise Violation(FINISHES, f"{condition.__name__} is not true after {within:g} s")
        return self.world.now - began

    def stop_faults(self):
        self.world.note("world", "the faults stop")
        self.network.heal()
        self.network.repeat_chance = self.lost_reply_chance = 0.0
        for schedd in self.schedds:
            schedd.disk.spool_is_full = schedd.disk.home_is_full = schedd.tears_next_append = False
        for startd in self.startds:
            startd.fails_setups = startd.owner_is_typing = False
        for daemon in self.daemons:
            daemon.fuse = inf
            daemon.thaw()
            daemon.restart()

    def run_until_clean(self, within):
        began = self.world.now
        while next(self._leftovers(), None) or not all(d.is_up for d in self.daemons):
            if self.world.now - began > within:
                left = "; ".join(self._leftovers())
                raise Violation(FINISHES, f"{within:.0f} s after the last fault: {left}")
            self.advance(1)

    def _leftovers(self):
        return (each for source in self.unfinished for each in source())
