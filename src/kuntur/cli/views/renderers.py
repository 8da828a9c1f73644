"""The functions that PRINTAS names in a print format."""

from __future__ import annotations

import time

from kuntur.cli.views import compact, jobs
from kuntur.cli.views.printf import plain
from kuntur.cli.views.table import date, duration, job_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad import ClassAd, Value

_STATE_LETTERS = {"Backfill": "F", "Delete": "X"}
_MOVED = "BytesSent BytesRecvd RemoteWallClockTime"
_TIMES = "ShadowBday JobCurrentStartDate RemoteWallClockTime"


class Renderer:
    """`show` takes the column's value and the whole ad, and gives None where it has nothing to show."""

    def __init__(self, show: Callable[[Value | None, ClassAd], str | None], reads: str = "") -> None:
        self.show = show
        self.reads = reads.split()


def _of_ad(show: Callable[[ClassAd], str | None], reads: str = "") -> Renderer:
    return Renderer(lambda _, ad: show(ad), reads)


def _of_number(show: Callable[[float, ClassAd], str | None], reads: str = "") -> Renderer:
    return Renderer(
        lambda value, ad: show(value, ad) if isinstance(value, int | float) and abs(value) < 2**63 else None,
        reads,
    )


def _of_text(show: Callable[[str], str]) -> Renderer:
    return Renderer(lambda value, _: show(value) if isinstance(value, str) else None)


def _of_list(arrange: Callable[[list[str]], list[str]]) -> Renderer:
    def show(value: Value | None, _: ClassAd) -> str | None:
        if isinstance(value, str):
            return ", ".join(arrange(value.replace(",", " ").split()))
        return (
            ", ".join(arrange([plain(item) for item in value])) if isinstance(value, list | tuple) else None
        )

    return Renderer(show)


def readable(size: float) -> str:
    for unit in ("B ", "KB", "MB", "GB"):
        if size < 1024:
            return f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TB"


def _now(ad: ClassAd) -> int:
    return ad.get_int("MyCurrentTime", 0) or ad.get_int("LastHeardFrom", 0) or int(time.time())


def _used(ad: ClassAd, clock: str) -> int:
    return jobs.seconds_used(ad, clock, int(time.time()))


def _share(part: float, whole: float) -> str | None:
    return f"{100 * part / whole:.1f}" if whole > 0 else None


def _rate(ad: ClassAd, show: Callable[[float], str]) -> str | None:
    moved, seconds = ad.get_float("BytesSent", 0.0) + ad.get_float("BytesRecvd", 0.0), _used(ad, "cumulative")
    return show(moved / seconds) if moved and seconds > 0 else None


def _transfer(ad: ClassAd) -> str:
    steps = {"TransferringInput": "in", "TransferringOutput": "out", "TransferQueued": "queued"}
    under_way = [step for name, step in steps.items() if ad.get_bool(name, False)]
    return f"transfer={','.join(under_way)}" if under_way else ""


def _grid_status(ad: ClassAd) -> str:
    number = ad.get_int("GridJobStatus", jobs.status(ad))
    return ad.get_str("GridJobStatus", "") or jobs.STATUS_NAMES.get(number, "?").upper()


def _activity_code(ad: ClassAd) -> str:
    state = ad.get_str("State", "#")
    return _STATE_LETTERS.get(state, state[:1]) + ad.get_str("Activity", "#")[:1].lower()


def _second_word(text: str) -> str:
    return "".join(text.split()[1:2])


def _time(seconds: float) -> str:
    return duration(int(seconds)).rjust(12)


_DATE = _of_number(lambda when, _: date(int(when)))
_SINCE = _of_number(lambda when, ad: _time(_now(ad) - when), "MyCurrentTime LastHeardFrom")
_RUN_TIME = _of_ad(lambda ad: _time(_used(ad, "run") or _used(ad, "cumulative")), _TIMES)
_OWNER = _of_ad(lambda ad: ad.get_str("Owner", None), "Owner")
_COMMAND = _of_ad(jobs.command_line, "Cmd Args Arguments JobDescription")

