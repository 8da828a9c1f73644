"""condor_submit"""

from __future__ import annotations

import sys

from kuntur.classad import parse
from kuntur.cli.command import Arguments, command, warn
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.submit.context import Options
from kuntur.submit.description import Description
from kuntur.submit.queues import is_variable, queue_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kuntur.classad import AdText
    from kuntur.submit.clusters import Cluster

USAGE = """
Usage: condor_submit [FLAGS] [NAME=VALUE ...] [FILE | -] [-queue ARGUMENTS]

Queue the jobs of a submit description; with no file, read it from standard input.

  NAME=VALUE          A command or macro, read before the file
  -file FILE          The description, even if its name holds an =
  -append LINE        A command, read just before each queue statement
  -queue ARGUMENTS    The queue statement, for a description that has none
  -batch-name NAME    The name under which condor_q groups the jobs
  -terse              Print only the ranges of job ids
  -verbose            Print each job's ad
  -dry-run FILE       Queue nothing, and write the ads to FILE (- for standard output)
  -dump FILE          The same, with every ad written whole
  -maxjobs N          Refuse to queue more than N jobs
  -single-cluster     Refuse to make more than one cluster
  -factory            Let the schedd make the jobs as it needs them
  -spool              Copy the input files to the schedd; fetch results with condor_transfer_data
  -name SCHEDD        Submit to this schedd
  -remote SCHEDD      The same as -name with -spool
  -addr HOST:PORT     Submit to the schedd at this address
  -pool HOST[:PORT]   The collector that knows that schedd
  -disable            Do not look for the input files
  -allow-crlf-script  Only warn of a script with DOS line ends
  -unused             Switch the warning of unused lines off (or on)
"""
_UNSUPPORTED = ("capabilities", "password", "debug", "requirements")
# Flag, its shortest form, and the option that it turns on.
_SWITCHES = (
    ("spool", 1, "spool"),
    ("factory", 2, "factory"),
    ("single-cluster", 2, "single_cluster"),
    ("allow-crlf-script", 2, "allow_crlf"),
    ("unused", 1, "toggle_unused"),
)


class _Request:
    """The command line."""

    def __init__(self, arguments: Arguments) -> None:
        self.variables: list[str] = []
        self.appends: list[str] = []
        self.options = Options(variables=self.variables)
        self.file: str | None = None
        self.style = ""  # or terse, or verbose
        self.ad_file: str | None = None
        self.whole_ads = False
        self.schedd: str | None = None
        self.address: str | None = None
        self.pool: str | None = None
        while arguments.advance():
            if not arguments.is_flag:
                self._take_word(arguments.word)
            elif not (
                self._take_content(arguments) or self._take_mode(arguments) or self._take_target(arguments)
            ):
                if arguments.flag("interactive"):
                    raise KunturError(
                        "Kuntur does not support -interactive",
                        remedy="To run one command and see its output, use: kuntur run -- COMMAND",
                    )
                raise arguments.unknown(_UNSUPPORTED)

    def _take_word(self, word: str) -> None:
        name, equals, _ = word.partition("=")
        if equals and is_variable(name.strip()):
            self.variables.append(word)
        else:
            self._take_file(word)

    def _take_file(self, name: str) -> None:
        if self.file is not None:
            raise KunturError(
                f"two submit files are given: {self.file} and {name}", remedy="Submit one at a time."
            )
        self.file = name

    def _take_queue(self, text: str) -> None:
        if self.options.queue is not None:
            raise KunturError("the command line gives two queue statements", remedy="Keep one of them.")
        self.options.queue = text

    def _take_content(self, arguments: Arguments) -> bool:
        if arguments.flag("append"):
            line = arguments.value("a submit command")
            if (queue := queue_arguments(line.strip())) is None:
                self.appends.append(line)
            else:
                self._take_queue(queue)
        elif arguments.flag("queue"):
            words = [arguments.value("what follows `queue`, such as a count")]
            while (word := arguments.peek()) is not None and (word == "-" or not word.startswith("-")):
                words.append(arguments.value(""))
            self._take_queue(" ".join(words))
        elif arguments.flag("batch-name"):
            name = arguments.value("a name").replace("\n", " ").strip('"')
            self.appends.append(f'batch_name = "{name}"')
        elif arguments.flag("file"):
            self._take_file(arguments.value("a file"))
        else:
            return False
        return True

    def _take_mode(self, arguments: Arguments) -> bool:
        if arguments.flag("terse") or arguments.flag("verbose"):
            self.style = "terse" if arguments.flag("terse") else "verbose"
        elif arguments.flag("dry-run", 2) or arguments.flag("dump", 2):
            self.whole_ads = arguments.flag("dump", 2)
            self.ad_file = arguments.value("a file for the ads, or - for standard output")
            self.options.dry_run = True
        elif arguments.flag("maxjobs"):
            self.options.max_jobs = arguments.integer("a number of jobs")
        elif arguments.flag("disable"):
            self.options.check_files = False
        elif option := next(
            (option for flag, shortest, option in _SWITCHES if arguments.flag(flag, shortest)), ""
        ):
            setattr(self.options, option, True)
        else:
            return False
        return True

    def _take_target(self, arguments: Arguments) -> bool:
        if arguments.flag("name") or arguments.flag("remote"):
            self.options.spool |= arguments.flag("remote")
            self.schedd = arguments.value("a schedd's name")
        elif arguments.flag("addr", 2):
            self.address = arguments.value("a schedd's address")
        elif arguments.flag("pool"):
            self.pool = arguments.value("a collector's address")
        else:
            return False
        return True


