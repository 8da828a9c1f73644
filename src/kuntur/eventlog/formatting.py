"""An event's text. Programs parse it, so the wording and the blanks are HTCondor's."""

from __future__ import annotations

import time

from kuntur.eventlog.events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad import ClassAd

# HTCondor's reader cuts longer lines, in the middle of a character if need be, and then fails on them.
MAX_LINE_BYTES = 8000
MAX_GENERIC_BYTES = 950  # it shares 1,023 with the event's heading
_RESOURCES = (("Cpus", "Cpus"), ("Disk", "Disk (KB)"), ("GPUs", "GPUs"), ("Memory", "Memory (MB)"))
_TRANSFER_STAGES = {
    "started": "Started transferring {} files\n",
    "finished": "Finished transferring {} files\n",
}


def format_event(event: Event, cluster: int, proc: int, when: float, ad: ClassAd, **details: object) -> str:
    """One whole event. `details` are the keyword arguments of that event's function below."""
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(when))
    body = _BODIES[event](ad, **details)
    if event is Event.TERMINATE:
        body += _last_words(ad, when) + _success_code(ad)
    if event in _FAILURES and (phase := ad.get_str("FailurePhase", "")):
        body += (
            f"\tFailurePhase {_line(phase)}, FailureBlame {_line(ad.get_str('FailureBlame', 'unknown'))}\n"
        )
    return f"{event.value:03d} ({cluster:03d}.{proc:03d}.000) {stamp} {body}...\n"


def _line(text: str, limit: int = MAX_LINE_BYTES) -> str:
    """Users' text as part of one line. Since it never begins a line, it can neither open nor end an event."""
    text = text[:limit]
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text).strip()
    return text if text.isascii() else text.encode()[:limit].decode(errors="ignore")


def _why(reason: str) -> str:
    return _line(reason).strip() or "Reason unspecified"


def _reason(reason: str | None, ad: ClassAd, attribute: str, prefix: str = "\t") -> str:
    text = _line(ad.get_str(attribute, "") if reason is None else reason)
    return f"{prefix}{text}\n" if text else ""


def _node(ad: ClassAd) -> str:
    return _reason(None, ad, "DAGNodeName", "    DAG Node: ")


def _notes(ad: ClassAd) -> str:
    first = _node(ad) or _reason(None, ad, "SubmitEventNotes", "    ")
    return first + _reason(None, ad, "SubmitEventUserNotes", "    ")


def _slot(slot: str | None, ad: ClassAd) -> str:
    return _line(slot or ad.get_str("RemoteHost", "") or ad.get_str("LastRemoteHost", ""))


def _duration(seconds: int) -> str:
    minutes, seconds = divmod(max(seconds, 0), 60)
    return f"{minutes // 1440} {minutes // 60 % 24:02d}:{minutes % 60:02d}:{seconds:02d}"


def _cpu_times(span: str, user: int, system: int) -> str:
    return (
        f"\t\tUsr {_duration(user)}, Sys {_duration(system)}  -  {span} Remote Usage\n"
        f"\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  {span} Local Usage\n"
    )


def _bytes(span: str, ad: ClassAd, sent: float | None = None, received: float | None = None) -> str:
    # The ad counts as the access point sees it, and the log as the job does.
    sent = ad.get_float("BytesRecvd", 0.0) if sent is None else sent
    received = ad.get_float("BytesSent", 0.0) if received is None else received
    return f"\t{sent:.0f}  -  {span} Bytes Sent By Job\n\t{received:.0f}  -  {span} Bytes Received By Job\n"


def _outcome(code: int | None, signal: int | None) -> str:
    if signal is None:
        return f"\t(1) Normal termination (return value {code or 0})\n"
    return f"\t(0) Abnormal termination (signal {signal})\n"


def _exit_signal(ad: ClassAd) -> int | None:
    return ad.get_int("ExitSignal", 0) if ad.get_bool("ExitBySignal", False) else None


def _job_outcome(ad: ClassAd) -> str:
    signal = _exit_signal(ad)
    text = _outcome(ad.get_int("ExitCode", 0), signal)
    if signal is None:
        return text
    return text + (_reason(None, ad, "JobCoreFileName", "\t(1) Corefile in: ") or "\t(0) No core file\n")


def _last_words(ad: ClassAd, when: float) -> str:
    signal = _exit_signal(ad)
    how = f"exit-code {ad.get_int('ExitCode', 0)}" if signal is None else f"signal {signal}"
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))
    return f"\n\tJob terminated of its own accord at {stamp} with {how}.\n"


def _success_code(ad: ClassAd) -> str:
    """DAGMan reads only the log. HTCondor's readers pass over what follows the last words."""
    code = ad.get_int("JobSuccessExitCode", 0)
    return f"\tSuccessExitCode {code}\n" if code and "DAGManNodesLog" in ad else ""


def _amount(ad: ClassAd, attribute: str) -> str:
    value = ad.get_float(attribute, None)
    if value is None or not abs(value) < 1e18:
        return ""
    return str(int(value)) if value == int(value) else f"{value:.2f}"


