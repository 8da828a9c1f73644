"""One job, as it was when it was looked up."""

from __future__ import annotations

import locale

from kuntur.api.attributes import Attributes
from kuntur.api.errors import JobError, JobFailed, JobHeld, JobRemoved, contacting
from kuntur.classad import ClassAd
from kuntur.client.schedd import Schedd
from kuntur.errors import KunturError
from kuntur.insight.inquiry import Inquiry
from kuntur.insight.output import end_of_file
from kuntur.jobs.states import state_of

MAX_OUTPUT_BYTES = 1 << 30


class Job(Attributes):
    """A mapping of the job's attributes, which does not change. `Pool.job` gives a fresh one."""

    def __init__(self, ad: ClassAd, schedd: Schedd) -> None:
        super().__init__(ad)
        self._schedd = schedd
        self.id = f"{ad.get_int('ClusterId')}.{ad.get_int('ProcId')}"
        self.state = state_of(ad)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.state}>"

    @property
    def exit_code(self) -> int | None:
        """Minus the signal's number if one ended it, as in `subprocess`. None until it completes."""
        if self.state not in ("succeeded", "failed"):
            return None
        ad = self._ad
        return -ad.get_int("ExitSignal", 0) if ad.get_bool("ExitBySignal") else ad.get_int("ExitCode")

    @property
    def error(self) -> JobError | None:
        if self.state == "held":
            return JobHeld(self, "is held", self._ad.get_str("HoldReason", ""))
        if self.state == "removed":
            return JobRemoved(self, "was removed", self._ad.get_str("RemoveReason", ""))
        if self.state == "failed":
            return JobFailed(self, "failed", self._ad.get_str("FailureReason", f"status {self.exit_code}"))
        return None

    def stdout(self) -> str:
        return self._read("Out")

    def stderr(self) -> str:
        return self._read("Err")

    def why(self) -> str:
        with contacting():
            return "\n".join(Inquiry(self._schedd.endpoint.config, self._schedd).explain(self._ad))

    def hold(self, reason: str = "") -> bool:
        return bool(act(self._schedd, "hold", [self.id], reason))

    def release(self, reason: str = "") -> bool:
        return bool(act(self._schedd, "release", [self.id], reason))

    def remove(self, reason: str = "") -> bool:
        return bool(act(self._schedd, "remove", [self.id], reason))

    def _read(self, attribute: str) -> str:
        data = end_of_file(self._ad, attribute, MAX_OUTPUT_BYTES + 1)
        if len(data) > MAX_OUTPUT_BYTES:
            raise KunturError(f"the output of job {self.id} is over 1 GiB", remedy="Open the file yourself.")
        return data.decode(locale.getpreferredencoding(), errors="replace")


def act(schedd: Schedd, action: str, ids: list[str], reason: str) -> int:
    """How many jobs it changed."""
    if not ids:
        return 0  # to the schedd, no ids are all jobs
    with contacting():
        tally = schedd.act(action, ids=ids, reason=reason)
    if tally["denied"]:
        raise KunturError(f"you may not {action} job {ids[0]}, which is another user's")
    return int(tally["done"])
