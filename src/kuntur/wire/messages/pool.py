"""Between a daemon and its collector.

All that a daemon has said belongs to its link. When the link closes the collector forgets it, and
on a new link the daemon says Hello and then all of it again.
"""

from __future__ import annotations

from kuntur.wire.access import Caller
from kuntur.wire.messages.base import AdText, Message, Record


class Hello(Message, frozen=True):
    subsystem: str
    name: str
    incarnation: str  # new with every start of the daemon
    address: str = ""  # a schedd's, as are the next two
    fingerprint: str = ""
    match_key: bytes = b""  # claim secrets are made from it
    via: str = ""  # what a flocking schedd calls this pool


class OfferAnswer(Record, frozen=True):
    claim: str
    refusal: str = ""


class Advertise(Message, frozen=True):
    """Ads replace those of the same MyType and Name."""

    ads: list[AdText] = []
    gone: list[tuple[str, str]] = []  # (MyType, Name)
    answers: list[OfferAnswer] = []  # a startd's; the ads sent so far show the effect of these offers


class Order(Message, frozen=True):
    """An operation that the collector relays for a caller. Both are in JSON, as they are over HTTP."""

    number: int
    operation: str
    arguments: bytes
    caller: Caller


class OrderReply(Message, frozen=True):
    number: int
    status: int
    body: bytes


# Schedds


class Significant(Message, frozen=True):
    """The job attributes, in lower case, that slots and the negotiator's policy read."""

    version: int
    names: list[str]
    groups: list[str] = []  # GROUP_NAMES


class ClassDemand(Record, frozen=True):
    """The idle jobs of one submitter that look alike to matching."""

    class_id: int
    idle: int  # 0 withdraws the class
    submitter: str = ""  # "user@domain" or "group.user@domain"
    order: tuple[int, int, int] = (0, 0, 0)  # (-JobPrio, ClusterId, ProcId) of its next job; least goes first
    ad: AdText | None = None  # sent when the class appears, or comes back


class Demand(Message, frozen=True):
    classes: list[ClassDemand] = []
    settled: list[str] = []  # claims that reached the schedd, and that these counts allow for
    snapshot: bool = False  # forget all earlier classes
    significant_version: int = 0  # the Significant that these classes were formed under
    flocks: bool = False  # the schedd wants an Overflow
    local_use: dict[str, float] | None = (
        None  # cores in use on the access point, by submitter; None: as before
    )


class TooLarge(Record, frozen=True):
    """A class's raised request is for more than any machine has that would otherwise suit it."""

    resource: str
    largest: int


class Overflow(Message, frozen=True):
    """The negotiator's answer: how many jobs of each class it cannot place now. It replaces the last."""

    schedd: str
    counts: dict[int, int] = {}
    too_large: dict[int, TooLarge] = {}  # only for a schedd that does not flock


class WatchStartd(Message, frozen=True):
    """Ask for a startd's Incarnation: now if it is known, and whenever that startd says Hello."""

    startd: str


class Incarnation(Message, frozen=True):
    startd: str
    incarnation: str


class Barred(Message, frozen=True):
    """The ids of revoked and expired tokens. A claim that was got with one takes no further job."""

    tokens: frozenset[str]


class Blame(Message, frozen=True):
    """A job failed on that machine, and it or its like succeeded on another. The collector passes it on."""

    startd: str
    job: str
    reason: str
    seconds_ago: int = 0  # of the failure


# Startds


class Offer(Message, frozen=True):
    """A match. The startd may refuse it, and answers in an Advertise either way."""

    claim: str
    secret: bytes
    slot: str
    schedd: str
    address: str
    fingerprint: str
    submitter: str
    class_id: int
    job: AdText  # the class's ad
    preempts: list[str] = []  # claims that are to end first, and whose room this one then takes
    accounting: AdText = {}  # attributes that the claimed slot's ad must carry, for the negotiator to read
    via: str = ""  # from the schedd's Hello, and for the Resume
    guest: str = ""  # the account for the jobs of a schedd that may not choose one


class EndClaim(Message, frozen=True):
    """Take no further job on this claim. The one that runs is left to finish."""

    claim: str
    reason: str
