"""Asking a collector for ads, and reaching other daemons through it."""

from __future__ import annotations

from kuntur.client.connection import Endpoint
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from kuntur.classad import AdText
    from kuntur.config import Config


class Collector:
    def __init__(self, config: Config, pool: str | None = None) -> None:
        addresses = [pool] if pool else config.get_list("COLLECTOR_HOST")
        if not addresses:
            raise KunturError("COLLECTOR_HOST is not set", remedy="Set CONDOR_HOST to the central manager.")
        self.endpoint = Endpoint(config, "COLLECTOR", addresses[0])

    def ads(
        self, kind: str = "", constraint: str = "", projection: Sequence[str] = (), limit: int | None = None
    ) -> list[AdText]:
        """The ads of one MyType, or of all, sorted by Name.

        The kinds are Machine, Scheduler, Submitter, DaemonMaster, Negotiator, Collector and Accounting.
        A projection also brings the attributes that the named ones refer to.
        """
        parts = self.endpoint.stream(
            "ads", kind=kind, constraint=constraint, projection=list(projection), limit=limit
        )
        return [ad for part in parts for ad in part]

    def relay(self, subsystem: str, name: str, operation: str, /, **arguments: object) -> Any:
        """Call an operation of the daemon with that name; no name stands for the only one of its kind."""
        return self.endpoint.call(
            "relay", subsystem=subsystem, name=name, operation=operation, arguments=arguments
        )
