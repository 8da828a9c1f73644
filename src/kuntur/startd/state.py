"""All that the startd's core knows. The modules beside this one change it, each for one kind of event."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from math import inf

from kuntur.classad import AdText, ClassAd
from kuntur.daemon.clock import Now
from kuntur.jobs.resources import Share
from kuntur.startd.effects import Effect, Log, TellSchedd, TellStarter
from kuntur.startd.health import Health
from kuntur.startd.layout import Layout, SlotPlan
from kuntur.startd.policy import Policy
from kuntur.startd.stopwatch import Stopwatch
from kuntur.starter.messages import ToStarter
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.pool import Offer, OfferAnswer
from kuntur.wire.messages.runs import Ended, Failure, RunId, Started

COALESCE_SECONDS = 1.0

UserLookup = Callable[[str], int | None]  # a login name's uid


class Haste(Enum):
    """How a machine is emptied."""

    PEACEFUL = "peaceful"  # jobs finish
    GRACEFUL = "graceful"  # jobs have their retirement time, and are then asked to leave
    QUICK = "quick"  # jobs are asked to leave
    FAST = "fast"  # jobs are killed


@dataclass(frozen=True, slots=True)
class Readings:
    load: float = 0.0
    keyboard_idle: int = 0
    console_idle: int = 0
    clock_day: int = 0
    clock_minute: int = 0


@dataclass(frozen=True, slots=True)
class Drain:
    request_id: str
    haste: Haste
    reason: str
    resume: bool


@dataclass(frozen=True, slots=True)
class CronOutput:
    attributes: AdText
    slots: frozenset[int]  # empty for all


@dataclass(slots=True, eq=False)
class Slot:
    name: str
    plan: SlotPlan  # a dynamic slot has its parent's
    share: Share
    ad: ClassAd  # what lasts as long as the slot; `ads.describe` adds the rest
    parent: Slot | None = None
    number: int = 0  # among its parent's children
    children: dict[int, Slot] = field(default_factory=dict)
    claim: Claim | None = None
    is_owner: bool = False
    state: str = ""
    activity: str = ""
    entered_state: float = 0.0
    entered_activity: float = 0.0
    job_starts: int = 0
    latched: AdText = field(default_factory=dict)
    # Worked out from the policy, so that the usual one costs a job nothing.
    starts_anything: bool = True
    watches_jobs: bool = False

    @property
    def partitionable(self) -> bool:
        return self.plan.partitionable and self.parent is None

    @property
    def short_name(self) -> str:
        return self.name.partition("@")[0]


@dataclass(slots=True, eq=False)
class Run:
    id: RunId
    job: ClassAd  # with the edits and the usage so far
    began: Now
    lease: float
    starter_deadline: float = 0.0  # the end of the lease, as the starter last heard it
    started: Started | None = None
    ended: Ended | None = None
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    usage: AdText = field(default_factory=dict)
    questions: set[int] = field(default_factory=set)  # the starter's, still unanswered
    paused_by_user: bool = False
    paused_by_policy: bool = False
    suspended: bool = False  # as the starter reports it
    kill_at: float = inf  # set once it has been asked to leave
    killed: bool = False
    held_or_removed: bool = False  # the starter knows, and so returns the job's stdout and stderr
    evicted_because: str = ""  # set where the machine, not the schedd, wants it gone
    hold: Failure | None = None
    met_full_disk: bool = False
    footprint: dict[str, int] = field(default_factory=dict)  # the Memory and Disk that it holds now
    reclaimed: bool = False  # it is being stopped because one of those ran short


@dataclass(slots=True, eq=False)
class Successor:
    """An accepted offer that waits for its victims to leave."""

    offer: Offer
    slot: Slot
    share: Share
    rank: float
    victims: set[str]
    held: list[Share]  # kept from the partitionable slot meanwhile


@dataclass(slots=True, eq=False)
class Claim:
    offer: Offer
    slot: Slot
    schedd: Schedd
    opened: Now
    rank: float
    give_up_at: float  # while it waits for the schedd; never during a run, which has its lease
    run: Run | None = None  # until it is collected
    last_run: RunId | None = None
    has_starter: bool = False
    starter_revision: int = -1  # of the slot ad that the starter has
    ending: str = ""  # why it takes no further job
    retiring: str = ""  # why its job is to leave once its retirement time is over
    preempted_by_policy: bool = False
    successor: Successor | None = None
    closed: str = ""  # why it is over; it keeps its slot until nothing of its job is left
    released: bool = False

    @property
    def name(self) -> str:
        return self.offer.claim

    @property
    def live_run(self) -> Run | None:
        run = self.run
        return run if run and not run.ended else None


@dataclass(slots=True, eq=False)
class Schedd:
    key: str
    name: str
    address: str
    claims: dict[str, Claim] = field(default_factory=dict)
    via: str = ""  # what it calls this pool, if it flocks here
    connected: bool = False
    local: bool = False
    resumed_at: float = 0.0
    confirmed_at: float = 0.0  # the stamp from which leases run
    ping_at: float = inf
    hang_up_at: float = inf
    missed_a_loss: bool = False  # a run was given up while it was away


@dataclass(slots=True, eq=False)
class Machine:
    name: str
    incarnation: str
    facts: AdText
    policy: Policy
    layout: Layout
    uid_of: UserLookup | None  # None where the startd is not root
    now: Now
    next_layout: Layout | None = None  # takes effect once there are no claims
    slots: dict[str, Slot] = field(default_factory=dict)
    claims: dict[str, Claim] = field(default_factory=dict)
    successors: dict[str, Successor] = field(default_factory=dict)
    borrowers: dict[Claim, None] = field(default_factory=dict)  # whose jobs use more than their slots have
    schedds: dict[str, Schedd] = field(default_factory=dict)
    health: Health = field(default_factory=Health)
    disk_complaint: str = ""  # why the scratch disk takes no job
    free_disk: int | None = None  # in KiB, as last advertised
    drain: Drain | None = None
    drains: int = 0
    job_starts: int = 0  # the slots' own counts start afresh with each layout
    stopping: Haste | None = None
    last_claimed: float = 0.0  # or else when the startd began
    cron: dict[str, CronOutput] = field(default_factory=dict)
    readings: Readings = field(default_factory=Readings)
    read_at: float = -inf
    job_load: float = 0.0
    job_load_at: float = -inf
    revision: int = 0  # of the attributes that all slots share
    watches_machine: bool = False
    effects: list[Effect] = field(default_factory=list)
    changed: dict[str, None] = field(default_factory=dict)  # slot names, in order
    answers: list[OfferAnswer] = field(default_factory=list)
    publish_at: float = inf
    refresh_at: float = 0.0
    review_at: float = inf  # no deadline of a claim, a link or a reading is earlier

    def wake_by(self, due: float) -> None:
        if due < self.review_at:
            self.review_at = due

    def is_due(self, due: float) -> bool:
        """Whether that time has come. If not, the core is woken when it does."""
        if due > self.now.steady:
            self.wake_by(due)
        return due <= self.now.steady

    def touch(self, slot: Slot, urgent: bool = False) -> None:
        """Have the slot advertised: at once if matching depends on it, or else along with others."""
        self.changed[slot.name] = None
        self.publish_at = min(self.publish_at, self.now.steady + (0 if urgent else COALESCE_SECONDS))

    def shift_dates(self, seconds: int) -> None:
        """The wall clock was set. A policy takes its durations from these, so they move with it."""
        self.log(f"the clock was set by {seconds:+} s")
        for slot in self.slots.values():
            slot.entered_state += seconds
            slot.entered_activity += seconds
            for name in {f"{latch}Time" for latch in self.policy.latches} & slot.latched.keys():
                slot.latched[name] = str(int(slot.latched[name]) + seconds)
            if slot.claim and (run := slot.claim.run):
                run.began = Now(run.began.wall + seconds, run.began.steady)
            self.touch(slot)

    def log(self, text: str) -> None:
        self.effects.append(Log(text))

    def tell_schedd(self, schedd: Schedd, message: Message) -> None:
        if schedd.connected:
            self.effects.append(TellSchedd(schedd.key, message))

    def tell_starter(self, claim: Claim, message: ToStarter) -> None:
        if claim.has_starter:
            self.effects.append(TellStarter(claim.name, message))

    def why_closed(self) -> str:
        """Why no slot takes a job at present, if that is so."""
        if self.stopping:
            return "the machine is shutting down"
        if self.drain:
            return f"the machine is draining: {self.drain.reason}"
        return self.disk_complaint or self.health.complaint

    def note_full_disk(self) -> None:
        """If one of the jobs that run now fails, that may be why."""
        for claim in self.claims.values():
            if run := claim.live_run:
                run.met_full_disk = True

    def why_retiring(self, claim: Claim) -> str:
        if claim.retiring:
            return claim.retiring
        if claim.successor:
            return f"the slot goes to {claim.successor.offer.submitter}"
        return self.why_closed() if self.drain or self.stopping not in (None, Haste.PEACEFUL) else ""

    def why_ending(self, claim: Claim) -> str:
        return claim.ending or self.why_retiring(claim) or self.why_closed()

    def restate(self, slot: Slot) -> None:
        """Bring the slot's state and activity in line with what is happening on it."""
        state, activity = self._state_of(slot)
        if state != slot.state:
            slot.entered_state = self.now.wall
        elif activity == slot.activity:
            return
        slot.state, slot.activity, slot.entered_activity = state, activity, self.now.wall
        self.touch(slot)

    def _state_of(self, slot: Slot) -> tuple[str, str]:
        claim = slot.claim
        if claim is None:
            if self.drain:
                return "Drained", "Retiring" if self.claims else "Idle"
            return "Owner" if slot.is_owner else "Unclaimed", "Idle"
        run = claim.live_run
        if run is None:
            return "Claimed", "Idle"
        if claim.closed or run.evicted_because:
            return "Preempting", "Killing" if claim.closed or run.killed else "Vacating"
        if run.suspended:
            return "Claimed", "Suspended"
        return "Claimed", "Retiring" if self.stopping or self.why_retiring(claim) else "Busy"
