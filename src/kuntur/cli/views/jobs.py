"""The tables that give each job a line of its own, and the line of totals."""

from __future__ import annotations

from kuntur.cli.views.printf import plain
from kuntur.cli.views.table import (
    CUT,
    GROW,
    SPILL,
    Column,
    aligned_ids,
    date,
    duration,
    integer,
    job_id,
    numbers,
    render,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping

    from kuntur.classad import ClassAd

# Plain numbers, since importing enum would slow every start.
IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING_OUTPUT, SUSPENDED = range(1, 8)
SCHEDULER_UNIVERSE, GRID_UNIVERSE, LOCAL_UNIVERSE = 7, 9, 12
ON_A_SLOT = (RUNNING, TRANSFERRING_OUTPUT, SUSPENDED)
STATUS_NAMES = dict(
    enumerate(("Idle", "Running", "Removed", "Completed", "Held", "Transferring output", "Suspended"), 1)
)
UNIVERSE_NAMES = {5: "Vanilla", 7: "Scheduler", 9: "Grid", 10: "Java", 11: "Parallel", 12: "Local", 13: "VM"}

_STATUS_LETTERS = dict(enumerate("IRXCH>S", 1))
_COMMAND = "Cmd Args Arguments JobDescription"
_RUN_TIME = "QDate ShadowBday JobCurrentStartDate RemoteWallClockTime RemoteUserCpu"
ATTRIBUTES = {
    view: f"ClusterId ProcId Owner JobStatus JobUniverse ServerTime DAGManJobId DAGNodeName {names}".split()
    for view, names in {
        "jobs": f"{_COMMAND} {_RUN_TIME} JobPrio ImageSize MemoryUsage "
        "TransferringInput TransferringOutput TransferQueued",
        "run": f"{_RUN_TIME} RemoteHost GridResource",
        "hold": "EnteredCurrentStatus HoldReason HoldReasonCode HoldReasonSubCode",
        "hold-codes": "EnteredCurrentStatus HoldReason HoldReasonCode HoldReasonSubCode",
        "idle": "RequestCpus RequestMemory NumShadowStarts LastRemoteHost",
        "history": f"{_COMMAND} QDate RemoteWallClockTime CompletionDate",
    }.items()
}


class Style:
    """`clock` is "run" for the current run's time, "cumulative" for that of all runs, or "cpu"."""

    __slots__ = ("clock", "dag", "wide")

    def __init__(self) -> None:
        self.clock = "run"
        self.dag = False
        self.wide = False


def queue_table(view: str, ads: list[ClassAd], style: Style, now: int) -> list[str]:
    if view == "hold-codes":
        return _hold_codes(ads)
    named = _as_dag_tree(ads) if style.dag else [(ad, ad.get_str("Owner", "???")) for ad in ads]
    owner = (
        Column("OWNER/NODENAME", 17) if style.dag else Column("OWNER", 14, fit=GROW if style.wide else CUT)
    )
    columns, cells = _layout(view, style, now)
    ids = aligned_ids(job_id(ad) for ad, _ in named)
    rows = [[text, name, *cells(ad)] for text, (ad, name) in zip(ids, named, strict=True)]
    return render([Column(" ID", 8), owner, *columns], rows)


def _layout(view: str, style: Style, now: int) -> tuple[list[Column], Callable[[ClassAd], list[str]]]:
    """The columns after the owner's, and what goes in them."""
    if view == "hold":
        columns = [Column("HELD_SINCE", 11), Column("CODE/SUB"), Column("HOLD_REASON", fit=SPILL)]
        return columns, lambda ad: [_held_since(ad), _hold_code(ad), plain(ad.evaluate("HoldReason"))]
    if view == "idle":
        columns = [
            Column("UNIVERSE", 9),
            *numbers("CPUS", "MEMORY", "STARTS"),
            Column("LAST_HOST", fit=SPILL),
        ]
        return columns, _requests

    def times(ad: ClassAd) -> list[str]:
        return [date(ad.get_int("QDate", None)), duration(seconds_used(ad, style.clock, now))]

    columns = numbers("  SUBMITTED", "    CPU_TIME" if style.clock == "cpu" else "    RUN_TIME")
    if view == "run":
        return [*columns, Column("HOST(S)", fit=SPILL)], lambda ad: [*times(ad), host(ad)]
    columns += [Column("ST"), Column("PRI"), Column("SIZE", right=True), Column("CMD", fit=SPILL)]
    return columns, lambda ad: [
        *times(ad),
        state_letters(ad),
        integer(ad, "JobPrio", "0"),
        size_in_memory(ad),
        command_line(ad),
    ]


def seconds_used(ad: ClassAd, clock: str, now: int) -> int:
    if clock == "cpu":
        return ad.get_int("RemoteUserCpu", 0)
    started = ad.get_int("ShadowBday", 0) or ad.get_int("JobCurrentStartDate", 0)
    current = ad.get_int("ServerTime", now) - started if started and status(ad) in ON_A_SLOT else 0
    return current + (ad.get_int("RemoteWallClockTime", 0) if clock == "cumulative" else 0)


def status(ad: ClassAd) -> int:
    return ad.get_int("JobStatus", 0)


def needs_a_slot(ad: ClassAd) -> bool:
    return ad.get_int("JobUniverse", 0) not in (SCHEDULER_UNIVERSE, GRID_UNIVERSE, LOCAL_UNIVERSE)


def state_letters(ad: ClassAd) -> str:
    if status(ad) in (RUNNING, TRANSFERRING_OUTPUT):
        queued = "q" if ad.get_bool("TransferQueued", False) else " "
        if status(ad) == TRANSFERRING_OUTPUT or ad.get_bool("TransferringOutput", False):
            return queued + ">"
        if ad.get_bool("TransferringInput", False):
            return "<" + queued
    return _STATUS_LETTERS.get(status(ad), "?")


def size_in_memory(ad: ClassAd) -> str:
    megabytes = ad.get_float("MemoryUsage", None)
    return f"{ad.get_float('ImageSize', 0.0) / 1024 if megabytes is None else megabytes:.1f}"


def command_line(ad: ClassAd) -> str:
    if description := ad.get_str("JobDescription", ""):
        return f"({description})"
    arguments = ad.get_str("Args", "") or ad.get_str("Arguments", "")
    return f"{ad.get_str('Cmd', '').rpartition('/')[2]} {arguments}".rstrip()


def host(ad: ClassAd) -> str:
    return ad.get_str("RemoteHost", "") or ad.get_str("GridResource", "")


def _requests(ad: ClassAd) -> list[str]:
    return [
        UNIVERSE_NAMES.get(ad.get_int("JobUniverse", 0), "Unknown"),
        integer(ad, "RequestCpus"),
        integer(ad, "RequestMemory"),
        integer(ad, "NumShadowStarts", "0"),
        plain(ad.evaluate("LastRemoteHost")),
    ]


def _held_since(ad: ClassAd) -> str:
    return date(ad.get_int("EnteredCurrentStatus", None))


def _hold_code(ad: ClassAd) -> str:
    subcode = integer(ad, "HoldReasonSubCode")
    return f"{integer(ad, 'HoldReasonCode'):>4}" + (f"/{subcode}" if subcode else "")


def _hold_codes(ads: list[ClassAd]) -> list[str]:
    groups: dict[tuple[str, str], list[ClassAd]] = {}
    for ad in ads:
        groups.setdefault((ad.get_str("Owner", "???"), _hold_code(ad)), []).append(ad)
    rows = []
    for (owner, code), held in sorted(groups.items()):
        oldest = min(held, key=lambda ad: ad.get_int("EnteredCurrentStatus", 0))
        described = [
            "{}.{}".format(*job_id(oldest)),
            _held_since(oldest),
            plain(oldest.evaluate("HoldReason")),
        ]
        rows.append([owner, code, str(len(held)), *described])
    columns = [Column("OWNER", 14), Column("CODE/SUB"), Column("   COUNT", 9, right=True)]
    columns += [Column("OLDEST_JOB_ID"), Column("HELD_SINCE", 11), Column("HOLD_REASON", fit=SPILL)]
    return render(columns, rows)


def _as_dag_tree(ads: list[ClassAd]) -> list[tuple[ClassAd, str]]:
    """Each node below its DAG's manager, and named by its node name, indented."""
    paths: dict[int, tuple[int, ...]] = {}
    placed = []
    for ad in ads:  # in order of id, so a manager comes before its nodes
        cluster, proc = job_id(ad)
        path = paths[cluster] = (*paths.get(ad.get_int("DAGManJobId", -1), ()), cluster)
        node = ad.get_str("DAGNodeName", None)
        name = ad.get_str("Owner", "???") if node is None else " " * (len(path) - 1) + f"|-{node}"
        placed.append(((path, proc), ad, name))
    return [(ad, name) for _, ad, name in sorted(placed, key=lambda entry: entry[0])]


def history_table(ads: Iterable[ClassAd], *, wide: bool) -> Iterator[str]:
    """The widths are fixed, so that each line can be printed as its job arrives."""
    yield " ID          OWNER            SUBMITTED   RUN_TIME   ST   COMPLETED CMD"
    for ad in ads:
        owner = ad.get_str("Owner", "???")
        cells = (
            "{}.{}".format(*job_id(ad)).ljust(12),
            (owner if wide else owner[:14]).ljust(14),
            date(ad.get_int("QDate", None)).rjust(11),
            duration(ad.get_int("RemoteWallClockTime", 0)).rjust(12),
            _STATUS_LETTERS.get(status(ad), "?").ljust(2),
            date(ad.get_int("CompletionDate", None)).rjust(11),
            command_line(ad),
        )
        yield " ".join(cells).rstrip()


def count_by_status(ads: Iterable[ClassAd]) -> dict[int, int]:
    """Scheduler-universe jobs, such as the managers of DAGs, are left out of HTCondor's totals."""
    counts: dict[int, int] = {}
    for ad in ads:
        if ad.get_int("JobUniverse", 0) != SCHEDULER_UNIVERSE:
            counts[status(ad)] = counts.get(status(ad), 0) + 1
    return counts


def named_totals(counts: Mapping[int, int]) -> dict[str, int]:
    return {
        "Jobs": sum(counts.values()),
        "Completed": counts.get(COMPLETED, 0),
        "Removed": counts.get(REMOVED, 0),
        "Idle": counts.get(IDLE, 0),
        "Running": counts.get(RUNNING, 0) + counts.get(TRANSFERRING_OUTPUT, 0),
        "Held": counts.get(HELD, 0),
        "Suspended": counts.get(SUSPENDED, 0),
    }


def totals_line(whose: str, counts: Mapping[int, int]) -> str:
    jobs, *states = [f"{count} {name.lower()}" for name, count in named_totals(counts).items()]
    return f"Total for {whose}: {jobs}; {', '.join(states)}"
