"""What users do to queued jobs: remove, hold, release, vacate, suspend, continue and edit."""

from __future__ import annotations

import os
import pwd
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from kuntur.classad import AdText, ClassAd, Expr, parse, unparse
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode, Status
from kuntur.jobs.forwarding import shapes_the_copy
from kuntur.jobs.requests import marked_as_stated
from kuntur.schedd import attributes
from kuntur.schedd.effects import Note
from kuntur.schedd.factories import Factories
from kuntur.schedd.lifecycle import Lifecycle, has_just_completed
from kuntur.schedd.model import ACTIVE, Cluster, Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.records import note_hold, note_release
from kuntur.schedd.selection import Selection, SelectionRequest
from kuntur.schedd.shadows import Shadows
from kuntur.schedd.unmade import Range
from kuntur.schedd.unmade_selection import RANGES_PER_STEP, Effect, UnmadeSelection
from kuntur.schedd.viewer import Viewer
from kuntur.submit.edits import CommandEdit
from kuntur.wire.access import Caller, Level
from kuntur.wire.messages.runs import Cause, Edit, Pause

JOBS_PER_STEP = 100
# Of unmade jobs: in one action, then in one cluster.
MAX_RECORDS_OF_UNMADE = MAX_FATES = 10_000
MAX_JUDGED_SINGLY = 10_000_000
MAX_JUDGED_ONLY_TO_COUNT = 10_000
# The actions that apply to an unmade job, with the attributes on which their effect depends.
READ_BY_ACTIONS: dict[str, tuple[str, ...]] = {
    "remove": (),
    "hold": ("JobStatus", "NumHolds", "NumHoldsByReason", "ReleaseReason"),
    "release": ("JobStatus", "HoldReason", "HoldReasonCode", "HoldReasonSubCode"),
}
DONE, ALREADY, WRONG_STATUS, DENIED = "done", "already", "wrong_status", "denied"
HELD = f"{Status.HELD:d}"
Fates = dict[str, str] | None
Steps = Generator[None, None, None]


class ActRequest(SelectionRequest, frozen=True, kw_only=True):
    action: Literal[
        "remove", "remove-force", "hold", "release", "vacate", "vacate-fast", "suspend", "continue"
    ]
    reason: str = ""
    subcode: int = 0
    itemize: bool = False


class EditCommands(Struct, frozen=True):
    values: dict[str, str]  # by submit command
    cwd: str
    knobs: dict[str, str]


class EditRequest(SelectionRequest, frozen=True, kw_only=True):
    changes: AdText
    commands: EditCommands | None = None
    evaluate: bool = False
    itemize: bool = False
    rehearse: bool = False  # check and count, but change nothing


class Rights:
    def __init__(self, config: Config) -> None:
        self._super_users = set(config.get_list("QUEUE_SUPER_USERS"))
        self._schedd_uid = os.getuid()
        self._immutable = attributes.KEPT_BY_SCHEDD | set(
            map(str.lower, config.get_list("IMMUTABLE_JOB_ATTRS"))
        )
        self._protected = set(map(str.lower, config.get_list("PROTECTED_JOB_ATTRS")))

    def is_super_user(self, caller: Caller) -> bool:
        if caller.uid is None:
            return str(caller) in self._super_users
        return caller.uid == self._schedd_uid or not self._super_users.isdisjoint({caller.user, str(caller)})

    def is_out_of_reach(self, caller: Caller, ad: ClassAd) -> bool:
        """Who could edit a job of root's could run anything as root, and the central manager signs tokens."""
        return caller.uid is None and self._schedd_uid == 0 and _is_root(ad.get_str("Owner", ""))

    def may_change(self, caller: Caller, ad: ClassAd) -> bool:
        if self.is_out_of_reach(caller, ad):
            return False
        is_owner = ad.get_str("User") == str(caller) or (
            caller.uid is not None and ad.get_str("Owner") == caller.user
        )
        return is_owner or self.is_super_user(caller)

    def viewer(self, caller: Caller) -> Viewer:
        """Tokens for READ alone are lent to others, as by a flocking schedd, so they show nothing private."""
        scopes = caller.grant.scopes if caller.grant else None
        may_write = scopes is None or Level.WRITE in scopes
        return Viewer(lambda ad: may_write and self.may_change(caller, ad))

    def check_editable(self, name: str, *, by_super_user: bool) -> None:
        if name.lower() in self._immutable:
            raise KunturError(
                f"{name} cannot be edited", remedy="Submit the job again with the value that you want."
            )
        if name.lower() in self._protected and not by_super_user:
            raise KunturError(f"only a queue super user may edit {name}", remedy="See PROTECTED_JOB_ATTRS.")