def _resources(ad: ClassAd) -> str:
    rows = []
    for name, label in _RESOURCES:
        if allocated := _amount(ad, f"{name}Provisioned"):
            rows.append((label, _amount(ad, f"{name}Usage"), _amount(ad, f"Request{name}"), allocated))
    if not rows:
        return ""
    for label, attribute in (
        ("TimeExecute (s)", "ActivationExecutionDuration"),
        ("TimeSlotBusy (s)", "ActivationDuration"),
    ):
        if seconds := _amount(ad, attribute):
            rows.append((label, seconds, "", ""))
    # Readers find each column by where its heading ends, so one wide number widens them all.
    width = max(8, *[len(cell) for row in rows for cell in row[1:]])
    return (
        f"\tPartitionable Resources : {'Usage':>{width}} {'Request':>{width}} {'Allocated':>{width + 1}} \n"
        + "".join(
            [
                f"\t   {label:<20} : {used:>{width}} {asked:>{width}} {given:>{width + 1}} \n"
                for label, used, asked, given in rows
            ]
        )
    )


def _submit(ad: ClassAd, *, host: str) -> str:
    return f"Job submitted from host: {_line(host)}\n{_notes(ad)}"


def _execute(ad: ClassAd, *, host: str, slot: str | None = None, scratch: str | None = None) -> str:
    text = f"Job executing on host: {_line(host)}\n"
    if slot := _slot(slot, ad):
        text += f"\tSlotName: {slot}\n"
    if scratch:
        from kuntur.classad import quote

        text += f"\tCondorScratchDir = {quote(_line(scratch))}\n"
    for name, _ in _RESOURCES:
        if allocated := _amount(ad, f"{name}Provisioned"):
            text += f"\t{name} = {allocated}\n"
    return text


def _evict(
    ad: ClassAd,
    *,
    reason: str | None = None,
    code: int = 0,
    subcode: int = 0,
    requeued: bool = False,
    sent: float | None = None,
    received: float | None = None,
) -> str:
    """`requeued`: the job ended by itself, and its policy runs it again."""
    return (
        (f"Job was evicted. Code {code:d} Subcode {subcode:d}\n" if code else "Job was evicted.\n")
        + ("\t(0) Job terminated and was requeued\n" if requeued else "\t(0) CPU times\n")
        + _cpu_times("Run", ad.get_int("RemoteUserCpu", 0), ad.get_int("RemoteSysCpu", 0))
        + _bytes("Run", ad, sent, received)
        + (_job_outcome(ad) if requeued else "")
        + (f"\tReason: {_why(reason)}\n" if reason else "")
        + _resources(ad)
    )


def _terminate(ad: ClassAd, *, sent: float | None = None, received: float | None = None) -> str:
    user, system = ad.get_int("RemoteUserCpu", 0), ad.get_int("RemoteSysCpu", 0)
    all_user, all_system = ad.get_int("CumulativeRemoteUserCpu", 0), ad.get_int("CumulativeRemoteSysCpu", 0)
    return (
        f"Job terminated.\n{_job_outcome(ad)}{_cpu_times('Run', user, system)}"
        f"{_cpu_times('Total', max(user, all_user), max(system, all_system))}"
        f"{_bytes('Run', ad, sent, received)}{_bytes('Total', ad)}{_resources(ad)}"
    )


def _image_size(ad: ClassAd) -> str:
    text = f"Image size of job updated: {ad.get_int('ImageSize', 0)}\n"
    for name, unit in (("MemoryUsage", "MB"), ("ResidentSetSize", "KB"), ("ProportionalSetSize", "KB")):
        if (size := ad.get_int(name, None)) is not None:
            text += f"\t{size}  -  {name} of job ({unit})\n"
    return text


def _shadow_exception(ad: ClassAd, *, reason: str) -> str:
    return f"Shadow exception!\n\t{_why(reason)}\n{_bytes('Run', ad)}"


def _generic(ad: ClassAd, *, text: str) -> str:
    line = _line(text, MAX_GENERIC_BYTES)
    # HTCondor's reader takes what follows the time stamp for a line of its own, and fails on an empty one.
    return f"{line}\n" if line.strip() not in ("", "...") else f'"{line}"\n'


def _abort(ad: ClassAd, *, reason: str | None = None) -> str:
    return f"Job was aborted.\n{_reason(reason, ad, 'RemoveReason')}"


def _suspend(ad: ClassAd, *, processes: int = 1) -> str:
    return f"Job was suspended.\n\tNumber of processes actually suspended: {processes:d}\n"


def _resume(ad: ClassAd) -> str:
    return "Job was unsuspended.\n"


def _hold(
    ad: ClassAd, *, reason: str | None = None, code: int | None = None, subcode: int | None = None
) -> str:
    why = _why(ad.get_str("HoldReason", "") if reason is None else reason)
    code = ad.get_int("HoldReasonCode", 0) if code is None else code
    subcode = ad.get_int("HoldReasonSubCode", 0) if subcode is None else subcode
    return f"Job was held.\n\t{why}\n\tCode {code:d} Subcode {subcode:d}\n"


