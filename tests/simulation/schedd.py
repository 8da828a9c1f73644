"""A model of the schedd's shell: its turns, its group commit, its links and its own starters."""

from collections import Counter, deque
from contextlib import suppress
from functools import partial
from itertools import count
from math import inf

from kuntur.errors import KunturError
from kuntur.schedd import effects
from kuntur.schedd.actions import EditRequest
from kuntur.schedd.admission import Submission
from kuntur.schedd.core import ScheddCore
from kuntur.starter.messages import Evict, Launch
from kuntur.wire.messages.claims import ClaimClosed, Ping, Release, Resume
from kuntur.wire.messages.runs import Activate, Pause, Stop
from simulation import settings
from simulation.disk import Disk
from simulation.network import uplink
from simulation.process import Process
from simulation.starter import Starter

COMMIT_RETRY_SECONDS = 0.5
LOCAL_GRACE_SECONDS = 600.0


class Schedd(Process):
    """Requests are answered through `reply`: with a result, with a KunturError, or after a crash never."""

    subsystem = "SCHEDD"
    fails_setups = False

    def __init__(self, pool, host, folder, disk_seconds):
        super().__init__(pool, host, host.name)
        self.address = f"{host.name}:9618"
        self.disk = Disk(self, folder)
        self.heard = {}  # when each startd last asked for its leases to be renewed, over all lives
        self.tears_next_append = self.is_acted_on = False
        self.starters = {}
        self._disk_seconds = disk_seconds

    def begin(self):
        Starter.sweep(self)
        self.disk.open()
        self._links, self._numbers = {}, count(effects.LOCAL_LINK + 1)
        self._submissions, self._submitting, self._flushes = deque(), {}, []
        self.writing, self.starters, self._appends = None, {}, []
        self._turn_is_due = self._cannot_write = self._is_stopping = False
        store, ad = self.disk.store, settings.own_ad("Scheduler", self.name, self.address)
        self.core = ScheddCore(
            settings.config("SCHEDD"), ad, store.setting("key"), store.load(), self.host.now()
        )
        self._uplink = uplink(
            self,
            self._on_collector_up,
            self._on_collector_message,
            address=self.address,
            match_key=self.core.shadows.match_key,
        )
        self._wake()

    def end(self, silently):
        self.pool.network.on_death(self, silently)
        for starter in self.starters.values():
            starter.close()
        for append in self._appends:
            with suppress(OSError):
                self.disk.append(append, torn=True)
            self.pool.laws.on_append(self, append.log)

    def stop_gracefully(self):
        self._is_stopping = True
        self.core.wind_down(self.host.now(), vacate=True)
        self._wake()

    # Requests

    def new_cluster(self, caller, reply):
        reply(self.core.new_cluster(str(caller)))

    def submit(self, caller, request, reply):
        if request.key in self._submitting:
            self._submitting[request.key].append(reply)
            return
        if earlier := self.disk.store.clusters_of_submission(caller.user, request.key):
            reply(earlier[0][0])
            return
        submission, core = Submission(effects.Changes(request.key)), self.core
        try:
            core.take_reservations([cluster.id for cluster in request.clusters], str(caller))
            list(core.admission.prepare(request, caller, core.queue, self.host.now().wall, submission))
            if self._cannot_write:
                raise _no_room()
        except KunturError as error:
            reply(error)
            return
        self._submitting[request.key] = [reply]
        self._submissions.append(submission)
        self._wake()

    def act(self, caller, request, reply):
        """Whether it took the action or the edit."""
        if self._cannot_write:
            reply(_no_room())
            return False
        tally = Counter()
        steps = self.core.actions.edit if isinstance(request, EditRequest) else self.core.actions.act
        list(steps(request, caller, self.host.now, tally))
        self._flushes.append(lambda error: reply(error or tally))
        self._wake()
        return True

    # Events

    def accept(self, end):
        number = next(self._numbers)
        self._links[number] = end
        end.on_message = partial(self._on_startd_message, number)
        end.on_close = partial(self._on_startd_gone, number)

    def _on_startd_message(self, link, message):
        if isinstance(message, Ping | Resume):
            self.heard[self._links[link].peer.owner] = self.world.now
        self.core.on_startd_message(link, message, self.host.now())
        self._wake()

    def _on_startd_gone(self, link):
        del self._links[link]
        self.core.shadows.on_link_closed(link)
        self._wake()

    def _on_collector_up(self):
        self.core.on_collector_connected()
        self._wake()

    def _on_collector_message(self, message):
        self.core.on_collector_message(message, self.host.now())
        self._wake()

    # Turns

    def _wake(self):
        if not self._turn_is_due:
            self._turn_is_due = True
            self.after(0, self.on_time)

    def on_time(self):
        self._turn_is_due = False
        core, now = self.core, self.host.now()
        core.advance(now)
        if not self.writing:
            self._commit_next(submissions_first=True)
        for effect in core.take_effects():
            self.may_crash_here()
            self._perform(effect)
        self.wake_by(core.next_deadline(now))
        is_idle = self._is_stopping and (self._cannot_write or not self.writing) and core.journal.is_empty
        if is_idle and not core.shadows.running_jobs(reachable_only=True):
            self.crash()

    def _perform(self, effect):
        match effect:
            case effects.ToStartd(effects.LOCAL_LINK, message):
                self._tell_own_starter(message)
            case effects.ToStartd(number, message):
                if number in self._links:
                    self._links[number].send(message)
            case effects.ToCollector(message):
                self._uplink.send(message)
            case effects.HangUp(number):
                if number in self._links:
                    self._links[number].close()
            case effects.Append():
                self._appends.append(effect)
                self.after(self.world.about(self._disk_seconds), self._append, effect)
            case effects.Note(text):
                self.world.note(self, "logs:", text)
            case effects.ForgetFiles():
                pass
            case _:
                raise NotImplementedError(f"the simulator has no model of {effect}")

    def _append(self, effect):
        self.may_crash_here()
        self._appends.remove(effect)
        torn, self.tears_next_append = self.tears_next_append, False
        try:
            outcome = self.disk.append(effect, torn=torn)
        except OSError as error:
            outcome = error
        self.world.note(
            self, "appends", *(text[:13] for text in effect.texts), "from", effect.check_from, outcome
        )
        self.pool.laws.on_append(self, effect.log)
        self.may_crash_here()
        if isinstance(outcome, OSError):
            self.core.on_append_failed(effect.log, outcome.errno, outcome.strerror, self.host.now())
        else:
            self.core.on_appended(effect.log, outcome)
        self._wake()

    def _tell_own_starter(self, message):
        report, claim = partial(self._on_startd_message, effects.LOCAL_LINK), message.claim

        def on_exit():
            if self.starters.pop(claim, None):
                report(ClaimClosed(claim, "its starter died"))

        match message:
            case Activate():
                self.starters[claim] = Starter(self, claim, report, on_exit)
                self.starters[claim].send(Launch(message, {}, self.address, deadline=inf))
            case Release() if claim in self.starters:
                self.starters.pop(claim).close()
            case Stop() if claim in self.starters:
                grace = 0 if message.fast else LOCAL_GRACE_SECONDS
                self.starters[claim].send(Evict(claim, message.run, message.cause, grace))
            case Pause() if claim in self.starters:
                self.starters[claim].send(message)

    # Commits

    def _commit_next(self, submissions_first):
        if submissions_first and self._submissions:
            submission = self._submissions.popleft()
            self._write(submission.changes, partial(self._on_submission_written, submission))
            return
        flushes, self._flushes = self._flushes, []
        if changes := self.core.take_changes():
            self._write(changes, partial(self._on_changes_written, changes, flushes))
        else:
            for flush in flushes:
                flush(None)

    def _write(self, changes, then):
        def commit():
            self.may_crash_here()
            written = self.disk.commit(changes)
            self.may_crash_here()
            self.after(self.world.about(self._disk_seconds), then, written)

        self.writing = changes
        self.after(self.world.about(self._disk_seconds), commit)

    def _on_submission_written(self, submission, written):
        self.writing = None
        if written:
            self.core.on_submitted(submission, self.host.now())
        for reply in self._submitting.pop(submission.changes.key):
            self.may_crash_here()
            reply(submission.clusters[0].id if written else _no_room())
        self._commit_next(submissions_first=False)
        self._wake()

    def _on_changes_written(self, changes, flushes, written):
        self._cannot_write = not written
        if written:
            self.writing = None
            self.core.on_committed(changes)
        else:
            flushes, self._flushes = flushes + self._flushes, []
            while self._submissions:
                flushes += self._submitting.pop(self._submissions.popleft().changes.key)
            self.after(
                COMMIT_RETRY_SECONDS, self._write, changes, partial(self._on_changes_written, changes, [])
            )
        for flush in flushes:
            self.may_crash_here()
            flush(None if written else _no_room())
        self._wake()


def _no_room():
    return KunturError("the schedd cannot write its queue")
