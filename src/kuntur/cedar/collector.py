"""The collector's exchanges: queries for ads, and ads that users post."""

from __future__ import annotations

from contextlib import aclosing

from kuntur.cedar import CONDOR_PLATFORM, commands, machines
from kuntur.cedar.requests import constraint_of, limit_of, projection_of
from kuntur.cedar.values import pack
from kuntur.cedar.visitor import Visitor
from kuntur.classad import AdText, ClassAd, quote
from kuntur.errors import KunturError

MAX_KINDS = 32
_OTHER_NAMES = {"any": "", "slot": "Machine", "startd": machines.KIND, "startdaemon": machines.KIND}


async def query(visitor: Visitor) -> None:
    """The whole reply is one message."""
    connection = visitor.connection
    request = (await connection.receive()).ad()
    for kind, prefix in _kinds(visitor.command, request):
        wishes = ClassAd(parent=request)
        for name in ("Requirements", "Projection", "LimitResults"):
            if text := request.text(prefix + name):
                wishes.set_text(name, text)
        constraint, limit = constraint_of(wishes), limit_of(wishes, "LimitResults")
        projection = (named := projection_of(wishes)) and [*named, "MyType", "MyAddress"]
        if kind == machines.KIND:
            _send(visitor, await machines.startd_ads(visitor, constraint, projection, limit))
            continue
        parts = visitor.parts("ads", kind=kind, constraint=constraint, projection=projection, limit=limit)
        async with aclosing(parts):
            async for ads in parts:
                _send(visitor, ads)
    connection.send(0)


async def advertise(visitor: Visitor) -> None:
    """Further ads follow on the same connection, each behind its command. Nothing is answered."""
    number, message = visitor.command, await visitor.connection.receive()
    while number != commands.NOTHING:
        command = commands.OF_COLLECTOR.get(number)
        if command is None or command.operation != "advertise":
            raise KunturError(f"{commands.name_of(number)} is not served here")
        withdraw = command.name.startswith("INVALIDATE")
        await visitor.call("advertise", kind=command.kind, ads=[message.ad().texts()], withdraw=withdraw)
        message = await visitor.connection.receive()
        number = message.integer()


def _send(visitor: Visitor, ads: list[AdText]) -> None:
    if ads:
        visitor.connection.stream.send(b"".join(pack(1, _locatable(ad)) for ad in ads), more=True)


def _kinds(number: int, request: ClassAd) -> list[tuple[str, str]]:
    """Each kind of ad that is wanted, with the prefix of the attributes that apply to it alone."""
    named = request.get_str("TargetType", "").replace(",", " ").split()
    if (kind := commands.OF_COLLECTOR[number].kind) and named not in (["StartDaemon"], [machines.KIND]):
        return [(kind, "")]
    if len(named) > MAX_KINDS:
        raise KunturError(f"a query may name {MAX_KINDS} kinds of ad at most")
    return [(_OTHER_NAMES.get(name.lower(), name), name) for name in named or ["Any"]]


def _locatable(ad: AdText) -> AdText:
    """Clients take an ad for a daemon's only if it has these too."""
    if ad.get("MyType") == '"Scheduler"' and "MyAddress" in ad:
        ad = {"ScheddIpAddr": ad["MyAddress"]} | ad
    return {"CondorPlatform": quote(CONDOR_PLATFORM)} | ad if "CondorVersion" in ad else ad
