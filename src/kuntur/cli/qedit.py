"""condor_qedit: change the submit commands and attributes of queued jobs."""

from __future__ import annotations

import os
import sys

from kuntur.classad import ClassAd, parse, quote
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.selection import PLACE_USAGE, Place, Selection, as_job_id
from kuntur.cli.version import take_common
from kuntur.cli.views.output import ad_file
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.jobs.forwarding import shapes_the_copy
from kuntur.submit.commands import BY_NAME, family_of
from kuntur.submit.context import read_knobs
from kuntur.submit.spelling import nearest_command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kuntur.classad import AdText
    from kuntur.client.schedd import Schedd
    from kuntur.config import Config

USAGE = f"""
Usage: condor_qedit [FLAG]... (CLUSTER | CLUSTER.PROC)... | USER  (NAME VALUE | NAME=VALUE)...

Change queued jobs: all of them or, after an error, none. A NAME is a submit command or an attribute.
A command takes the value that a submit file would have: condor_qedit 12.0 request_memory 2GB
An attribute takes a ClassAd expression, so a string needs quotes that the shell leaves in place:
condor_qedit 12.0 Label '"second try"'. +NAME is always an attribute.

  -constraint EXPR        only the jobs for which EXPR is true
  -owner USER             only that user's jobs
  -jobids ID,ID,...       only those jobs
  -edits FILE             take the attributes from the ad in a file
  -dry-run                count the jobs, and change nothing
{PLACE_USAGE}
"""
_NOTHING_SET = "No attributes were set."
# Attributes that are read as their commands are, with units, and with Requirements kept in step.
_REQUESTS = ("requestcpus", "requestmemory", "requestdisk", "requestgpus")
_TEXT_TYPES = ("choice", "label", "list", "path", "string", "words")
# Attributes that are also names of commands, each with the attribute that would override it.
_RIVALS = {"arguments": "Args", "args": "Arguments", "environment": "Env", "env": "Environment"}
_READ_FROM_HERE = ("executable", "transfer_executable", "initialdir")


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.selection = Selection()
        self.place = Place()
        self.changes: AdText = {}
        self.commands: dict[str, str] = {}
        self.bare_names: list[str] = []  # of the attributes that were given without a +
        self.dry_run = False
        while arguments.advance():
            if not arguments.is_flag:
                self._take_word(arguments)
            elif not (self._take_flag(arguments) or self.place.take(arguments) or take_common(arguments)):
                raise arguments.unknown(["forward"])
        if not self._selects or not (self.changes or self.commands):
            raise KunturError(
                "name the jobs first, and then at least one attribute and its value",
                remedy="For example: condor_qedit 12.0 request_memory 2GB",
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
        if not self.changes and not self.commands and (job := as_job_id(word)):
            self.selection.ids.append(job)
        elif not self._selects and "=" not in word:
            self._add_owner(word)
        elif "=" in word:
            self._add_change(*word.split("=", 1))
        else:
            value = arguments.value("a value")
            self._add_change(word, arguments.value("a value") if value == "=" else value)

    def _add_change(self, name: str, value: str) -> None:
        name = name.strip()
        if _is_command(name, value):
            self.commands[name] = value
        else:
            self.bare_names += [name] * name.isidentifier()
            self.set_attribute(name.removeprefix("+").removeprefix("MY."), value)

    def set_attribute(self, name: str, value: str) -> None:
        if not (name.isidentifier() and name.isascii()):
            raise KunturError(
                f"{name!r} is not the name of an attribute. {_NOTHING_SET}", remedy="See -help."
            )
        try:
            self.changes[name] = parse(value, old=True).text
        except KunturError as error:
            remedy = f"A number takes no unit, and a string needs two kinds of quote: {name} '\"text\"'"
            if meant := nearest_command(name.lower()):
                remedy += f". Did you mean the submit command {meant}?"
            raise KunturError(
                f"illegal value for {name}: {error.cause}. {_NOTHING_SET}", remedy=remedy
            ) from error


def _is_command(name: str, value: str) -> bool:
    """A name that is both stays an attribute, as in HTCondor, unless its value shows otherwise."""
    key = name.lower()
    if not (command := BY_NAME.get(key)):
        return key.isidentifier() and family_of(key) is not None
    if key != command.attribute.lower() and key not in _RIVALS:
        return True
    if command.type == "choice" and value.isdigit():
        return False
    return key in _REQUESTS or (command.type in _TEXT_TYPES and not _is_text_expression(value))


def _is_text_expression(value: str) -> bool:
    try:
        expression = parse(value, old=True)
    except KunturError:
        return False
    return isinstance(expression.literal, str) or "(" in value or expression.text == "undefined"


@command(USAGE)
def main(arguments: Arguments) -> int:
    options, config = Options(arguments), load_config()
    schedd = options.place.schedd(config)
    absent = _absent(schedd, options.selection.ids)
    try:
        counts, names = _edit(schedd, options, config)
    except (Unreachable, Interrupted):
        raise
    except KunturError as error:
        raise KunturError(f"{error.cause}. {_NOTHING_SET}", remedy=error.remedy) from error
    if not counts["done"]:
        cause = (
            "only their owner may edit those jobs" if counts.get("denied") else "no such job is in the queue"
        )
        raise KunturError(
            f'Failed to set attribute "{names[0]}": {cause}. {_NOTHING_SET}',
            remedy="List the jobs with: condor_q -nobatch",
        )
    for name in names:
        print(
            f'{"Can " if options.dry_run else ""}Set attribute "{name}" for {counts["done"]} matching jobs.'
        )
    if counts.get("denied"):
        warn(f"{counts['denied']} jobs of other users were left as they are")
    _warn_of_bare_words(schedd, options)
    for job in absent:
        print(f"{'Job' if '.' in job else 'Cluster'} {job} not found", file=sys.stderr)
    return 1 if absent else 0


def _absent(schedd: Schedd, ids: list[str]) -> list[str]:
    """Those of several ids that are not in the queue, which the count of edited jobs would hide."""
    if len(ids) < 2:
        return []
    jobs, clusters = [each for each in ids if "." in each], [each for each in ids if "." not in each]
    found = set()
    for ad in schedd.jobs(ids=jobs, projection=["ClusterId", "ProcId"]) if jobs else ():
        found.add(f"{ad.get_int('ClusterId')}.{ad.get_int('ProcId')}")
    if clusters:
        summary = schedd.summary(ids=clusters, projection=["ClusterId"])
        found.update(str(cluster["id"]) for cluster in summary["clusters"])
        found.update(ad["ClusterId"] for ad in summary["factories"])
    return [each for each in ids if each not in found]


def _edit(schedd: Schedd, options: Options, config: Config) -> tuple[dict[str, int], list[str]]:
    """How the jobs fared, and the attributes that were asked for."""
    selection = options.selection.arguments
    first = next(iter(schedd.jobs(**selection, limit=1)), ClassAd())
    _settle_names(options, first)
    names, changes = [*options.changes], dict(options.changes)
    for name in names:
        if (other := _RIVALS.get(name.lower())) and other.lower() not in map(str.lower, names):
            changes[other] = "undefined"
    _refuse_self_reference(changes)
    commands = None
    if options.commands:
        commands = {"values": options.commands, "cwd": _folder(options.commands), "knobs": read_knobs(config)}
        names += _review_commands(commands, first)
    # A value that one of the jobs cannot take must change none.
    if not options.dry_run and (commands or any(map(shapes_the_copy, changes))):
        schedd.edit(changes, **selection, commands=commands, rehearse=True)
    return schedd.edit(changes, **selection, commands=commands, rehearse=options.dry_run), names


def _folder(commands: dict[str, str]) -> str:
    """That from which relative paths start, if any does."""
    given = {BY_NAME[key].name for key in map(str.lower, commands) if key in BY_NAME}
    folder = "/" if given.isdisjoint(_READ_FROM_HERE) else os.getcwd()
    for text in (folder, *commands.values()):
        if text.encode(errors="replace").decode() != text:
            raise KunturError(
                f"{text!a} is not UTF-8", remedy="Set the attribute, with its string in quotes."
            )
    return folder


def _settle_names(options: Options, job: ClassAd) -> None:
    """A job's own +Description or +Priority is what that name means. A near miss for a command is a slip."""
    for name in [name for name in options.commands if name in job and "_" not in name]:
        command = BY_NAME.get(key := name.lower())
        if command and key != command.attribute.lower() and key not in _RIVALS:
            options.set_attribute(name, options.commands.pop(name))
    for name in (*options.commands, *options.bare_names) if "Iwd" in job else ():
        key = name.lower()
        is_processor = key.startswith("request") and key.endswith("pus")  # TPUs are no slip for GPUs
        is_known = key in BY_NAME or name in job or name.replace("_", "", 1) in job
        if is_known or is_processor or not (meant := nearest_command(key)):
            continue
        if name.islower() and "_" in meant:
            attribute = name.replace("request_", "Request", 1)
            remedy = f"Did you mean {meant}? To give the job a new attribute, write +{attribute}."
            raise KunturError(
                f"{name} is neither a submit command nor an attribute of the job", remedy=remedy
            )
        warn(f"{name} is a new attribute of the job. Did you mean the submit command {meant}?")


def _review_commands(commands: dict[str, Any], job: ClassAd) -> list[str]:
    """The attributes that they set. The schedd reads no user's files, so those are looked at here."""
    from kuntur.submit.disk import Disk
    from kuntur.submit.edit_rules import rule_for
    from kuntur.submit.edits import CommandEdit

    edit = CommandEdit(commands["values"], commands["cwd"], commands["knobs"])
    if "Iwd" in job:
        _refuse_self_reference(changes := edit.changes_for(job))
        for name, text in changes.items():
            if name.lower() in _REQUESTS and _is_bare_word(text) and text not in job:
                warn(f"the job has no attribute {text}, so {name} is no amount. Give a number.")
        for finding in edit.review_files(job, Disk()):
            warn(finding)
    return [rule_for(name).attributes[0] for name in commands["values"]]


def _refuse_self_reference(changes: AdText) -> None:
    for name, text in changes.items():
        if {("", name.lower()), ("my", name.lower())} & parse(text).references:
            raise KunturError(
                f"the new {name} refers to itself, so the old one would be lost and its value be an error",
                remedy=f"Write the old value in its place. To see it: condor_q JOB -af:r {name}",
            )


def _is_bare_word(text: str) -> bool:
    return text.isidentifier() and bool(parse(text).references)


def _warn_of_bare_words(schedd: Schedd, options: Options) -> None:
    """The shell eats the quotes of Label "x", and what is left refers to an attribute x."""
    words = {name: text for name, text in options.changes.items() if _is_bare_word(text)}
    if not words:
        return
    for ad in schedd.jobs(**options.selection.arguments, projection=[*words.values()], limit=1):
        for name, word in words.items():
            if word not in ad:
                warn(f"the job has no attribute {word}. If a string was meant, write: {name} '\"{word}\"'")
