"""Putting nodes' jobs in the queue, many to a request, and taking them out again."""

from __future__ import annotations

import os

from kuntur.classad import ClassAd, quote
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.dagman.core import Setback
from kuntur.dagman.descriptions import describe, placed
from kuntur.dagman.graph import Kind
from kuntur.dagman.macros import fixed_macros, parent_names
from kuntur.errors import KunturError
from kuntur.submit.outputs import OutputFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from kuntur.client.schedd import Schedd
    from kuntur.config import Config
    from kuntur.dagman.effects import Remove, Submit
    from kuntur.dagman.graph import Node
    from kuntur.dagman.options import Options
    from kuntur.dagman.own_job import OwnJob
    from kuntur.submit.clusters import Cluster
    from kuntur.submit.description import Description

    Outcome = tuple[Submit, list[int] | tuple[Setback, str]]

JOBS_TO_A_REQUEST = 2000
MAX_WARNINGS = 200
SUBMITTED_BY_DAGMAN = "1"


class Submitter:
    def __init__(
        self,
        schedd: Schedd,
        config: Config,
        options: Options,
        own: OwnJob,
        log: str,
        warn: Callable[[str], None],
    ) -> None:
        self._schedd, self._config, self._options, self._own, self._warn = schedd, config, options, own, warn
        self._log_path = os.path.realpath(log)
        self._log = quote(self._log_path)
        # Not by DAGManJobId, since a run may pass from one DAGMan job to another.
        self._ours = f"DAGManNodesLog =?= {self._log}"
        given = options.priority
        self._priority = config.get_int("DAGMAN_DEFAULT_PRIORITY") if given is None else given
        self._reserved: list[int] = []
        self._outputs = OutputFiles()
        self._warned: set[tuple[object, ...]] = set()

    def submit(self, orders: list[Submit]) -> Iterator[Outcome]:
        """Each order's clusters, or why it has none."""
        described: list[tuple[Submit, Description]] = []
        jobs = 0
        for order in orders:
            try:
                described.append((order, description := self._describe(order)))
                jobs += description.count
            except (KunturError, OSError) as error:
                yield order, _fault(error, order.node)
            if described and (jobs >= JOBS_TO_A_REQUEST or order is orders[-1]):
                yield from self._queue(described)
                described, jobs = [], 0

    def remove(self, order: Remove, final: Node | None) -> None:
        spared = f" && DAGNodeName =!= {quote(final.name)}" if final and not order.clusters else ""
        ids = [str(cluster) for cluster in order.clusters]
        self._schedd.act("remove", ids=ids, constraint=self._ours + spared, reason=order.reason)

    def absent(self, clusters: list[int]) -> dict[int, int]:
        """Those that are not in the queue, each with its size, or 0 if the history does not have it."""
        reply = self._schedd.summary(ids=[str(cluster) for cluster in clusters], projection=["ClusterId"])
        present = [cluster["id"] for cluster in reply["clusters"]]
        present += [int(ad["ClusterId"]) for ad in reply["factories"]]
        sizes = dict.fromkeys(set(clusters).difference(present), 0)
        for cluster in sizes:
            for ad in self._schedd.history(ids=[str(cluster)], projection=["TotalSubmitProcs"], limit=1):
                sizes[cluster] = ad.get_int("TotalSubmitProcs", 0)
        return sizes

    def queued(self) -> list[tuple[str, int]]:
        """The name and the retry of each node that has jobs in the queue."""
        projection = ["DAGNodeName", "DAGManNodeRetry"]
        reply = self._schedd.summary(constraint=self._ours, projection=projection)
        ads = (ClassAd(cluster["ad"]) for cluster in reply["clusters"])
        return [(ad.get_str("DAGNodeName", ""), ad.get_int("DAGManNodeRetry", 0)) for ad in ads]

    def _describe(self, order: Submit) -> Description:
        node = order.node
        if node.kind is Kind.SUBDAG:
            from kuntur.dagman.subdags import describe_subdag

            node = describe_subdag(order, self._options, self._config, self._priority + node.priority)
        macros = fixed_macros(order.node, self._own.cluster, self._log_path, self._priority + node.priority)
        macros["My.DAGManNodeRetry"] = str(order.retry)
        description = describe(node, self._own.commands | macros | order.macros, self._config, self._outputs)
        if not description.count:
            raise KunturError("this queues no job", file=description.name, remedy="Mark the node NOOP.")
        return description

    def _queue(self, described: list[tuple[Submit, Description]]) -> Iterator[Outcome]:
        outcomes: dict[Submit, list[int] | tuple[Setback, str]] = {}
        built: dict[Submit, list[Cluster]] = {}
        try:
            self._reserved = self._schedd.endpoint.call("new_clusters", count=len(described))["clusters"][
                ::-1
            ]
            for order, description in described:
                try:
                    built[order] = self._build(order, description)
                except (Unreachable, Interrupted):
                    raise
                except (KunturError, OSError) as error:
                    outcomes[order] = _fault(error, order.node)
            submissions = [{"key": order.key, "clusters": clusters} for order, clusters in built.items()]
            reply = self._schedd.endpoint.call("submit_each", confidential=True, submissions=submissions)
        except KunturError as error:
            setback = Setback.OUTAGE if isinstance(error, Unreachable | Interrupted) else Setback.REFUSED
            outcomes = {order: (setback, error.cause) for order, _ in described} | outcomes
        else:
            for order, answer in zip(built, reply["answers"], strict=True):
                if "refusal" in answer:
                    outcomes[order] = Setback.REFUSED, answer["refusal"]
                else:
                    outcomes[order] = [cluster["id"] for cluster in answer["clusters"]]
                    self._pass_on([KunturError(warning) for warning in answer["warnings"]], order.node)
        yield from outcomes.items()

    def _build(self, order: Submit, description: Description) -> list[Cluster]:
        try:
            clusters = description.build(self._new_cluster)
        finally:
            self._pass_on([*description.warnings], order.node)
        stamp = self._stamp(order)
        dropped = {name.lower() for name in stamp}
        if self._config.get_bool("DAGMAN_SUPPRESS_JOB_LOGS") and order.node.kind is not Kind.SUBDAG:
            dropped.add("userlog")
        for cluster in clusters:
            for ad in (cluster["ad"], *cluster["jobs"]):
                for name in [name for name in ad if name.lower() in dropped]:
                    del ad[name]
            cluster["ad"] |= stamp
        return clusters

    def _new_cluster(self) -> int:
        return self._reserved.pop() if self._reserved else self._schedd.new_cluster()

    def _stamp(self, order: Submit) -> dict[str, str]:
        """What a node's description cannot override."""
        node = order.node
        stamp = {
            "DAGManJobId": str(self._own.cluster),
            "DAGManNodesLog": self._log,
            "DAGManNodeRetry": str(order.retry),
            "DAGNodeName": quote(node.name),
            "DAGParentNodeNames": quote(parent_names(node)),
            "SubmitEventNotes": quote(f"DAG Node: {node.name}"),
            "JobSubmitMethod": SUBMITTED_BY_DAGMAN,
        }
        if priority := self._priority + node.priority:
            stamp["JobPrio"] = str(priority)
        if node.kind is Kind.SERVICE:
            stamp["DAGManServiceNode"] = "true"
        return stamp | self._own.batch

    def _pass_on(self, warnings: list[KunturError], node: Node) -> None:
        """Each once, however many nodes share the file."""
        for warning in (placed(warning, node) for warning in warnings):
            key = warning.file, warning.line, warning.cause
            if key not in self._warned and len(self._warned) < MAX_WARNINGS:
                self._warned.add(key)
                self._warn(f"WARNING: {warning}")


def _fault(error: KunturError | OSError, node: Node) -> tuple[Setback, str]:
    return Setback.FAULTY, str(placed(error, node) if isinstance(error, KunturError) else error)
