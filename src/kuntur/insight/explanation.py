"""The answer of `kuntur why`: a job's state, its cause, and the command that would help."""

from __future__ import annotations

import shlex
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kuntur.classad import ClassAd
from kuntur.eventlog.events import LOG_PROBLEM
from kuntur.insight import overuse
from kuntur.insight.ads import job_id, needs_a_slot
from kuntur.insight.matching import Matcher
from kuntur.insight.mismatch import MOST_LISTED, count, explain_refusal, explain_rejection
from kuntur.jobs.codes import OUT_OF_SUBCODE, HoldCode, Status, Universe
from kuntur.jobs.states import has_failed

STDERR_LINES = 5
STDERR_LINE_LENGTH = 300
_PROCESSES_SUBCODE = 120
_START_NOW = "DeferralTime 'time()' DeferralWindow 600"  # its Requirements need both to be defined
_PHASES = {
    "stage-in": "while its input was fetched",
    "setup": "in its set-up command",
    "launch": "as the program was started",
    "run": "in the program itself",
    "cleanup": "in its clean-up command",
    "stage-out": "while its output was brought back",
}
_BLAMES = {"job": "the job", "machine": "the machine", "network": "the network"}
_HOLD_EDITS: dict[int, str] = {
    HoldCode.JOB_POLICY: "PeriodicHold false OnExitHold false",
    HoldCode.MISSED_DEFERRAL: _START_NOW,
}
_HOLD_LIMITS: dict[int, str] = {
    HoldCode.JOB_TOO_LONG: "AllowedJobDuration",
    HoldCode.EXECUTION_TOO_LONG: "AllowedExecuteDuration",
    HoldCode.INPUT_TOO_LARGE: "MaxTransferInputMB",
    HoldCode.OUTPUT_TOO_LARGE: "MaxTransferOutputMB",
}


class Situation(NamedTuple):
    """What is known besides the job's own ad."""

    now: int
    slots: Sequence[ClassAd] = ()
    standing: Mapping[str, Any] | None = None  # the negotiator's `explain`
    own_jobs_ahead: int = 0
    priority_to_lead: int = 1  # a JobPrio above theirs
    stderr: str = ""
    unreachable: str = ""  # why the collector or the negotiator could not be asked
    local_jobs: Sequence[ClassAd] = ()  # those of its universe that run on the access point


def explain(job: ClassAd, situation: Situation) -> list[str]:
    name = "{}.{}".format(*job_id(job))
    explainers: dict[int, Callable[[str, ClassAd, Situation], Iterator[str]]] = {
        Status.IDLE: _idle,
        Status.HELD: _held,
        Status.REMOVED: _removed,
        Status.COMPLETED: _completed,
    }
    lines = list(explainers.get(job.get_int("JobStatus", 0), _running)(name, job, situation))
    if job.get_int("JobStatus") in (Status.RUNNING, Status.COMPLETED):  # otherwise the reason has said it
        lines += overuse.describe([job], situation.slots)
    if problem := job.get_str(LOG_PROBLEM, ""):
        lines += [
            f"{problem} Its events wait, and it stays in the queue until they are written.",
            f"Mend the file or its folder. If you no longer need them: condor_rm {name}",
        ]
    return lines


def explain_unborn(name: str, cluster: ClassAd, unborn: int) -> list[str]:
    """For a job that late materialization has yet to make. `cluster` is the ad of any of its made jobs."""
    limits = [
        f"{command} = {value}"
        for command, attribute in (
            ("max_idle", "JobMaterializeMaxIdle"),
            ("max_materialize", "JobMaterializeLimit"),
        )
        if (value := cluster.get_int(attribute, 2**31)) < 2**31 - 1
    ]
    return [
        f"Job {name} is not in the queue yet: {count(unborn, 'job')} of its cluster will be made "
        f"as earlier ones go{' (' + ', '.join(limits) + ')' if limits else ''}.",
        f"To see what holds up the earlier ones: kuntur why {cluster.get_int('ClusterId', 0)}",
    ]


