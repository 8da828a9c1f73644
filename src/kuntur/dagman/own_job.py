"""DAGMan's own job: who it is, what it publishes in its ad, and the limits that condor_qedit sets there."""

from __future__ import annotations

import os
import time

from kuntur.classad import ClassAd, quote
from kuntur.dagman.settings import LIMITS
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.client.schedd import Schedd
    from kuntur.dagman.options import Options

NO_JOB = "-1.-1"
_ACCOUNTING = {"accounting_group": "AcctGroup", "accounting_group_user": "AcctGroupUser"}
_LIMIT_ATTRIBUTES = [attribute for _, attribute in LIMITS.values()]


class OwnJob:
    """A DAGMan that is run by hand has none, and then publishes nothing."""

    def __init__(self, schedd: Schedd, options: Options) -> None:
        self._schedd = schedd
        self.id = os.environ.get("CONDOR_ID", NO_JOB)
        ad = self._read(
            *("GlobalJobId", "JobBatchName", "JobBatchId", "DAGManJobId", "JobStartDate"),
            *_ACCOUNTING.values(),
            *_LIMIT_ATTRIBUTES,
        )
        self.cluster = int(self.id.partition(".")[0])
        self.identity = ad.get_str("GlobalJobId", "") or f"by hand {os.urandom(8).hex()}"
        self.parent = str(ad.get_int("DAGManJobId") or "")
        self.started = ad.get_float("JobStartDate", time.time())
        name = f"{os.path.basename(options.files[0])}+{self.cluster}"
        batch_name = options.batch_name or ad.get_str("JobBatchName", "") or name
        batch_id = ad.get_str("JobBatchId", "") or self.id
        self.batch = {"JobBatchName": quote(batch_name), "JobBatchId": quote(batch_id)}
        # The submit commands that its nodes inherit.
        self.commands = {"batch_name": batch_name, "batch_id": batch_id} | {
            command: value
            for command, attribute in _ACCOUNTING.items()
            if (value := ad.get_str(attribute, ""))
        }
        self.first_limits = _limits(ad)
        self._published = ad.texts()

    def limits(self) -> dict[str, int]:
        return _limits(self._read(*_LIMIT_ATTRIBUTES))

    def publish(self, attributes: dict[str, str]) -> None:
        changes = {name: text for name, text in attributes.items() if self._published.get(name) != text}
        if changes and self.id != NO_JOB:
            self._schedd.edit(changes, ids=[self.id])
            self._published |= changes

    def hold(self, reason: str) -> bool:
        try:
            return self.id != NO_JOB and bool(self._schedd.act("hold", ids=[self.id], reason=reason)["done"])
        except KunturError:
            return False

    def _read(self, *names: str) -> ClassAd:
        ads = [] if self.id == NO_JOB else list(self._schedd.jobs(ids=[self.id], projection=names))
        return ads[0] if ads else ClassAd()


def _limits(ad: ClassAd) -> dict[str, int]:
    found = {name: ad.get_int(attribute, None) for name, (_, attribute) in LIMITS.items()}
    return {name: limit for name, limit in found.items() if limit is not None}
