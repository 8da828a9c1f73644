"""How much one user or host may ask of a daemon, so that a runaway script stalls only itself."""

from __future__ import annotations

import asyncio
import logging
import os
import resource
import socket
from collections import Counter
from dataclasses import dataclass, field

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.address import peer_pid, peer_uid
from kuntur.wire.confined import STRANGER_UID, is_confined

BURST_SECONDS = 5.0
LONGEST_DELAY_SECONDS = 10.0
MAX_OPERATIONS_AT_ONCE = 64
MAX_IDLE_USERS = 10_000
COMPLAINT_SECONDS = 60.0
MAX_COMPLAINTS = 100

log = logging.getLogger("kuntur.network")


class TooMany(KunturError):
    pass


@dataclass(slots=True)
class Visit:
    """One connection."""

    party: str  # the user that the kernel names, or the remote host
    uid: int | None
    transport: asyncio.Transport
    deadline: asyncio.TimerHandle | None = None  # by which it has to show who it is
    query: asyncio.Task[object] | None = None


@dataclass(slots=True)
class _Share:
    paid_until: float = 0.0
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_OPERATIONS_AT_ONCE))


class Limits:
    def __init__(self, config: Config) -> None:
        self._loop = asyncio.get_running_loop()
        self._open: Counter[str] = Counter()
        self._total = 0
        self._shares: dict[str, _Share] = {}
        self._complaints: set[str] = set()
        self._forget_complaints_at = 0.0
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        knobs = ("MAX_CONNECTIONS_PER_USER", "MAX_REQUESTS_PER_SECOND", "HANDSHAKE_TIMEOUT")
        values = [config.get_float(knob) for knob in knobs]
        for knob, value in zip(knobs, values, strict=True):
            if not value > 0:
                raise config.error(knob, f"{knob} = {value:g} would admit nobody", "Give a number above 0.")
        self._most_each, self._rate, self.handshake_seconds = values

    def enter(self, party: str) -> bool:
        """Count a connection, unless it is one too many. Some descriptors are kept for other work."""
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4
        if self._open[party] >= min(self._most_each, most // 2) or self._total >= most:
            self.complain(
                f"turning away {party}, who has {self._open[party]} of {self._total} connections; "
                "see MAX_CONNECTIONS_PER_USER and the limit on open files"
            )
            return False
        self._open[party] += 1
        self._total += 1
        return True

    def leave(self, party: str) -> None:
        self._total -= 1
        self._open[party] -= 1
        if not self._open[party]:
            del self._open[party]

    def begin_visit(self, transport: asyncio.Transport) -> Visit | None:
        """The daemons' own account is not counted, so that no flood locks it out."""
        connection = transport.get_extra_info("socket")
        if connection.family == socket.AF_UNIX:
            uid = peer_uid(connection)
            if uid == os.getuid() != 0 and is_confined(peer_pid(connection)):
                uid = STRANGER_UID
            if uid in (0, os.getuid()):
                return Visit("", uid, transport)
            visit = Visit(f"uid {uid}", uid, transport)
        else:
            visit = Visit(plain_host((transport.get_extra_info("peername") or "?")[0]), None, transport)
        if not self.enter(visit.party):
            return None
        self.start_deadline(visit)
        return visit

    def start_deadline(self, visit: Visit) -> None:
        if visit.deadline:
            visit.deadline.cancel()
        if visit.party and not visit.transport.is_closing():
            visit.deadline = self._loop.call_later(self.handshake_seconds, visit.transport.abort)

    def end_visit(self, visit: Visit) -> None:
        if visit.party:
            self.leave(visit.party)
        if visit.deadline:
            visit.deadline.cancel()
        if visit.query:
            visit.query.cancel()

    async def pace(self, user: str) -> asyncio.Semaphore:
        """Wait until the user's rate allows a request. The result bounds those that run at once."""
        now = self._loop.time()
        if (share := self._shares.get(user)) is None:
            if len(self._shares) >= MAX_IDLE_USERS:
                self._shares = {name: each for name, each in self._shares.items() if each.paid_until > now}
            share = self._shares[user] = _Share()
        due = max(share.paid_until, now) + 1 / self._rate
        delay = due - now - BURST_SECONDS
        if delay > LONGEST_DELAY_SECONDS:
            raise TooMany(
                f"{user} sends more than MAX_REQUESTS_PER_SECOND = {self._rate:g}",
                remedy="Ask less often, or about more jobs at a time.",
            )
        share.paid_until = due
        if delay > 0:
            await asyncio.sleep(delay)
        return share.turns

    def complain(self, text: str, logger: logging.Logger = log) -> None:
        """Log what a peer did, though never so often that the peer could flush the log."""
        if (now := self._loop.time()) > self._forget_complaints_at:
            self._complaints.clear()
            self._forget_complaints_at = now + COMPLAINT_SECONDS
        if text not in self._complaints and len(self._complaints) < MAX_COMPLAINTS:
            self._complaints.add(text)
            logger.warning("%s", text)


def plain_host(host: str) -> str:
    """A socket for both families reports IPv4 peers in IPv6's form."""
    return host.removeprefix("::ffff:") if "." in host else host
