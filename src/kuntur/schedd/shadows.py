"""The claims that this schedd holds, the runs on them, and the leases that bound both."""

from __future__ import annotations

import hmac
from dataclasses import dataclass, field
from hashlib import blake2b

from kuntur.classad import AdText, ClassAd, matches, quote, references
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode
from kuntur.schedd import match_macros
from kuntur.schedd.classes import JobClasses
from kuntur.schedd.effects import LOCAL_LINK, HangUp, Note, ToCollector, ToStartd
from kuntur.schedd.job_class import JobClass, Signature, shape_of
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.model import Job, Run
from kuntur.schedd.queue import Queue
from kuntur.schedd.records import note_failure, note_machine
from kuntur.schedd.run_events import LINK_CLOSED, SCHEDD_RESTARTED
from kuntur.schedd.runs import Runs
from kuntur.wire.claim_secrets import claim_secret, tokens_in
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.claims import ClaimClosed, ClaimOpened, Collected, Ping, Pong, Release, Resume
from kuntur.wire.messages.pool import WatchStartd
from kuntur.wire.messages.runs import Activate, Edit, Ended, Failure, Outcome, RunId, RunMessage, Stop

DEFAULT_LEASE_SECONDS = 2400.0
SHORTEST_LEASE_SECONDS = 10.0
LONGEST_LEASE_SECONDS = 365 * 86400.0
# Time for the machine to kill the job once its own side of the lease is over, and for clocks to drift.
LEASE_MARGIN_SECONDS = 2.0
LEASE_MARGIN_FACTOR = 1.001
MAX_REMEMBERED_FITS = 1000
VIA = " via "  # a machine of another pool is "NAME via POOL", since ours may have one of that name


@dataclass(slots=True, eq=False)
class Claim:
    id: str
    machine: Machine
    submitter: str = ""
    tokens: tuple[str, ...] = ()  # the ids of those that admitted its machine
    slot: ClassAd = field(default_factory=ClassAd)
    about_slot: AdText = field(default_factory=dict)  # for the ads of the jobs that run here
    shape: Signature | None = None
    fits: dict[int, bool] = field(default_factory=dict)  # by class id
    job: Job | None = None


@dataclass(slots=True, eq=False)
class Machine:
    name: str
    incarnation: str
    heard: float
    link: int | None = None
    claims: dict[str, Claim] = field(default_factory=dict)
    pool: str = field(init=False)

    def __post_init__(self) -> None:
        self.pool = _origin(self.name)[1]

    typical_slot: ClassAd | None = None

    def slot_ad(self, texts: AdText) -> ClassAd:
        """A machine's slots are much alike, and whole ads would be most of what a running job costs."""
        ad, typical = ClassAd(texts), self.typical_slot
        if typical is None or not typical.own.keys() <= ad.own.keys():
            self.typical_slot = ad
            return ad
        ad.own = {key: text for key, text in ad.own.items() if typical.own.get(key) != text}
        ad.parent = typical
        return ad


