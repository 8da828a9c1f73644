"""What the job's own expressions and the access point's say should become of a job."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from kuntur.classad import ClassAd, Expr, is_true, parse, references
from kuntur.config import Config
from kuntur.jobs.codes import HoldCode, Status
from kuntur.jobs.privacy import MARKED, public_job
from kuntur.schedd import run_time
from kuntur.schedd.model import ACTIVE, FINISHED, Job

ACTIONS = ("hold", "remove", "release", "vacate")
JOB_RULES = {action: f"Periodic{action.title()}" for action in ACTIONS}


class Verdict(NamedTuple):
    action: str
    reason: str
    code: int = 0
    subcode: int = 0


@dataclass(frozen=True, slots=True)
class SystemRule:
    knob: str
    condition: Expr
    reason: Expr | None
    subcode: Expr | None


class Policy:
    def __init__(self, config: Config) -> None:
        self.interval = max(0.1, config.get_float("PERIODIC_EXPR_INTERVAL"))
        self._system = {
            action: _system_rules(config, f"SYSTEM_PERIODIC_{action.upper()}") for action in ACTIONS
        }
        self._conditions = [rule.condition for rules in self._system.values() for rule in rules]

    def governs(self, job: Job) -> bool:
        """Whether any periodic rule exists for this job."""
        if self._conditions:
            return True
        text = job.ad.text
        return any(text(name) not in (None, "false") for name in JOB_RULES.values())

    def reads_clock(self, job: Job) -> bool:
        """Whether a verdict can change while the job's ad does not."""
        if job.run:
            return True  # its run time grows
        names = [*JOB_RULES.values(), "LeaveJobInQueue"]
        for condition in self._conditions:
            if condition.volatile:
                return True
            names += [name for _, name in condition.references]
        return references(job.ad, names).volatile

    def periodic(self, job: Job, wall: float, *, may_release: bool) -> Verdict | None:
        return self._first_verdict(run_time.up_to_date(job, wall), _applicable(job, may_release))

    def at_exit(self, job: Job, seconds_ago: int) -> Verdict | None:
        """The last look at a run, so that what becomes of it does not depend on when the others fell."""
        ad = job.ad
        if seconds_ago:
            run_time.shift_dates(ad := ad.copy(), seconds_ago)  # time() less a date is what it was then
        verdict = self._first_verdict(ad, ("hold", "remove")) if self.governs(job) else None
        return verdict or on_exit(ad)

    def _first_verdict(self, ad: ClassAd, actions: tuple[str, ...]) -> Verdict | None:
        for action in actions:
            if verdict := _own_verdict(ad, action, JOB_RULES[action]):
                return verdict
            for rule in self._system[action]:
                if is_true(rule.condition.evaluate(ad)):
                    return _system_verdict(ad, action, rule)
        return None


def on_exit(ad: ClassAd) -> Verdict | None:
    """A hold, a "rerun", or None if the job is complete."""
    if verdict := _own_verdict(ad, "hold", "OnExitHold"):
        return verdict
    if not ad.get_bool("OnExitRemove", True):
        return Verdict(
            "rerun",
            f"The job attribute OnExitRemove expression '{_shown(ad, 'OnExitRemove')}' evaluated to FALSE",
        )
    return None


def duration_limit(job: Job) -> tuple[float, Verdict] | None:
    """The wall time at which a running job has run too long."""
    ad, limits = job.ad, []
    if (limit := ad.get_int("AllowedJobDuration")) is not None:
        limits.append(_deadline(ad.get_int("JobCurrentStartDate", 0), limit, "job", HoldCode.JOB_TOO_LONG))
    if (limit := ad.get_int("AllowedExecuteDuration")) is not None:
        start = ad.get_int("JobCurrentStartExecutingDate")
        if start is not None and not ad.get_int("JobCurrentStartTransferOutputDate"):
            start = max(start, ad.get_int("JobLastCheckpointTime", 0))
            limits.append(_deadline(start, limit, "execute", HoldCode.EXECUTION_TOO_LONG))
    return min(limits, default=None)


def _deadline(start: int, limit: int, what: str, code: HoldCode) -> tuple[float, Verdict]:
    days, hours, minutes = limit // 86400, limit // 3600 % 24, limit // 60 % 60
    reason = f"The job exceeded allowed {what} duration of {days}+{hours:02}:{minutes:02}:{limit % 60:02}"
    return start + limit + 1.0, Verdict("hold", reason, code)  # the start was rounded down


def more_memory(ad: ClassAd) -> int | None:
    """What retry_request_memory offers to a job that has outgrown its request."""
    current = ad.get_int("RequestMemory", 0)
    steps = ad.evaluate("RetryRequestMemory")
    if isinstance(steps, list):
        larger = (step for step in steps if isinstance(step, int | float) and current + 1 <= step < 2**63)
        return next(map(int, larger), None)
    if (wanted := ad.get_int("NextRequestMemory")) is not None:
        wanted = min(wanted, ad.get_int("MaxRequestMemory", wanted))
        return wanted if wanted > current else None
    return None


def _applicable(job: Job, may_release: bool) -> tuple[str, ...]:
    if job.status in ACTIVE:
        return "hold", "remove", "vacate"
    if job.status == Status.HELD:
        # What a person held, a person releases.
        is_manual = job.ad.get_int("HoldReasonCode") in (HoldCode.USER_REQUEST, HoldCode.SPOOLING_INPUT)
        return ("remove", "release") if may_release and not is_manual else ("remove",)
    if job.status in FINISHED:
        return ("remove",) if job.status == Status.COMPLETED else ()
    return "hold", "remove"


def _own_verdict(ad: ClassAd, action: str, name: str) -> Verdict | None:
    if not ad.get_bool(name, False):
        return None
    reason = (
        _reason(ad.lookup(f"{name}Reason"), ad)
        or f"The job attribute {name} expression '{_shown(ad, name)}' evaluated to TRUE"
    )
    return Verdict(action, reason, HoldCode.JOB_POLICY, ad.get_int(f"{name}SubCode", 0))


def _system_verdict(ad: ClassAd, action: str, rule: SystemRule) -> Verdict:
    if not (reason := _reason(rule.reason, ad)):
        reason = f"The system macro {rule.knob} expression '{rule.condition.old_text}' evaluated to TRUE"
    subcode = rule.subcode and rule.subcode.evaluate(ad)
    return Verdict(action, reason, HoldCode.SYSTEM_POLICY, int(subcode) if isinstance(subcode, int) else 0)


def _reason(expression: Expr | None, ad: ClassAd) -> str:
    """One that is made from what is private is marked so."""
    reason = expression and expression.evaluate(ad)
    if not (expression and reason and isinstance(reason, str)):
        return ""
    return reason if expression.evaluate(public_job(ad)) == reason else MARKED + reason


def _system_rules(config: Config, base: str) -> list[SystemRule]:
    knobs = [*(f"{base}_{name}" for name in config.get_list(f"{base}_NAMES")), base]
    return [
        SystemRule(knob, condition, config.get_expr(f"{knob}_REASON"), config.get_expr(f"{knob}_SUBCODE"))
        for knob in knobs
        if (condition := config.get_expr(knob))
    ]


def _shown(ad: ClassAd, name: str) -> str:
    return parse(ad.text(name) or "undefined").old_text
