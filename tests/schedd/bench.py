"""The schedd's core over a real store, with the test playing the startd and the users' log files."""

from collections import Counter

from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.schedd.actions import ActRequest, EditRequest
from kuntur.schedd.admission import ClusterRequest, Submission, SubmitRequest
from kuntur.schedd.core import ScheddCore
from kuntur.schedd.effects import Append, Changes, ToCollector, ToStartd
from kuntur.schedd.store import Store
from kuntur.wire.access import Caller
from kuntur.wire.claim_secrets import claim_secret
from kuntur.wire.messages.claims import ClaimOpened, Resume
from kuntur.wire.messages.pool import Demand
from kuntur.wire.messages.runs import Activate, Ended, Outcome, Started

ANA = Caller("ana", "example.org", "127.0.0.1", 61001)
BO = Caller("bo", "example.org", "127.0.0.1", 61002)
OWN_AD = {"Name": '"access"', "Machine": '"access"', "MyAddress": '"<127.0.0.1:1>"', "MyType": '"Scheduler"'}
JOB = {"Requirements": "true", "RequestCpus": "1", "UserLog": '"/log"', "JobLeaseDuration": "60"}
SLOT = {
    "Name": '"slot1@one"',
    "Requirements": "true",
    "Cpus": "1",
    "SlotType": '"Dynamic"',
    "OpSys": '"LINUX"',
}


class Bench:
    def __init__(self, folder, knobs=""):
        self.config = Config.from_text(f"UID_DOMAIN = example.org\n{knobs}", "SCHEDD")
        self.store = Store(str(folder), self.config.get_int("MAX_HISTORY_JOBS"))
        self.now = Now(1_800_000_000.0, 100.0)
        self.events, self.to_startd, self.to_collector = [], [], []
        self._claims = 0
        self.restart()

    def restart(self):
        self.core = ScheddCore(self.config, OWN_AD, self.store.setting("key"), self.store.load(), self.now)
        self._links = {}
        self.settle()

    def settle(self):
        busy = True
        while busy:
            self.core.advance(self.now)
            if changes := self.core.take_changes():
                self.store.commit(changes)
                self.core.on_committed(changes)
            effects = self.core.take_effects()
            busy = bool(changes or effects)
            for effect in effects:
                if isinstance(effect, Append):
                    self.events += [int(text[:3]) for text in effect.texts]
                    self.core.on_appended(effect.log, 0)
                elif isinstance(effect, ToStartd):
                    self.to_startd.append(effect.message)
                elif isinstance(effect, ToCollector):
                    self.to_collector.append(effect.message)

    def advance(self, seconds):
        self.now = Now(self.now.wall + seconds, self.now.steady + seconds)
        self.settle()

    def submit(self, jobs=({},), caller=ANA, **attributes):
        cluster = ClusterRequest(self.core.new_cluster(str(caller)), JOB | attributes, list(jobs))
        return self.add(cluster, caller).jobs[0]

    def add(self, cluster, caller=ANA):
        submission = Submission(Changes(f"key {cluster.id}"))
        request = SubmitRequest(submission.changes.key, [cluster])
        list(self.core.admission.prepare(request, caller, self.core.queue, self.now.wall, submission))
        self.store.commit(submission.changes)
        self.core.on_submitted(submission, self.now)
        self.settle()
        return submission

    def act(self, action, caller=ANA):
        return self._tally(self.core.actions.act, ActRequest(action=action), caller)

    def edit(self, caller=ANA, **changes):
        return self._tally(self.core.actions.edit, EditRequest(changes=changes), caller)

    def demand(self):
        """Idle jobs by class, as the negotiator has been told."""
        known = {}
        for message in self.to_collector:
            if isinstance(message, Demand):
                known = ({} if message.snapshot else known) | {
                    one.class_id: one.idle for one in message.classes
                }
        return {class_id: idle for class_id, idle in known.items() if idle}

    def offer(self, startd="one", secret=None):
        """Open a claim for the first class. The Activate that answers it, if one does."""
        self._claims += 1
        claim, sent = f"claim{self._claims}", len(self.to_startd)
        secret = secret or claim_secret(self.core.shadows.match_key, claim, str(ANA), startd)
        opened = ClaimOpened(claim, secret, str(ANA), min(self.demand(), default=0), SLOT)
        self.tell(opened if startd in self._links else Resume(startd, "first", 0.0, [opened]), startd)
        return next((one for one in self.to_startd[sent:] if isinstance(one, Activate)), None)

    def tell(self, message, startd="one"):
        self.core.on_startd_message(self._links.setdefault(startd, len(self._links) + 1), message, self.now)
        self.settle()

    def start(self, startd="one"):
        run = self.offer(startd)
        self.tell(Started(run.claim, run.run), startd)
        return run

    def end(self, run, outcome=Outcome.EXITED, startd="one", **details):
        code = {"exit_code": 0} if outcome is Outcome.EXITED else {}
        self.tell(Ended(run.claim, run.run, outcome, **code | details), startd)

    def history(self):
        return self.store.history_page({}, None, True, 1000)[0]

    def _tally(self, steps, request, caller):
        tally = Counter()
        list(steps(request, caller, lambda: self.now, tally))
        self.settle()
        return tally