def span(seconds: int) -> str:
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 2 * size:
            return count(seconds // size, unit)
    return count(max(seconds, 0), "second")


def _since(job: ClassAd, situation: Situation) -> str:
    return span(situation.now - job.get_int("EnteredCurrentStatus", situation.now))


def _sentence(text: str) -> str:
    return text.rstrip() + ("" if text.rstrip().endswith((".", "?", "!")) else ".")


def _idle(name: str, job: ClassAd, situation: Situation) -> Iterator[str]:
    yield f"Job {name} has been idle for {_since(job, situation)}."
    if starts := job.get_int("NumJobStarts", 0):
        yield from _earlier_runs(job, starts, situation)
    start = job.get_int("DeferralTime", 0)
    if situation.now < start < 2**33:
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(start))
        by_cron = any(attribute.lower().startswith("cron") for attribute in job.names())
        cause = "Its cron schedule next starts it" if by_cron else "It is deferred, and starts"
        yield f"{cause} at {moment}, in {span(start - situation.now)}."
        if not by_cron:
            yield f"To start it now: condor_qedit {name} {_START_NOW}"
    elif not needs_a_slot(job):
        yield from _without_a_slot(name, job, situation)
    elif not situation.slots:
        yield situation.unreachable or "The pool has no machines."
        yield "To see which daemons are up: kuntur status"
    else:
        matcher = Matcher(list(situation.slots))
        fit = matcher.fit(job)
        if fit.willing:
            yield from _waiting(name, job, matcher, situation)
        elif fit.refusing:
            yield from explain_refusal(name, job, fit.refusing)
        else:
            yield from explain_rejection(name, job, fit, matcher.slots)


def _earlier_runs(job: ClassAd, starts: int, situation: Situation) -> Iterator[str]:
    ended = job.get_str("VacateReason", "") or (f"it {ending_of(job)}" if _has_exit(job) else "")
    yield _sentence(
        f"It has started {count(starts, 'time')}" + (f"; the last time, {ended}" if ended else "")
    )
    yield from _failure(job, situation)


def _without_a_slot(name: str, job: ClassAd, situation: Situation) -> Iterator[str]:
    universe = job.get_int("JobUniverse", 0)
    if universe == Universe.GRID:
        yield f"It waits for {job.get_str('GridResource', 'its grid resource')}, not for this pool."
        yield f"To see all that is known of it: condor_q -long {name}"
    else:
        knob = f"START_{Universe(universe).name}_UNIVERSE"
        yield f"It runs on the access point, as soon as {knob} and its own Requirements are true there."
        if situation.local_jobs:
            yield from _local_turn(job, Universe(universe), situation.local_jobs)
        yield f"To see that limit: condor_config_val {knob}"


def _local_turn(job: ClassAd, universe: Universe, running: Sequence[ClassAd]) -> Iterator[str]:
    own = sum(each.get_str("Owner") == job.get_str("Owner") for each in running)
    knobs = ["LOCAL_UNIVERSE_CPUS", *["MAX_LOCAL_JOBS_PER_OWNER"] * (universe is Universe.LOCAL)]
    if own:
        yield (
            f"It also waits for its turn: the access point's cores are shared by "
            f"{count(len(running), f'running {universe.name.lower()} universe job')}, {own:,} of them its "
            "owner's. It starts when one ends, or has used little CPU for half a minute, within "
            f"{' and '.join(knobs)}. To use the pool's machines instead, submit it with universe = vanilla."
        )


def _waiting(name: str, job: ClassAd, matcher: Matcher, situation: Situation) -> Iterator[str]:
    fit, standing = matcher.fit(job), situation.standing or {}
    obstacles = [
        each for each in standing.get("obstacles", []) if each["kind"] != "order"
    ]  # that is told here
    matched = f"It matches {count(len(fit.willing), 'slot')}"
    if fit.free:
        yield f"{matched}, {len(fit.free):,} with room for it now."
    else:
        yield f"{matched}, but none has room for it now{_occupants(fit.willing, matcher.claimed)}."
        if "Cpus" not in (shortages := matcher.shortages(job, fit)):
            for resource, (asked, free) in shortages.items():
                yield f"It asks for {asked:.10g} {resource}, and no machine has more than {free:.10g} free."
    if situation.own_jobs_ahead:
        yield f"Its owner has {count(situation.own_jobs_ahead, 'idle job')} ahead of it."
    yield from (obstacle["text"] for obstacle in obstacles)
    if standing.get("waiting", 0) > 1 or obstacles:
        yield standing["summary"]
    remedies = [obstacle["remedy"] for obstacle in obstacles if obstacle["remedy"]]
    if situation.unreachable:
        yield from (situation.unreachable, "To see which daemons are up: kuntur status")
    elif remedies:
        yield from dict.fromkeys(remedies)
    elif situation.own_jobs_ahead:
        yield f"To put it first among them: condor_prio -p {situation.priority_to_lead} {name}"
    elif fit.free:
        yield f"Nothing is seen to hold it back, so it should start in a moment. To watch: condor_q {name}"
    else:
        yield "It starts when a job there ends. To see those jobs: condor_q -allusers -run"


