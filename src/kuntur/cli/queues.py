"""The queues that condor_q reads: a schedd's, or the ads in a file."""

from __future__ import annotations

import time

from kuntur.classad import ClassAd
from kuntur.cli.selection import Selection, all_of, schedd_at
from kuntur.cli.views import batches
from kuntur.cli.views.jobs import count_by_status
from kuntur.cli.views.table import job_id
from kuntur.client.collector import Collector
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, TypeAlias

    from kuntur.client.schedd import Schedd
    from kuntur.config import Config

    Queue: TypeAlias = "FileQueue | LiveQueue"

_LAST_DATE = 2**33  # a ServerTime beyond it is damaged, and has no calendar date


class Summary:
    """What stands above and below a table. The counts are by JobStatus."""

    def __init__(self, title: str, time: int, selected: dict[int, int]) -> None:
        self.title = title
        self.time = time
        self.selected = selected
        self.clusters: list[batches.Cluster] = []
        self.factories: list[ClassAd] = []  # of the clusters that have jobs yet to be made
        self.unmade: dict[int, int] = {}  # those jobs
        self.user = ""
        self.mine: dict[int, int] | None = None
        self.everybody: dict[int, int] | None = None


class FileQueue:
    def __init__(self, title: str, ads: Iterable[ClassAd]) -> None:
        self._title = title
        self._ads = sorted(ads, key=job_id)

    def jobs(self, selection: Selection, projection: Sequence[str], limit: int | None) -> list[ClassAd]:
        return list(selection.among(self._ads))[:limit]

    def summary(self, selection: Selection, projection: Sequence[str] = ()) -> Summary:
        ads = self.jobs(selection, projection, None)
        summary = self.summary_around(ads, selection)
        summary.clusters = batches.summarize(ads) if projection else []
        return summary

    def summary_around(self, ads: list[ClassAd], selection: Selection) -> Summary:
        written = max((ad.get_int("ServerTime", 0) for ad in ads), default=0)
        moment = written if 0 < written < _LAST_DATE else int(time.time())
        return Summary(self._title, moment, count_by_status(ads))


def saved_queue(path: str, form: str | None) -> FileQueue:
    from kuntur.classad.files import read_ads

    return FileQueue(f"Jobads: {path}", read_ads(path, form))


def logged_queue(path: str) -> FileQueue:
    from kuntur.cli.logged_jobs import logged_jobs

    return FileQueue(f"Userlog: {path}", logged_jobs(path))


class LiveQueue:
    def __init__(self, schedd: Schedd) -> None:
        self._schedd = schedd

    def jobs(self, selection: Selection, projection: Sequence[str], limit: int | None) -> Iterable[ClassAd]:
        return self._schedd.jobs(**selection.arguments, projection=projection, limit=limit)

    def summary(self, selection: Selection, projection: Sequence[str] = ()) -> Summary:
        return _summary(self._schedd.summary(**selection.arguments, projection=projection))

    def summary_around(self, ads: list[ClassAd], selection: Selection) -> Summary:
        """The jobs at hand are counted here, so that the totals agree with the rows above them."""
        summary = self.summary(Selection(selection.ids, selection.owners))
        summary.selected = count_by_status(ads)
        return summary


def _summary(reply: Any) -> Summary:
    title = f"Schedd: {reply['name']} : <{reply['address'].strip('<>')}>"
    summary = Summary(title, int(reply["time"]), dict(enumerate(reply["selected"])))
    summary.user = reply["user"]
    summary.mine, summary.everybody = dict(enumerate(reply["mine"])), dict(enumerate(reply["all"]))
    summary.unmade = dict(enumerate(reply["unmade"]))
    summary.factories = [ClassAd(ad) for ad in reply["factories"]]
    summary.clusters = [
        batches.Cluster(
            ClassAd(each["ad"]), dict(enumerate(each["counts"])), each["first"], each["last"], each["unborn"]
        )
        for each in reply["clusters"]
    ]
    return summary


def with_dag_nodes(queue: Queue, selection: Selection) -> Selection:
    """The selection, widened to the nodes of the DAGs whose managers it names by id, at any depth."""
    widened = Selection(selection.ids, selection.owners, selection.constraints)
    found = queue.summary(Selection(selection.ids), batches.ATTRIBUTES).clusters if selection.ids else []
    seen: set[int] = set()
    while managers := {cluster.id for cluster in found if cluster.manages_a_dag} - seen:
        seen |= managers
        of_those = " || ".join(f"DAGManJobId == {manager}" for manager in managers)
        found = queue.summary(Selection(constraints=[of_those]), batches.ATTRIBUTES).clusters
        widened.ids += [str(cluster.id) for cluster in found]
    return widened


def pool_queues(config: Config, pool: str | None, constraints: list[str]) -> list[LiveQueue]:
    collector = Collector(config, pool)
    ads = map(ClassAd, collector.ads("Scheduler", all_of(constraints), ["MyAddress", "Fingerprint"]))
    queues = [
        LiveQueue(schedd_at(config, ad.get_str("MyAddress", ""), ad.get_str("Fingerprint", ""), pool))
        for ad in ads
    ]
    if not queues:
        raise KunturError(
            f"{collector.endpoint} knows no such schedd", remedy="List them with: condor_status -schedd"
        )
    return queues
