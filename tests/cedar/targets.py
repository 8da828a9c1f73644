"""What the property tests and the fuzzer feed. Whatever comes in, only a refusal or an end may come out."""

import os
from contextlib import nullcontext, suppress
from functools import partial
from types import SimpleNamespace

import msgspec
from cedar.client import hello

from kuntur.cedar import actions, collector, idtokens, queries, sandboxes, transaction
from kuntur.cedar.connection import Connection
from kuntur.cedar.frames import Stream
from kuntur.cedar.handshake import FS, TOKEN, Handshake, OwnerOf, SignatureOf, Standing, StandingOf, Terms
from kuntur.cedar.keys import KeyShare
from kuntur.cedar.tickets import Identity, Session, Tickets
from kuntur.cedar.values import ad_of, pack
from kuntur.cedar.visitor import Visitor
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.submit.factory import Factory
from kuntur.transfer.frames import FrameSplitter
from kuntur.wire.access import Caller

TICKETS = Tickets(bytes(32), "SCHEDD")
TERMS = Terms({516}, TICKETS, "127.0.0.1", ("127.0.0.1", 1), "/tmp", "example.org", 0.0, bytes)
CONFIG = load_config(environ={"CONDOR_CONFIG": "ONLY_ENV"})
TOKEN_TEXT = (
    "eyJhbGciOiJIUzI1NiIsImtpZCI6IlBPT0wifQ."
    "eyJpYXQiOjEsImlzcyI6ImV4YW1wbGUub3JnIiwianRpIjoiYiIsInN1YiI6ImFubkBleGFtcGxlLm9yZyJ9"
)
SEPARATOR = b"\xfe\xfd\xfe"  # between the messages in a fuzzer's input


def greet(data, terms=TERMS):
    """Raw bytes from a stranger. It gives the admission, if there is one."""
    stream = Stream()
    stream.feed(data)
    steps = Handshake(stream, terms).run()
    try:
        need = next(steps)
        while True:
            if isinstance(need, OwnerOf):
                assert os.path.dirname(need.folder) == terms.proof_folder
                answer = 1000
            elif isinstance(need, SignatureOf):
                answer = idtokens.read_claims(need.token, terms.trust_domain) and b"signature"
            elif isinstance(need, StandingOf):
                answer = Standing("ann@example.org", [516])
            elif (answer := stream.next_message()) is None:
                return None
            need = steps.send(answer)
    except KunturError:
        return None
    except StopIteration as end:
        assert stream.is_sealed and end.value.command in terms.served
        with suppress(KunturError):
            assert stream.next_message() is None, "a frame was opened that nobody sealed"
        return end.value


def framed(messages):
    stream = Stream()
    for message in messages:
        stream.send(message)
    return stream.take_output()


class _Scripted(Connection):
    def __init__(self, messages):
        self.stream, self._messages = Stream(), iter(messages)

    async def receive_bytes(self):
        for message in self._messages:
            return message
        raise EOFError

    async def flush(self):
        self.stream.take_output()

    keep_up = flush

    async def peers_umask(self):
        return None


class _Daemon:
    """Fixed answers, so that an input's fate depends on the adapter alone."""

    config = CONFIG
    limits = SimpleNamespace(complain=str.encode)

    async def take_turn(self, operation, caller):
        return nullcontext()

    async def call(self, operation, caller, arguments):
        request = msgspec.json.decode(arguments)
        if operation in ("jobs", "history", "ads"):
            return self._parts(operation)
        for cluster in request.get("clusters", ()):
            if cluster["factory"]:
                Factory(cluster["factory"], cluster["ad"]).job(0)
        counts = dict.fromkeys(("all", "mine", "selected"), [0] * 8)
        return {
            "new_cluster": {"cluster": 1},
            "submit": {"warnings": []},
            "summary": counts | {"factories": [], "time": 0, "name": "ap", "user": "ann"},
        }.get(operation, {"done": 1, "denied": 0, "jobs": {"2.0": "done"}})

    async def _parts(self, operation):
        ad = {"ClusterId": "2", "Cmd": '"/bin/true"'}
        yield [ad] if operation == "ads" else {"shared": {"2": ad}, "jobs": [("2", {"ProcId": "0"})]}

    async def take_input(self, caller, job, frames):
        splitter = FrameSplitter()
        async for data in frames:
            for frame in splitter.feed(data):
                if isinstance(frame, dict) and "name" in frame:
                    assert os.path.normpath(f"/spool/{frame['name']}").startswith("/spool/")

    async def give_output(self, caller, job, take):
        pass

    async def confirm_output(self, caller, job):
        pass


