"""When a job starts, runs again and leaves, and whose share it uses."""

from __future__ import annotations

from kuntur.classad import quote
from kuntur.submit import cron, values
from kuntur.submit.commands import BY_NAME
from kuntur.submit.quoting import split_list, strip_quotes
from kuntur.submit.steps.resources import has_loose_operator
from kuntur.submit.steps.universe import universe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.draft import Draft

SHORTEST_LEASE_SECONDS = 20
_KEEP_SPOOLED_OUTPUT = (
    "JobStatus == 4 && (CompletionDate =?= undefined || CompletionDate == 0"
    " || ((time() - CompletionDate) < 864000))"
)
_NOTIFICATIONS = {"never": "0", "always": "1", "complete": "2", "error": "3", "start": "4"}
_CRON_COMMANDS = {BY_NAME[attribute.lower()].name: attribute for attribute in cron.FIELDS}


def set_status(job: Draft) -> None:
    spool = job.context.options.spool
    if job.flag("hold"):
        if spool:
            raise job.bad_value(
                "hold", "cannot go with -spool or -remote", "Hold the job afterwards: condor_hold"
            )
        reason = '"submitted on hold at user\'s request"'
        job.ad |= {"JobStatus": "5", "HoldReasonCode": "15", "HoldReason": reason}
    elif spool:
        job.ad |= {"JobStatus": "5", "HoldReasonCode": "16", "HoldReason": '"Spooling input data files"'}
    else:
        job.ad["JobStatus"] = "1"
    job.ad["LeaveJobInQueue"] = job.expression("leave_in_queue") or (
        _KEEP_SPOOLED_OUTPUT if spool else "false"
    )
    job.ad["JobNotification"] = job.choice("notification", _NOTIFICATIONS, "never")


def set_lease(job: Draft) -> None:
    lease = job.expression("job_lease_duration")
    if not lease and universe(job) not in ("local", "scheduler", "grid"):
        lease = job.knob_expression("JOB_DEFAULT_LEASE_DURATION")
    if values.is_digits(lease) and 0 < int(lease) < SHORTEST_LEASE_SECONDS:
        lease = str(SHORTEST_LEASE_SECONDS)
        job.warn("job_lease_duration", f"a lease cannot be shorter than {lease} seconds; using {lease}")
    if lease:
        job.ad["JobLeaseDuration"] = lease


def set_exit_policy(job: Draft) -> None:
    retries, success = job.integer("max_retries"), job.integer("success_exit_code")
    until, remove, hold = map(job.expression, ("retry_until", "on_exit_remove", "on_exit_hold"))
    if retries is not None or success is not None or until:
        job.ad["JobMaxRetries"] = (
            job.knob_expression("DEFAULT_JOB_MAX_RETRIES") if retries is None else str(retries)
        )
        if success is not None:
            job.ad["JobSuccessExitCode"] = str(success)
        if until and type(code := values.constant(job.text("retry_until"))) is int:
            until = f"ExitCode =?= {code}"
        done = "ExitCode =?= 0" if success is None else "ExitCode =?= JobSuccessExitCode"
        own = [
            f"({clause})" if has_loose_operator(clause, ("?",)) else clause
            for clause in (until, remove)
            if clause
        ]
        remove = " || ".join(["NumJobCompletions > JobMaxRetries", done, *own])
        hold = hold or "false"
    if remove:
        job.ad["OnExitRemove"] = remove
    if hold:
        job.ad["OnExitHold"] = hold
    if (checkpoint := job.integer("checkpoint_exit_code")) is not None:
        job.ad |= {"SuccessCheckpointExitCode": str(checkpoint), "WantFTOnCheckpoint": "true"}


def set_deferral(job: Draft) -> None:
    given = [command for command in ("deferral_time", *_CRON_COMMANDS) if job.text(command)]
    if not given:
        for command in filter(job.text, ("deferral_window", "deferral_prep_time")):
            job.warn(command, f"{command} has no effect without deferral_time or a cron command")
        return
    if universe(job) == "scheduler":
        raise job.error(
            given[0], f"{given[0]} does not work in the scheduler universe", "Use `universe = local`."
        )
    for command in given:
        if command == "deferral_time":
            job.ad["DeferralTime"] = _seconds(job, command)
            continue
        low, high = cron.FIELDS[_CRON_COMMANDS[command]]
        if not cron.parse_field(text := strip_quotes(job.text(command)), low, high):
            raise job.bad_value(
                command,
                "is not a cron field",
                f"Use numbers from {low} to {high}, ranges (1-5), lists, * or */STEP.",
            )
        job.ad[_CRON_COMMANDS[command]] = quote(text)
    job.ad["DeferralWindow"] = _seconds(job, "deferral_window") or "0"
    job.ad["DeferralPrepTime"] = _seconds(job, "deferral_prep_time") or "300"
    job.ad["ScheddInterval"] = "300"


def _seconds(job: Draft, command: str) -> str:
    source = job.expression(command)
    if source.startswith('"') or (source.startswith("-") and values.is_digits(source[1:])):
        raise job.bad_value(command, "is not a number of seconds", "Write 0 or more, or an expression.")
    return source


def set_accounting(job: Draft) -> None:
    group, user = _account_name(job, "accounting_group"), _account_name(job, "accounting_group_user")
    if job.flag("nice_user"):
        if not job.text("max_job_retirement_time"):
            job.ad["MaxJobRetirementTime"] = "0"
        if group:
            job.warn("nice_user", "nice_user has no effect on priority, since accounting_group is given")
        group = group or "nice-user"
    if group or user:
        user = user or job.context.login
        job.ad["AcctGroupUser"] = quote(user)
        job.ad["AccountingGroup"] = quote(f"{group}.{user}" if group else user)
    if group:
        job.ad["AcctGroup"] = quote(group)


def _account_name(job: Draft, command: str) -> str:
    name = strip_quotes(job.text(command))
    if len(name.split()) > 1:
        raise job.bad_value(command, "holds a space", "Use a name without one.")
    return name


def set_concurrency_limits(job: Draft) -> None:
    limits = split_list(strip_quotes(job.text("concurrency_limits")).lower(), ", \t")
    source = job.expression("concurrency_limits_expr")
    if limits and source:
        raise job.error(
            "concurrency_limits_expr",
            "both concurrency_limits and concurrency_limits_expr are given",
            "Keep one of them.",
        )
    for limit in limits:
        name, colon, weight = limit.partition(":")
        if not name.replace(".", "_").isidentifier() and "$$(" not in limit:
            raise job.bad_value(
                "concurrency_limits", f"has the bad name {name!r}", "Use letters, digits, _ and dots."
            )
        if colon and not weight.replace(".", "", 1).isdigit():
            job.warn("concurrency_limits", f"the weight of {limit} is not a number", "Write NAME or NAME:2.")
    if limits or source:
        job.ad["ConcurrencyLimits"] = source or quote(",".join(sorted(limits)))


def set_priority(job: Draft) -> None:
    job.ad["JobPrio"] = str(job.integer("priority") or 0)


def set_rank(job: Draft) -> None:
    rank, extra = (
        job.expression("rank") or job.knob_expression("DEFAULT_RANK"),
        job.knob_expression("APPEND_RANK"),
    )
    job.ad["Rank"] = f"({rank}) + ({extra})" if rank and extra else rank or extra or "0.0"
