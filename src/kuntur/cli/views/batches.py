"""condor_q's default table: a line for each DAG, named batch or cluster."""

from __future__ import annotations

from kuntur.cli.views.jobs import (
    HELD,
    IDLE,
    RUNNING,
    SCHEDULER_UNIVERSE,
    SUSPENDED,
    TRANSFERRING_OUTPUT,
    status,
)
from kuntur.cli.views.table import SPILL, Column, date, job_id, numbers, render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from kuntur.classad import ClassAd

ATTRIBUTES = (
    *("ClusterId", "Owner", "QDate", "Cmd", "JobUniverse", "JobBatchName", "TotalSubmitProcs"),
    *("DAGManJobId", "DAGNodeName", "DAG_NodesTotal", "DAG_NodesDone"),
)


class Cluster:
    """The selected jobs of one cluster: what they share, how many have each status, and their ids."""

    __slots__ = ("ad", "counts", "first", "id", "last", "unborn")

    def __init__(self, ad: ClassAd, counts: dict[int, int], first: int, last: int, unborn: int = 0) -> None:
        self.ad = ad
        self.id = ad.get_int("ClusterId", 0)
        self.counts = counts
        self.first = first
        self.last = last
        self.unborn = unborn  # jobs that late materialization has yet to make

    @property
    def in_scheduler_universe(self) -> bool:
        return self.ad.get_int("JobUniverse", 0) == SCHEDULER_UNIVERSE

    @property
    def manages_a_dag(self) -> bool:
        return self.in_scheduler_universe and (
            "DAG_NodesTotal" in self.ad or "dagman" in self.ad.get_str("Cmd", "").rpartition("/")[2]
        )


def summarize(ads: Iterable[ClassAd]) -> list[Cluster]:
    """What the schedd does for a live queue. `ads` are in order of id."""
    clusters: dict[tuple[int, str], Cluster] = {}
    for ad in ads:
        cluster_id, proc = job_id(ad)
        key = (cluster_id, ad.get_str("JobBatchName", ""))
        cluster = clusters.get(key) or clusters.setdefault(key, Cluster(ad, {}, proc, proc))
        cluster.counts[status(ad)] = cluster.counts.get(status(ad), 0) + 1
        cluster.last = proc
    return list(clusters.values())


def batch_table(clusters: list[Cluster], *, whole: bool) -> list[str]:
    """Unless the clusters are `whole`, a job that is missing from one need not be done."""
    rows = [
        [owner, name, *_progress(members, whole)] for (owner, name, _), members in _batches(clusters).items()
    ]
    longest_owner = max((len(row[0]) for row in rows), default=5)
    columns = [Column("OWNER", 8 if longest_owner < 5 else 0), Column("BATCH_NAME", 0 if rows else 12)]
    columns += [*numbers("   SUBMITTED", "  DONE", "  RUN ", "  IDLE", "  HOLD", " TOTAL")]
    columns.append(Column("JOB_IDS", fit=SPILL))
    hold = len(columns) - 3
    if rows and all(row[hold] == "_" for row in rows):
        del columns[hold]
        for row in rows:
            del row[hold]
    return render(columns, rows)


def _batches(clusters: list[Cluster]) -> dict[tuple[str, str, int], list[Cluster]]:
    """By owner, name and, where the name alone would join strangers, cluster."""
    batches: dict[tuple[str, str, int], list[Cluster]] = {}
    dags: dict[int, tuple[str, str, int]] = {}
    for cluster in sorted(clusters, key=lambda cluster: (cluster.id, cluster.first)):
        key = dags.get(cluster.ad.get_int("DAGManJobId", -1)) or _own_batch(cluster)
        if cluster.manages_a_dag:
            dags[cluster.id] = key
        batches.setdefault(key, []).append(cluster)
    return batches


def _own_batch(cluster: Cluster) -> tuple[str, str, int]:
    owner = cluster.ad.get_str("Owner", "???")
    if name := cluster.ad.get_str("JobBatchName", ""):
        return owner, name, 0
    if node := cluster.ad.get_str("DAGNodeName", ""):
        return owner, f"NODE: {node}", cluster.id
    return owner, f"{'DAG' if cluster.manages_a_dag else 'ID'}: {cluster.id}", cluster.id


def _progress(members: list[Cluster], whole: bool) -> list[str]:
    managers = [cluster for cluster in members if cluster.manages_a_dag]
    workers = [cluster for cluster in members if not cluster.manages_a_dag]
    if managers:
        total = sum(cluster.ad.get_int("DAG_NodesTotal", 1) for cluster in managers)
        done = sum(cluster.ad.get_int("DAG_NodesDone", 0) for cluster in managers)
    else:
        outside_dags = [cluster for cluster in workers if "DAGManJobId" not in cluster.ad]
        total = sum(cluster.ad.get_int("TotalSubmitProcs", 0) for cluster in outside_dags)
        done = sum(map(_left_the_queue, outside_dags)) if whole else 0
    active = [
        sum(cluster.counts.get(state, 0) for cluster in workers for state in states)
        for states in ((RUNNING, TRANSFERRING_OUTPUT), (IDLE, SUSPENDED), (HELD,))
    ]
    submitted = min(cluster.ad.get_int("QDate", 0) for cluster in members)
    return [
        date(submitted),
        *(str(count or "_") for count in (done, *active, total)),
        _ids(workers or managers),
    ]


def _left_the_queue(cluster: Cluster) -> int:
    made = cluster.ad.get_int("TotalSubmitProcs", 0) - cluster.unborn
    return max(made - sum(cluster.counts.values()), 0)


def _ids(clusters: list[Cluster]) -> str:
    first, last = clusters[0], clusters[-1]
    if first.id != last.id:
        return f"{first.id}.{first.first} ... {last.id}.{last.last}"
    return f"{first.id}.{first.first}" + (f"-{last.last}" if last.last != first.first else "")
