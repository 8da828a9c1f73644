"""The exchange that submits and edits jobs: a series of calls, and then a commit.

Nothing reaches the queue before the commit, so a client that leaves has changed nothing. New jobs become one
submission. Edits are rehearsed, all of them, before the first is made.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from kuntur.cedar import digest
from kuntur.cedar.requests import selection_of
from kuntur.cedar.unsupported import unsupported_features
from kuntur.cedar.values import Reader, ad_of, from_wire, to_wire
from kuntur.cedar.visitor import Visitor, one_line
from kuntur.classad import AdText, ClassAd
from kuntur.errors import KunturError
from kuntur.jobs import umask
from kuntur.submit.clusters import MAX_JOBS_AT_ONCE
from kuntur.wire.access import Denied
from kuntur.wire.server import MAX_WRITE_BYTES

MAX_CLUSTERS = 10_000
MAX_ITEM_BYTES = 128 << 20
BYTES_A_CALL = 64  # counted on top of a call's own, for what holds it in memory
UNANSWERED, ONLY_MINE = 2, 16
CLOSE = 10028
_NOT_SERVED = {
    10004: "DestroyCluster",
    10005: "DestroyProc",
    10012: "DeleteAttribute",
    10018: "GetJobAd",
    10040: "SendJobQueueAd, for job sets",
}


class Missing(KunturError):
    pass


@dataclass(slots=True)
class _NewCluster:
    ad: AdText = field(default_factory=dict)
    jobs: list[AdText] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    digest: str = ""
    limit: int = 0


class _Edit(NamedTuple):
    changes: AdText
    ids: list[str]
    constraint: str = ""
    only_mine: bool = False


async def serve(visitor: Visitor) -> None:
    visitor.connection.stream.most_bytes = MAX_ITEM_BYTES
    transaction = Transaction(visitor)
    while await transaction.perform(await visitor.connection.receive_bytes()):
        pass


class Transaction:
    def __init__(self, visitor: Visitor) -> None:
        self._visitor, self._send = visitor, visitor.connection.send
        self._start_over()
        self._calls: dict[int, Callable[[Reader], Awaitable[None]]] = {
            10002: self._new_cluster,
            10003: self._new_job,
            10006: self._set,
            10027: self._set,
            10021: self._set_by_constraint,
            10032: self._set_by_constraint,
            10007: self._commit,
            10031: self._commit,
            10009: partial(self._get, ClassAd.get_int),
            10010: partial(self._get, ClassAd.get_str),
            10011: partial(self._get, lambda ad, name: (text := ad.text(name)) and to_wire(text)),
            10023: self._begin,
            10024: self._abort,
            10030: self._set_owner,
            10036: self._capabilities,
            10037: self._set_factory,
            10039: self._take_items,
        }

    async def perform(self, message: bytes) -> bool:
        """Whether more calls may follow."""
        arguments = Reader(message)
        if (number := arguments.integer()) == CLOSE:
            return False
        if number not in self._calls:
            raise KunturError(f"the queue call {_NOT_SERVED.get(number, number)} is not served")
        self._bytes += len(message) + BYTES_A_CALL
        if self._bytes > MAX_WRITE_BYTES:
            raise KunturError(f"a transaction is over the limit of {MAX_WRITE_BYTES >> 20} MiB")
        await self._calls[number](arguments)
        return True

    def _start_over(self) -> None:
        self._clusters: dict[int, _NewCluster] = {}
        self._edits: list[_Edit] = []
        self._problem: KunturError | None = None  # of a call that got no answer
        self._bytes = self._jobs = 0

    def _refuse(self, error: KunturError, *, with_reason: bool = False) -> None:
        self._visitor.complain(error)
        code = errno.ENOENT if isinstance(error, Missing) else errno.EACCES
        reason = [ad_of(ErrorCode=code, ErrorReason=one_line(error))] if with_reason else []
        self._send(-1, code, *reason)

    async def _capabilities(self, arguments: Reader) -> None:
        self._send(ad_of(LateMaterialize=True, LateMaterializeVersion=2, UseJobsets=False))

    async def _begin(self, arguments: Reader) -> None:
        self._send(0)

    async def _abort(self, arguments: Reader) -> None:
        self._start_over()
        self._send(0)

    async def _set_owner(self, arguments: Reader) -> None:
        caller = self._visitor.caller
        if arguments.string() in ("", caller.user, str(caller)):
            self._send(0)
        else:
            self._refuse(Denied("Kuntur does not support acting as another user"))

    async def _new_cluster(self, arguments: Reader) -> None:
        try:
            if len(self._clusters) >= MAX_CLUSTERS:
                raise KunturError(f"a transaction may have {MAX_CLUSTERS:,} clusters at most")
            number = (await self._visitor.call("new_cluster"))["cluster"]
        except KunturError as error:
            return self._refuse(error, with_reason=True)
        self._clusters[number] = _NewCluster()
        self._send(number)

    async def _new_job(self, arguments: Reader) -> None:
        if (cluster := self._clusters.get(arguments.integer())) is None:
            return self._refuse(KunturError("a job can join only a cluster of the same transaction"))
        if self._jobs >= MAX_JOBS_AT_ONCE:
            return self._refuse(KunturError(f"a transaction may have {MAX_JOBS_AT_ONCE:,} jobs at most"))
        self._jobs += 1
        self._send(len(cluster.jobs))
        cluster.jobs.append({})

    async def _take_items(self, arguments: Reader) -> None:
        cluster, _ = self._own_cluster(arguments.integer()), arguments.integer()
        cluster.rows = digest.read_rows(arguments.rest())
        self._send(digest.ITEMS_NAME, len(cluster.rows), 0)

    async def _set_factory(self, arguments: Reader) -> None:
        cluster = self._own_cluster(arguments.integer())
        cluster.limit, _, cluster.digest = arguments.integer(), arguments.string(), arguments.string()
        self._send(0)

    def _own_cluster(self, number: int) -> _NewCluster:
        if number not in self._clusters:
            raise KunturError(f"cluster {number} is not of this transaction")
        return self._clusters[number]

    async def _set(self, arguments: Reader) -> None:
        number, proc = arguments.integer(), arguments.integer()
        text, name = arguments.string(), arguments.string()
        is_answered = arguments.at_end or not arguments.byte() & UNANSWERED
        try:
            changes = {name: from_wire(name, text)}
            if (cluster := self._clusters.get(number)) is None:
                edit = _Edit(changes, [_job_id(number, proc)])
                if is_answered:
                    await self._edit(edit, rehearse=True)
                self._add_edit(edit)
            elif -1 <= proc < len(cluster.jobs):
                (cluster.ad if proc < 0 else cluster.jobs[proc]).update(changes)
            else:
                raise Missing(f"job {number}.{proc} has not been made")
        except KunturError as error:
            if is_answered:
                return self._refuse(error)
            self._problem = self._problem or error
        if is_answered:
            self._send(0)

    async def _set_by_constraint(self, arguments: Reader) -> None:
        constraint, text, name = arguments.string(), arguments.string(), arguments.string()
        only_mine = not arguments.at_end and bool(arguments.byte() & ONLY_MINE)
        try:
            edit = _Edit(
                {name: from_wire(name, text)}, [], from_wire("the constraint", constraint), only_mine
            )
            if not (count := await self._edit(edit, rehearse=True)):
                raise Missing("no job meets the constraint of an edit")
        except KunturError as error:
            return self._refuse(error)
        self._add_edit(edit)
        self._send(count)

    def _add_edit(self, edit: _Edit) -> None:
        """Clients repeat one change for each job, or send each change of one job apart."""
        last = self._edits[-1] if self._edits and self._edits[-1].ids and edit.ids else None
        if last and last.changes == edit.changes:
            last.ids.extend(edit.ids)
        elif last and last.ids == edit.ids:
            last.changes.update(edit.changes)
        else:
            self._edits.append(edit)

    async def _edit(self, edit: _Edit, *, rehearse: bool) -> int:
        selection = {"ids": edit.ids} if edit.ids else selection_of(edit.constraint)
        tally = await self._visitor.call(
            "edit", **selection, changes=edit.changes, rehearse=rehearse, itemize=rehearse and bool(edit.ids)
        )
        if rehearse and tally["denied"] and not edit.only_mine:
            raise Denied(f"{self._visitor.caller} may not edit the jobs of others")
        if "jobs" in tally:
            found = {*tally["jobs"], *(name.partition(".")[0] for name in tally["jobs"])}
            if missing := [name for name in edit.ids if name not in found]:
                raise Missing(f"job {missing[0]} is not in the queue")
        return int(tally["done"])

    async def _get(self, read: Callable[[ClassAd, str], int | str | None], arguments: Reader) -> None:
        number, proc, name = arguments.integer(), arguments.integer(), arguments.string()
        try:
            value = read(await self._job(number, proc, name), name)
        except KunturError as error:
            return self._refuse(error)
        if value is None:
            self._send(-1, errno.EINVAL)
        else:
            self._send(0, value)

    async def _job(self, number: int, proc: int, name: str) -> ClassAd:
        if (cluster := self._clusters.get(number)) and proc < len(cluster.jobs):
            return ClassAd(cluster.ad | (cluster.jobs[proc] if proc >= 0 else {}))
        job = _job_id(number, proc)
        async with aclosing(self._visitor.parts("jobs", ids=[job], projection=[name], limit=1)) as parts:
            async for part in parts:
                for key, own in part["jobs"]:
                    return ClassAd(own, ClassAd(part["shared"][key]))
        raise Missing(f"job {job} is not in the queue")

    async def _commit(self, arguments: Reader) -> None:
        try:
            warnings = await self._write()
        except KunturError as error:
            self._refuse(error, with_reason=True)
        else:
            self._send(0, *([ad_of(WarningReason="\n".join(warnings))] if warnings else []))
        self._start_over()

    async def _write(self) -> list[str]:
        if self._problem:
            raise self._problem
        config = self._visitor.server.config
        clusters: list[dict[str, Any]] = []
        mask = await self._visitor.connection.peers_umask() if self._clusters else None
        defaults = {} if mask is None else {umask.ATTRIBUTE: umask.umask_text(mask)}
        for number, cluster in self._clusters.items():
            ad, factory = defaults | cluster.ad, None
            if cluster.digest:
                ad = digest.cluster_ad(ad, number, cluster.limit)
                factory = digest.translate(
                    cluster.digest, cluster.rows, ad, self._visitor.caller.user, config
                )
            if factory or cluster.jobs:
                clusters.append({"id": number, "ad": ad, "jobs": cluster.jobs, "factory": factory})
        for edit in self._edits:
            await self._edit(edit, rehearse=True)
        warnings: list[str] = []
        if clusters:
            reply = await self._visitor.call("submit", key=os.urandom(16).hex(), clusters=clusters)
            warnings = reply["warnings"] + list(unsupported_features(clusters))
        for edit in self._edits:
            await self._edit(edit, rehearse=False)
        return warnings


def _job_id(cluster: int, proc: int) -> str:
    return str(cluster) if proc < 0 else f"{cluster}.{proc}"
