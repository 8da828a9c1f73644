"""A whole submission, for the commands that make one."""

from __future__ import annotations

from kuntur.client.collector import Collector
from kuntur.client.schedd import Schedd
from kuntur.errors import KunturError
from kuntur.submit import capacity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.config import Config
    from kuntur.submit.clusters import Cluster
    from kuntur.submit.description import Description
    from kuntur.submit.settings import Finding

COLLECTOR_PATIENCE_SECONDS = 1.0


class Submission:
    __slots__ = ("clusters", "counts", "warnings")

    def __init__(self, clusters: list[Cluster], counts: list[tuple[int, int]], warnings: list[str]) -> None:
        self.clusters = clusters
        self.counts = counts  # each cluster's id and number of jobs
        self.warnings = warnings


def submit(
    description: Description,
    config: Config,
    schedd: Schedd | None = None,
    *,
    pool: str | None = None,
    key: str | None = None,
    on_built: Callable[[list[Cluster]], None] | None = None,
) -> Submission:
    """Queue all of the description's jobs, or raise and queue none. Repeating a `key` adds nothing.

    `on_built` sees the clusters, and may change them, just before they are sent.
    """
    schedd = schedd or Schedd(config)
    clusters = description.build(schedd.new_cluster)
    if not clusters:
        return Submission([], [], [str(finding) for finding in description.warnings])
    if on_built:
        on_built(clusters)
    reply = schedd.submit(clusters, key)
    if description.context.options.spool:
        from kuntur.transfer.spooling import spool_inputs

        spool_inputs(schedd, clusters)
    warnings = [str(finding) for finding in _findings(description, clusters, config, pool)]
    counts = [(cluster["id"], cluster["count"]) for cluster in reply["clusters"]]
    return Submission(clusters, counts, warnings + reply["warnings"])


def _findings(
    description: Description, clusters: list[Cluster], config: Config, pool: str | None
) -> list[Finding]:
    requests = capacity.largest_requests(clusters)
    if not requests:
        return description.warnings
    try:
        collector = Collector(config, pool)
        collector.endpoint.timeout = COLLECTOR_PATIENCE_SECONDS
        slots = collector.ads("Machine", "DynamicSlot =!= true", capacity.attributes_needed(requests))
    except KunturError:
        slots = []  # the jobs are queued, and advice is no reason to fail
    return capacity.review(description, requests, slots)
