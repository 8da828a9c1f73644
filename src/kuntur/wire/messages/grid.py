"""Between a schedd and its grid managers, which answer one order at a time, or its router."""

from __future__ import annotations

from typing import Literal

from kuntur.jobs.codes import Status
from kuntur.wire.messages.base import AdText, Message, Record, Request


class GridJob(Record, frozen=True):
    key: str  # names this attempt of this job everywhere: up to 40 letters, digits and hyphens
    ad: AdText = {}  # whole in `submit` and `collect`, and to `cancel` a held or removed job
    remote_id: str = ""  # what `submit` gave; empty if its answer was never recorded
    # For a spooled job: its folder, relative to the current one. The inputs are all that is in input/,
    # and the outputs go to output/ under the names that they have in a scratch folder.
    spool: str = ""


class Sighting(Record, frozen=True):
    """A job as the resource has it. REMOVED stands for any job that is gone without a result."""

    status: Status
    attributes: AdText = {}  # of usage; with COMPLETED also ExitBySignal, and ExitCode or ExitSignal
    reason: str = ""  # with HELD and REMOVED; with IDLE, why it waits, if that is known
    hold_code: int = 0
    hold_subcode: int = 0


class GridOrder(Message, frozen=True):
    action: Literal["submit", "poll", "collect", "cancel"]
    jobs: list[GridJob] = []  # one, except in a poll


class GridReport(Message, frozen=True):
    remote_id: str = ""
    sightings: dict[str, Sighting] = {}
    is_gone: bool = False  # after a cancel
    unavailable: str = ""  # why the resource cannot be used at present
    obstacle: str = ""  # why this one job cannot be collected or cancelled at present
    refusal: Sighting | None = None  # the job's own fault, for which it is held


class RouteJob(Record, frozen=True):
    job: str
    route: str
    router: str
    ad: AdText  # of the copy


class RouteRequest(Request, frozen=True):
    """Answered with {"refused": {job: why}}, once the others are on disk."""

    jobs: list[RouteJob]
