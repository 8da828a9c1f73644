"""condor_q: the jobs in a queue."""

from __future__ import annotations

import sys
import time

from kuntur.classad import ClassAd
from kuntur.cli.command import Arguments, command
from kuntur.cli.queues import LiveQueue, logged_queue, pool_queues, saved_queue, with_dag_nodes
from kuntur.cli.selection import PLACE_USAGE, Place, Selection, login, parse_typed, query_config
from kuntur.cli.version import take_common
from kuntur.cli.views import batches, jobs, output
from kuntur.cli.views.table import job_id
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from kuntur.cli.queues import Queue, Summary
    from kuntur.cli.views.layout import Layout
    from kuntur.config import Config

USAGE = f"""
Usage: condor_q [CLUSTER | CLUSTER.PROC | USER]... [FLAG]...

List queued jobs: your own, unless jobs or users are named. A flag may be cut short, as in -nob.

Which jobs:
  -constraint EXPR        those for which EXPR is true; may be repeated
  -allusers               everybody's
  -hold, -run, -idle      those in that state, with columns to suit
  -limit N                at most N
Which queue:
{PLACE_USAGE}
  -global                 every schedd of the pool
  -schedd-constraint EXPR every schedd for which EXPR is true
  -submitter USER         that user's jobs, at every schedd
  -jobads FILE            the ads in a file, such as -long or -json wrote
  -userlog FILE           the jobs of an event log
How:
  -batch, -nobatch        a line for each batch, or for each job
  -dag                    with -nobatch, nodes under their DAG
  -hold-codes             a line for each owner and hold code
  -cputime                CPU time in place of the current run's time
  -cumulative-time        the time of all runs in its place
  -io, -goodput           bytes moved, or how well the time was used
  -grid                   forwarded jobs, and where they are
  -factory                clusters that have jobs yet to be made
  -autocluster            a line for each set of jobs that ask for the same
  -totals                 only the totals
{output.USAGE}
Why a job does not run (see also: kuntur why JOB):
  -analyze[:HOW]          count the slots that match it; HOW is summary or reverse
  -better-analyze[:HOW]   the same, with the attributes that matter
  -reverse-analyze        count the jobs that each slot accepts
  -unmatchable            list only the idle jobs that no slot matches
  -machine NAME           consider only that machine or slot
  -mconstraint EXPR       consider only the slots for which EXPR is true
  -slotads FILE           consider the slots in a file
"""
UNSUPPORTED = ("jobset", "userprios")
_LAID_OUT = {"io": 2, "grid": 2, "goodput": 2, "autocluster": 2, "factory": 2}  # with their shortest forms
_STATES = {
    "hold": "JobStatus == 5",
    "hold-codes": "JobStatus == 5",
    "idle": "JobStatus == 1",
    "run": "JobStatus == 2 || JobStatus == 6 || JobStatus == 7",
}


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.selection = Selection()
        self.place = Place()
        self.output = output.Output()
        self.style = jobs.Style()
        self.view = "jobs"
        self.batch: bool | None = None
        self.limit: int | None = None
        self.all_users = self.only_totals = self.only_factories = self.unmatchable = False
        self.files: list[Queue] = []
        self.schedd_constraints: list[str] = []
        self.analysis: set[str] = set()
        self.slot_file: output.AdFile | None = None
        self.machines: list[str] = []
        self.slot_constraints: list[str] = []
        takers = [self.selection.take, self.place.take, self.output.take, take_common]
        takers += [self._take_source, self._take_view, self._take_analysis]
        while arguments.advance():
            if not any(take(arguments) for take in takers):
                raise arguments.unknown(UNSUPPORTED)
        self.selection.constraints += self.output.constraints
        if self.view in _STATES:
            self.selection.constraints.append(_STATES[self.view])
        if self.view == "run" and self.style.dag:
            self.view, self.batch = "jobs", bool(self.batch)
        self.style.wide = self.output.wide

    def _take_source(self, arguments: Arguments) -> bool:
        if arguments.flag("global"):
            self.schedd_constraints.append("true")
        elif arguments.flag("schedd-constraint", 2):
            self.schedd_constraints.append(parse_typed(arguments.value("an expression")).text)
        elif arguments.flag("submitter"):
            self.selection.owners.append(arguments.value("a user").partition("@")[0])
            self.schedd_constraints.append("true")
        elif arguments.flag("jobads", 2):
            self.files.append(saved_queue(*output.ad_file(arguments, "a file of job ads")))
        elif arguments.flag("userlog"):
            self.files.append(logged_queue(arguments.value("a job event log")))
        elif arguments.flag("allusers", 2):
            self.all_users = True
        elif arguments.flag("limit", 2):
            self.limit = limit if (limit := arguments.integer("a number of jobs")) >= 0 else None
        else:
            return False
        return True

    def _take_view(self, arguments: Arguments) -> bool:
        if arguments.flag("hold", 2) or arguments.flag("held", 4):
            self._set_view("hold")
        elif arguments.flag("hold-codes", 5):
            self._set_view("hold-codes")
        elif arguments.flag("run") or arguments.flag("running", 4):
            self._set_view("run")
        elif arguments.flag("idle", 2):
            self._set_view("idle")
        elif arguments.flag("batch", 2) or arguments.flag("nobatch", 3):
            self.batch = "no" not in arguments.word
        elif arguments.flag("dag", 2):
            self.style.dag = True
        elif arguments.flag("cputime", 2):
            self.style.clock = "cpu"
        elif arguments.flag("currentrun", 2):
            self.style.clock = "run"
        elif arguments.flag("cumulative-time", 3):
            self.style.clock = "cumulative"
        elif view := next((name for name in _LAID_OUT if arguments.flag(name, _LAID_OUT[name])), None):
            from kuntur.cli.views.standard_layouts import standard_layout

            self.output.layout = standard_layout(view)
            self.only_factories = view == "factory"
        elif arguments.flag("totals"):
            self.only_totals = True
        else:  # these two ask for what is always so
            return arguments.flag("stream-results", 2) or arguments.flag("expert")
        return True

    def _set_view(self, view: str) -> None:
        if _STATES.get(self.view, _STATES[view]) != _STATES[view]:
            raise KunturError(
                f"-{self.view} and -{view} exclude each other", remedy="Use -constraint on JobStatus."
            )
        self.view = view

    def _take_analysis(self, arguments: Arguments) -> bool:
        if arguments.flag("analyze", 2) or arguments.flag("analyse", 6):
            self.analysis |= {"analyze", *_qualifiers(arguments)}
        elif arguments.flag("better-analyze", 2) or arguments.flag("better-analyse", 13):
            self.analysis |= {"better", *_qualifiers(arguments)}
        elif arguments.flag("reverse-analyze", 2):
            self.analysis |= {"reverse", *_qualifiers(arguments)}
        elif arguments.flag("verbose", 4):
            self.analysis.add("verbose")
        elif arguments.flag("unmatchable", 2):
            self.unmatchable = True
        elif arguments.flag("machine", 2):
            self.machines.append(arguments.value("the name of a machine or slot"))
        elif arguments.flag("mconstraint", 2):
            self.slot_constraints.append(parse_typed(arguments.value("an expression")).text)
        elif arguments.flag("slotads", 2):
            self.slot_file = output.ad_file(arguments, "a file of slot ads")
        else:
            return arguments.flag("nouserprios", 3)  # priorities never enter the analysis
        return True

    @property
    def analyzes(self) -> bool:
        return bool(self.analysis - {"verbose"})


