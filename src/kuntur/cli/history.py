"""condor_history: the jobs that have left the queue."""

from __future__ import annotations

from itertools import chain, islice, takewhile

from kuntur.classad import is_true, parse
from kuntur.cli.command import Arguments, command
from kuntur.cli.selection import PLACE_USAGE, Place, Selection, as_job_id, parse_typed, query_config
from kuntur.cli.version import take_common
from kuntur.cli.views import jobs, output
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kuntur.classad import ClassAd
    from kuntur.config import Config

USAGE = f"""
Usage: condor_history [CLUSTER | CLUSTER.PROC | USER]... [FLAG]...

List finished and removed jobs, the newest first. A flag may be cut short, as in -lim.

Which jobs:
  -constraint EXPR        those for which EXPR is true; may be repeated
  -limit N, -match N      at most N
  -since JOB | EXPR       stop at that job, or at the first for which EXPR is true
  -completedsince TIME    stop at the first that completed by TIME, in seconds since 1970
  -scanlimit N            stop after looking at N
  -forwards, -backwards   the oldest first, or the newest
From where:
{PLACE_USAGE}
  -file FILE              a history file of HTCondor's, or any file of ads
  -userlog FILE           the jobs of an event log
How:
{output.USAGE}
"""
UNSUPPORTED = (
    *("daemon", "directory", "epochs", "extract", "search", "startd"),
    *("diagnostic", "inherit", "transfer-history", "type"),
)


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.selection = Selection()
        self.place = Place()
        self.output = output.Output()
        self.file: str | None = None
        self.event_log: str | None = None
        self.limit: int | None = None
        self.scan_limit: int | None = None
        self.forwards = False
        self.stops: list[str] = []
        takers = [self._take, self.selection.take, self.place.take, self.output.take, take_common]
        while arguments.advance():
            if not any(take(arguments) for take in takers):
                raise arguments.unknown(UNSUPPORTED)
        self.selection.constraints += self.output.constraints
        if self.forwards and self.stops:
            raise KunturError(
                "-forwards cannot be combined with -since or -completedsince",
                remedy="Use -constraint 'CompletionDate > TIME' in their place.",
            )

    def _take(self, arguments: Arguments) -> bool:
        if arguments.flag("file", 2):
            self.file = arguments.value("a history file")
        elif arguments.flag("userlog"):
            self.event_log = arguments.value("a job event log")
        elif arguments.flag("limit", 2) or arguments.flag("match"):
            self.limit = _count(arguments)
        elif arguments.flag("scanlimit", 3):
            self.scan_limit = _count(arguments)
        elif arguments.flag("forwards", 4):
            self.forwards = True
        elif arguments.flag("backwards"):
            self.forwards = False
        elif arguments.flag("since", 2):
            self.stops.append(_stop_at(arguments.value("a job id or an expression")))
        elif arguments.flag("completedsince", 3):
            moment = parse_typed(arguments.value("a time in seconds since 1970")).text
            self.stops.append(f"CompletionDate > 0 && CompletionDate <= ({moment})")
        else:  # the schedd is the one source, and its answer is always streamed
            return (
                arguments.flag("local", 3)
                or arguments.flag("schedd", 3)
                or arguments.flag("stream-results", 3)
            )
        return True

    @property
    def since(self) -> str:
        return " || ".join(f"({stop})" for stop in self.stops)


def _count(arguments: Arguments) -> int | None:
    count = arguments.integer("a number of jobs")
    return min(count, 2**62) if count > 0 else None


def _stop_at(word: str) -> str:
    if job := as_job_id(word):
        return " && ".join(map("{} == {}".format, ("ClusterId", "ProcId"), job.split(".")))
    return parse_typed(word).text


@command(USAGE)
def main(arguments: Arguments) -> int:
    options, config = Options(arguments), query_config()
    if options.event_log:
        from kuntur.cli.logged_jobs import logged_jobs

        logged = logged_jobs(options.event_log)
        ads = _search(iter(logged) if options.forwards else reversed(logged), options)
    elif options.file:
        ads = _search(_from_file(options.file, options.forwards), options)
    else:
        ads = _from_schedd(options, config)
    ads = chain(list(islice(ads, 1)), ads)  # a failure comes before the headings, not after
    if options.output.is_table:
        options.output.print_lines(jobs.history_table(ads, wide=options.output.wide), margin=0)
    else:
        options.output.print_ads(ads, "history")
    return 0


def _from_schedd(options: Options, config: Config) -> Iterator[ClassAd]:
    schedd = options.place.schedd(config)
    if options.scan_limit is not None:
        return _search(schedd.history(limit=options.scan_limit, forwards=options.forwards), options)
    return schedd.history(
        **options.selection.arguments,
        projection=options.output.projection(jobs.ATTRIBUTES["history"]),
        limit=options.limit,
        forwards=options.forwards,
        since=options.since,
    )


def _from_file(path: str, forwards: bool) -> Iterator[ClassAd]:
    from kuntur.classad.files import parse_ads
    from kuntur.textfile import read_text

    lines = ("" if line.startswith("***") else line for line in read_text(path).split("\n"))
    ads = parse_ads("\n".join(lines), path)
    return iter(ads) if forwards else reversed(ads)


def _search(ads: Iterator[ClassAd], options: Options) -> Iterator[ClassAd]:
    stop = parse(options.since or "false")
    scanned = takewhile(lambda ad: not is_true(stop.evaluate(ad)), islice(ads, options.scan_limit))
    return islice(options.selection.among(scanned), options.limit)
