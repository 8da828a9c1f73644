"""Following a DAG to its end, for kuntur run."""

from __future__ import annotations

import time
from itertools import chain

from kuntur.classad import ClassAd
from kuntur.cli.batch import Batch
from kuntur.cli.progress import Tally
from kuntur.errors import KunturError
from kuntur.insight.workflow_explanation import nodes_by_state
from kuntur.jobs.codes import Status

REMOVAL_SECONDS = 30.0
STUCK_SECONDS = 3.0
# A DAGMan runs even while all its nodes wait, so it counts only while it has scripts.
_DOES_WORK = "(DAG_NodesTotal is undefined || DAG_NodesPrerun + DAG_NodesPostrun + DAG_NodesHoldrun > 0)"


class DagBatch(Batch):
    """Its one job is DAGMan's. It is over when that has ended, or when only held jobs are left."""

    _stuck_since: float | None = None

    @property
    def members(self) -> str:
        """The nodes of sub-DAGs have the same batch id."""
        return f'(JobBatchId =?= "{self.ids[0]}.0")'

    def ad(self) -> ClassAd:
        for ad in chain(self._schedd.jobs(ids=self.ids), self._schedd.history(ids=self.ids, limit=1)):
            return ad
        if (result := self.result()).is_success:
            return ClassAd({"ClusterId": self.ids[0], "ProcId": "0", "JobStatus": "4", "ExitCode": "0"})
        for ad in result.first_failures:
            return ad
        raise KunturError(
            f"job {self.ids[0]} has left the queue and the history", remedy="See its .dagman.out."
        )

    def remove(self, reason: str) -> None:
        """Never by force: DAGMan has a rescue file to write, and may have a FINAL node to run."""
        self._schedd.act("remove", ids=self.ids, reason=reason)
        deadline = time.monotonic() + REMOVAL_SECONDS
        while time.monotonic() < deadline and self._has(self.members):
            time.sleep(0.05)

    def _look(self) -> tuple[Tally, bool]:
        ad = self.ad()
        states, done = nodes_by_state(ad), ad.get_int("DAG_NodesDone", 0)
        running, idle, held = (states.pop(state) for state in ("running", "idle", "held"))
        total = done + running + idle + held + sum(states.values())
        tally = Tally(total, running, idle, held, tuple(states.items()))
        if ad.get_int("JobStatus") == Status.REMOVED:
            return tally, not self._has(self.members)
        return tally, ad.get_int("JobStatus") in (Status.COMPLETED, Status.HELD) or self._is_stuck()

    def _is_at_work(self, tally: Tally) -> bool:
        return self._has(f"{self.members} && JobStatus == 2 && {_DOES_WORK}")

    def _is_stuck(self) -> bool:
        if not self._only_held_jobs_are_left():
            self._stuck_since = None
            return False
        self._stuck_since = self._stuck_since or time.monotonic()
        return time.monotonic() - self._stuck_since > STUCK_SECONDS

    def _only_held_jobs_are_left(self) -> bool:
        if not self._has(f"{self.members} && JobStatus == 5"):
            return False
        has_others = self._has(f"{self.members} && JobStatus != 5 && {_DOES_WORK}")
        return not has_others and not self._expects_release(constraint=self.members)

    def _has(self, constraint: str) -> bool:
        return any(True for _ in self._schedd.jobs(constraint=constraint, projection=["ProcId"], limit=1))
