"""Models of a grid manager's process and of the router's, around the real back end and the real cores."""

from collections import Counter
from contextlib import contextmanager
from functools import partial

import msgspec

from kuntur.classad import ClassAd, is_true, parse
from kuntur.client.connection import Interrupted
from kuntur.errors import KunturError
from kuntur.federation.backends.condor import CondorBackend
from kuntur.federation.gridmanager import carry_out
from kuntur.federation.router.core import RouterCore
from kuntur.federation.router.routes import RoutingTable
from kuntur.schedd.actions import ActRequest, EditRequest
from kuntur.schedd.admission import SubmitRequest
from kuntur.schedd.effects import ToGridManager
from kuntur.wire.access import Caller
from kuntur.wire.messages.grid import GridReport
from simulation import settings
from simulation.process import Process
from simulation.schedd import Schedd

GUEST = Caller("guest", settings.DOMAIN, "afar")
TIMEOUT_SECONDS = 3.0


def call(client, server, operation, on_reply):
    """`on_reply` gets Interrupted after a silence. The request may still land, even after its client died."""
    world, network, life, answered = client.world, client.pool.network, client.life, False

    def answer(reply):
        nonlocal answered
        if not answered:
            answered = True
            on_reply(reply)

    def reply(result):
        is_lost = world.chance(client.pool.lost_reply_chance / 3)
        if client.life == life and network.reaches(client.host, server.host) and not is_lost:
            client.after(world.about(network.latency), answer, result)

    if server.is_up and network.reaches(client.host, server.host):
        server.after(world.about(network.latency), operation, reply)
    client.after(TIMEOUT_SECONDS, answer, Interrupted(f"lost contact with {server}"))


def query(schedd, ids=(), constraint="", limit=None, **_):
    wanted = parse(constraint or "true")
    jobs = (job for job in schedd.core.jobs() if not ids or str(job) in ids)
    return [job.ad.flattened() for job in jobs if is_true(wanted.evaluate(job.ad))][:limit]


def flush(schedd, reply, result):
    schedd._flushes.append(lambda error: reply(error or result))
    schedd._wake()


class FarSchedd:
    """The operations that the back end uses, as the schedd of the other pool performs them."""

    def __init__(self, schedd):
        self.schedd = schedd

    def new_cluster(self, reply):
        self.schedd.new_cluster(GUEST, reply)

    def call(self, reply, operation, confidential=False, **arguments):
        if operation == "authorize":
            reply({"levels": {"WRITE": {"allowed": True}}})
            return
        request = msgspec.convert(arguments, SubmitRequest)
        self.schedd.pool.laws.on_forwarded(self.schedd, request.key, ClassAd(request.clusters[0].ad))

        def on_stored(result):
            reply(result if isinstance(result, KunturError) else {"clusters": [{"id": result}]})

        self.schedd.submit(GUEST, request, on_stored)

    def jobs(self, reply, committed=False, **selection):
        answer = partial(flush, self.schedd, reply) if committed else reply
        answer(query(self.schedd, **selection))

    def history(self, reply, **selection):
        reply([])

    def act(self, reply, action, **selection):
        self.schedd.act(GUEST, ActRequest(action=action, **selection), reply)

    def edit(self, reply, changes, **selection):
        tally, schedd = Counter(), self.schedd
        list(
            schedd.core.actions.edit(EditRequest(changes=changes, **selection), GUEST, schedd.host.now, tally)
        )
        flush(schedd, reply, tally)

    def send_inputs(self, reply, name, ad):
        job = self.schedd.core.queue.job(*map(int, name.split(".")))
        if job is None or job.ad.get_int("HoldReasonCode") != 16:
            reply(KunturError(f"job {name} is not waiting for its input files"))
            return
        self.schedd.core.on_input_spooled(job, {"StageInFinish": "1"}, self.schedd.host.now())
        flush(self.schedd, reply, None)

    def fetch_outputs(self, reply, name, ad):
        number = tuple(map(int, name.split(".")))
        if self.schedd.core.queue.job(*number) is None:
            reply(KunturError(f"job {name} is not in the queue"))
            return
        self.schedd.disk.jobs[number].was_fetched = True
        reply(None)


