"""The operations of a schedd. Expressions are in the new ClassAd syntax.

A selection is made of `ids` ("12" or "12.3"), `owners` and `constraint`. A job is selected if it is
among the ids or has one of the owners (or neither is given), and the constraint holds for it.
"""

from __future__ import annotations

import os
import time

from kuntur.classad import ClassAd, quote
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint, Interrupted, Unreachable
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from kuntur.classad import AdText
    from kuntur.config import Config

RESUBMIT_SECONDS = 20.0


class Schedd:
    def __init__(self, config: Config, name: str | None = None, pool: str | None = None) -> None:
        """This installation's schedd, or the one that the collector knows by `name`."""
        name = name or config.get("SCHEDD_HOST")
        if not name:
            self.endpoint = Endpoint(config, "SCHEDD")
            return
        collector = Collector(config, pool)
        wanted = f"Name == {quote(name)} || Machine == {quote(name)}"
        found = collector.ads("Scheduler", wanted, ["MyAddress", "Fingerprint"], limit=1)
        if not found:
            raise KunturError(
                f"{collector.endpoint} knows no schedd named {name}",
                remedy="List them with: condor_status -schedd",
            )
        ad = ClassAd(found[0])
        self.endpoint = Endpoint(
            config, "SCHEDD", ad.get_str("MyAddress", ""), ad.get_str("Fingerprint", ""), pool
        )

    def ping(self) -> Any:
        """{"name", "address", "version", "pid", "time", "caller"}"""
        return self.endpoint.call("ping")

    def jobs(
        self,
        *,
        ids: Sequence[str] = (),
        owners: Sequence[str] = (),
        constraint: str = "",
        projection: Sequence[str] = (),
        limit: int | None = None,
        committed: bool = False,
        unsuccessful: bool = False,
    ) -> Iterator[ClassAd]:
        """Queued jobs by id, each with ServerTime. A projection also brings what its attributes refer to.

        A job that late materialization has yet to make comes only if `ids` has its own id.
        With `committed`, it raises at the end unless what it showed is on the schedd's disk.
        """
        return _ads(
            self.endpoint.stream(
                "jobs",
                ids=ids,
                owners=owners,
                constraint=constraint,
                projection=projection,
                limit=limit,
                committed=committed,
                unsuccessful=unsuccessful,
            )
        )

    def history(
        self,
        *,
        ids: Sequence[str] = (),
        owners: Sequence[str] = (),
        constraint: str = "",
        projection: Sequence[str] = (),
        limit: int | None = None,
        forwards: bool = False,
        since: str = "",
        unsuccessful: bool = False,
    ) -> Iterator[ClassAd]:
        """Finished jobs, newest first. The search stops short of the first job for which `since` holds."""
        return _ads(
            self.endpoint.stream(
                "history",
                ids=ids,
                owners=owners,
                constraint=constraint,
                projection=projection,
                limit=limit,
                forwards=forwards,
                since=since,
                unsuccessful=unsuccessful,
            )
        )

    def summary(
        self,
        *,
        ids: Sequence[str] = (),
        owners: Sequence[str] = (),
        constraint: str = "",
        projection: Sequence[str] = (),
    ) -> Any:
        """Counts by JobStatus, which are lists of eight, indexed by the status.

        {"name", "address", "time", "user": the caller's login, "all": counts, "mine": counts,
         "selected": counts, "unmade": counts, "factories": [ad],
         "clusters": [{"id", "counts", "first", "last", "unborn", "ad"}]}

        "first" and "last" are the selected ProcIds at either end, "unborn" the jobs that late
        materialization has yet to make, and "ad" the first job's projection. With no projection,
        "clusters" is empty. "unmade" and "factories" are of the clusters that the ids and owners take in.
        """
        return self.endpoint.call(
            "summary", ids=ids, owners=owners, constraint=constraint, projection=projection
        )

    def counts(self, clusters: Sequence[int]) -> Any:
        """How every job of each cluster stands, whatever the history has dropped. An unknown one is left out.

        [{"id", "owner", "size", "counts": by state, "unmade_idle", "unmade_held", "first_failure"}]

        "counts" includes the unmade jobs. It falls short of "size" only by jobs that ended under format 1.
        "first_failure" is a small ad of the first job that left the queue without success, or None.
        """
        return self.endpoint.call("counts", clusters=clusters)["clusters"]

    def new_cluster(self) -> int:
        return int(self.endpoint.call("new_cluster")["cluster"])

    def submit(self, clusters: list[dict[str, Any]], key: str | None = None) -> Any:
        """Queue all the clusters or none: {"clusters": [{"id", "count"}], "warnings": [text]}

        The key makes a repeat harmless, so the request is repeated if its reply is lost.
        """
        key = key or os.urandom(16).hex()
        deadline = None
        while True:
            try:
                return self.endpoint.call("submit", confidential=True, key=key, clusters=clusters)
            except (Interrupted, Unreachable) as error:
                if deadline is None and isinstance(error, Unreachable):
                    raise
                deadline = deadline or time.monotonic() + RESUBMIT_SECONDS
                if time.monotonic() > deadline:
                    raise KunturError(
                        f"{self.endpoint} went away before it confirmed the submission",
                        remedy=f"When it is back, look for the jobs: condor_q {clusters[0]['id']}",
                    ) from error
                time.sleep(0.2)

    def act(
        self,
        action: str,
        *,
        ids: Sequence[str] = (),
        owners: Sequence[str] = (),
        constraint: str = "",
        reason: str = "",
        subcode: int = 0,
    ) -> Any:
        """remove, remove-force, hold, release, vacate, vacate-fast, suspend or continue.

        {"done", "already", "wrong_status", "denied"}: how many of the selected jobs fared each way.
        All are 0 if none was selected.
        """
        return self.endpoint.call(
            "act",
            action=action,
            ids=ids,
            owners=owners,
            constraint=constraint,
            reason=reason,
            subcode=subcode,
        )

    def edit(
        self,
        changes: AdText,
        *,
        ids: Sequence[str] = (),
        owners: Sequence[str] = (),
        constraint: str = "",
        commands: dict[str, Any] | None = None,
        evaluate: bool = False,
        rehearse: bool = False,
    ) -> Any:
        """Set attributes: {"done", "denied"}. With `evaluate`, each is set to its value in that job.

        `commands` are submit commands, as {"values", "cwd", "knobs"}.
        With `rehearse`, the jobs are only counted.
        """
        return self.endpoint.call(
            "edit",
            changes=changes,
            commands=commands,
            ids=ids,
            owners=owners,
            constraint=constraint,
            evaluate=evaluate,
            rehearse=rehearse,
        )

    def tail(self, job: str, file: str = "stdout", *, offset: int | None = None, limit: int = 1024) -> Any:
        """Part of a running job's "stdout", "stderr" or sandbox file: {"data": base64, "offset": its end}

        Without an offset, it is the last `limit` bytes.
        """
        return self.endpoint.call("tail", job=job, file=file, offset=offset, limit=limit)


def _ads(parts: Iterator[Any]) -> Iterator[ClassAd]:
    """A part has what jobs share under "shared", and each job as [key in "shared", own attributes]."""
    for part in parts:
        shared = {key: ClassAd(texts) for key, texts in part["shared"].items()}
        for key, texts in part["jobs"]:
            yield ClassAd(texts, shared.get(key))
