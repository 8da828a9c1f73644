"""The pool as this machine sees it: who answers, and whose clock is off."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kuntur.classad import ClassAd
from kuntur.cli.health import Finding, problem, some
from kuntur.cli.local_pool import LocalPool
from kuntur.cli.targets import KINDS, ORDERS_AT_ONCE
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.address import is_loopback, split_address

PATIENCE_SECONDS = 20.0
NOTABLE_SKEW_SECONDS, HARMFUL_SKEW_SECONDS = 5, 300
_NEEDED = {
    "NEGOTIATOR": "so no job is matched",
    "SCHEDD": "so no job can be submitted",
    "STARTD": "so no job has a machine to run on",
}


class Answer(NamedTuple):
    who: str
    error: KunturError | None = None
    skew: float = 0.0  # the least that its clock can be ahead of ours, or behind


class PoolCheck:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._answers: list[Answer] = []

    @cached_property
    def _collector(self) -> Collector:
        collector = Collector(self._config)
        collector.endpoint.timeout = PATIENCE_SECONDS
        return collector

    def reachability(self) -> Iterator[Finding]:
        from concurrent.futures import ThreadPoolExecutor

        first = _ping("the collector", self._collector.endpoint)
        if first.error:
            raise first.error
        self._answers.append(first)
        ads = {subsystem: self._ads(subsystem) for subsystem in ("MASTER", *_NEEDED)}
        yield from self._who_is_missing(ads)
        with ThreadPoolExecutor(ORDERS_AT_ONCE) as threads:
            self._answers += threads.map(self._ping_master, ads["MASTER"])
            self._answers += threads.map(self._ping_schedd, ads["SCHEDD"])
        for who, error, _ in self._answers:
            if error:
                found = problem(error, "Run `kuntur doctor` on that machine.")
                yield found._replace(text=f"{who} does not answer: {found.text}")
        yield from self._schedds_on_loopback(ads)
        yield Finding(
            "ok", f"the collector, {len(ads['MASTER'])} master(s) and {len(ads['SCHEDD'])} schedd(s)"
        )

    def clocks(self) -> Iterator[Finding]:
        heard = [answer for answer in self._answers if not answer.error]
        if not heard:
            yield Finding("warning", "not compared, since no daemon answers", "Mend what is above first.")
            return
        if off := sorted(
            (a for a in heard if abs(a.skew) > NOTABLE_SKEW_SECONDS), key=lambda a: -abs(a.skew)
        ):
            names = [f"{a.who} is {abs(a.skew):.0f} s {'ahead' if a.skew > 0 else 'behind'}" for a in off]
            yield Finding(
                "problem" if abs(off[0].skew) > HARMFUL_SKEW_SECONDS else "warning",
                f"against this machine's clock, {some(names)}",
                "Run NTP on each machine. Deferred jobs, tokens' lifetimes and the times in logs go by them.",
            )
        yield Finding("ok", f"all agree with this machine's, to {NOTABLE_SKEW_SECONDS} s")

    def _ads(self, subsystem: str) -> list[ClassAd]:
        projection = ["Name", "Machine", "MyAddress", "Fingerprint"]
        return [
            ClassAd(ad) for ad in self._collector.ads(KINDS[subsystem], "DynamicSlot =!= true", projection)
        ]

    def _who_is_missing(self, ads: dict[str, list[ClassAd]]) -> Iterator[Finding]:
        state = LocalPool(self._config).state()
        here = (
            ["MASTER", *(daemon["name"] for daemon in state["daemons"] if daemon["ready"])] if state else []
        )
        machine = self._config.require("FULL_HOSTNAME")
        for subsystem, listed in ads.items():
            name = subsystem.lower()
            if subsystem in here and all(ad.get_str("Machine") != machine for ad in listed):
                yield Finding(
                    "problem",
                    f"this machine's {name} runs, but the collector does not list it",
                    f"{self._config.get(f'{subsystem}_LOG')} says why, such as a revoked token.",
                )
            elif not listed and subsystem in _NEEDED:
                yield Finding(
                    "warning",
                    f"the pool has no {name}, {_NEEDED[subsystem]}",
                    f"Start one: add {subsystem} to a machine's DAEMON_LIST, or see `kuntur invite`.",
                )

    def _ping_master(self, ad: ClassAd) -> Answer:
        """A master listens on no port, so the collector passes the question on."""
        name, collector = ad.get_str("Name", ""), Collector(self._config).endpoint
        relayed: dict[str, object] = {
            "subsystem": "MASTER",
            "name": name,
            "operation": "ping",
            "arguments": {},
        }
        return _ping(f"the master {name}", collector, "relay", relayed)

    def _ping_schedd(self, ad: ClassAd) -> Answer:
        address, fingerprint = ad.get_str("MyAddress", "").strip("<>"), ad.get_str("Fingerprint", "")
        schedd = Endpoint(self._config, "SCHEDD", address, fingerprint)
        return _ping(f"the schedd {ad.get_str('Name', '')}", schedd)

    def _schedds_on_loopback(self, ads: dict[str, list[ClassAd]]) -> Iterator[Finding]:
        machines = {ad.get_str("Machine") for ad in ads["STARTD"]}
        for ad in ads["SCHEDD"]:
            host = split_address(ad.get_str("MyAddress", "") or "unknown")[0]
            if is_loopback(host) and machines - {ad.get_str("Machine")}:
                yield Finding(
                    "warning",
                    f"the schedd {ad.get_str('Name', '')} listens on loopback, out of other hosts' reach",
                    "Set NETWORK_INTERFACE there to one of its addresses, and run condor_restart.",
                )


def _ping(
    who: str, daemon: Endpoint, operation: str = "ping", arguments: dict[str, object] | None = None
) -> Answer:
    daemon.timeout, sent = PATIENCE_SECONDS, time.time()
    try:
        told = daemon.call(operation, confidential=False, **arguments or {})["time"]
    except KunturError as error:
        return Answer(who, error)
    # It read its clock, in whole seconds, at some moment of the call.
    return Answer(who, skew=max(0.0, told - time.time()) + min(0.0, told + 1 - sent))
