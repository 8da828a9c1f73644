"""Users: what they submit, what they do to it, and what they have been promised."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import Status
from kuntur.schedd.actions import DONE, ActRequest
from kuntur.schedd.admission import ClusterRequest, SubmitRequest
from kuntur.schedd.effects import LogFile
from kuntur.wire.access import Caller
from simulation import settings

PATIENCE_SECONDS = 2.0
COMMAND_SECONDS = 0.005


@dataclass(frozen=True)
class Plan:
    """A submit file, and how its jobs behave."""

    owner: str = "alice"
    count: int = 1
    runs_for: float = 10.0
    lingers_for: float = 0.01  # after it is asked to leave
    failures: int = 0  # so many first attempts exit with 1
    cpus: int = 1
    memory: int = 128
    uses: int = 0  # MiB, from its first second on
    lease: int = 2400
    transfers: bool = True
    commands: str = ""

    @property
    def description(self):
        return (
            f"log = jobs.log\nrequest_cpus = {self.cpus}\nrequest_memory = {self.memory}\n"
            f"job_lease_duration = {self.lease}\n{self.commands}\nqueue {self.count}\n"
        )


class Job:
    """What has really happened to one job."""

    def __init__(self, submission, proc):
        self.submission, self.proc = submission, proc
        self.plan, self.schedd = submission.plan, submission.schedd
        self.log = LogFile(self.plan.owner, "/jobs.log")
        self.launches, self.machines = [], []  # attempts, and where those that started did
        self.delivered = []  # the attempts whose output came home
        self.runs = []  # now in a starter
        self.stored = None  # its row, as last committed
        self.stored_status = None
        self.recorded = Counter()  # events, as committed
        self.in_history = self.removal_asked = self.removal_forced = self.is_acted_on = False
        self.marks = {0}  # the values of Mark that it may have: the last acknowledged edit's, and later ones
        self.stays_held = False  # since a hold was acknowledged, nobody has asked for a release

    def __str__(self):
        return f"job {self.submission.cluster}.{self.proc} of {self.schedd}"

    @property
    def id(self):
        return self.submission.cluster, self.proc

    @property
    def times_started(self):
        return len(self.machines)

    @property
    def events(self):
        """As its log file has them."""
        name = f"({self.id[0]:03d}.{self.proc:03d}."
        entries = self.schedd.disk.read(self.log).decode().split("\n...\n")[:-1]
        return [Event(int(entry[:3])) for entry in entries if entry.startswith(name, 4)]

    def exit_code(self, attempt):
        return int(attempt <= self.plan.failures)

    def is_running(self):
        return any(run.phase == "run" for run in self.runs) and bool(
            self.stored.run and self.stored.run.started
        )

    def is_held(self):
        return self.stored_status == Status.HELD

    def is_completed(self):
        return self.in_history and self.stored_status == Status.COMPLETED

    def is_removed(self):
        return self.in_history and self.stored_status == Status.REMOVED

    def on_named(self, action, mark=0):
        """A command may have reached it."""
        self.removal_asked |= action == "remove"
        self.removal_forced |= action == "remove-force"
        self.stays_held &= action != "release"
        if action == "edit":
            self.marks.add(mark)

    def ask_to(self, action):
        """One command at a time for a job, so that its answer can be held against the disk."""
        if self.is_acted_on or self.schedd.is_acted_on or not self.submission.is_acknowledged:
            return

        def on_reply(tally):
            self.is_acted_on = False
            self.schedd.world.note("user", action, self, "->", tally)
            if isinstance(tally, Counter) and tally[DONE]:
                self.schedd.pool.laws.on_action_acknowledged(self, action)

        self.is_acted_on = True
        self.on_named(action)
        request = ActRequest(ids=["{}.{}".format(*self.id)], action=action)
        call(self.schedd, partial(self.schedd.act, self.submission.caller, request), on_reply)


class Submission:
    """It is repeated under its key while no answer comes, and made afresh after a refusal."""

    def __init__(self, schedd, plan):
        self.schedd, self.plan = schedd, plan
        self.caller = Caller(plan.owner, settings.DOMAIN, schedd.name)
        self.jobs = [Job(self, proc) for proc in range(plan.count)]
        self.cluster = None  # once it is on disk
        self.is_acknowledged = False
        self.refusals = 0
        self._reserve()

    def _reserve(self):
        call(self.schedd, partial(self.schedd.new_cluster, self.caller), self._on_reserved)

    def _on_reserved(self, cluster):
        if cluster is None:
            self._reserve()
            return
        built, keys = settings.built_cluster(self.plan.description), self.schedd.pool.submissions_by_key
        keys[key := f"key{len(keys)}"] = self
        ad = built["ad"] | {"ClusterId": str(cluster)}
        self._send(SubmitRequest(key, [ClusterRequest(cluster, ad, built["jobs"], built["factory"])]))

    def _send(self, request):
        call(self.schedd, partial(self.schedd.submit, self.caller, request), partial(self._on_reply, request))

    def _on_reply(self, request, reply):
        self.schedd.world.note("user", "submit", request.key, "->", reply)
        if reply is None:
            self._send(request)
        elif isinstance(reply, KunturError):
            self.refusals += 1
            self.schedd.world.after(PATIENCE_SECONDS, self._reserve)
        else:
            self.is_acknowledged = True
            self.schedd.pool.laws.on_submission_acknowledged(self, reply)


def call(schedd, operation, on_reply):
    """`on_reply` is called once: with None if the reply is lost, or the schedd is."""
    world, life, answered = schedd.world, schedd.life, False

    def answer(reply):
        nonlocal answered
        if not answered:
            answered = True
            on_reply(reply)

    def reply(result):
        if world.chance(schedd.pool.lost_reply_chance):
            world.after(world.about(COMMAND_SECONDS), answer, None)
        else:
            answer(result)

    def keep_waiting():
        if life != schedd.life or not schedd.is_up:
            answer(None)
        elif not answered:
            world.after(PATIENCE_SECONDS, keep_waiting)

    if schedd.is_up:
        schedd.after(world.about(COMMAND_SECONDS), operation, reply)
    world.after(PATIENCE_SECONDS, keep_waiting)
