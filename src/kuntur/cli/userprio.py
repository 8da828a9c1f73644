"""condor_userprio: show and change the priorities and usage of submitters."""

from __future__ import annotations

import time

from kuntur.classad import ClassAd, is_true, parse
from kuntur.cli.command import Arguments, command
from kuntur.cli.userprio_table import DAY, USUAL_COLUMNS, Table, last_update, name_of, slot_lines
from kuntur.cli.views.output import Output
from kuntur.client.collector import Collector
from kuntur.config import load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

USAGE = """
Usage: condor_userprio [FLAGS] [SUBMITTER...]

Show the submitters that used the pool in the last day, or change one's account.

Whom to show:
  -allusers               everyone who has an account
  -activefrom M D YEAR    those who used the pool since that day
  -constraint EXPR        those for whom EXPR is true
What to show:
  -most, -all             the usual columns, or all of them
  -priority, -usage, -quotas, -surplus, -sortkey    those columns; they may be combined
  -hierarchical, -flat, -grouporder    members under their groups, by full name, or after all groups
  -grouprollup            a group's figures include its subgroups'
  -getreslist SUBMITTER   the slots that a submitter has
  -af[:LETTERS] EXPR..., -format FORMAT EXPR, -json, -xml    as in condor_status
  -long                   whole ads; with -legacy, one ad with numbered attributes
Changes, for administrators:
  -setfactor SUBMITTER N  the priority factor, 1 or more; a greater one gives a smaller share
  -setprio SUBMITTER N    the real priority, 0.5 or more
  -setfloor SUBMITTER N   cores that it gets ahead of others; 0 for none
  -setceiling SUBMITTER N the most cores that it gets; -1 for no limit
  -setaccum, -setbegin, -setlast SUBMITTER N    the usage in core-seconds, and its first and last time
  -resetusage SUBMITTER, -resetall    set the usage to 0; the priority stays
  -delete SUBMITTER       forget the account
Where:
  -pool HOST[:PORT], -name NEGOTIATOR
  -inputfile FILE         show the ads in FILE, as -long wrote them
"""

# A flag, its shortest form, the negotiator's word for the change, the kind of value, and HTCondor's report.
EDITS: tuple[tuple[str, int, str, type[float] | type[int] | None, str], ...] = (
    ("setprio", 4, "priority", float, "The priority of {} was set to {:f}"),
    ("setfactor", 4, "factor", float, "The priority factor of {} was set to {:f}"),
    ("setfloor", 5, "floor", int, "The floor of {} was set to {}"),
    ("setceiling", 4, "ceiling", int, "The ceiling of {} was set to {}"),
    ("setaccum", 4, "usage", float, "The Accumulated Usage of {} was set to {:f}"),
    ("setbegin", 4, "begin", int, "The Begin Usage Time of {} was set to {}"),
    ("setlast", 4, "last", int, "The Last Usage Time of {} was set to {}"),
    ("resetusage", 6, "reset", None, "The accumulated usage of {} was reset"),
    ("resetall", 6, "reset_all", None, "The accumulated usage was reset for all users"),
    ("delete", 3, "delete", None, "The accountant record named {} was deleted"),
)
# The letters of the columns that each flag adds.
DETAILS = (
    ("all", 3, "ecstprfuhblwqmx"),
    ("most", 2, USUAL_COLUMNS),
    ("priority", 2, "prf"),
    ("usage", 2, "uhbl"),
    ("quotas", 1, "ecstq"),
    ("surplus", 2, "s"),
    ("sortkey", 2, "k"),
)


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.pool: str | None = None
        self.negotiator = self.input_file = self.slots_of = self.columns = self.layout = ""
        self.output = Output()
        self.names: list[str] = []
        self.constraints: list[str] = []
        self.since: int | None = None
        self.roll_up = self.legacy = False
        self.edits: list[tuple[str, str, float, str]] = []
        while arguments.advance():
            if not arguments.is_flag:
                self.names.append(arguments.word)
            elif not (
                self._take_edit(arguments) or self._take_view(arguments) or self._take_source(arguments)
            ):
                raise arguments.unknown(("groupid", "order", "debug"))

    def _take_edit(self, arguments: Arguments) -> bool:
        for flag, shortest, change, kind, report in EDITS:
            if arguments.flag(flag, shortest):
                name = "" if change == "reset_all" else arguments.value("a submitter")
                value = _number(arguments, kind) if kind else 0
                self.edits.append((change, name, value, report.format(name, value)))
                return True
        return False

    def _take_view(self, arguments: Arguments) -> bool:
        if columns := next(
            (columns for flag, shortest, columns in DETAILS if arguments.flag(flag, shortest)), ""
        ):
            self.columns += columns
        elif arguments.flag("allusers", 4):
            self.since = 0
        elif arguments.flag("activefrom", 2):
            self.since = _start_of_day(*(arguments.integer("a month, a day and a year") for _ in range(3)))
        elif arguments.flag("constraint", 3):
            self.constraints.append(arguments.value("an expression"))
        elif layout := next((name for name in ("hierarchical", "flat") if arguments.flag(name, 2)), ""):
            self.layout = layout
        elif arguments.flag("grouporder", 6):
            self.layout = "grouporder"
        elif arguments.flag("grouprollup", 6):
            self.roll_up = True
        elif arguments.flag("legacy", 2) or arguments.flag("modular", 3):
            self.legacy = arguments.flag("legacy", 2)
        elif arguments.flag("getreslist", 3):
            self.slots_of = arguments.value("a submitter")
        else:
            return self.output.take(arguments)
        return True

    def _take_source(self, arguments: Arguments) -> bool:
        if arguments.flag("pool"):
            self.pool = arguments.value("a host")
        elif arguments.flag("name", 2):
            self.negotiator = arguments.value("a negotiator's name")
        elif arguments.flag("inputfile", 2):
            self.input_file = arguments.value("a file")
        else:
            # These choose between fresh figures and a copy of them. Ours are always fresh.
            return arguments.flag("negotiator", 3) or arguments.flag("collector", 3)
        return True

    def ask(self, operation: str, **arguments: object) -> Any:
        return Collector(load_config(), self.pool).relay(
            "NEGOTIATOR", self.negotiator, operation, **arguments
        )


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = Options(arguments)
    if options.edits:
        if options.names or options.input_file:
            extra = options.names[0] if options.names else "-inputfile"
            raise KunturError(f"{extra} does not go with a change to an account", remedy="See -help.")
        for change, name, value, report in options.edits:
            options.ask("set_priority", change=change, submitter=name, value=value)
            print(report)
    elif options.slots_of:
        slots = [ClassAd(texts) for texts in options.ask("priorities", slots_of=options.slots_of)]
        options.output.print_lines(slot_lines(slots))
    else:
        _show(options, _accounts(options))
    return 0


