"""The collector's process: it turns links and requests into events, and performs what the core decides."""

from __future__ import annotations

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator
from functools import partial
from typing import Any

import msgspec

from kuntur import privileged
from kuntur.classad import AdText, ClassAd
from kuntur.classad.usermaps import use_config
from kuntur.collector import queries
from kuntur.collector.core import CollectorCore, HangUp, Log, OrderEnded, Send
from kuntur.collector.notices import Notices, Post
from kuntur.collector.peers import KINDS, Guest, Role
from kuntur.config import Config
from kuntur.daemon.base import Daemon
from kuntur.daemon.cedar_port import CedarPort
from kuntur.daemon.clock import now
from kuntur.daemon.figures import Figures
from kuntur.daemon.garbage import collect_seldom
from kuntur.daemon.tasks import in_background
from kuntur.errors import KunturError
from kuntur.wire.access import Caller, Denied, Level
from kuntur.wire.address import split_address
from kuntur.wire.link import Link
from kuntur.wire.messages.base import Message, Request
from kuntur.wire.messages.matching import FromNegotiator
from kuntur.wire.messages.pool import Advertise, Blame, Demand, Hello, OrderReply, WatchStartd
from kuntur.wire.trust.abroad import GUEST_SUFFIX
from kuntur.wire.trust.files import keys_folder
from kuntur.wire.trust.ledger import read_ledger

ORDER_SECONDS = 100.0  # less than a command waits, so that it hears why
MAX_ORDER_BYTES = 8 << 20
INCOMING: dict[Role, Any] = {
    Role.MASTER: Hello | Advertise | OrderReply,
    Role.STARTD: Hello | Advertise | OrderReply,
    Role.SCHEDD: Hello | Advertise | OrderReply | Demand | WatchStartd | Blame,
    Role.NEGOTIATOR: FromNegotiator,
}

log = logging.getLogger("kuntur.collector")


class Relay(Request, frozen=True):
    subsystem: str
    operation: str
    name: str = ""
    arguments: msgspec.Raw = msgspec.Raw(b"{}")