class _Pause(BaseException):
    pass


class _Replay:
    """Stands for the blocking client. The back end's code is run again from its start after each reply, and
    is paused at the first call that has none yet."""

    def __init__(self, replies):
        self.endpoint, self._replies = self, iter(replies)

    def __getattr__(self, name):
        def next_reply(*arguments, **options):
            reply = next(self._replies, _Pause(name, arguments, options))
            if isinstance(reply, BaseException):
                raise reply
            return reply

        return next_reply


class _Backend(CondorBackend):
    def __init__(self, replies):
        self._found = _Replay(replies)

    @contextmanager
    def _transfer(self, hold_code):
        with self._contact() as schedd:
            yield schedd


class GridManager(Process):
    def __init__(self, home, lane):
        super().__init__(home.pool, home.host, f"grid manager {lane}")
        self._home, self._lane, self._is_busy = home, lane, False
        self._far = FarSchedd(next(each for each in home.pool.schedds if each.name == lane[1].split()[1]))
        self.restart()

    def obey(self, order):
        self._is_busy = True
        self.after(0, self._proceed, order, [])

    def end(self, silently):
        if self._is_busy:
            self._report(GridReport(unavailable="the grid manager failed"))

    def _proceed(self, order, replies):
        self.may_crash_here()
        try:
            report = carry_out(_Backend(replies), order)
        except _Pause as pause:
            name, arguments, options = pause.args
            call(
                self,
                self._far.schedd,
                lambda reply: getattr(self._far, name)(reply, *arguments, **options),
                lambda reply: self._proceed(order, [*replies, reply]),
            )
        else:
            self.world.note(self, order.action, *(job.key[:6] for job in order.jobs), "->", report)
            self._report(report)

    def _report(self, report):
        self._is_busy = False
        if self._home.is_up:
            self._home.after(0, self._home.on_report, self._lane, report)


class Home(Schedd):
    """A schedd with grid managers, which die with it."""

    def begin(self):
        self.managers = {}
        super().begin()

    def end(self, silently):
        for manager in self.managers.values():
            manager.crash()
        super().end(silently)

    def on_report(self, lane, report):
        self.core.elsewhere.grid.on_report(*lane, report, self.host.now())
        self._wake()

    def route(self, wishes, reply):
        refused = {}
        for wish in wishes:
            try:
                self.core.elsewhere.routing.route(wish, self.host.now())
            except KunturError as error:
                refused[wish.job] = error.cause
        flush(self, reply, refused)

    def _perform(self, effect):
        if not isinstance(effect, ToGridManager):
            super()._perform(effect)
            return
        lane = effect.owner, effect.resource
        if effect.order is None:
            if lane in self.managers:
                self.managers.pop(lane).crash()
            return
        if lane not in self.managers or not self.managers[lane].is_up:
            self.managers[lane] = GridManager(self, lane)
        self.managers[lane].obey(effect.order)


class Router(Process):
    def __init__(self, home, knobs):
        super().__init__(home.pool, home.host, "router")
        self._home, self._table = home, RoutingTable(settings.config("JOB_ROUTER", knobs))

    def begin(self):
        self.core = RouterCore(self._table)
        self._look()

    def _look(self):
        self._ask(lambda reply: reply(self._home.core.elsewhere.routing.describe()), self._on_state)

    def _on_state(self, state):
        queries = self.core.on_state(state, self.host.now().steady)

        def find(reply):
            reply([job for wanted, most in queries for job in query(self._home, (), wanted, most)])

        self._ask(find, self._on_candidates)

    def _on_candidates(self, jobs):
        if wishes := self.core.on_candidates(jobs, self.host.now().steady):
            self._ask(partial(self._home.route, wishes), self._on_refused)
        else:
            self._rest()

    def _on_refused(self, refused):
        self.core.on_refused(refused, self.host.now().steady)
        self._rest()

    def _rest(self):
        while self.core.notes:
            self.world.note(self, "logs:", self.core.notes.pop(0))
        self.after(self._table.period, self._look)

    def _ask(self, operation, then):
        self.may_crash_here()
        call(
            self,
            self._home,
            operation,
            lambda reply: self._rest() if isinstance(reply, KunturError) else then(reply),
        )
