"""condor_status: the slots and daemons of a pool."""

from __future__ import annotations

from kuntur.classad import ClassAd, is_true, parse, quote
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.selection import all_of, parse_typed, query_config
from kuntur.cli.version import take_common
from kuntur.cli.views import compact, daemons, output, slots
from kuntur.cli.views.table import comparable
from kuntur.client.collector import Collector
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from kuntur.classad import Expr
    from kuntur.config import Config

USAGE = f"""
Usage: condor_status [MACHINE | SLOT]... [FLAG]...

List a pool's slots, or its daemons. A flag may be cut short, as in -sch.

Which ads:
  -slot, -startd          slots (the default)
  -avail                  slots with room for a job
  -claimed, -run          claimed slots, and who has them
  -gpus                   slots with GPUs
  -schedd, -submitters    access points, or their users
  -master, -negotiator, -collector
  -subsystem TYPE         the ads of that daemon or MyType
  -any                    all of them
  -constraint EXPR        those for which EXPR is true; may be repeated
  -limit N                at most N
From where:
  -pool HOST[:PORT]       that collector
  -direct MACHINE         the same as MACHINE: the collector's ads are current
  -ads FILE               the ads in a file, such as -long or -json wrote
How:
  -compact                a line for each machine
  -server, -state         the resources of slots, or their states
  -total                  only the totals
  -sort EXPR              in order of EXPR, and then of machine and name; "no" keeps the order
  -target FILE            the ad that TARGET stands for in -af and -format
{output.USAGE}
"""
UNSUPPORTED = (
    *("absent", "annex-name", "annex-slots", "broken", "ckptsrvr", "cod", "data", "defrag", "diagnose"),
    *("generic", "grid", "java", "license", "merge", "statistics"),
    *("accounting", "lvm", "offline", "snapshot", "storage", "vm"),
)


class View:
    """What a flag selects, and the table that shows it."""

    def __init__(
        self, shortest: int, kind: str, tables: Callable[[list[ClassAd]], slots.Tables], constraint: str = ""
    ) -> None:
        self.shortest = shortest
        self.kind = kind
        self.tables = tables
        self.constraint = constraint


