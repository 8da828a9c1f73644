"""Models of the collector's and the negotiator's shells."""

from copy import copy
from functools import partial
from itertools import count

from kuntur.collector import core as collector
from kuntur.collector.peers import Role
from kuntur.negotiator.core import NegotiatorCore
from kuntur.negotiator.effects import Log, Save
from simulation import settings
from simulation.network import uplink
from simulation.process import Process


class Collector(Process):
    def begin(self):
        self.core = collector.CollectorCore(self.host.now())
        self._links, self._numbers = {}, count(1)

    def end(self, silently):
        self.pool.network.on_death(self, silently)

    def accept(self, end):
        number, daemon = next(self._numbers), end.peer.owner
        self._links[number] = end
        end.on_message, end.on_close = partial(self._on_message, number), partial(self._on_close, number)
        self.core.on_connect(number, Role[daemon.subsystem], daemon.host.name)

    def _on_message(self, number, message):
        self.core.on_message(number, message, self.host.now())
        self._perform()

    def _on_close(self, number):
        del self._links[number]
        self.core.on_close(number, self.host.now())
        self._perform()

    def _perform(self):
        for effect in self.core.take_effects():
            self.may_crash_here()
            match effect:
                case collector.Send(number, message) if number in self._links:
                    self._links[number].send(message)
                case collector.HangUp(number) if number in self._links:
                    self._links[number].close()
                case collector.Log(text):
                    self.world.note(self, "logs:", text)


class Negotiator(Process):
    subsystem = "NEGOTIATOR"

    def __init__(self, pool, host, knobs):
        super().__init__(pool, host, "negotiator")
        self._policy = settings.for_negotiator(knobs)
        self._saved = {}

    def begin(self):
        records = [copy(record) for record in self._saved.values()]
        self.core = NegotiatorCore(self._policy, records, self.incarnation, self.host.now())
        self._uplink = uplink(self, lambda: None, self._on_message, self._on_disconnect)

    def end(self, silently):
        self.pool.network.on_death(self, silently)

    def on_time(self):
        self.core.on_time(self.host.now())
        self._perform()

    def _on_message(self, message):
        self.core.on_message(message, self.host.now())
        self._perform()

    def _on_disconnect(self):
        self.core.on_disconnect(self.host.now())
        self._perform()

    def _perform(self):
        for effect in self.core.take_effects():
            self.may_crash_here()
            match effect:
                case Log(text):
                    self.world.note(self, "logs:", text)
                case Save(records):
                    self._saved |= {record.name: copy(record) for record in records}
                case _:
                    self._uplink.send(effect)
        self.wake_by(self.core.next_deadline())
