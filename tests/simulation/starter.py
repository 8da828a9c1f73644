"""A model of a starter and its job: what really runs, whatever the daemons believe."""

from dataclasses import dataclass
from math import inf

from kuntur.classad import ClassAd
from kuntur.jobs.codes import HoldCode
from kuntur.starter.messages import Evict, Footprint, Launch, Lease
from kuntur.wire.messages.runs import Ended, Failure, Outcome, Pause, Paused, Progress, Started
from simulation.network import brief
from simulation.process import Channel, Process
from simulation.world import Violation

PIPE_SECONDS = 0.0005
STEP_SECONDS = 0.005
TRANSFER_RETRY_SECONDS = 0.5


@dataclass(eq=False)
class Run:
    job: object
    order: object  # its Activate
    daemon: object
    slot: str
    deadline: float
    seconds_left: float
    phase: str = "stage-in"
    counting_since: float = 0.0
    paused: bool = False
    eviction: Evict | None = None

    def __str__(self):
        return f"attempt {self.attempt} of {self.job} on {self.slot or self.daemon}"

    @property
    def attempt(self):
        return self.order.run.attempt


class Starter(Process):
    def __init__(self, daemon, claim, on_message, on_exit):
        super().__init__(daemon.pool, daemon.host, f"starter {claim}")
        self.daemon = daemon
        self._on_message, self._on_exit = on_message, on_exit
        self._run, self._slot = None, ""
        self._stage = 0  # a change voids the steps that were scheduled
        self._closed = False
        self.restart()
        self._down = Channel(self, self._obey, PIPE_SECONDS)
        self._up = Channel(daemon, self._pass_up, PIPE_SECONDS)

    @staticmethod
    def sweep(daemon):
        for process in list(daemon.host.processes):
            if isinstance(process, Starter) and process.daemon is daemon:
                process.crash()

    def send(self, message):
        if not self._closed:
            self._down.send(message)

    def close(self):
        self.send(None)
        self._closed = True

    def end(self, silently):
        self._forget_run()
        self._up.send(None)

    def on_time(self):
        if self._run and self.host.now().steady >= self._run.deadline:
            self._finish(Outcome.EVICTED, reason="its lease ended with no word from the schedd")
        elif self._run:
            self.wake_by(self._run.deadline)

    def _pass_up(self, message):
        if message is None:
            self._on_exit()
        elif not self._closed:
            self._on_message(message)

    def _obey(self, message):
        if self.world.trace:
            self.world.note(self, "<-", brief(message))
        run = self._run
        match message:
            case None:
                self.crash()
            case Launch():
                self._launch(message)
            case Lease() if run:
                run.deadline = message.deadline
                self.wake_by(run.deadline)
            case Evict() if run and message.run == run.order.run:
                self._evict(run, message)
            case Pause() if run and message.run == run.order.run and not run.eviction:
                self._pause(run, message.suspend)

    def _launch(self, launch):
        if self._run:
            raise Violation("no slot is overbooked", f"{launch.job.run} was launched on top of {self._run}")
        if launch.slot:
            self._slot = ClassAd(launch.slot).get_str("Name")
        job = self.pool.schedd_at(launch.schedd_address).disk.jobs[launch.job.run[:2]]
        self._run = Run(job, launch.job, self.daemon, self._slot, launch.deadline, job.plan.runs_for)
        self.pool.laws.on_launch(self._run)
        if launch.deadline < inf:
            self.wake_by(launch.deadline)
        self._next(self.world.about(STEP_SECONDS), self._stage_in)

    def _next(self, seconds, step):
        self._stage += 1
        self.after(seconds, self._take_step, self._stage, step)

    def _take_step(self, stage, step):
        if stage == self._stage:
            step(self._run)

    def _transfer(self, run, step):
        """Whether the files have moved. If not, the run has failed, or `step` will be tried again."""
        schedd = run.job.schedd
        if not run.job.plan.transfers:
            return True
        if not (schedd.responds and self.pool.network.reaches(self.host, schedd.host)):
            self._next(TRANSFER_RETRY_SECONDS, step)
            return False
        if not schedd.core.shadows.job_of_ticket(run.order.ticket):
            self._fail(run, "network", "the schedd does not know this run")
            return False
        return True

    def _stage_in(self, run):
        if not self._transfer(run, self._stage_in):
            return
        if self.daemon.fails_setups:
            self._fail(run, "machine", "its scratch folder is broken")
        elif self.host.now().steady < run.deadline:
            run.phase = "run"
            self.pool.laws.on_start(run)
            self._report(Started)
            if run.seconds_left > 1:
                self.after(1, self._report_usage, run)
            if not run.paused:
                self._count_down(run)

    def _report_usage(self, run):
        if run is self._run:
            self._report(Progress, {"MemoryUsage": str(run.attempt), "RemoteUserCpu": "1.0"})
            if run.slot and run.job.plan.uses:
                self._report(Footprint, run.job.plan.uses, 0)

    def _count_down(self, run):
        run.counting_since = self.world.now
        self._next(run.seconds_left, self._exit)

    def _exit(self, run):
        run.phase = "stage-out"
        self._next(self.world.about(STEP_SECONDS), self._stage_out)

    def _stage_out(self, run):
        if self._transfer(run, self._stage_out):
            self.pool.laws.on_output(run)
            self._finish(Outcome.EXITED, run.job.exit_code(run.attempt))

    def _pause(self, run, paused):
        if paused == run.paused:
            return
        run.paused = paused
        if run.phase == "run" and paused:
            run.seconds_left = max(0.0, run.seconds_left - (self.world.now - run.counting_since))
            self._stage += 1
        elif run.phase == "run":
            self._count_down(run)
        self._report(Paused, paused)

    def _evict(self, run, order):
        self.pool.laws.on_eviction(run, order)
        self._pause(run, False)
        first, run.eviction = run.eviction is None, order
        if order.grace <= 0 or run.phase == "stage-in":
            self._leave(run)
        elif first and run.phase == "run":
            self._next(min(order.grace, run.job.plan.lingers_for), self._leave)
        else:
            self.after(order.grace, self._leave, run)

    def _leave(self, run):
        if run is self._run:
            self._finish(Outcome.EVICTED, reason=run.eviction.reason)

    def _fail(self, run, blame, reason):
        failure = Failure(run.phase, blame, reason, int(HoldCode.UNSPECIFIED), retry=True)
        self._finish(Outcome.FAILED, failure=failure)

    def _finish(self, *result, **details):
        self._report(Ended, *result, **details)
        self._forget_run()

    def _forget_run(self):
        self._stage += 1
        if self._run:
            self.pool.laws.on_end(self._run)
            self._run = None

    def _report(self, kind, *fields, **details):
        report = kind(self._run.order.claim, self._run.order.run, *fields, **details)
        if self.world.trace:
            self.world.note(self, "says", brief(report))
        self._up.send(report)