RENDERERS = {
    "ACTIVITY_CODE": _of_ad(_activity_code, "State Activity"),
    "ACTIVITY_TIME": _SINCE,
    "BATCH_NAME": _of_ad(
        lambda ad: ad.get_str("JobBatchName", "") or ad.get_str("DAGNodeName", None),
        "JobBatchName DAGNodeName",
    ),
    "BUFFER_IO_MISC": _of_ad(_transfer, "TransferringInput TransferringOutput TransferQueued"),
    "CONDOR_PLATFORM": _of_text(_second_word),
    "CONDOR_VERSION": _of_text(_second_word),
    "CPU_TIME": _RUN_TIME,
    "CPU_UTIL": _of_ad(
        lambda ad: _share(_used(ad, "cpu"), ad.get_int("CommittedTime", 0) or _used(ad, "run")),
        f"RemoteUserCpu CommittedTime {_TIMES}",
    ),
    "DAG_OWNER": _of_ad(
        lambda ad: ad.get_str("DAGNodeName", "") or ad.get_str("Owner", None), "DAGNodeName Owner"
    ),
    "DATE": _DATE,
    "DUE_DATE": _of_number(lambda seconds, ad: date(_now(ad) + int(seconds)), "MyCurrentTime LastHeardFrom"),
    "ELAPSED_TIME": _SINCE,
    "GRID_JOB_ID": _of_ad(lambda ad: ad.get_str("GridJobId", "").rpartition(" ")[2], "GridJobId"),
    "GRID_RESOURCE": _of_ad(lambda ad: ad.get_str("GridResource", "").replace(" ", "->", 1), "GridResource"),
    "GRID_STATUS": _of_ad(_grid_status, "GridJobStatus"),
    "JOB_COMMAND": _COMMAND,
    "JOB_DESCRIPTION": _COMMAND,
    "JOB_FACTORY_MODE": _of_number(lambda paused, _: "Held" if paused else "Norm"),
    "JOB_ID": _of_ad(lambda ad: "{}.{}".format(*job_id(ad))),
    "JOB_STATUS": _of_ad(jobs.state_letters, "TransferringInput TransferringOutput TransferQueued"),
    "JOB_STATUS_RAW": _of_number(lambda number, _: jobs.STATUS_NAMES.get(int(number))),
    "JOB_UNIVERSE": _of_number(lambda number, _: jobs.UNIVERSE_NAMES.get(int(number), "Unknown")),
    "LOAD_AVG": _of_number(lambda load, _: f"{load:.3f}"),
    "MEMORY_USAGE": _of_ad(jobs.size_in_memory, "MemoryUsage ImageSize"),
    "OWNER": _OWNER,
    "PLATFORM": _of_ad(compact.platform, "Arch OpSys OpSysAndVer OpSysShortName"),
    "QDATE": _DATE,
    "READABLE_BYTES": _of_number(lambda size, _: readable(size)),
    "READABLE_KB": _of_number(lambda size, _: readable(size * 2**10)),
    "READABLE_MB": _of_number(lambda size, _: readable(size * 2**20)),
    "REMOTE_HOST": _of_ad(jobs.host, "RemoteHost GridResource"),
    "RUNTIME": _of_number(lambda seconds, _: _time(seconds)),
    "STDU_GOODPUT": _of_ad(
        lambda ad: _share(ad.get_int("CommittedTime", 0), _used(ad, "cumulative")), f"CommittedTime {_TIMES}"
    ),
    "STDU_MPBS": _of_ad(lambda ad: _rate(ad, lambda rate: f"{rate * 8 / 2**20:.2f}"), f"{_MOVED} {_TIMES}"),
    "STRINGS_FROM_LIST": _of_list(list),
    "TIME": _of_number(lambda seconds, _: _time(seconds)),
    "TRANSFER_RATE": _of_ad(lambda ad: _rate(ad, lambda rate: f"{readable(rate)}/s"), f"{_MOVED} {_TIMES}"),
    "UNIQUE": _of_list(lambda items: sorted(set(items))),
}
