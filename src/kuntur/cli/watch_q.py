"""condor_watch_q"""

from __future__ import annotations

import os
import shutil
import time

from kuntur.classad import ClassAd, quote
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.keyboard import keys
from kuntur.cli.selection import login
from kuntur.cli.views.watching import frame, total_of
from kuntur.cli.watch_q_options import USAGE, Options
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.eventlog import LogReader
from kuntur.insight.explanation import path_of
from kuntur.insight.mismatch import count
from kuntur.insight.tracking import Tracker
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.states import manages_a_dag

DAGMAN_LOG, NODES_LOG = ".dagman.log", ".nodes.log"
_ATTRIBUTES = (
    *("UserLog", "DAGManNodesLog", "DAGManJobId", "Iwd", "JobBatchName", "JobUniverse", "Cmd"),
    "HoldReasonCode",
)


class Watch:
    def __init__(self, options: Options) -> None:
        self.tracker = Tracker()
        self.names: dict[int | str, str] = {}
        self._readers: dict[str, LogReader] = {}
        # By log. All the jobs of a log that is not here are followed.
        self._clusters: dict[str, set[int]] = {}
        self._first_new = 2**63  # clusters from this one on are followed too, in the logs that are known
        self._managers = Tracker()  # of DAGs, whose nodes are shown in their place
        self._manager_logs: set[str] = set()
        lists = options.lists
        for path in lists["files"]:
            if not os.path.isfile(path):
                raise KunturError(
                    "there is no such event log", file=path, remedy="Give the submit file's `log`."
                )
            if os.path.getsize(path) and not LogReader(path).read():
                remedy = "Give the submit file's `log` as the schedd wrote it, with its line ends unchanged."
                raise KunturError("no event can be read from this file", file=path, remedy=remedy)
            self._follow(path, None)
        users = lists["users"] or [login()] * (not any(lists.values()) and options.larger_than is None)
        tests = [f"Owner == {quote(user)} || User == {quote(user)}" for user in users]
        tests += [f"ClusterId == {number}" for number in options.clusters]
        tests += [f"JobBatchName == {quote(name)}" for name in lists["batches"]]
        tests += [f"ClusterId >= {options.larger_than}"] * (options.larger_than is not None)
        if tests:
            self._discover(
                options, " || ".join(tests), is_open=bool(users) or options.larger_than is not None
            )

    @property
    def is_empty(self) -> bool:
        return not self._readers

    @property
    def expects_more(self) -> bool:
        managers, clusters = self._managers.clusters.values(), self.tracker.clusters.values()
        return any(each.active for each in managers) or any(each.has_unborn for each in clusters)

    def read(self) -> None:
        """A DAG's own log comes first, so that when its end is seen, so are the ends of its nodes."""
        for log in sorted(self._readers, key=lambda log: log not in self._manager_logs):
            wanted = self._clusters.get(log)
            tracker = self._managers if log in self._manager_logs else self.tracker
            while entries := self._readers[log].read():
                for entry in entries:
                    if wanted is None or entry.cluster in wanted or entry.cluster >= self._first_new:
                        tracker.on_entry(log, entry)

    def _discover(self, options: Options, constraint: str, *, is_open: bool) -> None:
        unlogged, dags, last = set(), set(), 0
        for job in options.place.schedd(load_config()).jobs(constraint=constraint, projection=_ATTRIBUTES):
            last = cluster = job.get_int("ClusterId", 0)
            log = path_of(job, "UserLog") or path_of(job, "DAGManNodesLog")
            if job.get_int("HoldReasonCode") == HoldCode.SUBMITTED_ON_HOLD:
                self.tracker.born_held.add((cluster, job.get_int("ProcId", 0)))
            if manages_a_dag(job) and log.endswith(DAGMAN_LOG):
                dags.add(cluster)
                self._follow_dag(job, log)
            elif job.get_int("DAGManJobId") in dags:
                continue
            elif log:
                self._follow(log, cluster)
                self.names[cluster] = job.get_str("JobBatchName", "")
            else:
                unlogged.add(cluster)
        if is_open:
            self._first_new = last + 1
        if unlogged:
            warn(
                f"cannot follow {count(len(unlogged), 'cluster')} with no `log`, such as {min(unlogged)}. "
                "kuntur top needs no log."
            )

    def _follow_dag(self, manager: ClassAd, log: str) -> None:
        cluster = manager.get_int("ClusterId", 0)
        self._manager_logs.add(self._follow(log, cluster))
        nodes = self._follow(log.removesuffix(DAGMAN_LOG) + NODES_LOG, None)
        self.names[nodes] = manager.get_str("JobBatchName") or f"DAG: {cluster}"

    def _follow(self, path: str, cluster: int | None) -> str:
        log = path if path in self._readers else os.path.abspath(path)
        if cluster is None:
            self._clusters.pop(log, None)
        elif log in self._clusters or log not in self._readers:
            self._clusters.setdefault(log, set()).add(cluster)
        if log not in self._readers:
            self._readers[log] = LogReader(log)
        return log


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = Options(arguments)
    watch = Watch(options)
    if watch.is_empty:
        print("No jobs found, exiting...")
        return 0
    try:
        return _show(watch, options)
    except KeyboardInterrupt:
        return 0


def _show(watch: Watch, options: Options) -> int:
    switches, erase = options.look.switches, ""
    with keys(switches["exit-on-key-press"]) as wait:
        while True:
            watch.read()
            clusters = [each for each in watch.tracker.clusters.values() if each.states]
            width, height = shutil.get_terminal_size()
            text = frame(clusters, watch.names, options.look, width, height if switches["refresh"] else None)
            if switches["refresh"]:
                # With wrapping off, each line takes one row, and the next frame knows how far to go back.
                print(f"{erase}\x1b[?7l{text}\x1b[?7h", flush=True)
                erase = "\x1b[{}F\x1b[J".format(text.count("\n") + 1)
            else:
                print(text, "...", sep="\n", flush=True)
            for condition in options.conditions:
                if condition.holds(total_of(clusters), watch.expects_more):
                    which, state, status = condition
                    now = time.strftime("%Y-%m-%d %H:%M:%S")
                    print(f'Exiting with code {status} because of condition "{which} {state}" at {now}')
                    return status
            if wait(options.interval):
                return 0