def _qualifiers(arguments: Arguments) -> Iterator[str]:
    for word in filter(None, arguments.suffix.split(",")):
        known = [name for name in ("summary", "reverse") if name.startswith(word)]
        if not known:
            raise KunturError(
                f"Kuntur does not support {arguments.word}",
                remedy="It takes :summary and :reverse. To see who is ahead of a job, use: kuntur why JOB",
            )
        yield known[0]


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = Options(arguments)
    config = query_config()
    queues = _queues(options, config)
    selection = options.selection
    named = options.all_users or options.files or selection.ids or selection.owners
    if not named and _sees_only_own_jobs(config):
        selection.owners.append(login())
    if options.unmatchable:
        _keep_unmatchable(queues, options, config)
    failures: list[KunturError] = []
    if options.output.is_table or options.output.laid_out or options.analyzes:
        for queue in queues:
            try:
                (_analyze if options.analyzes else _print_table)(queue, options, config)
            except KunturError as error:
                failures.append(error)
    else:
        options.output.print_ads(_ads(queues, options, failures), "q")
    sys.stdout.flush()
    for failure in failures:
        print(f"ERROR: {failure}", file=sys.stderr)
    return 1 if failures else 0


def _queues(options: Options, config: Config) -> list[Queue]:
    if options.files:
        return options.files
    if options.schedd_constraints and not options.place.name:
        return [*pool_queues(config, options.place.pool, options.schedd_constraints)]
    return [LiveQueue(options.place.schedd(config))]


def _sees_only_own_jobs(config: Config) -> bool:
    return config.get_bool("CONDOR_Q_ONLY_MY_JOBS") and login() not in config.get_list("QUEUE_SUPER_USERS")