@dataclass(slots=True)
class _Action:
    selection: Selection
    may_change: Callable[[Cluster], bool]
    on_job: Callable[[Job], str]
    on_stand_in: Callable[[Job], str]  # for unmade jobs: it changes only the ad
    reads: Collection[str] | None  # the attributes on which that depends; None is any
    reaches_unmade: bool = True  # or else it only counts them
    remove_unmade: Callable[[Cluster, Range], None] | None = None
    tally: Counter[str] = field(default_factory=Counter)
    fates: Fates = None
    records: int = 0  # of unmade jobs that it has removed

    def count(self, cluster: Cluster, part: Range, outcome: str) -> None:
        self.tally[outcome] += part.size
        if self.fates is not None:
            is_listed = part.size <= max(1, MAX_FATES - len(self.fates))
            procs = range(part.start, part.stop) if is_listed else [-1]
            self.fates |= {f"{cluster.id}.{proc}": outcome for proc in procs}


class Actions:
    """Both `act` and `edit` yield often, and count in `tally` how the jobs fared, made or not.

    If `fates` is given, it gets each job's outcome, by id; that of a large range is under ProcId -1.
    """

    def __init__(
        self, queue: Queue, lifecycle: Lifecycle, shadows: Shadows, factories: Factories, rights: Rights
    ) -> None:
        self.rights = rights
        self._queue, self._lifecycle, self._shadows, self._factories = queue, lifecycle, shadows, factories

    def act(
        self,
        request: ActRequest,
        caller: Caller,
        clock: Callable[[], Now],
        tally: Counter[str],
        fates: Fates = None,
    ) -> Steps:
        reason, began = f"{request.reason or 'on request'} (by user {caller.user})", clock()
        action = _Action(
            Selection(request, self.rights.viewer(caller)),
            lambda cluster: self.rights.may_change(caller, cluster.ad),
            lambda job: self._act(job, request, reason, clock()),
            lambda job: _act_on_stand_in(job, request, reason, began),  # one time, so that ranges stay whole
            READ_BY_ACTIONS.get(request.action, ()),
            reaches_unmade=request.action in READ_BY_ACTIONS,
            tally=tally,
            fates=fates,
        )
        if request.action == "remove":
            action.remove_unmade = lambda cluster, part: self._factories.remove(
                cluster, part, reason, clock()
            )
        return self._each(action)

    def edit(
        self,
        request: EditRequest,
        caller: Caller,
        clock: Callable[[], Now],
        tally: Counter[str],
        fates: Fates = None,
    ) -> Steps:
        given = request.commands
        commands = CommandEdit(given.values, given.cwd, given.knobs) if given else None
        named = dict.fromkeys(commands.attributes if commands else (), "0") | request.changes
        attributes.check(named)
        for name in named:
            self.rights.check_editable(name, by_super_user=self.rights.is_super_user(caller))

        def changes_for(ad: ClassAd) -> AdText:
            changes = request.changes
            if request.evaluate:
                changes = {name: unparse(parse(text).evaluate(ad)) for name, text in changes.items()}
            changes = marked_as_stated(changes)
            return commands.changes_for(ad) | changes if commands else changes

        def on_job(job: Job) -> str:
            changes = changes_for(job.ad)  # in a rehearsal too, to find a job that cannot take a command
            _refuse_if_sent(job, changes)
            if not request.rehearse:
                self.apply_edit(job, changes, clock())
            return DONE

        def on_stand_in(job: Job) -> str:
            changes = changes_for(job.ad)
            if not request.rehearse:
                job.ad.update(changes)
            return DONE

        def may_change(cluster: Cluster) -> bool:
            return self.rights.may_change(caller, cluster.ad)

        reads = _read_by([*map(parse, request.changes.values())]) if request.evaluate else ()
        if commands and reads is not None:
            reads = [*reads, *map(str.lower, commands.reads)]
        selection = Selection(request, self.rights.viewer(caller))
        return self._each(
            _Action(selection, may_change, on_job, on_stand_in, reads, tally=tally, fates=fates)
        )

    def apply_edit(self, job: Job, changes: AdText, now: Now) -> None:
        if job.run:
            self._shadows.tell(job, Edit(job.run.claim, job.run_id, changes))
        self._lifecycle.edit(job, changes, now)

    def remove_followers(self, now: Now) -> None:
        while found := self._lifecycle.take_leader():
            try:
                self._remove_followers(*found, now)
            except KunturError as error:
                self._queue.effects.append(
                    Note(f"({found[0]}) OtherJobRemoveRequirements is faulty: {error.cause}")
                )

    def _remove_followers(self, leader: Job, condition: str, now: Now) -> None:
        """As a workflow's nodes follow the workflow's own job. They go in one commit."""
        request = ActRequest(
            action="remove", owners=[leader.cluster.owner], constraint=parse(condition, old=True).text
        )
        reason = f"job {leader} was removed, and its OtherJobRemoveRequirements is {condition}"
        action = _Action(
            Selection(request, Viewer(lambda ad: ad.text("User") == leader.ad.text("User"))),
            lambda cluster: cluster.owner == leader.cluster.owner,
            lambda job: self._act(job, request, reason, now),
            lambda job: DONE,
            (),
            remove_unmade=lambda cluster, part: self._factories.remove(cluster, part, reason, now),
        )
        for _ in self._each(action):
            pass

    def _each(self, action: _Action) -> Steps:
        clusters = action.selection.clusters(self._queue)
        # First, so that a refusal changes nothing.
        unmade = {cluster: self._select_unmade(action, cluster) for cluster in clusters if cluster.unmade}
        for cluster in clusters:
            allowed, cursors = action.may_change(cluster), cluster.unmade.cursors if cluster.unmade else {}
            cursors[token := object()] = 0
            try:
                for jobs in action.selection.walk(cluster, JOBS_PER_STEP):
                    outcomes = [action.on_job(job) if allowed else DENIED for job in jobs]
                    action.tally.update(outcomes)
                    if action.fates is not None:
                        action.fates.update(zip(map(str, jobs), outcomes, strict=True))
                    yield
                for groups, reached in chosen.walk() if (chosen := unmade.get(cluster)) else ():
                    if allowed and action.remove_unmade:
                        yield from _remove_unmade(action, cluster, [part for part, _ in groups])
                    else:
                        self._change_unmade(action, cluster, groups)
                    cursors[token] = reached
                    self._queue.wake_factory(cluster)
                    yield
            finally:
                del cursors[token]
                self._queue.wake_factory(cluster)

    def _select_unmade(self, action: _Action, cluster: Cluster) -> UnmadeSelection | None:
        allowed = action.may_change(cluster)
        act, reads = (action.on_stand_in, action.reads) if allowed else (lambda _: DENIED, ())
        chosen = UnmadeSelection(self._factories, cluster, action.selection, act, reads)
        if not (allowed and action.reaches_unmade):
            return None if chosen.judges_singly_more_than(MAX_JUDGED_ONLY_TO_COUNT) else chosen
        if chosen.judges_singly_more_than(MAX_JUDGED_SINGLY):
            raise KunturError(
                f"over {MAX_JUDGED_SINGLY:,} jobs of cluster {cluster.id} are not materialized, "
                "and each would have to be looked at by itself",
                remedy=f"Nothing was changed. Name its jobs by id, remove it whole (condor_rm {cluster.id}), "
                f"or leave it out with the constraint ClusterId != {cluster.id}.",
            )
        return chosen

    def _change_unmade(self, action: _Action, cluster: Cluster, chosen: list[tuple[Range, Effect]]) -> None:
        changed = []
        for part, (outcome, changes) in chosen:
            action.count(cluster, part, outcome)
            if changes != part.changes:
                is_held = changes["JobStatus"] == HELD if "JobStatus" in changes else part.is_held
                changed.append(Range(part.start, part.stop, is_held, changes))
        if changed:
            self._queue.change_unmade(cluster, changed)

    def _act(self, job: Job, request: ActRequest, reason: str, now: Now) -> str:
        action, status, lifecycle = request.action, job.status, self._lifecycle
        if (action, status) in _ALREADY:
            return ALREADY
        if action == "vacate-fast" and job.run and job.run.stop:  # a held or removed job's grace ends too
            lifecycle.stop_run(job, job.run.stop, now, fast=True)
            return DONE
        if status not in _APPLIES_TO[action] or has_just_completed(job, now):
            return WRONG_STATUS
        if action == "remove":
            lifecycle.remove(job, reason, now)
        elif action == "remove-force":
            if job.run and job.run.delegate:
                lifecycle.disown(job, now)
            self._shadows.abandon(job, "it was removed by force", now)
            if job.queued:
                lifecycle.leave(job)
        elif action == "hold":
            lifecycle.hold(job, reason, HoldCode.USER_REQUEST, request.subcode, now)
        elif action == "release":
            if job.ad.get_int("HoldReasonCode") == HoldCode.SPOOLING_INPUT:
                return WRONG_STATUS
            lifecycle.release(job, reason, now)
        elif action.startswith("vacate"):
            lifecycle.stop_run(job, Cause.VACATE, now, fast=action == "vacate-fast")
        elif job.run and self._shadows.link_of(job) is not None:
            self._shadows.tell(job, Pause(job.run.claim, job.run_id, action == "suspend"))
        else:
            return WRONG_STATUS
        return DONE


