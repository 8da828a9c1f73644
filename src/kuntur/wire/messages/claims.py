"""Between a startd and a schedd, on a link that the startd dials and redials while it holds claims.

Each link opens with Resume, and the startd then sends the Elapsed, Started, Paused and Ended of every
run that is not yet Collected. The schedd follows ClaimOpened and Collected with Activate or Release.

A lease runs from the stamp of the last answered Resume or Ping on the startd's side, and from the
arrival of that message on the schedd's, so the startd's side ends first.
"""

from __future__ import annotations

from kuntur.wire.messages.base import AdText, Message
from kuntur.wire.messages.runs import (
    Activate,
    Answer,
    Edit,
    Elapsed,
    Ended,
    Pause,
    Paused,
    Progress,
    Question,
    RunId,
    Started,
    Stop,
)

PING_SECONDS = 3.0


class ClaimOpened(Message, frozen=True):
    claim: str
    secret: bytes
    submitter: str
    class_id: int
    slot: AdText
    run: RunId | None = None  # in a Resume: the run that is under way, or ended and not yet Collected


class Resume(Message, frozen=True):
    """All that this startd holds for this schedd. A run that is not listed is not running there."""

    startd: str
    incarnation: str
    stamp: float
    claims: list[ClaimOpened]
    via: str = ""  # the pool that the schedd flocked to, as its offers name it


class Ping(Message, frozen=True):
    stamp: float


class Pong(Message, frozen=True):
    stamp: float


class Collected(Message, frozen=True):
    """The run's end is on disk, or is of no interest. The startd may forget it."""

    claim: str
    run: RunId


class Release(Message, frozen=True):
    """The schedd is done with the claim. Anything that still runs on it is killed, with no report."""

    claim: str


class ClaimClosed(Message, frozen=True):
    """The startd has ended the claim. Nothing runs on it, and a later Activate is ignored."""

    claim: str
    reason: str


Report = Elapsed | Started | Progress | Paused | Ended | Question | Answer
ToSchedd = Resume | Ping | ClaimOpened | ClaimClosed | Report
ToStartd = Pong | Activate | Stop | Pause | Edit | Collected | Release | Question | Answer