def _ads(queues: list[Queue], options: Options, failures: list[KunturError]) -> Iterator[ClassAd]:
    """Those of all the queues as one run, so that -global -json is one document."""
    for queue in queues:
        try:
            selection = with_dag_nodes(queue, options.selection) if options.style.dag else options.selection
            if options.only_totals:
                ad = ClassAd({"MyType": '"Summary"'})
                for name, count in jobs.named_totals(queue.summary(selection).selected).items():
                    ad.set(name, count)
                yield ad
            else:
                yield from _selected(queue, selection, options)
        except KunturError as error:
            if len(queues) == 1:
                raise
            failures.append(error)


def _selected(queue: Queue, selection: Selection, options: Options) -> Iterable[ClassAd]:
    if not options.only_factories:
        return queue.jobs(selection, options.output.projection(()), options.limit)
    factories = queue.summary(Selection(selection.ids, selection.owners), ["ClusterId"]).factories
    return list(Selection(constraints=selection.constraints).among(factories))[: options.limit]


def _print_title(summary: Summary) -> None:
    print(f"\n\n-- {summary.title} @ {time.strftime('%m/%d/%y %H:%M:%S', time.localtime(summary.time))}")


def _print_laid_out(queue: Queue, options: Options, layout: Layout) -> None:
    ads = list(_selected(queue, options.selection, options))
    summary = queue.summary_around(ads, options.selection)
    if "title" not in layout.omitted:
        _print_title(summary)
    sys.stdout.writelines(layout.lines(ads))
    if layout.has_summary:
        print("\n" + "\n".join(_totals(summary, options)) + "\n")


def _print_table(queue: Queue, options: Options, config: Config) -> None:
    if options.output.laid_out and not options.only_totals:
        _print_laid_out(queue, options, options.output.laid_out)
        return
    selection, limit, by_batch = options.selection, options.limit, options.batch
    if by_batch is None:
        by_batch = options.view == "jobs" and config.get_bool("CONDOR_Q_DASH_BATCH_IS_DEFAULT")
    if by_batch or options.style.dag:
        selection = with_dag_nodes(queue, selection)
    whole = limit is None and selection.takes_whole_clusters
    if options.only_totals:
        summary, lines = queue.summary(selection), []
    elif by_batch and limit is None:
        summary = queue.summary(selection, batches.ATTRIBUTES)
        lines = batches.batch_table(summary.clusters, whole=whole)
    else:
        wanted = [*batches.ATTRIBUTES, "ProcId", "JobStatus"] if by_batch else jobs.ATTRIBUTES[options.view]
        ads = list(queue.jobs(selection, wanted, limit))
        summary = queue.summary_around(ads, selection)
        if by_batch:
            lines = batches.batch_table(batches.summarize(ads), whole=whole)
        else:
            lines = jobs.queue_table(options.view, ads, options.style, summary.time)
    _print_title(summary)
    options.output.print_lines(lines)
    if options.only_totals or by_batch or options.view in ("jobs", "hold"):
        print("\n" * bool(lines) + "\n".join(_totals(summary, options)) + "\n")


def _totals(summary: Summary, options: Options) -> Iterator[str]:
    idle, held = summary.unmade.get(jobs.IDLE, 0), summary.unmade.get(jobs.HELD, 0)
    if idle or held:
        yield f"Not materialized yet, and not counted below: {idle} waiting, {held} on hold (see -factory)"
    yield jobs.totals_line("query", summary.selected)
    if summary.mine is not None and options.selection.owners == [summary.user]:
        yield jobs.totals_line(summary.user, summary.mine)
    if summary.everybody is not None:
        yield jobs.totals_line("all users", summary.everybody)


def _slots(options: Options, config: Config) -> list[ClassAd]:
    from kuntur.cli.status import fetch_ads, named

    constraints = options.slot_constraints + ([named(options.machines)] if options.machines else [])
    return fetch_ads(config, "Machine", constraints, file=options.slot_file, pool=options.place.pool)


def _analyze(queue: Queue, options: Options, config: Config) -> None:
    from kuntur.cli.views.analysis import report

    ads, slots = list(queue.jobs(options.selection, (), options.limit)), _slots(options, config)
    print(f"\n\n-- {queue.summary_around(ads, options.selection).title}")
    for line in report(ads, slots, options.analysis):
        print(output.printable(line))


def _keep_unmatchable(queues: list[Queue], options: Options, config: Config) -> None:
    from kuntur.insight.matching import Matcher

    if len(queues) > 1:
        raise KunturError("-unmatchable looks at one queue at a time", remedy="Choose one with -name.")
    matcher, selection = Matcher(_slots(options, config)), options.selection
    selection.ids = [
        "{}.{}".format(*job_id(ad))
        for queue in queues
        for ad in queue.jobs(selection, (), None)
        if jobs.status(ad) == jobs.IDLE and jobs.needs_a_slot(ad) and not matcher.fit(ad).willing
    ]
    selection.owners = []
    selection.constraints = [] if selection.ids else ["false"]
