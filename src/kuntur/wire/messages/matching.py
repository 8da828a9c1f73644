"""Between the collector and the negotiator.

A new link starts with a snapshot of the pool. It comes in parts, each asked for, so that a large
pool never fills the link's buffer. Changes to what was already sent travel in between.
"""

from __future__ import annotations

from kuntur.wire.messages.base import AdText, Message
from kuntur.wire.messages.pool import Advertise, Demand, Hello, OfferAnswer, OrderReply, Overflow, Significant


class Slots(Message, frozen=True):
    startd: str
    ads: list[AdText] = []
    gone: list[str] = []
    answers: list[OfferAnswer] = []


class StartdGone(Message, frozen=True):
    startd: str


class ScheddDemand(Message, frozen=True):
    schedd: str
    demand: Demand


class ScheddGone(Message, frozen=True):
    schedd: str


class SnapshotPaused(Message, frozen=True):
    """The negotiator answers with ContinueSnapshot."""


class SnapshotEnded(Message, frozen=True):
    collector_age: float  # in seconds; a young collector has not yet heard from every daemon


class ContinueSnapshot(Message, frozen=True):
    pass


class Match(Message, frozen=True):
    """The collector makes an Offer of it, or refuses it in the startd's name."""

    claim: str
    startd: str
    slot: str
    schedd: str
    submitter: str
    class_id: int
    preempts: list[str] = []
    accounting: AdText = {}
    next_job: str = ""  # of its class, as far as the negotiator knows; the schedd chooses


class EndClaimAt(Message, frozen=True):
    startd: str
    claim: str
    reason: str


ToNegotiator = Slots | StartdGone | ScheddDemand | ScheddGone | SnapshotPaused | SnapshotEnded
FromNegotiator = (
    Hello | Advertise | OrderReply | Significant | ContinueSnapshot | Match | EndClaimAt | Overflow
)
