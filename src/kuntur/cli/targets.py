"""The daemons that an order is for: this machine's, or those that the collector knows by name."""

from __future__ import annotations

import sys

from kuntur.classad import ClassAd, quote
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from kuntur.cli.command import Arguments
    from kuntur.config import Config

KINDS = {
    "MASTER": "DaemonMaster",
    "SCHEDD": "Scheduler",
    "STARTD": "Machine",
    "COLLECTOR": "Collector",
    "NEGOTIATOR": "Negotiator",
}
_SHORTEST_FLAG = {"MASTER": 1, "SCHEDD": 2, "STARTD": 2, "COLLECTOR": 3, "NEGOTIATOR": 2}
ORDERS_AT_ONCE = 16
USAGE = """
Where (this machine, if nothing is named):
  NAME, -name NAME    the daemon or the host of that name; may be repeated
  -all                every one in the pool
  -constraint EXPR    those whose ads make EXPR true
  -pool HOST[:PORT]   in that collector's pool
""".strip("\n")
UNSUPPORTED = ("addr", "annex-name", "annex-slots", "kbdd", "debug")


class Target:
    """One daemon, and perhaps one of its slots. With no name it is this machine's."""

    def __init__(
        self, config: Config, subsystem: str, name: str = "", pool: str | None = None, slot: str = ""
    ) -> None:
        self.config, self.subsystem, self.name, self.pool, self.slot = config, subsystem, name, pool, slot

    def __str__(self) -> str:
        kind = self.subsystem.lower()
        return f"{kind} {self.slot or self.name}" if self.name else f"local {kind}"

    def call(self, operation: str, /, **arguments: object) -> Any:
        if not self.name:
            return Endpoint(self.config, self.subsystem).call(operation, confidential=False, **arguments)
        collector = Collector(self.config, self.pool)
        if self.subsystem == "COLLECTOR":
            return collector.endpoint.call(operation, confidential=False, **arguments)
        return collector.relay(self.subsystem, self.name, operation, **arguments)


class Targets:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.constraint = ""
        self.pool: str | None = None
        self.unknown = 0  # names that were not found

    def take(self, arguments: Arguments) -> bool:
        """Whether the current word was a name, or one of these flags."""
        if not arguments.is_flag:
            self.names.append(arguments.word)
        elif arguments.flag("name"):
            self.names.append(arguments.value("a name"))
        elif arguments.flag("all"):
            self.constraint = self.constraint or "true"
        elif arguments.flag("constraint", 3):
            from kuntur.cli.selection import parse_typed

            self.constraint = parse_typed(arguments.value("an expression")).text
        elif arguments.flag("pool", 2) or arguments.word == "-p":
            self.pool = arguments.value("the address of a collector")
        else:
            return False
        return True

    def find(self, config: Config, subsystem: str, about: str = "") -> list[Target]:
        """A name that is not found is reported and counted. A master is also found by its daemon `about`."""
        if not self.names and not self.constraint:
            if self.pool and subsystem not in ("COLLECTOR", "NEGOTIATOR"):
                raise KunturError("-pool needs a target", remedy="Name a machine in that pool, or add -all.")
            return self._select(config, subsystem, "true") if self.pool else [Target(config, subsystem)]
        found = self._select(config, subsystem, self.constraint) if self.constraint else []
        for name in self.names:
            try:
                found.append(self.named(config, subsystem, name, about))
            except NoSuchDaemon as error:
                print(f"ERROR: {error}", file=sys.stderr)
                self.unknown += 1
        return list({(target.name, target.slot): target for target in found}.values())

    def named(self, config: Config, subsystem: str, name: str, about: str = "") -> Target:
        ads = self._ads_named(config, subsystem, name)
        if not ads and subsystem == "MASTER" and about in KINDS:
            hosts = {ad.get_str("Machine", "") for ad in self._ads_named(config, about, name)}
            ads = [ad for host in hosts for ad in self._ads(config, subsystem, f"Machine == {quote(host)}")]
        daemons = sorted({_daemon_name(ad) for ad in ads})
        if len(daemons) > 1:
            raise NoSuchDaemon(f"{name} may mean {' or '.join(daemons[:10])}", remedy="Name one of them.")
        if not daemons:
            kind = subsystem.lower()
            raise NoSuchDaemon(
                f"Can't find address for {kind} {name}", remedy=f"List them with: condor_status -{kind}"
            )
        slot = ads[0].get_str("Name", "") if subsystem == "STARTD" else ""
        is_slot = "@" in name and (slot.lower() + ".").startswith(name.lower() + ".")
        return Target(config, subsystem, daemons[0], self.pool, slot if is_slot else "")

    def _select(self, config: Config, subsystem: str, constraint: str) -> list[Target]:
        ads = self._ads(config, subsystem, constraint)
        if not ads:
            kind = subsystem.lower()
            raise KunturError(f"no {kind} in the pool is selected", remedy=f"See condor_status -{kind}")
        by_slot = subsystem == "STARTD" and constraint != "true"
        chosen = {(_daemon_name(ad), ad.get_str("Name", "") if by_slot else "") for ad in ads}
        return [Target(config, subsystem, name, self.pool, slot) for name, slot in sorted(chosen)]

    def _ads_named(self, config: Config, subsystem: str, name: str) -> list[ClassAd]:
        """A daemon's own name wins over that of a host, and a domain may be left off."""
        for attributes in (("Name", "StartdName"), ("Machine",)):
            exact = " || ".join(f"{attribute} == {quote(name)}" for attribute in attributes)
            short = " || ".join(
                f"substr({attribute}, 0, size({quote(name)}) + 1) == {quote(name + '.')}"
                for attribute in attributes
            )
            if ads := self._ads(config, subsystem, exact) or self._ads(config, subsystem, short):
                return ads
        return []

    def _ads(self, config: Config, subsystem: str, constraint: str) -> list[ClassAd]:
        ads = Collector(config, self.pool).ads(
            KINDS[subsystem], constraint, ["Name", "StartdName", "Machine"]
        )
        return [ClassAd(ad) for ad in ads]


class NoSuchDaemon(KunturError):
    pass


def _daemon_name(ad: ClassAd) -> str:
    return ad.get_str("StartdName", "") or ad.get_str("Name", "")


def daemon_flag(arguments: Arguments) -> str:
    """The subsystem that the current word picks, as -schedd does, or nothing."""
    return next((name for name, least in _SHORTEST_FLAG.items() if arguments.flag(name.lower(), least)), "")


def ask_each(targets: list[Target], ask: Callable[[Target], Any]) -> Iterator[tuple[Target, Any]]:
    """Each target with its reply, or with the KunturError that came instead. A slow one delays no other."""

    def attempt(target: Target) -> tuple[Target, Any]:
        try:
            return target, ask(target)
        except KunturError as error:
            return target, error

    if len(targets) < 2:
        yield from map(attempt, targets)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(ORDERS_AT_ONCE) as threads:
        yield from threads.map(attempt, targets)