def _refuse_if_sent(job: Job, changes: AdText) -> None:
    """Its waiting copy would run as it was sent."""
    is_waiting_elsewhere = job.run and job.run.delegate and not job.run.stop and job.status == Status.IDLE
    if is_waiting_elsewhere and (name := next(filter(shapes_the_copy, changes), None)):
        raise KunturError(
            f"job {job} already waits at another site, whose copy of it would keep the old {name}",
            remedy=f"Take it back first: condor_hold {job}. Then edit it, and run: condor_release {job}",
        )


def _act_on_stand_in(job: Job, request: ActRequest, reason: str, now: Now) -> str:
    if (request.action, job.status) in _ALREADY:
        return ALREADY
    if job.status not in _APPLIES_TO[request.action]:
        return WRONG_STATUS
    if request.action == "hold":
        note_hold(job, reason, HoldCode.USER_REQUEST, request.subcode)
        job.enter(Status.HELD, now.wall)
    elif request.action == "release":
        note_release(job, reason)
        job.enter(Status.IDLE, now.wall)
    return DONE


def _remove_unmade(action: _Action, cluster: Cluster, chosen: list[Range]) -> Iterator[None]:
    """Each job has a record of its own while those last. After that, consecutive jobs share one."""
    assert action.remove_unmade is not None
    for span in _consecutive(chosen):
        # Another action may change the ranges at each yield.
        while cluster.unmade and (left := cluster.unmade.within(span.start, span.stop, RANGES_PER_STEP)):
            part = _consecutive(left)[0]
            if action.records < MAX_RECORDS_OF_UNMADE:
                part, action.records = part.part(0, part.start + 1), action.records + 1
            action.remove_unmade(cluster, part)
            action.count(cluster, part, DONE)
            yield


