"""Whatever bytes arrive on a link, it delivers messages or hangs up; and a message arrives as it was sent."""

import asyncio
import logging
import operator
import pkgutil
from functools import reduce
from importlib import import_module

import msgspec
import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer as LoopbackServer
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import inspect

from kuntur.wire import messages
from kuntur.wire.link import Link
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.claims import Ping

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

for module in pkgutil.iter_modules(messages.__path__):
    import_module(f"{messages.__name__}.{module.name}")
KINDS = [kind for kind in Message.__subclasses__() if kind.__module__.startswith(messages.__name__)]
ANY_KIND = reduce(operator.or_, KINDS)
SCALARS = {
    inspect.NoneType: st.none(),
    inspect.BoolType: st.booleans(),
    inspect.IntType: st.integers(-(2**63), 2**63 - 1),
    inspect.FloatType: st.floats(allow_nan=False),
    inspect.StrType: st.text(max_size=8),
    inspect.BytesType: st.binary(max_size=8),
}


def values_of(kind):
    match kind:
        case inspect.StructType() | inspect.NamedTupleType():
            return st.builds(kind.cls, **{field.name: values_of(field.type) for field in kind.fields})
        case inspect.UnionType():
            return st.one_of(*map(values_of, kind.types))
        case inspect.ListType() | inspect.VarTupleType():
            items = st.lists(values_of(kind.item_type), max_size=2)
            return items if isinstance(kind, inspect.ListType) else items.map(tuple)
        case inspect.FrozenSetType():
            return st.frozensets(values_of(kind.item_type), max_size=2)
        case inspect.TupleType():
            return st.tuples(*map(values_of, kind.item_types))
        case inspect.DictType():
            return st.dictionaries(values_of(kind.key_type), values_of(kind.value_type), max_size=2)
        case inspect.EnumType():
            return st.sampled_from(kind.cls)
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
    return SCALARS[type(kind)]


batches = st.lists(values_of(inspect.type_info(ANY_KIND)), min_size=1, max_size=3)


@st.composite
def damaged_frames(draw):
    frame = msgspec.msgpack.encode(draw(batches))
    start = draw(st.integers(0, len(frame)))
    return frame[:start] + draw(st.binary(max_size=3)) + frame[start + draw(st.integers(0, 3)) :]


class Inbox(list):
    on_message = list.append

    def on_close(self):
        pass


class Wire(logging.Handler):
    """A server on loopback that runs a link for each client, and keeps what links log as their own errors."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.errors, self.runner = [], asyncio.Runner()

    def emit(self, record):
        self.errors.append(record)

    async def open(self):
        app = web.Application()
        app.router.add_get("/", self._serve)
        self._server, self._session, self._ended = LoopbackServer(app), ClientSession(), asyncio.Queue()
        await self._server.start_server()

    async def close(self):
        await self._session.close()
        await self._server.close()

    async def _serve(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        inbox = Inbox()
        inbox.on_close = lambda: self._ended.put_nowait(inbox)
        await Link(socket, "client", local=True).run(ANY_KIND, inbox)
        return socket

    def delivered(self, speak):
        async def exchange():
            async with asyncio.timeout(60):
                async with self._session.ws_connect(self._server.make_url("/")) as socket:
                    await speak(socket)
                return await self._ended.get()

        inbox = self.runner.run(exchange())
        assert not self.errors
        return inbox


@pytest.fixture(scope="module")
def wire():
    made, log = Wire(), logging.getLogger("kuntur.network")
    log.addHandler(made)
    with made.runner as runner:
        runner.run(made.open())
        yield made
        runner.run(made.close())
    log.removeHandler(made)


@quick
@given(batches)
def test_any_messages_arrive_as_they_were_sent(wire, batch):
    async def speak(socket):
        link = Link(socket, "server", local=True)
        for message in batch:
            link.send(message)
        link.close()
        await link.run(ANY_KIND, Inbox())

    assert wire.delivered(speak) == batch


@quick
@given(damaged_frames() | st.binary(max_size=30))
def test_any_frame_gives_whole_messages_or_ends_the_link_cleanly(wire, frame):
    inbox = wire.delivered(lambda socket: socket.send_bytes(frame))

    assert all(isinstance(message, Message) for message in inbox)


@pytest.mark.parametrize(
    "frame",
    [
        b"\xdd\xff\xff\xff\xff",
        b"\x91\x82\xa4type\xa4Ping\xa1x" + b"\x91" * 500_000,
        b"\x91\x81\xa4type\xa2\xff\xfe",
    ],
    ids=["a list that claims four billion items", "endless nesting", "a name that is not UTF-8"],
)
def test_nothing_is_delivered_after_a_malformed_frame(wire, frame):
    async def speak(socket):
        for each in (msgspec.msgpack.encode([Ping(1.0)]), frame, msgspec.msgpack.encode([Ping(2.0)])):
            await socket.send_bytes(each)

    assert wire.delivered(speak) == [Ping(1.0)]
