"""Job ads made from an event log, for -userlog: what the log tells of each job, with no pool."""

from __future__ import annotations

import os
import pwd
import re

from kuntur.classad import ClassAd
from kuntur.cli.views.jobs import COMPLETED, HELD, IDLE, ON_A_SLOT, REMOVED, RUNNING, SUSPENDED, status
from kuntur.errors import KunturError
from kuntur.eventlog.events import Event
from kuntur.eventlog.reading import LogEntry, LogReader

_STATUS_AFTER: dict[int, int] = {
    **dict.fromkeys(
        (Event.SUBMIT, Event.EVICT, Event.RELEASE, Event.SHADOW_EXCEPTION, Event.RECONNECT_FAILED), IDLE
    ),
    **dict.fromkeys((Event.EXECUTE, Event.RESUME), RUNNING),
    Event.SUSPEND: SUSPENDED,
    Event.HOLD: HELD,
    Event.ABORT: REMOVED,
    Event.TERMINATE: COMPLETED,
}
_FIGURES: dict[int, dict[str, str]] = {
    Event.HOLD: {"HoldReasonCode": r"^\tCode (\d+)", "HoldReasonSubCode": r"^\tCode \d+ Subcode (-?\d+)"},
    Event.IMAGE_SIZE: {"ImageSize": r"updated: (\d+)", "MemoryUsage": r"(\d+) +- +MemoryUsage"},
    Event.TERMINATE: {
        "MemoryUsage": r"Memory \(MB\) +: +(\d+) +\d+ +\d+",
        "BytesSent": r"(\d+) +- +Total Bytes Sent",
        "BytesRecvd": r"(\d+) +- +Total Bytes Received",
    },
}


def logged_jobs(path: str) -> list[ClassAd]:
    """In order of submission."""
    owner, reader = _owner_of(path), LogReader(path)
    ads: dict[tuple[int, int], ClassAd] = {}
    while entries := reader.read():
        for entry in entries:
            if entry.proc >= 0 and (entry.code in _STATUS_AFTER or entry.code in _FIGURES):
                if (key := (entry.cluster, entry.proc)) not in ads:
                    ads[key] = _new_ad(entry, owner, path)
                _follow(ads[key], entry)
    if not ads and not reader.offset and os.path.getsize(path):
        raise KunturError("there is no event in it", file=path, remedy="Name the `log` of a submit file.")
    return list(ads.values())


def _owner_of(path: str) -> str:
    try:
        number = os.stat(path).st_uid
    except OSError as error:
        raise KunturError(
            f"cannot read this log: {error.strerror}", file=path, remedy="Name the `log` of a submit file."
        ) from None
    try:
        return pwd.getpwuid(number).pw_name
    except KeyError:
        return str(number)


def _new_ad(entry: LogEntry, owner: str, path: str) -> ClassAd:
    ad = ClassAd({"MyType": '"Job"', "Cmd": '"???"', "JobPrio": "0", "ImageSize": "0", "NumJobStarts": "0"})
    known: dict[str, int | str] = {"ClusterId": entry.cluster, "ProcId": entry.proc, "Owner": owner}
    known |= {"UserLog": path, "QDate": int(entry.when or 0)}
    for name, value in known.items():
        ad.set(name, value)
    return ad


def _follow(ad: ClassAd, entry: LogEntry) -> None:
    when = int(entry.when or 0)
    for name, pattern in _FIGURES.get(entry.code, {}).items():
        if (found := re.search(pattern, entry.text, re.M)) and len(found[1]) < 19:
            ad.set(name, int(found[1]))
    if (after := _STATUS_AFTER.get(entry.code)) is None:
        return
    if status(ad) in ON_A_SLOT and after not in ON_A_SLOT:
        ran = when - ad.get_int("JobCurrentStartDate", when)
        ad.set("RemoteWallClockTime", ad.get_float("RemoteWallClockTime", 0.0) + ran)
    told: dict[str, int | str | None] = {"JobStatus": after, "EnteredCurrentStatus": when}
    if entry.code == Event.SUBMIT:
        told |= {"SubmitHost": entry.host, "DAGNodeName": entry.node}
    elif entry.code == Event.EXECUTE:
        starts = ad.get_int("NumJobStarts", 0) + 1
        told |= {"JobCurrentStartDate": when, "RemoteHost": entry.host, "NumJobStarts": starts}
    elif entry.code == Event.TERMINATE:
        told |= {"CompletionDate": when, "ExitCode": entry.exit_code, "ExitSignal": entry.exit_signal}
        told["ExitBySignal"] = entry.exit_signal is not None
    elif after in (HELD, REMOVED):
        told["HoldReason" if after == HELD else "RemoveReason"] = entry.reason
    for name, value in told.items():
        if value is not None:
            ad.set(name, value)
