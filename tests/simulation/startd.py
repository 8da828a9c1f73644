"""A model of the startd's shell."""

from functools import partial

from kuntur.startd import effects
from kuntur.startd.core import StartdCore
from kuntur.startd.state import Readings
from kuntur.wire.messages.runs import Ended, Started
from simulation import settings
from simulation.network import REPORTS, Dialer, uplink
from simulation.process import Process
from simulation.starter import Starter


class Startd(Process):
    subsystem = "STARTD"

    def __init__(self, pool, host, cpus, knobs):
        super().__init__(pool, host, host.name)
        self.cpus, self.memory = cpus, cpus * settings.MEMORY_PER_CPU
        self.fails_setups = self.owner_is_typing = False
        self.starters = {}  # by claim
        self.reports = []  # all that were ever sent, each with its schedd's key
        self._settings = settings.for_startd(cpus, knobs)

    def begin(self):
        Starter.sweep(self)
        facts = settings.machine_facts(self.name)
        self.core = StartdCore(self.name, self.incarnation, *self._settings, self.host.now(), facts)
        self.starters, self._dialers = {}, {}
        self._uplink = uplink(
            self,
            partial(self.tell, self.core.on_collector_up),
            partial(self.tell, self.core.on_collector_message),
        )
        self._perform()

    def end(self, silently):
        self.pool.network.on_death(self, silently)
        for starter in self.starters.values():
            starter.close()

    def on_time(self):
        self.tell(self.core.on_time)

    def tell(self, event, *arguments):
        event(*arguments, self.host.now())
        self._perform()

    def repeat_a_report(self):
        """Of any age, even from an earlier life."""
        if self.is_up and self.reports:
            key, report = self.world.random.choice(self.reports)
            if key in self._dialers and self.core.machine.schedds[key].connected:
                self._dialers[key].send(report)

    def _maybe_repeat_an_earlier_end(self, key, report):
        """The most misleading repeat is the end of the claim's last job, while its next one runs."""
        if isinstance(report, Started) and self.world.chance(5 * self.pool.network.repeat_chance):
            for _, old in self.reports:
                if isinstance(old, Ended) and old.claim == report.claim and old.run != report.run:
                    self._dialers[key].send(old)

    def _perform(self):
        while pending := self.core.take_effects():
            for effect in pending:
                self.may_crash_here()
                self._perform_one(effect)
                if not self.is_up:
                    return
        self.wake_by(self.core.next_deadline())

    def _perform_one(self, effect):
        match effect:
            case effects.TellSchedd(key, message):
                self._dialers[key].send(message)
                if isinstance(message, REPORTS):
                    self._maybe_repeat_an_earlier_end(key, message)
                    self.reports.append((key, message))
            case effects.TellStarter(claim, message):
                self.starters[claim].send(message)
            case effects.TellCollector(message):
                self._uplink.send(message)
            case effects.SpawnStarter(claim):
                self._spawn(claim)
            case effects.CloseStarter(claim):
                self.starters[claim].close()
            case effects.Dial(key, address):
                self._dial(key, self.pool.schedd_at(address))
            case effects.HangUp(key):
                self._dialers.pop(key).hang_up()
            case effects.TakeReadings():
                readings = Readings(keyboard_idle=0 if self.owner_is_typing else 100_000)
                self.core.on_readings(readings, self.host.now())
            case effects.Log(text):
                self.world.note(self, "logs:", text)
            case effects.Exit():
                self.crash()
            case _:
                raise NotImplementedError(f"the simulator has no model of {effect}")

    def _dial(self, key, schedd):
        core = self.core
        self._dialers[key] = Dialer(
            self,
            schedd,
            partial(self.tell, core.on_schedd_up, key, False),
            partial(self.tell, core.on_schedd_message, key),
            partial(self.tell, core.on_schedd_down, key),
        )

    def _spawn(self, claim):
        def on_exit():
            if self.starters.get(claim) is starter:
                del self.starters[claim]
                self.tell(self.core.on_starter_exit, claim)

        on_message = partial(self.tell, self.core.on_starter_message, claim)
        starter = self.starters[claim] = Starter(self, claim, on_message, on_exit)
