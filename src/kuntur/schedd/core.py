"""The schedd's core: events and the time go in, changes and effects come out. It does no I/O.

After any event the shell calls `advance`, performs `take_effects`, and commits `take_changes`, one
transaction at a time. Whatever must not be seen before a commit comes out after `on_committed`.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from kuntur.classad import AdText, ClassAd
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.eventlog import Event
from kuntur.jobs.codes import HoldCode
from kuntur.schedd import attributes
from kuntur.schedd.accounting import Accounting
from kuntur.schedd.actions import Actions, Rights
from kuntur.schedd.admission import Admission, ClusterRequest, Submission, SubmitRequest
from kuntur.schedd.advertising import Advertiser
from kuntur.schedd.arrivals import Arrivals
from kuntur.schedd.classes import JobClasses
from kuntur.schedd.effects import Changes, Effect, LogFile, Note, Saved, ToCollector
from kuntur.schedd.elsewhere.core import Elsewhere
from kuntur.schedd.elsewhere.mirror import Mirror
from kuntur.schedd.factories import Factories
from kuntur.schedd.journal import Journal
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.local_starts import LocalLimits, LocalStarts
from kuntur.schedd.model import FINISHED, Cluster, Job
from kuntur.schedd.outcomes import Outcomes
from kuntur.schedd.policy import Policy
from kuntur.schedd.queue import Queue, Tally
from kuntur.schedd.runs import Runs
from kuntur.schedd.shadows import Shadows, name_in
from kuntur.schedd.unmade import Unmade
from kuntur.schedd.unwritable_logs import UnwritableLogs
from kuntur.wire.access import Caller
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.claims import ClaimClosed, ClaimOpened, Ping, Resume
from kuntur.wire.messages.pool import Barred, Incarnation, Overflow, Significant, TooLarge
from kuntur.wire.messages.runs import (
    Answer,
    Cause,
    Elapsed,
    Ended,
    Paused,
    Progress,
    Question,
    RunMessage,
    Started,
)

MAX_RESERVATIONS = 100_000  # for each user
MAX_LOGGED_CHARACTERS = 1024


class ScheddCore:
    def __init__(self, config: Config, own_ad: AdText, key: bytes, saved: Saved, now: Now) -> None:
        """`key` is the schedd's lasting secret, from which claims and tickets are made."""
        self.queue = queue = Queue(Accounting(config))
        self.journal = Journal(queue)
        # No id is used twice, even across restarts, since offers outlive the classes that they name.
        self._classes = JobClasses(first_id=int(now.wall * 1e6))
        self._lifecycle = Lifecycle(
            queue, self._classes, self.journal, Policy(config), lambda job: self.shadows.send_stop(job)
        )
        self._logs = UnwritableLogs(queue, self.journal, self._lifecycle)
        self._arrivals = Arrivals(self._lifecycle, self._classes)
        self._runs = Runs(queue, self.journal, self._lifecycle)
        machine = ClassAd(own_ad).get_str("Machine", "")
        self.shadows: Shadows = Shadows(queue, self._classes, self._lifecycle, self._runs, key, machine)
        self._advertiser = Advertiser(queue, own_ad)
        self.admission = _admission(config, own_ad)
        self.factories = Factories(queue, self.journal, self._lifecycle, self.admission)
        self.actions = Actions(queue, self._lifecycle, self.shadows, self.factories, Rights(config))
        self._local = LocalStarts(LocalLimits(config), queue, self._classes, self.shadows)
        mirror = Mirror(queue, self._classes, self.journal, self._lifecycle, self._runs)
        self.elsewhere = Elsewhere(config, mirror, key, self._queue_copy)
        self.shadows.pools = set(self.elsewhere.flock.pools)
        self._has_glideins = bool(config.get("FACTORY_SITES"))  # then a larger machine may be on its way
        self._last_cluster = saved.last_cluster
        self._reserved: dict[str, OrderedDict[int, None]] = {}
        self._recover(saved, now)

    def reconfigure(self, config: Config, own_ad: AdText, now: Now) -> None:
        """Raises before it changes anything."""
        policy, admission, rights = Policy(config), _admission(config, own_ad), Rights(config)
        limits, accounting = LocalLimits(config), Accounting(config, self.queue.accounting.pool_groups)
        self.elsewhere.reconfigure(config)
        self._local.limits, self.shadows.pools = limits, set(self.elsewhere.flock.pools)
        self._has_glideins = bool(config.get("FACTORY_SITES"))
        self._adopt_accounting(accounting)
        if self.elsewhere.flock.is_on:
            self._classes.start_over()
        self._lifecycle.policy, self.actions.rights = policy, rights
        self.admission = self.factories.admission = admission
        self._advertiser.own_ad = own_ad
        self._advertiser.start_over()
        for job in list(self.jobs()):
            if policy.governs(job):
                self._lifecycle.place(job, now)

    @property
    def is_placing(self) -> bool:
        return bool(self._arrivals.waiting)

    def jobs(self) -> Iterator[Job]:
        return (job for cluster in self.queue.clusters.values() for job in cluster.jobs.values())

    # The shell's turn

    def advance(self, now: Now) -> None:
        self.shadows.on_time(now)
        self.actions.remove_followers(now)
        self._lifecycle.on_time(now)
        self.journal.on_time(now.steady)
        self._logs.advance(now)
        self.factories.advance(now)
        self._arrivals.advance(now)
        self._local.advance(self._advertiser.scheduler_ad, now)
        self.elsewhere.advance(now, self.shadows.taking_jobs)
        demand = self._classes.take_demand(now.steady) if self.shadows.taking_jobs else None
        if (use := self._local.take_use()) is not None:
            demand = replace(demand or self._classes.no_change(), local_use=use)
        if (flock := self.elsewhere.flock).is_on:
            demand = demand and flock.on_demand(demand, now.steady)
            self.queue.effects += flock.advance(now.steady, self.shadows.taking_jobs)
        for message in (demand, self._advertiser.take_update(now.steady)):
            if message:
                self.queue.effects.append(ToCollector(message))

    def next_deadline(self, now: Now) -> float | None:
        if self.queue.hungry or self.queue.spent_factories or self._arrivals.waiting:
            return now.steady
        demand = self._classes.due if self.shadows.taking_jobs else None
        deadlines = (
            self.shadows.due,
            self.journal.due,
            self._local.due,
            self.elsewhere.grid.due,
            self.elsewhere.flock.due,
            demand,
            self._advertiser.due,
            self._lifecycle.next_deadline(now),
        )
        return min((due for due in deadlines if due is not None), default=None)

    def take_effects(self) -> list[Effect]:
        effects, self.queue.effects = self.queue.effects, []
        return effects

    def take_changes(self) -> Changes | None:
        return self.queue.take_changes() if self.queue.has_changes else None

    def on_committed(self, changes: Changes) -> None:
        self.queue.effects += changes.then
        self.journal.on_committed(changes.events)

    # Submission

    def new_cluster(self, user: str) -> int:
        self._last_cluster += 1
        reserved = self._reserved.setdefault(user, OrderedDict())
        reserved[self._last_cluster] = None
        if len(reserved) > MAX_RESERVATIONS:
            reserved.popitem(last=False)
        return self._last_cluster

    def take_reservations(self, clusters: list[int], user: str) -> None:
        for cluster in clusters:
            if cluster not in self._reserved.get(user, ()):
                raise KunturError(
                    f"cluster {cluster} is not reserved for you; the schedd may have restarted",
                    remedy="Nothing was queued. Submit again.",
                )
            del self._reserved[user][cluster]

    def return_reservations(self, clusters: list[int]) -> None:
        """Of a refused submission, so that its mended form gets the same ids."""
        for cluster in sorted(clusters, reverse=True):
            if cluster == self._last_cluster:
                self._last_cluster -= 1

    def on_submitted(self, submission: Submission, now: Now) -> None:
        """Its changes have been committed."""
        submission.cease_expecting(self.queue)
        self.queue.add_clusters(submission.clusters, submission.tally)
        self.on_committed(submission.changes)  # after that, since a new log takes its job's umask
        if submission.accounting is not self.queue.accounting:
            self._recharge(submission.jobs)
        for cluster in submission.clusters:
            self.queue.effects.append(
                Note(f"({cluster.id}) {cluster.size} job(s) submitted by {cluster.owner}")
            )
        self._arrivals.add(submission.jobs, now, priorities_differ=submission.priorities_differ)
        self.factories.advance(now)  # the reply and the next commit may come before the next turn
        self.elsewhere.follow(now)

    def _queue_copy(self, original: Job, texts: AdText, now: Now) -> Job:
        """A routed copy, which goes into the same commit as the claim on its original."""
        user, _, domain = original.ad.get_str("User", "").rpartition("@")
        request = SubmitRequest("", [ClusterRequest(self._last_cluster + 1, texts, [{}])])
        made = Submission(Changes())
        list(self.admission.prepare(request, Caller(user, domain, ""), self.queue, now.wall, made))
        self._last_cluster += 1
        self.queue.changes.clusters += made.changes.clusters
        self.queue.changes.events += made.changes.events
        self.queue.add_clusters(made.clusters, made.tally)
        self.queue.touch(made.jobs[0])
        return made.jobs[0]

    def on_input_spooled(self, job: Job, changes: AdText, now: Now) -> None:
        self.actions.apply_edit(job, changes, now)
        if job.ad.get_int("HoldReasonCode") == HoldCode.SPOOLING_INPUT and job.status not in FINISHED:
            self._lifecycle.release(job, "Data files spooled", now)

    # Users' event logs

    def on_appended(self, log: LogFile, offset: int) -> None:
        self._logs.on_appended(log, offset)

    def on_append_failed(self, log: LogFile, code: int, message: str, now: Now) -> None:
        self._logs.on_append_failed(log, code, message, now)

    # Other daemons

    def on_collector_connected(self) -> None:
        self._classes.start_over()
        self._advertiser.start_over()
        self._local.tell_again()
        self.shadows.on_collector_connected()
        self.elsewhere.flock.on_link("", is_connected=True)

    def on_flock_link(self, pool: str, *, is_connected: bool) -> None:
        self.elsewhere.flock.on_link(pool, is_connected=is_connected)
        self.shadows.on_collector_connected()

    def on_collector_message(
        self, message: Significant | Overflow | Incarnation | Barred, now: Now, pool: str = ""
    ) -> None:
        """`pool` is one of FLOCK_TO, or else the schedd's own."""
        match message:
            case Significant():
                if pool:
                    self._classes.widen(message.names, self.jobs(), pool)
                else:
                    if message.groups != (accounting := self.queue.accounting).pool_groups:
                        self._adopt_accounting(Accounting(accounting.config, message.groups))
                    self._classes.on_significant(message, self.jobs())
                self.elsewhere.flock.on_significant(pool, message.version)
            case Overflow():
                self.elsewhere.flock.on_overflow(pool, message)
                if not pool and not self._has_glideins:
                    self._hold_too_large(message.too_large, now)
            case Barred():
                self.shadows.barred |= message.tokens
            case Incarnation(startd, incarnation):
                self.shadows.on_incarnation(name_in(pool, startd), incarnation, now, hearsay=True)

    def on_startd_message(self, link: int, message: Message, now: Now) -> None:
        match message:
            case Ended():
                self.shadows.on_ended(link, message, now)
            case RunMessage():
                if job := self.shadows.job_of_report(link, message):
                    self._on_report(job, message, now)
            case Ping():
                self.shadows.on_ping(link, message, now)
            case ClaimOpened():
                self.shadows.on_claim_opened(link, message, now)
            case ClaimClosed():
                self.shadows.on_claim_closed(link, message, now)
            case Resume():
                self.shadows.on_resume(
                    link, replace(message, startd=name_in(message.via, message.startd)), now
                )

    def wind_down(self, now: Now, *, vacate: bool) -> None:
        """Start no more jobs; with `vacate`, ask those that run to leave."""
        if self.shadows.taking_jobs:
            self.shadows.taking_jobs = False
            self.elsewhere.flock.stir()
            self.queue.effects.append(ToCollector(self._classes.no_demand()))
        if vacate:
            for job in self.shadows.running_jobs():
                if job.run and not job.run.stop:
                    self._lifecycle.stop_run(job, Cause.VACATE, now)

    def _on_report(self, job: Job, report: RunMessage, now: Now) -> None:
        match report:
            case Started():
                self._runs.on_started(job, report.attributes, now, report.seconds_ago)
            case Elapsed():
                self._runs.on_elapsed(job, report, now)
            case Progress():
                self._runs.on_progress(job, report.attributes, now)
                self._local.on_progress(report.claim, report.attributes, now)
            case Paused():
                self._runs.on_paused(job, report.suspended, now)
            case Question():
                try:
                    answer = Answer(report.claim, report.run, report.number, self._chirp(job, report, now))
                except KunturError as error:
                    answer = Answer(report.claim, report.run, report.number, error=error.cause)
                self.shadows.tell(job, answer)

    def _chirp(self, job: Job, question: Question, now: Now) -> str | None:
        name, value, text = (str(question.arguments.get(key, "")) for key in ("name", "value", "text"))
        if question.operation == "get_job_attr":
            return job.ad.text(name)
        if question.operation == "set_job_attr":
            attributes.check_chirp(name, value)
            self.actions.rights.check_editable(name, by_super_user=False)
            if len(job.ad.own) >= attributes.MAX_ATTRIBUTES:
                raise KunturError(f"the job already has {attributes.MAX_ATTRIBUTES:,} attributes")
            self._lifecycle.edit(job, {name: value}, now)
        elif question.operation == "ulog":
            self.journal.record(job, Event.GENERIC, now.wall, text=text[:MAX_LOGGED_CHARACTERS])
        else:
            raise KunturError(f"the schedd does not support chirp's {question.operation[:80]}")
        return None

    def _adopt_accounting(self, accounting: Accounting) -> None:
        self.queue.accounting = accounting
        self._recharge(self.jobs())

    def _recharge(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if "AccountingGroup" in job.ad and job.submitter != self.queue.submitter_of(job):
                was_waiting = job.job_class is not None
                self._classes.discard(job)
                self.queue.recount(job)
                if was_waiting:
                    self._classes.add(job)

    def _hold_too_large(self, findings: dict[int, TooLarge], now: Now) -> None:
        for class_id, finding in findings.items():
            if job_class := self._classes.by_id.get(class_id):
                for job in job_class.members():
                    self._runs.on_too_large(job, finding, now)

    def _recover(self, saved: Saved, now: Now) -> None:
        clusters = {row.id: Cluster(row.id, ClassAd(row.ad), row.size, row.digest) for row in saved.clusters}
        for row in saved.clusters:
            clusters[row.id].unmade = Unmade(row.unmade) if row.unmade else None
            clusters[row.id].outcomes = saved.outcomes.get(row.id) or Outcomes()
        tally: Tally = {}
        saved.jobs.reverse()
        while saved.jobs:  # each job reuses the memory of the rows before it
            number, proc, texts, run = saved.jobs.pop()
            cluster = clusters[number]
            self.queue.prepare(Job(cluster, proc, ClassAd(texts, cluster.ad), run), tally)
        self.queue.add_clusters(list(clusters.values()), tally)
        self.journal.recover(saved.events, saved.offsets)
        for job in [job for job in self.jobs() if job.run]:
            if job.run and job.run.delegate:
                self.elsewhere.recover(job, job.run)
            else:
                self.shadows.recover(job, now)
        self._arrivals.place(list(self.jobs()), now, recovered=True)


def _admission(config: Config, own_ad: AdText) -> Admission:
    ad = ClassAd(own_ad)
    return Admission(config, ad.get_str("Name", ""), ad.get_str("MyAddress", "").strip("<>"))
