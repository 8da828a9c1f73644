"""condor_wait: return when the jobs in a job event log have ended."""

from __future__ import annotations

import os
import sys
import time

from kuntur import CONDOR_VERSION
from kuntur.cli.command import Arguments, command, warn
from kuntur.errors import KunturError
from kuntur.eventlog import Event, LogEntry, LogFollower

USAGE = """
Usage: condor_wait [flags] LOG [CLUSTER[.PROC]]

Wait until the jobs in a job event log, or those named, have completed or been removed.

  -wait SECONDS     Give up after this long
  -num COUNT        Return once this many jobs have ended
  -status           Print a line when a job is submitted, starts or ends
  -echo[:FORMAT]    Print the events; FORMAT may list ISO_DATE and UTC
  -allevents        Go on after the jobs have ended: to the log's end, or for -wait's time
  -debug            Say on standard error how many jobs are left
  -version, -help

The exit status is 0 if the jobs ended, however they did, and 1 if time ran out or on an error.
"""

# The schedd may still be writing a submission's events when a script already asks about them.
FIRST_EVENT_SECONDS = 2.0
_ENDINGS = {Event.TERMINATE.value: "completed", Event.ABORT.value: "aborted"}
_NEWS = {Event.SUBMIT.value: "submitted", **_ENDINGS}


class _Options:
    def __init__(self, arguments: Arguments) -> None:
        self.seconds: int | None = None
        self.count: int | None = None
        self.echo: set[str] | None = None
        self.status = self.all_events = self.debug = self.version = False
        self.words: list[str] = []
        while arguments.advance():
            self._take(arguments)
        if self.count is not None and (self.count < 1 or self.all_events):
            raise KunturError("-num needs a count above zero, and excludes -allevents", remedy="See -help.")
        if self.seconds is not None and not 0 <= self.seconds < 2**63:
            raise KunturError(
                "-wait needs a number of seconds, from 0", remedy="Leave it out to wait for ever."
            )
        if not self.version and len(self.words) not in (1, 2):
            raise KunturError("name one log, and at most one job", remedy="See -help.")

    def _take(self, arguments: Arguments) -> None:
        if not arguments.is_flag:
            self.words.append(arguments.word)
        elif arguments.flag("wait"):
            self.seconds = arguments.integer("a number of seconds")
        elif arguments.flag("num"):
            self.count = arguments.integer("a number of jobs")
        elif arguments.flag("echo"):
            self.echo = set(arguments.suffix.upper().replace(",", " ").split())
            for name in sorted(self.echo - {"ISO_DATE", "UTC"}):
                raise KunturError(f"Kuntur does not support -echo:{name}", remedy="It has ISO_DATE and UTC.")
        elif arguments.flag("status"):
            self.status = True
        elif arguments.flag("allevents"):
            self.all_events = True
        elif arguments.flag("debug"):
            self.debug = True
        elif arguments.flag("version"):
            self.version = True
        else:
            raise arguments.unknown()


class _Progress:
    """Which of the wanted jobs are still to end."""

    def __init__(self, job: str | None) -> None:
        fields = job.split(".") if job is not None else []
        if len(fields) > 3 or not all(field.isdecimal() and len(field) < 19 for field in fields):
            raise KunturError(
                f"Couldn't understand job number: {job}", remedy="Give CLUSTER or CLUSTER.PROC."
            )
        self._wanted = tuple(map(int, fields))
        self.pending: set[tuple[int, int, int]] = set()
        self.ended = 0
        self.seen = False
        self._materializing: set[int] = set()

    def take(self, entry: LogEntry) -> bool:
        """Note an event, and say whether it is about a wanted job."""
        job = entry.cluster, entry.proc, entry.subproc
        if entry.proc < 0 and self._wanted[:1] in ((), job[:1]):
            if entry.code == Event.CLUSTER_SUBMIT:
                self._materializing.add(entry.cluster)
                self.seen = True
            elif entry.code == Event.CLUSTER_REMOVE:
                self._materializing.discard(entry.cluster)
        if job[: len(self._wanted)] != self._wanted:
            return False
        if entry.code in _ENDINGS:
            self.ended += job in self.pending
            self.pending.discard(job)
            self.seen = True
        elif entry.code == Event.SUBMIT:
            self.pending.add(job)
            self.seen = True
            if len(self._wanted) > 1:
                self._materializing.clear()
        return True

    @property
    def finished(self) -> bool:
        return not self.pending and not self._materializing


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = _Options(arguments)
    if options.version:
        print(CONDOR_VERSION)
        return 0
    path, job = (*options.words, None)[:2]
    assert path is not None
    progress = _Progress(job)
    if not os.path.exists(path):
        raise KunturError(
            f"Couldn't open {path}: No such file or directory",
            remedy="Name the `log` of a job already submitted.",
        )
    with LogFollower(
        path, pause=0.02, on_problem=lambda why: warn(f"{why}. Still waiting for it.")
    ) as follower:
        if not _follow(follower, progress, options):
            print("Time expired.")
            return 1
        if not progress.seen and follower.readers[path].offset == 0 and os.path.getsize(path):
            raise KunturError(
                "this is not a job event log", file=path, remedy="Name the `log` of a submit file."
            )
    if options.count:
        print(f"Specifed number of jobs ({options.count}) done.")  # HTCondor's spelling, which scripts match
    elif not options.all_events:
        if not progress.seen:
            warn(f"{path} has no job{f' {job}' if job else ''}, so there was nothing to wait for")
        print("All jobs done.")
    return 0


def _follow(follower: LogFollower, progress: _Progress, options: _Options) -> bool:
    """Read events until the jobs have ended, or (False) time runs out."""
    start = time.monotonic()
    deadline = start + (float("inf") if options.seconds is None else options.seconds)
    timeout = 0.0
    while True:
        for entry in follower.wait(timeout):
            if progress.take(entry):
                _show(entry, options)
                if progress.ended == options.count:
                    return True
        sys.stdout.flush()
        timeout = 0.0
        if not follower.caught_up():
            continue
        if options.debug:
            print(f"{len(progress.pending)} jobs left, {progress.ended} ended", file=sys.stderr)
        now, until = time.monotonic(), deadline
        if options.all_events:
            if options.seconds is None:
                return True
        elif progress.finished and not options.count:
            until = min(deadline, start + FIRST_EVENT_SECONDS)
            if progress.seen or now >= until:
                return True
        if now >= deadline:
            return False
        timeout = until - now


def _show(entry: LogEntry, options: _Options) -> None:
    if options.echo is not None:
        print(f"{_restamped(entry, options.echo)}\n...")
    if options.status:
        news = f"executing on host {entry.host}" if entry.code == Event.EXECUTE else _NEWS.get(entry.code)
        if news:
            print(f"{entry.cluster}.{entry.proc}.{entry.subproc} {news}")


def _restamped(entry: LogEntry, formats: set[str]) -> str:
    when = entry.when
    if when is None:
        return entry.text
    date = "%Y-%m-%d" if "ISO_DATE" in formats else "%m/%d"
    if "UTC" in formats:
        stamp = time.strftime(f"{date} %H:%M:%SZ", time.gmtime(when))
    else:
        stamp = time.strftime(f"{date} %H:%M:%S", time.localtime(when))
    return f"{entry.text.partition(')')[0]}) {stamp} {entry.body}"