def _consecutive(ranges: list[Range]) -> list[Range]:
    """Each has the changes of its first job."""
    spans: list[Range] = []
    for each in ranges:
        if spans and spans[-1].stop == each.start:
            spans[-1] = spans[-1]._replace(stop=each.stop)
        else:
            spans.append(each)
    return spans


def _read_by(expressions: list[Expr]) -> list[str] | None:
    if any(each.volatile for each in expressions):
        return None
    return [name for each in expressions for _, name in each.references]


@lru_cache(maxsize=4096)
def _is_root(account: str) -> bool:
    try:
        return pwd.getpwnam(account).pw_uid == 0
    except (KeyError, ValueError):
        return False


_APPLIES_TO: dict[str, set[int]] = {
    "remove": set(Status),
    "remove-force": {Status.REMOVED},
    "hold": {Status.IDLE, *ACTIVE},
    "release": {Status.HELD},
    "vacate": set(ACTIVE),
    "vacate-fast": set(ACTIVE),
    "suspend": {Status.RUNNING},
    "continue": {Status.SUSPENDED},
}
_ALREADY: set[tuple[str, int]] = {
    ("remove", Status.REMOVED),
    ("hold", Status.HELD),
    ("suspend", Status.SUSPENDED),
    ("continue", Status.RUNNING),
}
