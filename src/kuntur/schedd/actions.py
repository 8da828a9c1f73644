"""What users do to queued jobs: remove, hold, release, vacate, suspend, continue and edit."""

from __future__ import annotations

import os
import pwd
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal

from kuntur.classad import AdText, ClassAd, is_true, parse, unparse
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.jobs.codes import HoldCode, Status
from kuntur.schedd import attributes
from kuntur.schedd.effects import Note
from kuntur.schedd.factories import Factories
from kuntur.schedd.lifecycle import Lifecycle, has_just_completed
from kuntur.schedd.model import ACTIVE, Cluster, Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.selection import Selection, SelectionRequest
from kuntur.schedd.shadows import Shadows
from kuntur.wire.access import Caller
from kuntur.wire.messages.runs import Cause, Edit, Pause

JOBS_PER_STEP = 100
DONE, ALREADY, WRONG_STATUS, DENIED = "done", "already", "wrong_status", "denied"
Fates = dict[str, str] | None


class ActRequest(SelectionRequest, frozen=True, kw_only=True):
    action: Literal[
        "remove", "remove-force", "hold", "release", "vacate", "vacate-fast", "suspend", "continue"
    ]
    reason: str = ""
    subcode: int = 0
    itemize: bool = False


class EditRequest(SelectionRequest, frozen=True, kw_only=True):
    changes: AdText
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

    def check_editable(self, name: str, *, by_super_user: bool) -> None:
        if name.lower() in self._immutable:
            raise KunturError(
                f"{name} cannot be edited", remedy="Submit the job again with the value that you want."
            )
        if name.lower() in self._protected and not by_super_user:
            raise KunturError(f"only a queue super user may edit {name}", remedy="See PROTECTED_JOB_ATTRS.")


class Actions:
    """Both `act` and `edit` yield often, and count in `tally` how the jobs fared.

    If `fates` is given, it gets each job's outcome, by id.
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
    ) -> Iterator[None]:
        reason = f"{request.reason or 'on request'} (by user {caller.user})"

        def on_unborn(cluster: Cluster) -> bool:
            if request.action == "remove":
                self._factories.cancel(cluster)
            elif request.action in ("hold", "release"):
                self._factories.amend(cluster, paused=request.action == "hold")
            return request.action in ("remove", "hold", "release")

        return self._each(
            request, caller, tally, fates, lambda job: self._act(job, request, reason, clock()), on_unborn
        )

    def edit(
        self,
        request: EditRequest,
        caller: Caller,
        clock: Callable[[], Now],
        tally: Counter[str],
        fates: Fates = None,
    ) -> Iterator[None]:
        attributes.check(request.changes)
        for name in request.changes:
            self.rights.check_editable(name, by_super_user=self.rights.is_super_user(caller))

        def changes_for(ad: ClassAd) -> AdText:
            if not request.evaluate:
                return request.changes
            return {name: unparse(parse(text).evaluate(ad)) for name, text in request.changes.items()}

        def on_job(job: Job) -> str:
            self.apply_edit(job, changes_for(job.ad), clock())
            return DONE

        def on_unborn(cluster: Cluster) -> bool:
            self._factories.amend(cluster, edits=changes_for(cluster.as_a_whole().ad))
            return True

        if request.rehearse:
            return self._each(request, caller, tally, fates, lambda _: DONE, lambda _: True)
        return self._each(request, caller, tally, fates, on_job, on_unborn)

    def apply_edit(self, job: Job, changes: AdText, now: Now) -> None:
        if job.run:
            self._shadows.tell(job, Edit(job.run.claim, job.run_id, changes))
        self._lifecycle.edit(job, changes, now)

    def remove_followers(self, now: Now) -> None:
        while self._lifecycle._leaders:
            self._remove_followers(*self._lifecycle._leaders.pop(), now)

    def _remove_followers(self, leader: Job, condition: str, now: Now) -> None:
        """As a workflow's nodes follow the workflow's own job."""
        try:
            follows = parse(condition, old=True)
        except KunturError as error:
            self._queue.effects.append(
                Note(f"({leader}) OtherJobRemoveRequirements is faulty: {error.cause}")
            )
            return
        reason = f"job {leader} was removed, and its OtherJobRemoveRequirements is {condition}"
        for cluster in [one for one in self._queue.clusters.values() if one.owner == leader.cluster.owner]:
            if cluster.unborn and is_true(follows.evaluate(cluster.ad)):
                cluster.cancel_unborn()
                self._queue.touch_unborn(cluster)
            for job in list(cluster.jobs.values()):
                is_over = job.status == Status.REMOVED or has_just_completed(job, now)
                if not is_over and is_true(follows.evaluate(job.ad)):
                    self._lifecycle.remove(job, reason, now)

    def _each(
        self,
        request: SelectionRequest,
        caller: Caller,
        tally: Counter[str],
        fates: Fates,
        on_job: Callable[[Job], str],
        on_unborn: Callable[[Cluster], bool],
    ) -> Iterator[None]:
        selection = Selection(request)
        for cluster in selection.clusters(self._queue):
            allowed = self.rights.may_change(caller, cluster.ad)
            takes_unborn = (
                allowed
                and selection.covers(cluster.id, cluster.owner)
                and self._factories.selects_unborn(cluster, selection.constraint)
            )
            if takes_unborn and on_unborn(cluster) and not cluster.jobs:
                tally[DONE] += 1
                if fates is not None:
                    fates[f"{cluster.id}.-1"] = DONE
            for jobs in selection.walk(cluster, JOBS_PER_STEP):
                outcomes = [on_job(job) if allowed else DENIED for job in jobs]
                tally.update(outcomes)
                if fates is not None:
                    fates.update(zip(map(str, jobs), outcomes, strict=True))
                yield

    def _act(self, job: Job, request: ActRequest, reason: str, now: Now) -> str:
        action, status, lifecycle = request.action, job.status, self._lifecycle
        if (action, status) in _ALREADY:
            return ALREADY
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