def _release(ad: ClassAd, *, reason: str | None = None) -> str:
    return f"Job was released.\n{_reason(reason, ad, 'ReleaseReason')}"


def _post_script(ad: ClassAd, *, exit_code: int | None = None, signal: int | None = None) -> str:
    return f"POST Script terminated.\n{_outcome(exit_code, signal)}{_node(ad)}"


def _remote_error(
    ad: ClassAd,
    *,
    reason: str,
    slot: str | None = None,
    code: int = 0,
    subcode: int = 0,
    critical: bool = True,
) -> str:
    text = f"{'Error' if critical else 'Warning'} from starter on {_slot(slot, ad)}:\n\t{_why(reason)}\n"
    return text + (f"\tCode {code:d} Subcode {subcode:d}\n" if code else "")


def _disconnect(ad: ClassAd, *, reason: str, host: str, slot: str | None = None) -> str:
    return (
        f"Job disconnected, attempting to reconnect\n    {_why(reason)}\n"
        f"    Trying to reconnect to {_slot(slot, ad)} {_line(host)}\n"
    )


def _reconnect(ad: ClassAd, *, host: str, slot: str | None = None) -> str:
    host = _line(host)
    return f"Job reconnected to {_slot(slot, ad)}\n    startd address: {host}\n    starter address: {host}\n"


def _reconnect_failed(ad: ClassAd, *, reason: str, slot: str | None = None) -> str:
    return (
        f"Job reconnection failed\n    {_why(reason)}\n"
        f"    Can not reconnect to {_slot(slot, ad)}, rescheduling job\n"
    )


def _grid_resource(ad: ClassAd) -> str:
    return f"    GridResource: {_line(ad.get_str('GridResource', '')) or 'UNKNOWN'}\n"


def _grid_resource_up(ad: ClassAd) -> str:
    return f"Grid Resource Back Up\n{_grid_resource(ad)}"


def _grid_resource_down(ad: ClassAd) -> str:
    return f"Detected Down Grid Resource\n{_grid_resource(ad)}"


def _grid_submit(ad: ClassAd) -> str:
    name = _line(ad.get_str("GridJobId", "")) or "UNKNOWN"
    return f"Job submitted to grid resource\n{_grid_resource(ad)}    GridJobId: {name}\n"


def _pre_skip(ad: ClassAd) -> str:
    return "PRE script return value is PRE_SKIP value\n" + (_node(ad) or "    No node is named\n")


def _cluster_submit(ad: ClassAd, *, host: str) -> str:
    return f"Cluster submitted from host: {_line(host)}\n{_notes(ad)}"


def _cluster_remove(ad: ClassAd, *, jobs: int, items: int | None = None, complete: bool = True) -> str:
    counts = f"Materialized {jobs:d} jobs from {jobs if items is None else items:d} items."
    return f"Cluster removed\n\t{counts}\t{'Complete' if complete else 'Incomplete'}\n"


def _file_transfer(ad: ClassAd, *, direction: str, stage: str, host: str | None = None) -> str:
    """`direction` is "input" or "output"; `stage` is "started" or "finished"."""
    text = _TRANSFER_STAGES[stage].format(_line(direction))
    return text + (f"\tTransferring to host: {_line(host)}\n" if host else "")


_BODIES: dict[Event, Callable[..., str]] = {
    Event.SUBMIT: _submit,
    Event.EXECUTE: _execute,
    Event.EVICT: _evict,
    Event.TERMINATE: _terminate,
    Event.IMAGE_SIZE: _image_size,
    Event.SHADOW_EXCEPTION: _shadow_exception,
    Event.GENERIC: _generic,
    Event.ABORT: _abort,
    Event.SUSPEND: _suspend,
    Event.RESUME: _resume,
    Event.HOLD: _hold,
    Event.RELEASE: _release,
    Event.POST_SCRIPT: _post_script,
    Event.REMOTE_ERROR: _remote_error,
    Event.DISCONNECT: _disconnect,
    Event.RECONNECT: _reconnect,
    Event.RECONNECT_FAILED: _reconnect_failed,
    Event.GRID_RESOURCE_UP: _grid_resource_up,
    Event.GRID_RESOURCE_DOWN: _grid_resource_down,
    Event.GRID_SUBMIT: _grid_submit,
    Event.PRE_SKIP: _pre_skip,
    Event.CLUSTER_SUBMIT: _cluster_submit,
    Event.CLUSTER_REMOVE: _cluster_remove,
    Event.FILE_TRANSFER: _file_transfer,
}
_FAILURES = frozenset(
    (
        Event.EVICT,
        Event.TERMINATE,
        Event.SHADOW_EXCEPTION,
        Event.HOLD,
        Event.RECONNECT_FAILED,
    )
)