@command(USAGE)
def main(arguments: Arguments) -> int:
    request = _Request(arguments)
    if request.pool and not (request.schedd or request.address):
        raise KunturError("-pool needs the name of a schedd in that pool", remedy="Add -name or -remote.")
    if request.file == "-" and not request.style and not request.ad_file:
        request.style = "verbose"
    config = load_config("SUBMIT")
    # With -queue and no file, the command line is the whole description, and stdin is free for the items.
    file = request.file or ("-" if request.options.queue is None else "/dev/null")
    description = Description.from_file(file, config, appends=request.appends, options=request.options)
    try:
        warnings = (_dry_run if request.ad_file else _submit)(request, description)
    except KunturError:
        for finding in description.warnings:
            warn(finding)
        raise
    sys.stdout.flush()
    for warning in warnings:
        warn(warning)
    if not description.count:
        warn('the description has only empty "queue" commands -- no jobs queued')
    return 0


def _submit(request: _Request, description: Description) -> list[str]:
    from kuntur.cli.submission import submit
    from kuntur.client.connection import Endpoint
    from kuntur.client.schedd import Schedd

    config = description.config
    schedd = Schedd(config, request.schedd, request.pool)
    if request.address:
        schedd.endpoint = Endpoint(config, "SCHEDD", request.address, pool=request.pool)
    done = submit(description, config, schedd, pool=request.pool)
    if request.style == "verbose":
        print("Submitting job(s)")
        for cluster in done.clusters:
            for proc, ad in enumerate(_whole_ads(cluster)):
                print(f"** Proc {cluster['id']}.{proc}:\n{_format(ad, ' = ')}")
    else:
        _summarize(request, done.clusters, done.counts, "Submitting job(s)", "submitted")
    return done.warnings


def _dry_run(request: _Request, description: Description) -> list[str]:
    assert request.ad_file is not None
    clusters = description.build(iter(range(1, 2**31)).__next__)
    ads = (ad for cluster in clusters for ad in (_whole_ads if request.whole_ads else _brief_ads)(cluster))
    blocks = (_format(ad, "=") + "\n" for ad in ads)
    opening, verb = (
        ("Storing job ClassAd(s)", "submitted") if request.whole_ads else ("Dry-Run job(s)", "dry-run")
    )
    if request.ad_file == "-":
        sys.stdout.write("" if request.style == "terse" else opening + "\n")
        sys.stdout.writelines(blocks)
        opening = ""
    else:
        with open(request.ad_file, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.writelines(blocks)
    _summarize(request, clusters, [(cluster["id"], _count(cluster)) for cluster in clusters], opening, verb)
    return [str(finding) for finding in description.warnings]


def _count(cluster: Cluster) -> int:
    if cluster["factory"] is None:
        return len(cluster["jobs"])
    from kuntur.submit.factory import Factory

    return Factory(cluster["factory"], cluster["ad"]).count


def _summarize(
    request: _Request, clusters: list[Cluster], counts: list[tuple[int, int]], opening: str, verb: str
) -> None:
    if request.style == "terse":
        sys.stdout.writelines(f"{number}.0 - {number}.{count - 1}\n" for number, count in counts)
        return
    if opening:
        print(opening + "." * sum(len(cluster["jobs"]) for cluster in clusters))
    sys.stdout.writelines(f"{count} job(s) {verb} to cluster {number}.\n" for number, count in counts)


def _whole_ads(cluster: Cluster) -> Iterator[AdText]:
    if cluster["factory"]:
        yield cluster["ad"]
    for proc, changes in enumerate(cluster["jobs"]):
        yield cluster["ad"] | changes | {"ProcId": str(proc)}


def _brief_ads(cluster: Cluster) -> Iterator[AdText]:
    """The first job whole, and of each other only what differs."""
    yield next(_whole_ads(cluster))
    for proc, changes in enumerate(cluster["jobs"][1:], 1):
        yield changes | {"ProcId": str(proc)}


def _format(ad: AdText, equals: str) -> str:
    return "".join(f"{name}{equals}{_old_syntax(ad[name])}\n" for name in sorted(ad, key=str.lower))


def _old_syntax(source: str) -> str:
    # The syntaxes differ only in strings with a backslash, and in how they write real numbers.
    return parse(source).old_text if "\\" in source or "E+" in source or "E-" in source else source
