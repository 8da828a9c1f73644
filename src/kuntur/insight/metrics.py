"""The table of metrics, and scraping the daemons for them. Only this process needs Prometheus's library."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from kuntur.classad import ClassAd
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint
from kuntur.config import Config
from kuntur.errors import KunturError

if TYPE_CHECKING:
    from prometheus_client import Metric

PREFIX = "kuntur_"
PATIENCE_SECONDS = 5.0
AT_ONCE = 32
# By name: its label, if it has one, and a line of help. One whose name ends in _total is a counter.
METRICS = {
    "up": ("", "1 if the daemon answered this scrape, and otherwise 0."),
    "process_start_time_seconds": ("", "When the daemon started, in seconds since 1970."),
    "process_cpu_seconds_total": ("", "CPU time that the daemon's own process has used."),
    "process_resident_memory_bytes": ("", "Memory that the daemon's own process holds."),
    "process_open_fds": ("", "Files and sockets that the daemon has open."),
    "master_daemon_ready": ("child", "1 while that daemon of DAEMON_LIST is up."),
    "master_daemon_starts_total": ("child", "Times that the master has started that daemon."),
    "collector_ads": ("kind", "Ads that the collector holds."),
    "collector_links": ("", "Daemons that are connected to the collector."),
    "negotiator_matches_total": ("", "Offers of a slot that were made."),
    "negotiator_open_offers": ("", "Offers that have not been answered yet."),
    "negotiator_waiting_jobs": ("", "Idle jobs that want a slot in this pool."),
    "negotiator_waiting_submitters": ("", "Submitters who have such jobs."),
    "schedd_jobs": ("state", "Queued jobs that are idle, running or held, without DAGMan's own."),
    "schedd_jobs_submitted_total": ("", "Jobs submitted, with those that materialize later."),
    "schedd_runs_started_total": ("", "Runs started; a job may have several."),
    "schedd_holds_total": ("", "Times that a queued job was put on hold."),
    "schedd_jobs_ended_total": ("outcome", "Jobs that succeeded, failed or were removed."),
    "schedd_machine_links": ("", "Machines that are connected to the schedd."),
    "startd_slots": ("state", "Slots in each state."),
    "startd_cores": ("state", "Cores of the slots in each state."),
    "startd_memory_bytes": ("state", "Memory of the slots in each state."),
    "startd_jobs_started_total": ("", "Runs started on this machine."),
}
_IN_THE_POOL = (
    ("DaemonMaster", "MASTER", "Name"),
    ("Negotiator", "NEGOTIATOR", "Name"),
    ("Scheduler", "SCHEDD", "Name"),
    ("Machine", "STARTD", "StartdName"),
)


class Target(NamedTuple):
    subsystem: str
    name: str
    ask: Callable[[], Any]


def own_daemons(config: Config) -> list[Target]:
    """A daemon has the name of its machine here, so that its labels are the same while it is down."""
    listed = dict.fromkeys(["MASTER", *map(str.upper, config.get_list("DAEMON_LIST"))])
    listed.pop("SHARED_PORT", None)
    return [
        Target(
            subsystem,
            config.require("FULL_HOSTNAME"),
            partial(_impatient(Endpoint(config, subsystem)).call, "metrics"),
        )
        for subsystem in listed
    ]


def pool_daemons(config: Config, pool: str | None) -> list[Target]:
    def collector() -> Collector:
        found = Collector(config, pool)  # one for each thread
        _impatient(found.endpoint)
        return found

    own = collector().endpoint
    targets = [Target("COLLECTOR", own.call("ping")["name"], partial(own.call, "metrics"))]
    for kind, subsystem, attribute in _IN_THE_POOL:
        names = {ClassAd(ad).get_str(attribute, "") for ad in collector().ads(kind, projection=[attribute])}
        targets += [
            Target(subsystem, name, partial(collector().relay, subsystem, name, "metrics"))
            for name in sorted(names)
        ]
    return targets


@dataclass(eq=False)
class Scrape:
    """What each daemon answered, as a collector in the sense of Prometheus's library."""

    answers: list[tuple[Target, Any]]

    @classmethod
    def of(cls, targets: list[Target]) -> Scrape:
        with ThreadPoolExecutor(AT_ONCE) as threads:
            return cls([*zip(targets, threads.map(_answer, targets), strict=True)])

    def text(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        for name, (label, explanation) in METRICS.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(PREFIX + name, explanation, labels=["daemon", "name", *[label] * bool(label)])
            for target, figures in self.answers:
                value = int(figures is not None) if name == "up" else (figures or {}).get(name)
                for key, number in value.items() if isinstance(value, dict) else [("", value)]:
                    if isinstance(number, int | float):
                        family.add_metric([target.subsystem.lower(), target.name, key], number)
            if family.samples:
                yield family


def _answer(target: Target) -> Any:
    try:
        return target.ask()["figures"]
    except KunturError:
        return None


def _impatient(endpoint: Endpoint) -> Endpoint:
    endpoint.timeout = PATIENCE_SECONDS
    return endpoint


def reference() -> str:
    rows = "".join(
        f"| `{PREFIX}{name}` | {label and f'`{label}`'} | {explanation} |\n"
        for name, (label, explanation) in METRICS.items()
    )
    return (
        "# Metrics\n\nWhat `kuntur metrics` gives. Each has the labels `daemon` and `name`.\n"
        "One that ends in `_total` is a counter, which starts from 0 with its daemon.\n\n"
        f"| Metric | Further label | Meaning |\n|---|---|---|\n{rows}"
    )
