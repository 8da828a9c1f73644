"""The one place where a starter waits. Whatever it waits for, it obeys its daemon and minds the lease."""

from __future__ import annotations

import math
import os
import select
import signal
import time
from collections.abc import Callable

import msgspec

from kuntur.starter.accounts import own_ids
from kuntur.starter.channel import Channel
from kuntur.starter.chirp import Chirp
from kuntur.starter.containment import Containment
from kuntur.starter.lease_timers import LeaseTimers
from kuntur.starter.log import write_log
from kuntur.starter.messages import Checkpoint, Cores, Evict, FromStarter, Launch, Lease, ToStarter
from kuntur.starter.placement import Placement
from kuntur.starter.run import Interrupted, Run
from kuntur.starter.settings import Settings
from kuntur.starter.signals import checkpoint_signal, grace_seconds, soft_signal
from kuntur.starter.tail import answer_tail
from kuntur.wire.messages.runs import Answer, Cause, Edit, Pause, Paused, Progress, Question, Started

SHORT_JOB_SECONDS = 0.02
_LONGEST_SLEEP_SECONDS = 60.0  # poll's own clock stands still while the machine sleeps
_KILL_PATIENCE_SECONDS = 10.0
_WARNING_SECONDS = 2.0
_SHORT_TRANSFER_SECONDS = 0.2  # is reported with the job's start or end, which saves commits
_STOP_SIGNALS = frozenset((signal.SIGTERM, signal.SIGQUIT, signal.SIGINT))
_decode = msgspec.msgpack.Decoder(ToStarter).decode
_decode_settings = msgspec.msgpack.Decoder(Settings).decode


def steady() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def signal_pipe() -> tuple[int, int]:
    """From now on, the end of a child and a request to stop only put their numbers in a pipe."""
    ends = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(ends[1], warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGCONT, *_STOP_SIGNALS):
        signal.signal(number, lambda *_: None)
    return ends


