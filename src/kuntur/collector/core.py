"""What the collector decides. Links are numbers here; all that a daemon said goes when its link does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from kuntur.classad import ClassAd
from kuntur.collector.peers import KINDS, MAX_ADS, MAX_NAME_LENGTH, Guest, Peer, Role
from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.wire.access import Caller
from kuntur.wire.claim_secrets import claim_secret
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.matching import (
    ContinueSnapshot,
    EndClaimAt,
    Match,
    ScheddDemand,
    ScheddGone,
    Slots,
    SnapshotEnded,
    SnapshotPaused,
    StartdGone,
)
from kuntur.wire.messages.pool import (
    Advertise,
    Barred,
    Blame,
    Demand,
    EndClaim,
    Hello,
    Incarnation,
    Offer,
    OfferAnswer,
    Order,
    OrderReply,
    Overflow,
    Significant,
    WatchStartd,
)

SNAPSHOT_PART_ADS = 2000
MAX_OPEN_ORDERS = 1000  # for one daemon


@dataclass(frozen=True, slots=True)
class Send:
    link: int
    message: Message


@dataclass(frozen=True, slots=True)
class HangUp:
    link: int


@dataclass(frozen=True, slots=True)
class OrderEnded:
    number: int
    reply: OrderReply | None  # None if the daemon left first


@dataclass(frozen=True, slots=True)
class Log:
    text: str
    warning: bool = False


Effect = Send | HangUp | OrderEnded | Log


class _Stranger(NamedTuple):
    role: Role
    origin: str
    tokens: tuple[str, ...]
    guest: Guest | None


class CollectorCore:
    def __init__(self, now: Now) -> None:
        self._started = now.steady
        self._strangers: dict[int, _Stranger] = {}
        self._peers: dict[int, Peer] = {}
        self._named: dict[Role, dict[str, Peer]] = {role: {} for role in Role}
        self._negotiator: Peer | None = None
        self._unsent: dict[Peer, None] = {}  # those that the negotiator's snapshot has yet to reach
        self._significant: Significant | None = None
        self._barred = Barred(frozenset())
        self._last_order = 0
        self._effects: list[Effect] = []

    def take_effects(self) -> list[Effect]:
        effects, self._effects = self._effects, []
        return effects

    def ads(self, kind: str = "") -> Iterator[tuple[str, ClassAd]]:
        """Names and ads of one MyType, in any case, or of all. The pool may change between two steps."""
        for role, kinds in KINDS.items():
            wanted = [known for known in kinds if kind.lower() in ("", known.lower())]
            for peer in list(self._named[role].values()) if wanted else ():
                yield from [(name, ad) for (its_kind, name), ad in peer.ads.items() if its_kind in wanted]

    def freshen_masters(self, now: Now) -> None:
        """A master advertises once, and its uptime is read off LastHeardFrom. Its link shows it is alive."""
        wall = str(int(now.wall))
        for master in self._named[Role.MASTER].values():
            for ad in master.ads.values():
                ad.set_text("LastHeardFrom", wall)

    def slot_count(self) -> int:
        return sum(len(startd.ads) for startd in self._named[Role.STARTD].values())

    def on_connect(
        self, link: int, role: Role, origin: str, tokens: tuple[str, ...] = (), guest: Guest | None = None
    ) -> None:
        self._strangers[link] = _Stranger(role, origin, tokens, guest)

    def on_barred(self, tokens: frozenset[str]) -> None:
        if not tokens <= self._barred.tokens:
            self._barred = Barred(self._barred.tokens | tokens)
            for schedd in self._named[Role.SCHEDD].values():
                self._send(schedd, self._barred)

    def on_close(self, link: int, now: Now) -> None:
        self._strangers.pop(link, None)
        if peer := self._peers.get(link):
            self._effects.append(Log(f"{peer} left"))
            self._forget(peer)
            self._choose_negotiator(now)

    def on_message(self, link: int, message: Message, now: Now) -> None:
        if peer := self._peers.get(link):
            try:
                self._dispatch(peer, message, now)
            except KunturError as error:
                self._effects += [Log(f"dropping {peer}: {error}", warning=True), HangUp(link)]
                self._forget(peer)
        elif stranger := self._strangers.pop(link, None):
            self._greet(link, stranger, message)
        self._choose_negotiator(now)

    def on_order(self, subsystem: str, name: str, operation: str, arguments: bytes, caller: Caller) -> int:
        """Pass an operation on, and return the number that its OrderEnded will carry."""
        peer = self._addressee(subsystem, name)
        if len(peer.orders) >= MAX_OPEN_ORDERS:
            raise KunturError(f"{peer} has {MAX_OPEN_ORDERS} orders waiting", remedy="Try again later.")
        self._last_order += 1
        peer.orders.add(self._last_order)
        self._send(peer, Order(self._last_order, operation, arguments, caller))
        return self._last_order

    def _dispatch(self, peer: Peer, message: Message, now: Now) -> None:
        match message:
            case Advertise():
                self._advertise(peer, message, now)
            case OrderReply() if message.number in peer.orders:
                peer.orders.remove(message.number)
                self._effects.append(OrderEnded(message.number, message))
            case Demand() if peer.role is Role.SCHEDD:
                peer.note_demand(message)
                self._tell_negotiator(peer, ScheddDemand(peer.name, message))
            case WatchStartd() if peer.role is Role.SCHEDD:
                self._watch(peer, message.startd)
            case Blame() if peer.role is Role.SCHEDD:
                self._send(self._named[Role.STARTD].get(message.startd), message)
            case Match() if peer is self._negotiator:
                self._offer(message)
            case EndClaimAt() if peer is self._negotiator:
                self._send(
                    self._named[Role.STARTD].get(message.startd), EndClaim(message.claim, message.reason)
                )
            case Significant() if peer is self._negotiator and message != self._significant:
                self._significant = message
                for schedd in self._named[Role.SCHEDD].values():
                    self._send(schedd, message)
            case Overflow() if peer is self._negotiator:
                self._send(self._named[Role.SCHEDD].get(message.schedd), message)
            case ContinueSnapshot() if peer is self._negotiator:
                self._continue_snapshot(now)

    def _greet(self, link: int, stranger: _Stranger, hello: Message) -> None:
        role, origin, tokens, guest = stranger
        if (
            not isinstance(hello, Hello)
            or hello.subsystem.lower() != role.value
            or not 0 < len(hello.name) <= MAX_NAME_LENGTH
        ):
            complaint = f"dropping a link from {origin}, which did not name itself as a {role.value}"
            self._effects += [Log(complaint, warning=True), HangUp(link)]
            return
        if guest:
            hello = replace(hello, name=f"{guest.label}/{hello.name}")
        peer = Peer(link, role, hello, origin, tokens, guest)
        if older := self._named[role].get(hello.name):
            self._displace(older, peer)
        self._peers[link] = self._named[role][hello.name] = peer
        if not peer.fight_named:
            self._effects.append(Log(f"{peer} joined, from {origin}"))
        if role is Role.SCHEDD and self._barred.tokens:
            self._send(peer, self._barred)
        if role is Role.SCHEDD and self._significant:
            self._send(peer, self._significant)
        elif role is Role.STARTD:
            for schedd in self._named[Role.SCHEDD].values():
                if peer.name in schedd.watching:
                    self._send(schedd, Incarnation(peer.name, hello.incarnation))
        elif role is Role.NEGOTIATOR and self._negotiator:
            self._effects.append(
                Log(f"{peer} stands by, as {self._negotiator} serves this pool", warning=True)
            )

    def _displace(self, older: Peer, newer: Peer) -> None:
        newer.displaced = older.hello.incarnation
        if newer.hello.incarnation == older.displaced != older.hello.incarnation:
            newer.fight_named = True
            if not older.fight_named:
                complaint = (
                    f"two live daemons both call themselves {newer}, from {older.origin} and from "
                    f"{newer.origin}; give each a {newer.role.name}_NAME of its own"
                )
                self._effects.append(Log(complaint, warning=True))
        self._effects.append(HangUp(older.link))
        self._forget(older)

    def _forget(self, peer: Peer) -> None:
        del self._peers[peer.link], self._named[peer.role][peer.name]
        self._effects += [OrderEnded(number, None) for number in sorted(peer.orders)]
        if peer is self._negotiator:
            self._negotiator = None
            self._unsent.clear()
        elif peer.role is Role.STARTD:
            self._tell_negotiator(peer, StartdGone(peer.name))
        elif peer.role is Role.SCHEDD:
            self._tell_negotiator(peer, ScheddGone(peer.name))
        self._unsent.pop(peer, None)

    def _advertise(self, peer: Peer, message: Advertise, now: Now) -> None:
        gone = [name for kind, name in message.gone if peer.ads.pop((kind, name), None) is not None]
        kept = []
        for texts in message.ads:
            try:
                peer.store(texts, now.wall)
                kept.append(texts)
            except KunturError as error:
                if not peer.refusal_named:
                    self._effects.append(Log(f"refusing an ad from {peer}: {error}", warning=True))
                peer.refusal_named = True
        if peer.role is Role.STARTD:
            self._tell_negotiator(peer, Slots(peer.name, kept, gone, message.answers))

    def _watch(self, schedd: Peer, name: str) -> None:
        if len(schedd.watching) >= MAX_ADS:
            raise KunturError(f"it watches over {MAX_ADS} startds")
        schedd.watching.add(name)
        if startd := self._named[Role.STARTD].get(name):
            self._send(schedd, Incarnation(name, startd.hello.incarnation))

    def _offer(self, match: Match) -> None:
        startd = self._named[Role.STARTD].get(match.startd)
        schedd = self._named[Role.SCHEDD].get(match.schedd)
        jobs = schedd.classes.get(match.class_id) if schedd else None
        if startd is None:
            return  # a StartdGone is on its way, and voids the match
        if schedd is None or jobs is None or jobs.ad is None or jobs.submitter != match.submitter:
            refusal = OfferAnswer(match.claim, "the jobs are no longer idle")
            self._send(self._negotiator, Slots(match.startd, answers=[refusal]))
            return
        offer = Offer(
            claim=match.claim,
            secret=claim_secret(
                schedd.hello.match_key, match.claim, match.submitter, startd.name, startd.tokens
            ),
            slot=match.slot,
            schedd=schedd.name,
            address=schedd.hello.address,
            fingerprint=schedd.hello.fingerprint,
            submitter=match.submitter,
            class_id=match.class_id,
            job=jobs.ad,
            preempts=match.preempts,
            accounting=match.accounting,
            via=schedd.hello.via,
            guest=schedd.guest.account if schedd.guest else "",
        )
        self._send(startd, offer)

    def _choose_negotiator(self, now: Now) -> None:
        if self._negotiator is None and self._named[Role.NEGOTIATOR]:
            self._negotiator = next(iter(self._named[Role.NEGOTIATOR].values()))
            self._unsent = dict.fromkeys(
                [*self._named[Role.STARTD].values(), *self._named[Role.SCHEDD].values()]
            )
            self._continue_snapshot(now)

    def _continue_snapshot(self, now: Now) -> None:
        sent = 0
        while self._unsent and sent < SNAPSHOT_PART_ADS:
            peer, _ = self._unsent.popitem()
            if peer.role is Role.STARTD:
                self._send(self._negotiator, Slots(peer.name, [ad.texts() for ad in peer.ads.values()]))
            else:
                self._send(self._negotiator, ScheddDemand(peer.name, peer.whole_demand()))
            sent += 1 + len(peer.ads) + len(peer.classes)
        end = SnapshotPaused() if self._unsent else SnapshotEnded(now.steady - self._started)
        self._send(self._negotiator, end)

    def _tell_negotiator(self, source: Peer, message: Message) -> None:
        if source not in self._unsent:
            self._send(self._negotiator, message)

    def _send(self, peer: Peer | None, message: Message) -> None:
        if peer:
            self._effects.append(Send(peer.link, message))

    def _addressee(self, subsystem: str, name: str) -> Peer:
        role = Role.__members__.get(subsystem.upper())
        if role is None:
            raise KunturError(
                f"the collector cannot pass an order to a {subsystem[:80]!r}",
                remedy="It reaches a master, schedd, startd or negotiator.",
            )
        named = self._named[role]
        if role is Role.SCHEDD:
            named = {its_name: peer for its_name, peer in named.items() if not peer.guest}
        if name in named:
            return named[name]
        if not name and role is Role.NEGOTIATOR and self._negotiator:
            return self._negotiator
        if not name and len(named) == 1:
            return next(iter(named.values()))
        listing = f"See those that are up with: condor_status -{role.value}"
        if name:
            raise KunturError(f"no {role.value} named {name[:200]!r} is in the pool", remedy=listing)
        if named:
            raise KunturError(
                f"the pool has {len(named)} {role.value}s, so one must be named", remedy=listing
            )
        raise KunturError(f"no {role.value} is in the pool", remedy="See what is up with: kuntur status")
