"""Many execution points in one process: the real startd core and TLS links, with jobs that only pretend."""

import asyncio
import gc
import random
import resource
from functools import partial

import uvloop
from simulation import settings

from kuntur.daemon.alarm import Alarm
from kuntur.daemon.clock import now
from kuntur.startd import effects
from kuntur.startd.core import FromCollector, StartdCore
from kuntur.startd.state import Readings
from kuntur.starter.messages import Launch
from kuntur.wire.dialer import Dialer
from kuntur.wire.messages.claims import Pong, ToStartd
from kuntur.wire.messages.pool import Hello
from kuntur.wire.messages.runs import Progress, Started

REPORT_SECONDS = 300  # HTCondor's default STARTER_UPDATE_INTERVAL
USAGE = {"RemoteUserCpu": "1.5", "RemoteSysCpu": "0.1", "ResidentSetSize": "900", "MemoryUsage": "1"}


class Line:
    """One dialler's link, whichever it is just now."""

    def __init__(self, dial, on_up, on_message, on_down=lambda: None):
        self.link, self._on_up, self.on_message, self._on_down = None, on_up, on_message, on_down
        self.dialer = dial(accept=self._accept)

    def send(self, message):
        if self.link:
            self.link.send(message)

    def _accept(self, link):
        self.link = link
        self._on_up()
        return self

    def on_close(self):
        self.link = None
        self._on_down()


class EmulatedStartd:
    def __init__(self, name, cores, config, answered):
        """`answered` counts the machines that the schedd has answered on their present link."""
        self._config, self._answered, self._is_answered = config, answered, False
        self._loop, self._alarm, self._lines = asyncio.get_running_loop(), Alarm(self._on_time), {}
        facts = settings.machine_facts(name)
        self._core = StartdCore(name, "first", *settings.for_startd(cores, ""), now(), facts)

        def on_up():
            self._uplink.send(Hello("STARTD", name, "first"))
            self._tell(self._core.on_collector_up)

        dial = partial(Dialer, config, config.require("COLLECTOR_HOST"), "startd", FromCollector)
        self._uplink = Line(dial, on_up, partial(self._tell, self._core.on_collector_message))

    def _on_time(self):
        self._tell(self._core.on_time)

    def _tell(self, event, *arguments):
        event(*arguments, now())
        while pending := self._core.take_effects():
            for effect in pending:
                self._perform(effect)
        self._alarm.no_later_than(self._core.next_deadline())

    def _perform(self, effect):
        core, soon = self._core, partial(self._loop.call_soon, self._tell)
        match effect:
            case effects.TellSchedd(key, message):
                self._lines[key].send(message)
            case effects.TellCollector():
                self._uplink.send(effect.message)
            case effects.TellStarter(claim, Launch(job)):
                soon(core.on_starter_message, claim, Started(claim, job.run))
                self._loop.call_later(random.uniform(0, REPORT_SECONDS), self._report, claim, job.run)
            case effects.CloseStarter(claim):
                soon(core.on_starter_exit, claim)
            case effects.Dial():
                self._dial(effect)
            case effects.HangUp(key):
                self._lines.pop(key).dialer.close()
            case effects.TakeReadings():
                soon(core.on_readings, Readings())

    def _report(self, claim, run):
        self._tell(self._core.on_starter_message, claim, Progress(claim, run, USAGE))
        self._loop.call_later(REPORT_SECONDS, self._report, claim, run)

    def _dial(self, order):
        core, key = self._core, order.schedd

        def on_message(message):
            if isinstance(message, Pong):
                self._note_answer(True)
            self._tell(core.on_schedd_message, key, message)

        def on_down():
            self._note_answer(False)
            if self._lines.get(key) is line:
                self._tell(core.on_schedd_down, key)

        dial = partial(Dialer, self._config, order.address, "claims", ToStartd, fingerprint=order.fingerprint)
        on_up = partial(self._tell, core.on_schedd_up, key, False)
        line = self._lines[key] = Line(dial, on_up, on_message, on_down)

    def _note_answer(self, is_answered):
        if is_answered != self._is_answered:
            self._is_answered = is_answered
            with self._answered.get_lock():
                self._answered.value += 1 if is_answered else -1


def emulate(names, cores, config, answered):
    async def live():
        machines = []
        for name in names:
            machines.append(EmulatedStartd(name, cores, config, answered))
            await asyncio.sleep(0.01)
        await asyncio.Future()

    gc.disable()  # a pause here would silence a thousand machines at once, as nothing does to real ones
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    uvloop.run(live())
