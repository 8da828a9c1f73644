"""The state of jobs as their event logs tell it, for condor_watch_q."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field

from kuntur.eventlog import Event, LogEntry

ENDED = ("DONE", "REMOVED")
RUNNING = ("INPUT", "RUN", "OUTPUT")
_AFTER: dict[int, str] = {
    Event.SUBMIT: "IDLE",
    Event.EXECUTE: "RUN",
    Event.EVICT: "IDLE",
    Event.TERMINATE: "DONE",
    Event.SHADOW_EXCEPTION: "IDLE",
    Event.ABORT: "REMOVED",
    Event.SUSPEND: "SUSPENDED",
    Event.RESUME: "RUN",
    Event.HOLD: "HELD",
    Event.RELEASE: "IDLE",
    Event.RECONNECT_FAILED: "IDLE",
}
_TRANSFERS = {"Started transferring input": "INPUT", "Started transferring output": "OUTPUT"}


@dataclass(slots=True)
class Tracked:
    id: int
    log: str
    states: dict[int, str] = field(default_factory=dict)  # by ProcId
    counts: Counter[str] = field(default_factory=Counter)
    active: set[int] = field(default_factory=set)
    has_unborn: bool = False
    last_end: LogEntry | None = None
    last_end_read_at: float = 0.0


class Tracker:
    def __init__(self) -> None:
        self.clusters: dict[tuple[str, int], Tracked] = {}
        self.born_held: set[tuple[int, int]] = set()  # no event tells of a submission on hold

    def on_entry(self, log: str, entry: LogEntry) -> None:
        if entry.cluster < 0:
            return  # a note of DAGMan's
        key = log, entry.cluster
        cluster = self.clusters.get(key) or self.clusters.setdefault(key, Tracked(entry.cluster, log))
        if entry.code in (Event.CLUSTER_SUBMIT, Event.CLUSTER_REMOVE):
            cluster.has_unborn = entry.code == Event.CLUSTER_SUBMIT
        before = cluster.states.get(entry.proc)
        if (state := _state_after(entry, before)) is None:
            return
        if entry.code == Event.SUBMIT and (entry.cluster, entry.proc) in self.born_held:
            state = "HELD"
        if before:
            cluster.counts[before] -= 1
        cluster.counts[state] += 1
        cluster.states[entry.proc] = state
        if state in ENDED:
            cluster.active.discard(entry.proc)
            cluster.last_end, cluster.last_end_read_at = entry, time.time()
        else:
            cluster.active.add(entry.proc)


def _state_after(entry: LogEntry, before: str | None) -> str | None:
    if entry.code == Event.SUBMIT:
        return "IDLE"  # also after an end: a new pool has used the same ids in an old log
    if before in ENDED or (before == "HELD" and entry.code not in (Event.RELEASE, Event.ABORT)):
        return None
    if entry.code == Event.FILE_TRANSFER:
        return _TRANSFERS.get(" ".join(entry.body.split()[:3]))
    return _AFTER.get(entry.code)