_DAEMON = _Daemon()
EXCHANGES = [
    (1112, transaction.serve),
    (516, queries.jobs),
    (515, queries.history),
    (478, actions.act),
    (53, collector.query),
    (58, collector.advertise),
    (488, partial(sandboxes.take_inputs, _DAEMON)),
    (489, partial(sandboxes.give_outputs, _DAEMON)),
]


def converse(index, messages):
    """Messages from a client that has been let in. It tells whether the exchange came to its end."""
    command, exchange = EXCHANGES[index % len(EXCHANGES)]
    visitor = Visitor(_Scripted(messages), _DAEMON, Caller("ann", "example.org", "127.0.0.1", 1000), command)
    try:
        exchange(visitor).send(None)
    except StopIteration:
        return True
    except (KunturError, EOFError):
        return False
    raise AssertionError("the exchange waited for something other than the client")


def _in_the_clear(*messages):
    return [pack(*items, sealed=False) for items in messages]


_HELLO = (60010, hello(516, KeyShare(bytes(32))))
_TICKET = TICKETS.seal(Session(bytes(32), Identity(1000), "127.0.0.1", 1.0), bytes(12))
GREETINGS = [
    _in_the_clear(_HELLO, [FS], [0, "127.0.0.1:1"]),
    _in_the_clear([75, "x", "me", 0, 0], _HELLO, [FS], [0, "127.0.0.1:1?sock=x"]),
    _in_the_clear([60010, ad_of(Command=516, UseSession="YES", Sid=_TICKET, ResumeResponse=True)]),
    _in_the_clear(_HELLO, [TOKEN], [0, 1, "a", TOKEN_TEXT, bytes(256)], [-1], [FS], [0]),
]
_REQUEST = {"Requirements": '(ClusterId == 2) && Cmd != "a\\\\b"', "Projection": '"Cmd ProcId"'}
_DIGEST = 'FACTORY.Iwd=/\narguments=$(x)\nenvironment="A=$(x)"\nm@=e\nb\n@e\nQueue 2 x,y from [0:2:] items\n'
CONVERSATIONS = [
    [
        *(pack(10036, 0), pack(10002), pack(10003, 1), pack(10027, 1, 0, '"/bin/x"', "Cmd") + b"\x02"),
        *(
            pack(10006, 2, 0, "1 + 1", "A"),
            pack(10032, "true", "2", "B") + b"\x10",
            pack(10009, 2, 0, "ProcId"),
        ),
        *(pack(10007), pack(10002), pack(10039, 1, 0) + b"a\x1fb\nc\x1fd\n", pack(10037, 1, 5, "", _DIGEST)),
        *(pack(10006, 1, -1, '"/bin/x"', "Cmd"), pack(10007), pack(10028)),
    ],
    [pack(_REQUEST | ad_of(Me="ann", MyJobs="(Owner == Me)", LimitResults=3))],
    [pack(_REQUEST | {"Projection": '{"Cmd"}', "Since": "ProcId == 1", "NumJobMatches": "-1"})],
    [pack(ad_of(JobAction=1, ActionResultType=1, ActionIds="2.0,3", HoldReason="why")), pack(1)],
    [pack(_REQUEST | ad_of(TargetType="Machine,Scheduler", MachineLimitResults=1))],
    [pack(ad_of(Name="a")), pack(58, ad_of(Name="b")), pack(60011)],
    [
        *(pack("version", 1), pack(2, 0), pack(1, ad_of(SandboxSize=3)), pack(6), pack("d"), pack(300)),
        *(pack(ad_of(Result=2)), pack(0o755), pack(1), pack("d/f"), pack(0o644), pack(3, 262144), b"abc"),
        *(pack(0), pack(ad_of(Result=0))),
    ],
    [pack("version", "ClusterId == 2"), pack(ad_of(Result=0)), pack(1)],
]


def feed(data):
    """The fuzzer's one entry. The first byte picks the target."""
    choice, messages = data[0] if data else 0, data[1:].split(SEPARATOR)
    if choice == 0:
        greet(data[1:])
    elif choice == 1:
        greet(framed(messages))
    else:
        converse(choice - 2, messages)


def seeds():
    yield from (b"\x00" + framed(messages) for messages in GREETINGS)
    yield from (b"\x01" + SEPARATOR.join(messages) for messages in GREETINGS)
    yield from (bytes([index + 2]) + SEPARATOR.join(messages) for index, messages in enumerate(CONVERSATIONS))