class Collector(Daemon):
    subsystem = "COLLECTOR"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.core = CollectorCore(now())
        self.links: dict[int, Link] = {}
        self._notices = Notices()
        self._link_numbers = itertools.count(1)
        self._orders: dict[int, asyncio.Future[OrderReply | None]] = {}

    async def start(self) -> None:
        collect_seldom()
        use_config(self.config)
        self.server.operation("ads", queries.AdQuery, self._ads)
        self.server.operation("relay", Relay, self._relay)
        self.server.operation("advertise", Post, self._post)
        for role, incoming in INCOMING.items():
            self.server.link(role.value, incoming, partial(self._accept, role))
        self.server.link("flock", Hello | Demand | WatchStartd, self._accept_guest)
        self.server.on_token_ended = lambda: in_background(self._announce_barred())
        await self._announce_barred()
        addresses = self.config.get_list("COLLECTOR_HOST")
        if not addresses:
            raise KunturError("COLLECTOR_HOST is not set", remedy="Set CONDOR_HOST to this machine.")
        await self.server.listen_on_network(split_address(addresses[0])[1])
        self._cedar = CedarPort(self.server)

    def figures(self) -> Figures:
        kinds = itertools.chain.from_iterable(KINDS.values())
        return {
            "collector_ads": {kind: sum(1 for _ in self.core.ads(kind)) for kind in kinds},
            "collector_links": len(self.links),
        }

    async def close(self) -> None:
        self._cedar.close()

    def reconfigure(self, config: Config) -> None:
        self._cedar.reconfigure(config)
        use_config(config)

    def perform(self) -> None:
        for effect in self.core.take_effects():
            match effect:
                case Send(number, message) if number in self.links:
                    self.links[number].send(message)
                case HangUp(number) if number in self.links:
                    self.links[number].close()
                case OrderEnded(number, reply):
                    if (waiting := self._orders.get(number)) and not waiting.done():
                        waiting.set_result(reply)
                case Log(text, warning):
                    log.log(logging.WARNING if warning else logging.INFO, "%s", text)

    async def _announce_barred(self) -> None:
        """Claims run between startds and schedds, so hanging up on a startd does not end them."""
        folder = keys_folder(self.config)
        if not privileged.exists(folder):
            return  # a personal pool is spared the thread
        try:
            self.core.on_barred((await asyncio.to_thread(read_ledger, folder)).barred_from_claims())
        except KunturError as error:
            log.error("%s", error)
        self.perform()

    def _accept_guest(self, link: Link, caller: Caller) -> _Listener:
        if caller.domain.endswith(GUEST_SUFFIX):
            guest = Guest(caller.domain, caller.user)
        else:
            is_peer = self.server.access.allows(caller, Level.ADVERTISE_SCHEDD)
            guest = Guest(f"{caller.user}.{caller.domain}", "" if is_peer else "nobody")
        return self._accept(Role.SCHEDD, link, caller, guest)

    def _accept(self, role: Role, link: Link, caller: Caller, guest: Guest | None = None) -> _Listener:
        number = next(self._link_numbers)
        self.links[number] = link
        self.core.on_connect(number, role, link.peer, caller.grant.ids if caller.grant else (), guest)
        return _Listener(self, number)

    def _ads(self, caller: Caller, query: queries.AdQuery) -> AsyncGenerator[list[AdText], None]:
        own = [(self.name, self._own_ad())] if query.kind.lower() in ("", "collector") else []
        if query.kind.lower() in ("", "daemonmaster"):
            self.core.freshen_masters(now())
        posted = self._notices.ads(query.kind, now())
        return queries.answer(query, itertools.chain(own, posted, self.core.ads(query.kind)))

    def _post(self, caller: Caller, post: Post) -> dict[str, int]:
        return {"count": self._notices.take(post, self.config.get_float("CLASSAD_LIFETIME"), now())}

    def _own_ad(self) -> ClassAd:
        ad = ClassAd(self.own_ad("Collector"))
        schedds = [schedd for _, schedd in self.core.ads("Scheduler")]
        for name in ("RunningJobs", "IdleJobs"):
            ad.set(name, sum(schedd.get_int(f"Total{name}", 0) for schedd in schedds))
        ad.set("HostsTotal", self.core.slot_count())
        return ad

    async def _relay(self, caller: Caller, relay: Relay) -> object:
        arguments = bytes(relay.arguments)
        if len(arguments) + len(relay.operation) > MAX_ORDER_BYTES:
            raise KunturError(f"the order is over the limit of {MAX_ORDER_BYTES >> 20} MiB")
        number = self.core.on_order(relay.subsystem, relay.name, relay.operation, arguments, caller)
        waiting = self._orders[number] = asyncio.get_running_loop().create_future()
        self.perform()
        try:
            reply = await asyncio.wait_for(waiting, ORDER_SECONDS)
        except TimeoutError:
            reply = None
        finally:
            del self._orders[number]
        if reply is None:
            raise KunturError(
                f"the {relay.subsystem.lower()} did not answer; the order may or may not have taken effect",
                remedy="See whether it is up with: kuntur status",
            )
        return _outcome(reply)


class _Listener:
    def __init__(self, collector: Collector, number: int) -> None:
        self._collector = collector
        self._number = number

    def on_message(self, message: Message) -> None:
        self._collector.core.on_message(self._number, message, now())
        self._collector.perform()

    def on_close(self) -> None:
        del self._collector.links[self._number]
        self._collector.core.on_close(self._number, now())
        self._collector.perform()


class _Failure(msgspec.Struct):
    error: str
    remedy: str | None = None


def _outcome(reply: OrderReply) -> object:
    try:
        if reply.status == 200:
            return msgspec.json.decode(reply.body)
        failure = msgspec.json.decode(reply.body, type=_Failure)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise KunturError(f"the daemon's reply is malformed: {error}") from error
    raise (Denied if reply.status == 403 else KunturError)(failure.error, remedy=failure.remedy)
