"""Links as the wire gives them: ordered, encoded, broken with messages in flight, ended by silence."""

from functools import cache

import msgspec

from kuntur.wire.messages.claims import ClaimClosed, Collected, Ping, Pong, Release
from kuntur.wire.messages.pool import Hello, Offer
from kuntur.wire.messages.runs import Activate, Ended, Paused, Progress, Started, Stop
from simulation.process import Channel

SILENCE_SECONDS = (3.0, 9.0)  # after which the heartbeat ends a link, by when it last beat
DIAL_PAUSE_SECONDS = (0.02, 1.0)
REPORTS = (Started, Progress, Paused, Ended)
REPEATABLE = {*REPORTS, Activate, Stop, Collected, Release, ClaimClosed, Ping, Pong, Offer}

_encode = msgspec.msgpack.Encoder().encode


@cache
def _decoder(kind):
    return msgspec.msgpack.Decoder(kind).decode


def brief(message):
    """A message without its ads and secrets, for the trace."""
    if isinstance(message, dict):
        return message.get("Name", "{ad}") + message.get("State", "")
    if isinstance(message, list):
        return f"[{', '.join(map(brief, message))}]"
    if not isinstance(message, msgspec.Struct):
        return repr(tuple(message)) if isinstance(message, tuple) else str(message)
    fields = msgspec.structs.asdict(message).items()
    shown = [
        f"{name}={brief(v)}" for name, v in fields if v and name not in ("secret", "ticket", "match_key")
    ]
    return f"{type(message).__name__}({', '.join(shown)})"


class End:
    """One process's side of a link. It sets `on_message` and `on_close`."""

    def __init__(self, network, owner):
        self.network, self.owner = network, owner
        self.peer = self.on_message = self.on_close = None
        self.inbox = Channel(owner, self._receive, network.latency)
        self.is_open = True
        self.vanished = False  # with its host's power, so that the peer learns only from the silence
        self.silent_since = None

    def send(self, message):
        if self.is_open:
            copy = _decoder(type(message))(_encode(message))
            self.peer.inbox.send(copy)
            if type(message) in REPEATABLE and self.owner.world.chance(self.network.repeat_chance):
                self.peer.inbox.send(copy)

    def close(self):
        if self.is_open:
            self.drop()
            self.peer.inbox.send(None)
            self.owner.after(0, self.on_close)

    def drop(self):
        self.is_open = False
        del self.network.ends[self]

    def _receive(self, message):
        if not self.is_open:
            return
        if message is None:
            self.owner.world.note(self.owner, "loses its link with", self.peer.owner)
            self.close()
            return
        if self.owner.world.trace:
            self.owner.world.note(self.owner, "<-", self.peer.owner, brief(message))
        self.on_message(message)


class Network:
    def __init__(self, world, latency):
        self.world, self.latency = world, latency
        self.repeat_chance = 0.0
        self.ends = {}  # the open ones
        self._cuts = []

    def is_whole(self):
        return not self._cuts

    def reaches(self, host, other):
        return not self._cuts or {host, other} not in self._cuts

    def partition(self, host, other):
        self.world.note("network", "PARTS", host.name, "from", other.name)
        self._cuts.append({host, other})
        self.review()

    def heal(self, host=None, other=None):
        """That partition, or all."""
        self.world.note("network", "heals", *([host.name, other.name] if host else []))
        self._cuts = [cut for cut in self._cuts if host and cut != {host, other}]
        self.review()

    def connect(self, client, server):
        ours, theirs = End(self, client), End(self, server)
        ours.peer, theirs.peer = theirs, ours
        self.ends |= {ours: None, theirs: None}
        return ours, theirs

    def reset(self, end):
        """Each side learns of it by itself, and some of what was in flight never arrives."""
        self.world.note("network", "BREAKS the link of", end.owner, "and", end.peer.owner)
        for side in (end, end.peer):
            side.inbox.lose_the_tail()
            side.inbox.send(None)

    def on_death(self, process, silently):
        for end in [end for end in self.ends if end.owner is process]:
            end.drop()
            end.vanished = silently
            end.peer.inbox.lose_the_tail()
            if not silently:
                end.peer.inbox.send(None)
        self.review()

    def review(self):
        """Follows every change in who can hear whom."""
        for end in self.ends:
            if self.reaches(end.owner.host, end.peer.owner.host):
                end.inbox.unblock()
            else:
                end.inbox.is_blocked = True
            if not (end.inbox.is_blocked or end.peer.vanished or end.peer.owner.is_frozen):
                end.silent_since = None
            elif end.silent_since is None:
                end.silent_since = self.world.now
                end.owner.after(
                    self.world.random.uniform(*SILENCE_SECONDS), self._give_up, end, self.world.now
                )

    def _give_up(self, end, since):
        if end.is_open and end.silent_since == since:
            self.world.note(end.owner, "hears nothing from", end.peer.owner)
            end.close()


class Dialer:
    """Keeps a link up to a server, which has `accept(end)`."""

    def __init__(self, client, server, on_up, on_message, on_down):
        self._client, self._server = client, server
        self._on_up, self._on_message, self._on_down = on_up, on_message, on_down
        self._end = None
        self._wanted = True
        self._dial_later(DIAL_PAUSE_SECONDS[0])

    def send(self, message):
        if self._end:
            self._end.send(message)

    def hang_up(self):
        self._wanted = False
        if self._end:
            self._end.close()

    def _dial_later(self, pause):
        client = self._client
        client.after(pause + client.world.about(client.pool.network.latency), self._dial, pause)

    def _dial(self, pause):
        client, server, network = self._client, self._server, self._client.pool.network
        if not self._wanted:
            return
        if not (server.responds and network.reaches(client.host, server.host)):
            self._dial_later(min(2 * pause, DIAL_PAUSE_SECONDS[1]))
            return
        self._end, theirs = network.connect(client, server)
        self._end.on_message, self._end.on_close = self._on_message, self._on_close
        server.accept(theirs)
        self._on_up()

    def _on_close(self):
        self._end = None
        if self._wanted:
            self._dial_later(DIAL_PAUSE_SECONDS[0])
            self._on_down()


def uplink(daemon, on_up, on_message, on_down=lambda: None, **hello):
    """A daemon's link to the collector, which opens with Hello."""

    def greet():
        dialer.send(Hello(daemon.subsystem, daemon.name, daemon.incarnation, **hello))
        on_up()

    dialer = Dialer(daemon, daemon.pool.collector, greet, on_message, on_down)
    return dialer