def _number(arguments: Arguments, kind: type[float] | type[int]) -> float:
    what = "a whole number" if kind is int else "a number"
    text = arguments.value(f"a submitter and {what}")
    try:
        if abs(value := kind(text)) < 1e300:
            return value
    except ValueError:
        pass
    raise KunturError(f"{arguments.word} needs {what}, not {text[:80]!r}", remedy="See -help.")


def _start_of_day(month: int, day: int, year: int) -> int:
    if not (1 <= month <= 12 and 1 <= day <= 31 and 1970 <= year <= 9999):
        raise KunturError(
            f"-activefrom {month} {day} {year} is not a date", remedy="Give it as in: 3 31 2026"
        )
    return int(time.mktime((year, month, day, 0, 0, 0, 0, 0, -1)))


def _accounts(options: Options) -> list[ClassAd]:
    constraints = [parse(text, old=True) for text in options.constraints]
    if options.input_file:
        from kuntur.classad.files import read_ads

        ads = [account for ad in read_ads(options.input_file) for account in _unnumbered(ad)]
    else:
        ads = [ClassAd(texts) for texts in options.ask("priorities", roll_up=options.roll_up)]
    return [
        ad
        for ad in ads
        if (not options.names or name_of(ad) in options.names)
        and all(is_true(constraint.evaluate(ad)) for constraint in constraints)
    ]


def _show(options: Options, ads: list[ClassAd]) -> None:
    if options.output.is_table:
        # The last day is that of the accounts, which may be from a file or from another machine's clock.
        since = last_update(ads) - DAY if options.since is None else options.since
        table = Table(ads, options.columns, options.layout, 0 if options.names else since)
        options.output.print_lines(table.lines())
    elif options.legacy and options.output.fields is None:
        options.output.print_ads([_numbered(ads)], "status")
    else:
        options.output.print_ads(ads, "status")


def _numbered(ads: list[ClassAd]) -> ClassAd:
    whole = ClassAd({"NumSubmittors": str(len(ads)), "LastUpdate": str(last_update(ads))})
    for number, ad in enumerate(ads, 1):
        whole.update({f"{name}{number}": text for name, text in ad.texts().items() if name not in whole})
    return whole


def _unnumbered(whole: ClassAd) -> list[ClassAd]:
    if "NumSubmittors" not in whole:
        return [whole]
    ads: dict[str, ClassAd] = {}
    for name, text in whole.texts().items():
        if (stem := name.rstrip("0123456789")) != name:
            shared = {"LastUpdate": whole.text("LastUpdate") or "0"}
            ads.setdefault(name[len(stem) :], ClassAd(shared)).set_text(stem, text)
    return list(ads.values())