def _occupants(willing: list[ClassAd], claimed: list[ClassAd]) -> str:
    machines = {slot.get_str("Machine", "") for slot in willing}
    cores: dict[str, int] = {}
    for slot in claimed:
        if slot.get_str("Machine", "") in machines:
            user = slot.get_str("RemoteUser", "somebody")
            cores[user] = cores.get(user, 0) + slot.get_int("Cpus", 1)
    largest = sorted(cores.items(), key=lambda entry: (-entry[1], entry[0]))[:MOST_LISTED]
    return (
        ": " + ", ".join(f"{user} has {count(number, 'core')}" for user, number in largest) if largest else ""
    )


def _running(name: str, job: ClassAd, situation: Situation) -> Iterator[str]:
    where = job.get_str("RemoteHost", "") or job.get_str("GridResource", "") or "the access point"
    if job.get_int("JobStatus", 0) == Status.SUSPENDED:
        yield f"Job {name} has been suspended on {where} for {_since(job, situation)}."
        yield f"Unless the machine's own policy suspended it, this lets it go on: condor_continue {name}"
        return
    yield f"Job {name} has been running on {where} for {_since(job, situation)}."
    if job.get_bool("TransferringInput", False):
        yield "Its input files are still on their way."
    elif job.get_bool("TransferringOutput", False) or job.get_int("JobStatus", 0) != Status.RUNNING:
        yield "The program has ended, and its output files are on their way back."
    elif situation.now < (start := job.get_int("DeferralTime", 0)):
        yield f"It has its slot, but the program is deferred for another {span(start - situation.now)}."
    else:
        used, asked = job.get_int("MemoryUsage", None), job.get_int("RequestMemory", None)
        if used is not None and asked is not None and used <= asked:
            yield f"It has used {used:,} MiB of memory, and asked for {asked:,}."
        yield f"To follow its output: condor_tail -f {name}"


def _held(name: str, job: ClassAd, situation: Situation) -> Iterator[str]:
    code = job.get_int("HoldReasonCode", 0)
    reason = job.get_str("HoldReason", "no reason is recorded")
    yield _sentence(f"Job {name} has been held for {_since(job, situation)} (code {code}): {reason}")
    release = f"condor_release {name}"
    if code in (HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD):
        yield f"To let it run: {release}"
    elif code == HoldCode.CANNOT_WRITE_LOG and LOG_PROBLEM in job:
        yield "There is no need to release it."
    elif code == HoldCode.SPOOLING_INPUT:
        yield f"It is released when condor_submit has sent its files. If that was cut short: condor_rm {name}"
    elif code == HoldCode.OUT_OF_RESOURCES and release in reason:
        return  # the schedd knew the machines' sizes, and has given the remedy
    else:
        yield from _failure(job, situation, told=reason)
        edit = _edit_for_hold(job, code)
        yield (
            f"To run it again: condor_qedit {name} {edit} && {release}"
            if edit
            else f"Once that is mended: {release}"
        )


def _edit_for_hold(job: ClassAd, code: int) -> str:
    if code == HoldCode.OUT_OF_RESOURCES:
        subcode = job.get_int("HoldReasonSubCode", 0)
        if subcode == _PROCESSES_SUBCODE:
            return f"RequestCpus {2 * job.get_int('RequestCpus', 1)}"
        resource = "Disk" if subcode == OUT_OF_SUBCODE["Disk"] else "Memory"
        # It was stopped on the way up, so what it had reached is too little.
        reached = max(job.get_int(f"Request{resource}", 1), job.get_int(f"{resource}Usage", 0))
        return f"Request{resource} {2 * reached}"
    if code in _HOLD_LIMITS and (limit := job.get_int(_HOLD_LIMITS[code], 0)) > 0:
        return f"{_HOLD_LIMITS[code]} {2 * limit}"
    return _HOLD_EDITS.get(code, "")


