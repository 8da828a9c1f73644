"""condor_qedit: change the attributes of queued jobs."""

from __future__ import annotations

from kuntur.classad import parse, quote
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.selection import PLACE_USAGE, Place, Selection, as_job_id
from kuntur.cli.version import take_common
from kuntur.cli.views.output import ad_file
from kuntur.config import load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad import AdText
    from kuntur.client.schedd import Schedd

USAGE = f"""
Usage: condor_qedit [FLAG]... (CLUSTER | CLUSTER.PROC)... | USER  (NAME VALUE | NAME=VALUE)...

Set attributes of queued jobs: all of them or, after an error, none. A value is a ClassAd expression,
so a string needs quotes that the shell leaves in place: condor_qedit 12.0 Label '"second try"'

  -constraint EXPR        only the jobs for which EXPR is true
  -owner USER             only that user's jobs
  -jobids ID,ID,...       only those jobs
  -edits FILE             take the attributes from the ad in a file
  -dry-run                count the jobs, and change nothing
{PLACE_USAGE}
"""
_NOTHING_SET = "No attributes were set."


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.selection = Selection()
        self.place = Place()
        self.changes: AdText = {}
        self.dry_run = False
        while arguments.advance():
            if not arguments.is_flag:
                self._take_word(arguments)
            elif not (self._take_flag(arguments) or self.place.take(arguments) or take_common(arguments)):
                raise arguments.unknown(["forward"])
        if not self._selects or not self.changes:
            raise KunturError(
                "name the jobs first, and then at least one attribute and its value",
                remedy="For example: condor_qedit 12.0 RequestMemory 2048",
            )

    @property
    def _selects(self) -> bool:
        return bool(self.selection.ids or self.selection.constraints)

    def _take_flag(self, arguments: Arguments) -> bool:
        if arguments.flag("owner"):
            self._add_owner(arguments.value("a user"))
        elif arguments.flag("jobids"):
            for word in arguments.value("a list of job ids").replace(",", " ").split() or [""]:
                if not (job := as_job_id(word)):
                    raise KunturError(f"{word} is not a job id", remedy="Write them as 12.0,12.1,13.")
                self.selection.ids.append(job)
        elif arguments.flag("edits"):
            from kuntur.classad.files import read_ads

            for ad in read_ads(*ad_file(arguments, "a file with an ad")):
                self.changes |= ad.texts()
        elif arguments.flag("dry-run", 2):
            self.dry_run = True
        else:
            return self.selection.take(arguments)
        return True

    def _add_owner(self, owner: str) -> None:
        # A constraint, since here the owner narrows the ids and does not add to them.
        self.selection.constraints.append(f"{'User' if '@' in owner else 'Owner'} =?= {quote(owner)}")

    def _take_word(self, arguments: Arguments) -> None:
        word = arguments.word
        if not self.changes and (job := as_job_id(word)):
            self.selection.ids.append(job)
        elif not self._selects and "=" not in word:
            self._add_owner(word)
        elif "=" in word:
            self._add_change(*word.split("=", 1))
        else:
            self._add_change(word, arguments.value("a value"))

    def _add_change(self, name: str, value: str) -> None:
        name = name.strip().removeprefix("+").removeprefix("MY.")
        if not (name.isidentifier() and name.isascii()):
            raise KunturError(
                f"{name!r} is not the name of an attribute. {_NOTHING_SET}", remedy="See -help."
            )
        try:
            self.changes[name] = parse(value, old=True).text
        except KunturError as error:
            raise KunturError(
                f"illegal value for {name}: {error.cause}. {_NOTHING_SET}",
                remedy=f"A number takes no unit, and a string needs two kinds of quote: {name} '\"text\"'",
            ) from error


@command(USAGE)
def main(arguments: Arguments) -> int:
    options = Options(arguments)
    schedd = options.place.schedd(load_config())
    if options.dry_run:
        counts = {"done": sum(1 for _ in schedd.jobs(**options.selection.arguments, projection=["ProcId"]))}
    else:
        counts = schedd.edit(options.changes, **options.selection.arguments)
    if not counts["done"]:
        cause = (
            "only their owner may edit those jobs" if counts.get("denied") else "no such job is in the queue"
        )
        raise KunturError(
            f'Failed to set attribute "{next(iter(options.changes))}": {cause}. {_NOTHING_SET}',
            remedy="List the jobs with: condor_q -nobatch",
        )
    for name in options.changes:
        print(
            f'{"Can " if options.dry_run else ""}Set attribute "{name}" for {counts["done"]} matching jobs.'
        )
    if counts.get("denied"):
        warn(f"{counts['denied']} jobs of other users were left as they are")
    _warn_of_bare_words(schedd, options)
    return 0


def _warn_of_bare_words(schedd: Schedd, options: Options) -> None:
    """The shell eats the quotes of Label "x", and what is left refers to an attribute x."""
    words = {
        name: text for name, text in options.changes.items() if text.isidentifier() and parse(text).references
    }
    if not words:
        return
    for ad in schedd.jobs(**options.selection.arguments, projection=[*words.values()], limit=1):
        for name, word in words.items():
            if word not in ad:
                warn(f"the job has no attribute {word}. If a string was meant, write: {name} '\"{word}\"'")
