"""Hosts with clocks of their own, and processes that crash, freeze and talk through ordered channels."""

from collections import deque
from math import inf

from kuntur.daemon.clock import Now

EPOCH = 1_800_000_000.0
MOST_DRIFT = 0.0004
TIMER_SLACK_SECONDS = 0.001


class Host:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.processes = {}  # those that live
        self.wall_offset = EPOCH
        self._rate = 1 + world.random.uniform(-MOST_DRIFT, MOST_DRIFT)
        self._booted = -world.random.uniform(10, 1e6)

    def now(self):
        time = self.world.now
        return Now(self.wall_offset + time * self._rate, (time - self._booted) * self._rate)

    def seconds_until(self, steady):
        return max(0.0, steady / self._rate + self._booted - self.world.now)

    def cut_power(self):
        """Everything dies at once, and no peer is told."""
        self.world.note(self.name, "LOSES POWER")
        for process in list(self.processes):
            process.crash(silently=True)
        self._booted = self.world.now - 10


class _Crashed(BaseException):
    pass


class Process:
    """Each start is a new life, and nothing that an earlier life scheduled happens in it."""

    def __init__(self, pool, host, name):
        self.pool, self.world, self.host, self.name = pool, pool.world, host, name
        self.life = 0
        self.is_up = self.is_frozen = False
        self.fuse = inf  # how many more effects it performs before it crashes
        self.on_death = lambda: None
        self._backlog = []
        self._alarm_due = inf

    def __str__(self):
        return self.name

    @property
    def responds(self):
        return self.is_up and not self.is_frozen

    @property
    def incarnation(self):
        return f"{self.name}-{self.life}"

    def begin(self):
        """Build the core from what is on disk, and dial out."""

    def end(self, silently):
        """Let go of what the kernel would."""

    def on_time(self):
        raise NotImplementedError

    def restart(self):
        if not self.is_up:
            self.world.note(self, "starts")
            self.life += 1
            self.is_up, self._alarm_due = True, inf
            self.host.processes[self] = None
            self._enter(self.life, self.begin, ())

    def crash(self, silently=False):
        if self.is_up:
            self.world.note(self, "is gone")
            self.life += 1
            self.is_up = self.is_frozen = False
            self.fuse, self._backlog = inf, []
            del self.host.processes[self]
            self.end(silently)
            self.on_death()

    def freeze(self):
        if self.responds:
            self.world.note(self, "FREEZES")
            self.is_frozen = True
            self.pool.network.review()

    def thaw(self):
        if self.is_frozen:
            self.world.note(self, "thaws")
            self.is_frozen = False
            backlog, self._backlog = self._backlog, []
            self.world.random.shuffle(backlog)  # an event loop may see timers or sockets first
            for action, arguments in backlog:
                self.after(0, action, *arguments)
            self.pool.network.review()

    def may_crash_here(self):
        self.fuse -= 1
        if self.fuse < 0:
            raise _Crashed

    def after(self, seconds, action, *arguments):
        self.world.after(seconds, self._enter, self.life, action, arguments)

    def wake_by(self, steady):
        if steady is not None and steady < self._alarm_due:
            self._alarm_due = steady
            self.after(self.host.seconds_until(steady) + TIMER_SLACK_SECONDS, self._ring, steady)

    def _ring(self, due):
        if due == self._alarm_due:
            self._alarm_due = inf
            self.on_time()

    def _enter(self, life, action, arguments):
        if life != self.life:
            return
        if self.is_frozen:
            self._backlog.append((action, arguments))
            return
        self.world.acting_host = self.host
        try:
            action(*arguments)
        except _Crashed:
            self.crash()


class Channel:
    """One way, in order, to the present life of a process. None is the end of the stream."""

    def __init__(self, receiver, deliver, latency):
        self.in_flight = deque()
        self.is_blocked = False
        self._receiver, self._life, self._deliver, self._latency = receiver, receiver.life, deliver, latency
        self._overdue = 0

    def send(self, message):
        self.in_flight.append(message)
        self._schedule()

    def unblock(self):
        overdue, self._overdue, self.is_blocked = self._overdue, 0, False
        for _ in range(overdue):
            self._schedule()

    def lose_the_tail(self):
        for _ in range(self._receiver.world.random.randint(0, len(self.in_flight))):
            self.in_flight.pop()

    def _schedule(self):
        if self._receiver.life == self._life:
            self._receiver.after(self._receiver.world.about(self._latency), self._arrive)

    def _arrive(self):
        if self.is_blocked:
            self._overdue += 1
        elif self.in_flight:
            self._deliver(self.in_flight.popleft())