def _removed(name: str, job: ClassAd, situation: Situation) -> Iterator[str]:
    reason = job.get_str("RemoveReason", "no reason is recorded")
    yield _sentence(f"Job {name} was removed {_since(job, situation)} ago: {reason}")
    if held := job.get_str("LastHoldReason", "") or job.get_str("HoldReason", ""):
        yield _sentence(f"Before that it was held: {held}")
    yield from _failure(job, situation, told=held)
    yield _resubmit(job)


def _completed(name: str, job: ClassAd, situation: Situation) -> Iterator[str]:
    where = f" on {host}" if (host := job.get_str("LastRemoteHost", "")) else ""
    ran = f"after {span(job.get_int('RemoteWallClockTime', 0))}{where}"
    if not has_failed(job):
        yield f"Job {name} succeeded {_since(job, situation)} ago, {ran}."
        if output := path_of(job, "Out"):
            yield f"To read its output: cat {shlex.quote(output)}"
        yield from left_behind([job])
        return
    starts = job.get_int("NumJobStarts", 1)
    tries = f", on the last of {starts} tries" if starts > 1 else ""
    yield f"Job {name} failed {_since(job, situation)} ago: it {ending_of(job)} {ran}{tries}."
    yield from _failure(job, situation)
    if not situation.stderr.strip() and not path_of(job, "Err"):
        yield "Its stderr was not kept. To keep it, add to the submit file: error = $(Cluster).$(Process).err"
    yield from left_behind([job])
    yield _resubmit(job)


def left_behind(jobs: Sequence[ClassAd], others: int = 0) -> Iterator[str]:
    """The files that jobs with should_transfer_files = YES wrote in folders, and so did not bring back."""
    losers = [job for job in jobs if job.get_str("OutputsLeftBehind", "")]
    for job in losers:
        name = "{}.{}".format(*job_id(job))
        yield f"Job {name} wrote files that were not brought back: {job.get_str('OutputsLeftBehind', '')}"
    if others:
        yield f"So did {count(others, 'more job')}."
    if losers:
        yield (
            "With should_transfer_files = YES, only files at the top of the job's folder come back. "
            "To get the others, name their folders in transfer_output_files, with all else that you want."
        )


def _has_exit(job: ClassAd) -> bool:
    return job.get_bool("ExitBySignal", False) or job.get_int("ExitCode", None) is not None


def ending_of(job: ClassAd) -> str:
    if not job.get_bool("ExitBySignal", False):
        return f"exited with code {job.get_int('ExitCode', 0)}"
    number = job.get_int("ExitSignal", 0)
    known = next((f" ({each.name})" for each in signal.Signals if each == number), "")
    return f"was killed by signal {number}{known}"


def _failure(job: ClassAd, situation: Situation, told: str = "") -> Iterator[str]:
    """Where it failed and whose fault that is, then the end of its stderr unless `told` has that already."""
    phase, blame = job.get_str("FailurePhase", ""), job.get_str("FailureBlame", "")
    if phase and (phase, blame) != ("run", "job"):
        fault = f", and the fault lies with {_BLAMES.get(blame, blame)}" if blame else ""
        yield f"It failed {_PHASES.get(phase, f'in the phase {phase}')}{fault}."
    lines = [line[:STDERR_LINE_LENGTH] for line in situation.stderr.splitlines() if line.strip()][
        -STDERR_LINES:
    ]
    if any(line.strip() not in told for line in lines):
        yield "The end of its stderr:"
        yield from (f"    {line}" for line in lines)


def path_of(job: ClassAd, attribute: str) -> str:
    """Of the job's Out or Err file, or "" if it keeps none."""
    path = job.get_str(attribute, "/dev/null")
    if "TransferOutputRemaps" in job:
        from kuntur.transfer.rules import capture_path

        path = capture_path(job, attribute)
    if path in ("", "/dev/null"):
        return ""
    return path if path.startswith("/") else f"{job.get_str('Iwd', '.').rstrip('/')}/{path}"


def _resubmit(job: ClassAd) -> str:
    if node := job.get_str("DAGNodeName", ""):
        dag = job.get_int("DAGManJobId", 0)
        return f"It is the node {node} of a DAG. To see how that fares: kuntur why {dag}"
    return f"To run it again: condor_submit {shlex.quote(job.get_str('JobSubmitFile', 'FILE'))}"
