"""What the job's own expressions and the access point's say should become of a job."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from kuntur.classad import ClassAd, Expr, is_true, parse, references
from kuntur.config import Config
from kuntur.jobs.codes import HoldCode, Status
from kuntur.schedd.model import ACTIVE, FINISHED, Job

ACTIONS = ("hold", "remove", "release", "vacate")
JOB_RULES = {action: f"Periodic{action.title()}" for action in ACTIONS}
DURATION_LIMITS = (
    ("AllowedJobDuration", "JobCurrentStartDate", "job", HoldCode.JOB_TOO_LONG),
    ("AllowedExecuteDuration", "JobCurrentStartExecutingDate", "execute", HoldCode.EXECUTION_TOO_LONG),
)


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
        names = [*JOB_RULES.values(), "LeaveJobInQueue"]
        for condition in self._conditions:
            if condition.volatile:
                return True
            names += [name for _, name in condition.references]
        return references(job.ad, names).volatile

    def periodic(self, job: Job, *, may_release: bool) -> Verdict | None:
        for action in _applicable(job, may_release):
            if verdict := _own_verdict(job.ad, action, JOB_RULES[action]):
                return verdict
            for rule in self._system[action]:
                if is_true(rule.condition.evaluate(job.ad)):
                    return _system_verdict(job.ad, action, rule)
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
    limits = []
    for limit_name, start_name, what, code in DURATION_LIMITS:
        if (limit := job.ad.get_int(limit_name)) is not None and (
            start := job.ad.get_int(start_name)
        ) is not None:
            days, hours, minutes = limit // 86400, limit // 3600 % 24, limit // 60 % 60
            reason = (
                f"The job exceeded allowed {what} duration of {days}+{hours:02}:{minutes:02}:{limit % 60:02}"
            )
            limits.append((start + limit + 1.0, Verdict("hold", reason, code)))  # the start was rounded down
    return min(limits, default=None)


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
        ad.get_str(f"{name}Reason")
        or f"The job attribute {name} expression '{_shown(ad, name)}' evaluated to TRUE"
    )
    return Verdict(action, reason, HoldCode.JOB_POLICY, ad.get_int(f"{name}SubCode", 0))


def _system_verdict(ad: ClassAd, action: str, rule: SystemRule) -> Verdict:
    reason = rule.reason and rule.reason.evaluate(ad)
    if not reason or not isinstance(reason, str):
        reason = f"The system macro {rule.knob} expression '{rule.condition.old_text}' evaluated to TRUE"
    subcode = rule.subcode and rule.subcode.evaluate(ad)
    return Verdict(action, reason, HoldCode.SYSTEM_POLICY, int(subcode) if isinstance(subcode, int) else 0)


def _system_rules(config: Config, base: str) -> list[SystemRule]:
    knobs = [*(f"{base}_{name}" for name in config.get_list(f"{base}_NAMES")), base]
    return [
        SystemRule(knob, condition, config.get_expr(f"{knob}_REASON"), config.get_expr(f"{knob}_SUBCODE"))
        for knob in knobs
        if (condition := config.get_expr(knob))
    ]


def _shown(ad: ClassAd, name: str) -> str:
    return parse(ad.text(name) or "undefined").old_text
