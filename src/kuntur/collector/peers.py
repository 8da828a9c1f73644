"""A daemon as the collector knows it, and what each role may say about itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from kuntur.classad import AdText, ClassAd
from kuntur.errors import KunturError
from kuntur.wire.messages.pool import ClassDemand, Demand, Hello

MAX_NAME_LENGTH = 512
MAX_ADS = 100_000  # of one daemon
MAX_ATTRIBUTES = 10_000
MAX_CLASSES = 200_000


class Role(Enum):
    MASTER = "master"
    SCHEDD = "schedd"
    STARTD = "startd"
    NEGOTIATOR = "negotiator"


KINDS = {
    Role.MASTER: ("DaemonMaster",),
    Role.SCHEDD: ("Scheduler", "Submitter"),
    Role.STARTD: ("Machine",),
    Role.NEGOTIATOR: ("Negotiator", "Accounting"),
}
# Ads of these kinds have names of their own, so the collector writes in whose they are.
OWNER_ATTRIBUTES = {"Machine": "StartdName", "Submitter": "ScheddName", "Accounting": "NegotiatorName"}


class Guest(NamedTuple):
    """A schedd that flocks here. It is named LABEL/NAME, so that it can take no other's place."""

    label: str
    account: str  # for its jobs; empty if it is trusted to name their owners


@dataclass(slots=True, eq=False)
class Peer:
    link: int
    role: Role
    hello: Hello
    origin: str
    tokens: tuple[str, ...] = ()  # the ids of those that admitted it
    guest: Guest | None = None
    ads: dict[tuple[str, str], ClassAd] = field(default_factory=dict)
    classes: dict[int, ClassDemand] = field(default_factory=dict)
    significant_version: int = 0
    flocks: bool = False
    local_use: dict[str, float] | None = None
    watching: set[str] = field(default_factory=set)
    orders: set[int] = field(default_factory=set)
    displaced: str = ""  # the incarnation that had this name until this one came
    fight_named: bool = False
    refusal_named: bool = False

    @property
    def name(self) -> str:
        return self.hello.name

    def __str__(self) -> str:
        return f"the {self.role.value} {self.name!r}"

    def store(self, texts: AdText, wall: float) -> ClassAd:
        """Keep an ad, or raise KunturError if it is not this daemon's to give."""
        if len(texts) > MAX_ATTRIBUTES:
            raise KunturError(f"it has over {MAX_ATTRIBUTES} attributes")
        ad = ClassAd(texts)
        kind, name = _literal_string(ad, "MyType"), _literal_string(ad, "Name")
        if kind not in KINDS[self.role]:
            raise KunturError(f"a {self.role.value} may not advertise the kind {kind[:80]!r}")
        if not self._may_name(kind, name):
            raise KunturError(f"the name {name[:80]!r} is not its own")
        if len(self.ads) >= MAX_ADS and (kind, name) not in self.ads:
            raise KunturError(f"it already has {MAX_ADS} ads")
        if kind in OWNER_ATTRIBUTES:
            ad.set(OWNER_ATTRIBUTES[kind], self.name)
        ad.set("LastHeardFrom", int(wall))
        self.ads[kind, name] = ad
        return ad

    def _may_name(self, kind: str, name: str) -> bool:
        if not 0 < len(name) <= 2 * MAX_NAME_LENGTH:
            return False
        if kind == "Machine":
            return name.partition("@")[2] == self.name
        return kind in OWNER_ATTRIBUTES or name == self.name

    def note_demand(self, demand: Demand) -> None:
        if demand.snapshot:
            self.classes.clear()
        self.significant_version, self.flocks = demand.significant_version, demand.flocks
        if demand.local_use is not None:
            self.local_use = demand.local_use
        for change in demand.classes:
            earlier = self.classes.pop(change.class_id, None)
            if change.idle <= 0:
                continue
            if change.ad is not None:
                self.classes[change.class_id] = change
            elif earlier:
                self.classes[change.class_id] = replace(earlier, idle=change.idle, order=change.order)
        if len(self.classes) > MAX_CLASSES:
            raise KunturError(f"it has over {MAX_CLASSES} classes of idle jobs")

    def whole_demand(self) -> Demand:
        return Demand(
            list(self.classes.values()), [], True, self.significant_version, self.flocks, self.local_use
        )


def _literal_string(ad: ClassAd, name: str) -> str:
    """An expression could give another value each time that it is read."""
    expression = ad.lookup(name)
    value = expression.literal if expression else None
    return value if isinstance(value, str) else ""