class Shadows:
    def __init__(
        self, queue: Queue, classes: JobClasses, lifecycle: Lifecycle, runs: Runs, key: bytes, host: str
    ) -> None:
        self.match_key = hmac.digest(key, b"matches", "sha256")
        self.local = Machine(host, "", 0.0, LOCAL_LINK)
        self.taking_jobs = True
        self.pools = {""}  # whose machines are given jobs
        self.barred: set[str] = set()  # ids of tokens
        self.due: float | None = None
        self._queue, self._classes, self._lifecycle, self._runs = queue, classes, lifecycle, runs
        self._ticket_key = hmac.digest(key, b"tickets", "sha256")
        self._machines: dict[str, Machine] = {}
        self._by_link: dict[int, Machine] = {LOCAL_LINK: self.local}
        self._cut_off: list[Machine] = []  # whose links have closed since the last turn
        self._macro_names: tuple[int, list[str]] = (0, [])  # of the cluster that last started a job

    # What the rest of the schedd asks

    def recover(self, job: Job, now: Now) -> None:
        """A run that was under way when the schedd last stopped. Its machine gets a whole lease to return."""
        run = job.run
        assert run is not None
        self._runs.await_word(job)
        if not run.incarnation:
            self._runs.on_lost(job, "it ran on the access point, and the schedd was restarted", now)
            return
        machine = self._machines.setdefault(run.startd, Machine(run.startd, run.incarnation, now.steady))
        machine.claims[run.claim] = Claim(run.claim, machine, job=job)
        self._runs.events.on_disconnected(job, SCHEDD_RESTARTED, now.wall)
        self._expect_by(_lease_end(machine, run))

    def key_for(self, pool: str) -> bytes:
        """Each pool makes its claims' secrets from a key of its own."""
        return hmac.digest(self.match_key, pool.encode(), "sha256") if pool else self.match_key

    def running_jobs(self, *, reachable_only: bool = False) -> list[Job]:
        machines = self._by_link.values() if reachable_only else [self.local, *self._machines.values()]
        return [claim.job for machine in machines for claim in machine.claims.values() if claim.job]

    def link_of(self, job: Job) -> int | None:
        claim = self._claim_of(job)
        return claim.machine.link if claim else None

    def tell(self, job: Job, message: Message) -> None:
        """Send to the job's machine, if it can be reached, once the changes so far are on disk."""
        if claim := self._claim_of(job):
            self._send(claim.machine, message)

    def send_stop(self, job: Job) -> None:
        if job.run and job.run.stop:
            self.tell(job, Stop(job.run.claim, job.run_id, job.run.stop, job.run.stop_fast))

    def abandon(self, job: Job, reason: str, now: Now) -> None:
        """Give up the job's claim without waiting for its machine."""
        if claim := self._claim_of(job):
            self._send(claim.machine, Release(claim.id))
            self._drop(claim, reason, now, silent=True)

    def job_of_ticket(self, ticket: str) -> Job | None:
        numbers = ticket.split(".")[:2]
        if (
            len(numbers) != 2
            or not ticket.isascii()
            or not all(n.isdecimal() and len(n) < 19 for n in numbers)
        ):
            return None
        job = self._queue.job(int(numbers[0]), int(numbers[1]))
        return job if job and job.run and hmac.compare_digest(ticket, self._ticket(job.run_id)) else None

    def job_of_report(self, link: int, report: RunMessage) -> Job | None:
        """None if the report is about any run but the current one of a claim on that link."""
        machine = self._by_link.get(link)
        claim = machine.claims.get(report.claim) if machine else None
        return claim.job if claim and claim.job and claim.job.run_id == report.run else None

    def start_locally(self, job: Job, now: Now) -> None:
        claim = Claim(f"local-{job}-{job.ad.get_int('NumShadowStarts', 0)}", self.local)
        self.local.claims[claim.id] = claim
        if not self._activate(claim, job, now):
            del self.local.claims[claim.id]

    # What startds say

    def on_resume(self, link: int, message: Resume, now: Now) -> None:
        genuine = [opened for opened in message.claims if self._is_genuine(message.startd, opened)]
        known = self._machines.get(message.startd)
        if link in self._by_link or not (genuine or (known and known.incarnation == message.incarnation)):
            # With no secret to show, it could be anybody.
            self._queue.effects += [
                *(ToStartd(link, Release(opened.claim)) for opened in message.claims),
                HangUp(link),
            ]
            return
        self.on_incarnation(message.startd, message.incarnation, now)
        machine = self._machines.setdefault(
            message.startd, Machine(message.startd, message.incarnation, now.steady)
        )
        self._unlink(machine)
        machine.link, self._by_link[link] = link, machine
        self.on_ping(link, Ping(message.stamp), now)
        listed = {opened.claim: opened for opened in genuine}
        for claim in list(machine.claims.values()):
            opened = listed.get(claim.id)
            if opened is None or opened.run != (claim.job.run_id if claim.job else None):
                self._drop(claim, f"{machine.name} no longer has it", now)
        for opened in message.claims:
            self.on_claim_opened(link, opened, now)

    def on_ping(self, link: int, message: Ping, now: Now) -> None:
        if machine := self._by_link.get(link):
            machine.heard = now.steady
            # It waits for no commit, so that a full disk costs no running job its lease.
            self._queue.effects.append(ToStartd(link, Pong(message.stamp)))

    def on_claim_opened(self, link: int, opened: ClaimOpened, now: Now) -> None:
        if (machine := self._by_link.get(link)) is None:
            return
        claim = machine.claims.get(opened.claim)
        if not self._is_genuine(machine.name, opened) or (opened.run and not claim):
            self._send(machine, Release(opened.claim))
            return
        self._classes.settle(opened.claim)
        claim = claim or machine.claims.setdefault(opened.claim, Claim(opened.claim, machine))
        claim.submitter, claim.slot = opened.submitter, machine.slot_ad(opened.slot)
        claim.tokens = tokens_in(opened.secret)
        claim.about_slot = _about_slot(claim.slot)
        if job := claim.job:
            self._runs.events.on_reconnected(job, now.wall)
            claim.shape = claim.shape or shape_of(job.ad)
            self._send(
                machine, Edit(claim.id, job.run_id, match_macros.as_run(job.ad.texts(inherited=False)))
            )
            self.send_stop(job)
            return
        offered = self._classes.by_id.get(opened.class_id)
        if offered and offered.submitter == claim.submitter:
            claim.shape, claim.fits[offered.id] = offered.shape, True
        for other in self._classes.by_submitter.get(claim.submitter, {}).values():
            if machine.name in other.failed_on and other is not offered:
                claim.fits[other.id] = False  # the negotiator passed it over
        self._give_next_job(claim, now, is_new=True)
        claim.fits.pop(opened.class_id, None)

    def on_claim_closed(self, link: int, message: ClaimClosed, now: Now) -> None:
        if (machine := self._by_link.get(link)) and (claim := machine.claims.get(message.claim)):
            self._drop(claim, f"{machine.name} ended the claim: {message.reason}", now)

    def on_ended(self, link: int, report: Ended, now: Now) -> None:
        if (machine := self._by_link.get(link)) is None:
            return
        job = self.job_of_report(link, report)
        if job:
            machine.claims[report.claim].job = None
            self._runs.on_ended(job, report, now)
        self._send(machine, Collected(report.claim, report.run))
        if not job:
            return
        claim = machine.claims[report.claim]
        if report.closing or report.outcome is Outcome.REFUSED or machine is self.local:
            self._release(claim)
        else:
            self._give_next_job(claim, now)

    def on_link_closed(self, link: int) -> None:
        if machine := self._by_link.pop(link, None):
            machine.link = None
            if machine.claims:
                self._cut_off.append(machine)
                self._queue.effects += [
                    Note(f"lost contact with {machine.name}"),
                    _watch(machine),
                ]
            else:
                del self._machines[machine.name]

    def on_collector_connected(self) -> None:
        missing = [machine for machine in self._machines.values() if machine.link is None]
        self._queue.effects += [_watch(machine) for machine in missing]

    def on_incarnation(self, startd: str, incarnation: str, now: Now, *, hearsay: bool = False) -> None:
        """A startd sweeps up before it says who it is, so nothing of an earlier one still runs."""
        machine = self._machines.get(startd)
        if machine is None or machine.incarnation == incarnation or (hearsay and machine.link is not None):
            return
        self._unlink(machine)
        del self._machines[startd]
        for claim in list(machine.claims.values()):
            self._drop(claim, f"{startd} was restarted", now)

    def on_time(self, now: Now) -> None:
        while self._cut_off:
            machine = self._cut_off.pop()
            for claim in machine.claims.values():
                if claim.job and machine.link is None:
                    self._runs.events.on_disconnected(claim.job, LINK_CLOSED, now.wall)
        if self.due is None or now.steady < self.due:
            return
        self.due = None
        for machine in list(self._machines.values()):
            for claim in list(machine.claims.values()):
                if claim.job and claim.job.run:
                    if (end := _lease_end(machine, claim.job.run)) > now.steady:
                        self._expect_by(end)
                    else:
                        self.abandon(claim.job, f"its lease ended with no word from {machine.name}", now)
            if machine.link is None and not machine.claims:
                del self._machines[machine.name]

    # Claims

    def _give_next_job(self, claim: Claim, now: Now, *, is_new: bool = False) -> None:
        while self.taking_jobs and claim.machine.pool in self.pools and self.barred.isdisjoint(claim.tokens):
            classes = self._classes.by_submitter.get(claim.submitter, {}).values()
            heads = [job_class.head() for job_class in classes if self._fits(claim, job_class)]
            if not heads:
                break
            job = min(heads)[1]
            assert job.job_class is not None
            if not is_new and claim.machine.name in job.job_class.failed_on:
                break  # only the negotiator knows whether it has another machine to go to
            if self._activate(claim, job, now):
                return
        self._release(claim)

    def _fits(self, claim: Claim, job_class: JobClass) -> bool:
        if (known := claim.fits.get(job_class.id)) is not None:
            return known
        ad, slot = job_class.ad, claim.slot
        if claim.shape is None:
            return False
        # A static slot is the same size whatever runs on it, so only the limits must agree.
        is_carved = slot.get_str("SlotType") != "Static"
        same_shape = job_class.shape == claim.shape if is_carved else job_class.shape[-1] == claim.shape[-1]
        fits = same_shape and matches(ad, slot)
        if not same_shape or not any(references(side, ["Requirements"]).volatile for side in (ad, slot)):
            if len(claim.fits) >= MAX_REMEMBERED_FITS:
                claim.fits.clear()
            claim.fits[job_class.id] = fits
        return fits

    def _activate(self, claim: Claim, job: Job, now: Now) -> bool:
        """Either way, the job is no longer idle."""
        cluster, machine, ad = job.cluster, claim.machine, job.ad
        if self._macro_names[0] != cluster.id:
            self._macro_names = cluster.id, match_macros.names_with_macros(cluster.texts)
        macros = self._macro_names[1] + match_macros.names_with_macros(ad.texts(inherited=False))
        attempt = ad.get_int("NumShadowStarts", 0) + 1
        try:
            if macros or attempt > 1:
                for name in ad.names(inherited=False):
                    if name.startswith(match_macros.PREFIX):
                        ad.delete(name)
                match_macros.fill_in(ad, macros, claim.slot)
        except KunturError as error:
            note_failure(ad, Failure("launch", "job", error.cause))
            self._lifecycle.hold(job, error.cause, HoldCode.UNSPECIFIED, 0, now)
            return False
        self._classes.discard(job)
        lease = max(SHORTEST_LEASE_SECONDS, ad.get_float("JobLeaseDuration") or DEFAULT_LEASE_SECONDS)
        lease = min(lease, LONGEST_LEASE_SECONDS)
        run = Run(attempt, machine.name, machine.incarnation, claim.id, lease)
        if "JobMachineAttrs" in ad:
            note_machine(ad, claim.slot)
        self._runs.begin(job, run, claim.about_slot, now)
        claim.job = job
        own = ad.texts(inherited=False)
        own = match_macros.as_run(own) if macros else own
        self._send(
            machine, Activate(claim.id, job.run_id, cluster.texts, own, self._ticket(job.run_id), lease)
        )
        if machine is not self.local:
            self._expect_by(_lease_end(machine, run))
        if "AllowedJobDuration" in ad:
            self._lifecycle.place(job, now)
        else:
            self._lifecycle.review_later(job, now)  # its inputs may never arrive
        return True

    def _release(self, claim: Claim) -> None:
        del claim.machine.claims[claim.id]
        self._send(claim.machine, Release(claim.id))

    def _drop(self, claim: Claim, reason: str, now: Now, *, silent: bool = False) -> None:
        del claim.machine.claims[claim.id]
        if claim.job:
            self._runs.on_lost(claim.job, reason, now, silent=silent)

    def _unlink(self, machine: Machine) -> None:
        if machine.link is not None:
            self._queue.effects.append(HangUp(machine.link))
            del self._by_link[machine.link]
            machine.link = None

    def _claim_of(self, job: Job) -> Claim | None:
        if job.run is None:
            return None
        machine = self._machines.get(job.run.startd) if job.run.incarnation else self.local
        return machine.claims.get(job.run.claim) if machine else None

    def _send(self, machine: Machine, message: Message) -> None:
        if machine.link is not None:
            self._queue.after_commit(ToStartd(machine.link, message))

    def _expect_by(self, steady: float) -> None:
        self.due = min(steady, self.due or steady)

    def _is_genuine(self, startd: str, opened: ClaimOpened) -> bool:
        name, pool = _origin(startd)
        secret = claim_secret(
            self.key_for(pool), opened.claim, opened.submitter, name, tokens_in(opened.secret)
        )
        return hmac.compare_digest(opened.secret, secret)

    def _ticket(self, run: RunId) -> str:
        name = f"{run.cluster}.{run.proc}.{run.attempt}"
        return f"{name}.{blake2b(name.encode(), key=self._ticket_key, digest_size=16).hexdigest()}"


def name_in(pool: str, startd: str) -> str:
    return f"{startd}{VIA}{pool}" if pool else startd


def _origin(name: str) -> tuple[str, str]:
    """A machine's own name, and its pool."""
    startd, via, pool = name.rpartition(VIA)
    return (startd, pool) if via else (name, "")


def _watch(machine: Machine) -> ToCollector:
    startd, pool = _origin(machine.name)
    return ToCollector(WatchStartd(startd), pool)


def _lease_end(machine: Machine, run: Run) -> float:
    return machine.heard + run.lease * LEASE_MARGIN_FACTOR + LEASE_MARGIN_SECONDS


def _about_slot(slot: ClassAd) -> AdText:
    about = {"RemoteHost": quote(slot.get_str("Name", "")), "RemoteSlotID": str(slot.get_int("SlotID", 0))}
    for resource in ("Cpus", "Memory", "Disk", "GPUs"):
        if (amount := slot.get_int(resource)) is not None:
            about[f"{resource}Provisioned"] = str(amount)
    return about
