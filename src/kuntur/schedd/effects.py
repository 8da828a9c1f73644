"""What the schedd's core asks of its shell: changes to make durable, and effects to perform."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kuntur.classad import AdText
from kuntur.schedd.model import Run
from kuntur.schedd.outcomes import Outcomes
from kuntur.schedd.unmade import Range
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.grid import GridOrder

LOCAL_LINK = 0  # stands for the schedd's own starters


class LogFile(NamedTuple):
    owner: str
    path: str


class EventRow(NamedTuple):
    log: LogFile
    cluster: int
    proc: int
    text: str


class JobRow(NamedTuple):
    cluster: int
    proc: int
    ad: AdText  # what differs from the cluster's
    run: Run | None = None


class ClusterRow(NamedTuple):
    id: int
    owner: str
    ad: AdText
    size: int
    digest: dict[str, Any] | None
    unmade: list[Range] | None


class OutcomeRow(NamedTuple):
    cluster: int
    owner: str
    size: int
    outcomes: Outcomes


class Logged(NamedTuple):
    """The oldest events of a log are in its file, which now ends at `offset`, or have been given up."""

    log: LogFile
    events: int
    offset: int


class ToStartd(NamedTuple):
    link: int  # the message is dropped if this link has closed, since a new one starts afresh
    message: Message


class HangUp(NamedTuple):
    link: int


class ToCollector(NamedTuple):
    message: Message
    pool: str = ""  # one of FLOCK_TO, or else the schedd's own


class ToGridManager(NamedTuple):
    """Answer an order with `Grid.on_report`, whatever happens. None lets the process go."""

    owner: str
    resource: str
    order: GridOrder | None


class Append(NamedTuple):
    """Answer with `on_appended` or `on_append_failed`."""

    log: LogFile
    texts: list[str]
    check_from: int | None  # some may be in the file already, at or after this offset
    umask: int | None = None  # for a new file


class ForgetFiles(NamedTuple):
    cluster: int
    proc: int


class Note(NamedTuple):
    """A line for the schedd's own log, or for the shadows'."""

    text: str
    about_run: bool = False


Effect = ToStartd | HangUp | ToCollector | ToGridManager | Append | ForgetFiles | Note


@dataclass(slots=True)
class Changes:
    """One transaction."""

    key: str = ""  # of the submission that `clusters` come from
    clusters: list[ClusterRow] = field(default_factory=list)
    jobs: list[JobRow] = field(default_factory=list)
    finished: list[tuple[str, JobRow]] = field(default_factory=list)  # with the owner; to the history
    # By cluster and by the range's stop. None is a range that is gone.
    unmade: dict[int, dict[int, Range | None]] = field(default_factory=dict)
    outcomes: list[OutcomeRow] = field(default_factory=list)
    emptied: list[int] = field(default_factory=list)  # clusters that have left the queue
    events: list[EventRow] = field(default_factory=list)
    logged: list[Logged] = field(default_factory=list)
    then: list[Effect] = field(default_factory=list)  # not stored: what must wait for this commit


@dataclass(slots=True)
class Saved:
    """All that a starting schedd reads back."""

    last_cluster: int = 0
    clusters: list[ClusterRow] = field(default_factory=list)
    jobs: list[JobRow] = field(default_factory=list)  # in order of id
    outcomes: dict[int, Outcomes] = field(default_factory=dict)  # of the clusters in the queue
    events: list[EventRow] = field(default_factory=list)
    offsets: dict[LogFile, int] = field(default_factory=dict)