_CLAIMED = View(2, "Machine", slots.claimed_tables, 'State == "Claimed"')
VIEWS = {
    "slot": View(2, "Machine", slots.default_tables),
    "startd": View(4, "Machine", slots.default_tables),
    "avail": View(2, "Machine", slots.default_tables, 'State == "Unclaimed" && Cpus > 0'),
    "gpus": View(2, "Machine", slots.gpu_tables, "GPUs > 0 || TotalSlotGPUs > 0"),
    "claimed": _CLAIMED,
    "run": View(1, _CLAIMED.kind, _CLAIMED.tables, _CLAIMED.constraint),
    "server": View(2, "Machine", slots.server_tables),
    "state": View(4, "Machine", slots.state_tables),
    "schedd": View(2, "Scheduler", daemons.schedd_tables),
    "submitters": View(4, "Submitter", daemons.submitter_tables),
    "master": View(1, "DaemonMaster", daemons.master_tables),
    "negotiator": View(1, "Negotiator", daemons.negotiator_tables),
    "collector": View(3, "Collector", daemons.collector_tables),
    "any": View(2, "", daemons.any_tables),
}


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.output = output.Output()
        self.view = VIEWS["slot"]
        self.constraints: list[str] = []
        self.order: list[Expr] | None = []
        self.limit: int | None = None
        self.file: output.AdFile | None = None
        self.pool: str | None = None
        self.target_file: str | None = None
        self.compact = self.only_totals = False
        names = []
        while arguments.advance():
            if not arguments.is_flag:
                names.append(arguments.word)
            elif not any(
                take(arguments) for take in (self._take_view, self._take, self.output.take, take_common)
            ):
                raise arguments.unknown(UNSUPPORTED)
        self.constraints += self.output.constraints
        if names:
            self.constraints.append(named(names))
        if self.compact and self.view.kind != "Machine":
            raise KunturError("-compact is for slots only", remedy="Leave it out.")
        if self.compact and self.only_totals:
            warn("-compact has no effect with -total")
            self.compact = False
        if self.compact and not self.output.is_table:
            self.constraints.append("DynamicSlot =!= true")

    def _take_view(self, arguments: Arguments) -> bool:
        view = next((view for name, view in VIEWS.items() if arguments.flag(name, view.shortest)), None)
        if view is None and arguments.flag("subsystem", 4):
            kind = arguments.value("a daemon, such as schedd")
            view = VIEWS.get(kind.lower()) or View(0, kind, daemons.any_tables)
        if view is None:
            return False
        if view.kind != self.view.kind and self.view is not VIEWS["slot"]:
            raise KunturError(
                f"{arguments.word} asks for a second kind of ad", remedy="Ask for one, or use -any."
            )
        if view.tables is not slots.default_tables or self.view is VIEWS["slot"]:
            self.view = view
        self.constraints += [view.constraint] if view.constraint else []
        return True

    def _take(self, arguments: Arguments) -> bool:
        if arguments.flag("compact", 3):
            self.compact = True
        elif arguments.flag("constraint"):
            self.constraints.append(parse_typed(arguments.value("an expression")).text)
        elif arguments.flag("totals"):
            self.only_totals = True
        elif arguments.flag("limit", 2):
            self.limit = limit if (limit := arguments.integer("a number of ads")) >= 0 else None
        elif arguments.flag("pool"):
            self.pool = arguments.value("the address of a collector")
        elif arguments.flag("direct", 3):  # a startd tells its collector of each change at once
            self.constraints.append(named([arguments.value("the name of a machine")]))
        elif arguments.flag("natural", 3):
            self.order = self.order or []
        elif arguments.flag("ads", 2):
            self.file = output.ad_file(arguments, "a file of ads")
        elif arguments.flag("target", 2):
            self.target_file = arguments.value("a file with one ad")
        elif arguments.flag("sort", 2):
            key = arguments.value("an expression")
            self.order = None if key.lower() == "no" else [*(self.order or []), parse_typed(key)]
        else:
            return arguments.flag("expert")  # it asks for short messages, which these are
        return True

    def tables(self, ads: list[ClassAd]) -> slots.Tables:
        if self.compact:
            return compact.compact_tables(ads)
        if self.view.tables is slots.default_tables:
            return slots.default_tables(ads, wide=self.output.wide)
        return self.view.tables(ads)

    def projection(self) -> list[str]:
        if self.output.is_table:
            names = list(slots.ATTRIBUTES) if self.view.kind == "Machine" else []
        else:
            names = self.output.projection(())
        sorted_by = [name for key in self.order or () for _, name in key.references]
        return [*names, "Name", "Machine", *sorted_by] if names and not self.target_file else []


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = Options(arguments)
    ads = fetch_ads(
        query_config(),
        options.view.kind,
        options.constraints,
        file=options.file,
        pool=options.pool,
        projection=options.projection(),
        limit=options.limit,
    )
    if (order := options.order) is not None:
        ads.sort(key=lambda ad: _place_in_order(ad, order))
    if not options.output.is_table:
        options.output.print_ads(ads, "status", _target(options.target_file))
    elif ads:
        (heading, *rows), totals = options.tables(ads)
        lines = [] if options.only_totals else [heading, "", *rows]
        options.output.print_lines([*lines, "", *totals] if totals else lines)
    return 0


def named(names: list[str]) -> str:
    """A constraint for the slots or daemons with those names, or on those hosts; a domain may be left off."""
    return " || ".join(
        f"{attribute} == {quote(name)} || substr({attribute}, 0, {len(name) + 1}) == {quote(name + '.')}"
        for name in names
        for attribute in ("Name", "Machine")
    )


def fetch_ads(
    config: Config,
    kind: str,
    constraints: list[str],
    *,
    file: output.AdFile | None = None,
    pool: str | None = None,
    projection: Sequence[str] = (),
    limit: int | None = None,
) -> list[ClassAd]:
    if file is None:
        return [
            ClassAd(ad) for ad in Collector(config, pool).ads(kind, all_of(constraints), projection, limit)
        ]
    from kuntur.classad.files import read_ads

    wanted = parse(all_of(constraints) or "true")
    of_kind = (ad for ad in read_ads(*file) if not kind or ad.get_str("MyType", kind).lower() == kind.lower())
    return [ad for ad in of_kind if is_true(wanted.evaluate(ad))][:limit]


def _target(file: str | None) -> ClassAd | None:
    if file is None:
        return None
    from kuntur.classad.files import read_ads

    for ad in read_ads(file):
        return ad
    raise KunturError("there is no ad in it", file=file, remedy="Write one with: condor_q -long JOB")


def _place_in_order(ad: ClassAd, order: list[Expr]) -> list[tuple[int, float, str]]:
    values = [*(key.evaluate(ad) for key in order), ad.evaluate("Machine"), ad.evaluate("Name")]
    return [comparable(value) for value in values]