class Watch:
    def __init__(self, descriptor: int, containment: Containment) -> None:
        self.channel = Channel(descriptor)
        self.containment = containment
        self.placement = Placement()
        self._lease_timers = LeaseTimers()
        self.chirp = Chirp(self.send)
        self.run: Run | None = None
        self.has_strays = False  # processes that no signal could end
        self.last_job_seconds = math.inf
        self._start: Started | None = None
        self._start_due = math.inf
        self._warned_until = 0.0
        self._signals, self._signals_in = signal_pipe()
        self._poller = select.poll()
        self._awaits_room = False
        for readable in (descriptor, self._signals, self.chirp.descriptor):
            self._poller.register(readable, select.POLLIN)

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._signals)
        os.close(self._signals_in)
        self.chirp.close()
        self.placement.close()
        self._lease_timers.close()

    def send(self, message: FromStarter) -> None:
        if self._start:
            self.channel.send_together(self._start, message)
            self._start, self._start_due = None, math.inf
        else:
            self.channel.send(message)

    def send_if_heard(self, message: FromStarter) -> None:
        if not self.channel.unsent:
            self.send(message)

    def send_start(self, message: Started) -> None:
        """After a very short job, this waits a moment for the next one's end, which saves a commit."""
        if (run := self.run) and run.transfers:
            run.transfers_unreported_since = math.inf
            message = msgspec.structs.replace(message, attributes=run.transfers | message.attributes)
        if self.last_job_seconds < SHORT_JOB_SECONDS:
            self._start, self._start_due = message, steady() + SHORT_JOB_SECONDS
        else:
            self.send(message)

    def receive_settings(self) -> Settings | None:
        body = self._next_frame()
        return None if body is None else _decode_settings(body)

    def receive_launch(self) -> Launch | None:
        """Wait for the next job. There is none once the daemon has closed the pipe."""
        while (body := self._next_frame()) is not None:
            message = _decode(body)
            if isinstance(message, Launch):
                return message
            if isinstance(message, Cores):
                self.placement.assign(frozenset(message.numbers), None)
            if isinstance(message, Question):
                self.send(Answer(message.claim, message.run, message.number, error="the job has ended"))
        return None

    def _next_frame(self) -> bytearray | None:
        while not self.channel.closed:
            if (body := self.channel.frames.take()) is not None:
                return body
            self._poll(math.inf)
        return None

    def wait(self, run: Run, until: float = math.inf) -> None:
        """Return once something has happened, or at `until`. Raises Interrupted if the run's time is up."""
        transfers_due = run.transfers_unreported_since + _SHORT_TRANSFER_SECONDS
        if not self._obey_all(run):
            self._poll(min(until, run.lease_ends, run.grace_ends, self._start_due, transfers_due) - steady())
            self._obey_all(run)
        now = steady()
        if now >= self._start_due:
            self.channel.send(self._start)
            self._start, self._start_due = None, math.inf
        if now >= transfers_due:
            run.transfers_unreported_since = math.inf
            self.send_if_heard(Progress(run.claim, run.id, run.transfers))
        if self.channel.closed:
            run.abandoned = "its starter was told to stop"
        elif now >= run.lease_ends:
            run.abandoned = "its lease ended with no word from the schedd"
        if run.abandoned or now >= run.grace_ends:
            raise Interrupted

    def doubt_exit(self, run: Run) -> None:
        """Slurm ends a glidein with SIGCONT and then SIGTERM to all its processes, maybe the job's first.

        So an exit that follows a SIGCONT counts as the job's own only if no SIGTERM comes for the starter.
        """
        while steady() < self._warned_until:
            self.wait(run, self._warned_until)

    def attend(self) -> None:
        """For a transfer to call now and then, under the job's ids."""
        if run := self.run:
            with own_ids():
                self.wait(run, until=0.0)

    def _poll(self, seconds: float) -> None:
        channel = self.channel
        if bool(channel.unsent) != self._awaits_room:
            self._awaits_room = not self._awaits_room
            self._poller.modify(channel.descriptor, select.POLLIN | select.POLLOUT * self._awaits_room)
        if seconds == math.inf:
            ready = self._poller.poll()
        else:
            ready = self._poller.poll(1000 * max(0.0, min(seconds, _LONGEST_SLEEP_SECONDS)))
        for descriptor, events in ready:
            if descriptor == channel.descriptor:
                if events & select.POLLOUT:
                    channel.flush()
                if events & ~select.POLLOUT and not channel.closed:
                    channel.read()
            elif descriptor == self._signals:
                numbers = os.read(descriptor, 4096)
                if not _STOP_SIGNALS.isdisjoint(numbers):
                    channel.closed = True
                elif signal.SIGCONT in numbers and not self._lease_timers.has_resumed(steady()):
                    self._warned_until = steady() + _WARNING_SECONDS
                if self.run and self.run.process:
                    self._reap(self.run)
            else:
                self.chirp.serve(self.run)

    def _reap(self, run: Run) -> bool:
        """Collect the children that have ended, and say whether any are left."""
        try:
            while (child := os.wait4(-1, os.WNOHANG))[0]:
                run.usage.add_reaped(child[2])
                if child[0] == run.process and run.process_status is None:
                    run.process_status = child[1]
        except ChildProcessError:
            return False
        return True

    def start_process(self, run: Run, spawn: Callable[[int], int]) -> None:
        """`spawn` takes the niceness that the process is to add, and returns its pid."""
        self._lease_timers.arm(run.lease_ends)
        try:
            with self.placement.for_spawning(run) as niceness:
                run.process = self.containment.start(run, lambda: spawn(niceness))
        except BaseException:
            self._lease_timers.disarm()
            raise
        run.process_status = None

    def end_processes(self, run: Run) -> None:
        """Kill and reap all that is left below the starter."""
        deadline = steady() + _KILL_PATIENCE_SECONDS
        pause = 0.001
        while self._reap(run):
            left = self.containment.kill()
            self._lease_timers.disarm()
            if steady() > deadline:
                write_log(run.settings, f"job {run.id}: {left} processes would not end")
                self.has_strays = True
                break
            time.sleep(pause)
            pause = min(2 * pause, 0.1)
        self._lease_timers.disarm()
        run.process = 0

    def _obey_all(self, run: Run) -> bool:
        any_came = False
        while (body := self.channel.frames.take()) is not None:
            any_came = True
            message = _decode(body)
            if isinstance(message, Lease):
                run.lease_ends = message.deadline
                if run.process:
                    self._lease_timers.arm(run.lease_ends)
            elif isinstance(message, Cores):
                self.placement.assign(frozenset(message.numbers), run)
            elif isinstance(message, Launch):
                raise RuntimeError(f"job {message.job.run} was launched while {run.id} was running")
            elif message.run == run.id:
                self._obey(run, message)
        return any_came

    def _obey(self, run: Run, message: Evict | Checkpoint | Pause | Edit | Question | Answer) -> None:
        if isinstance(message, Evict):
            self._evict(run, message)
        elif isinstance(message, Checkpoint):
            if (number := checkpoint_signal(run)) and not run.eviction:
                run.checkpoint_asked |= self._signal_program(run, number)
        elif isinstance(message, Pause):
            if not run.eviction:
                self._pause(run, message.suspend)
        elif isinstance(message, Edit):
            run.job.update(message.changes)
        elif isinstance(message, Question):
            self.send(answer_tail(run, message))
        else:
            self.chirp.deliver(message)

    def _pause(self, run: Run, suspend: bool) -> None:
        if suspend != run.suspended:
            run.suspended = suspend
            if run.process:
                self.containment.freeze(run, suspend)
            self.send(Paused(run.claim, run.id, suspend))

    def _evict(self, run: Run, order: Evict) -> None:
        first = run.eviction is None
        if first or order.cause is not Cause.VACATE:
            run.eviction = order
        if run.is_returning_captures:
            return
        if order.grace <= 0:
            run.abandoned = order.reason or "it was killed without grace"
            return
        self._pause(run, False)
        grace = grace_seconds(run, order)
        if run.phase == "run" and run.process_status is None:
            run.evicted = True
            if first:
                self._signal_program(run, soft_signal(run, order.cause))
        elif run.phase in ("stage-in", "setup", "launch"):
            run.evicted, grace = True, 0.0
        elif run.evicted and run.phase == "cleanup":
            return  # it has its own limit
        run.grace_ends = min(run.grace_ends, steady() + grace)

    def _signal_program(self, run: Run, number: int) -> bool:
        if run.phase != "run" or not run.process or run.process_status is not None:
            return False
        # It has not been reaped, so the pid is still its own.
        try:
            if not run.suspended:
                os.kill(run.process, signal.SIGCONT)
            os.kill(run.process, number)
        except OSError:
            return False
        return True
