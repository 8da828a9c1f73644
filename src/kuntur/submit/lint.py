"""Warnings about lines that are legal, but will not do what their writer expects."""

from __future__ import annotations

from itertools import islice

from kuntur.config.macros import macro_names
from kuntur.errors import KunturError
from kuntur.submit.commands import BY_NAME, family_of
from kuntur.submit.queues import FIELD_END, show_row, split_row
from kuntur.submit.settings import MAX_FINDINGS, key_of, shorten
from kuntur.submit.spelling import (
    COMMENT_REMEDY,
    CURLY_REMEDY,
    has_curly_quotes,
    nearest_command,
    nearest_macro,
    trailing_comment,
)
from kuntur.submit.steps.resources import is_custom_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from kuntur.submit.commands import Command
    from kuntur.submit.recipe import Batch
    from kuntur.submit.settings import Findings, Setting

_ROWS_REVIEWED = 1000
_MACROS_REVIEWED = 200
_OF_EACH_JOB = ("Cluster", "ClusterId", "Process", "ProcId", "Step", "Row", "ItemIndex", "JobId", "DOLLAR")
_PATHS = ("initialdir", "input", "output", "error", "log", "transfer_input_files")


def review(lines: list[Setting], batches: list[Batch], findings: Findings, *, report_unused: bool) -> None:
    in_force = {id(setting) for batch in batches for setting in batch.settings.values()}
    others: dict[str, Setting] = {}
    for setting in lines:
        key = key_of(setting.name)
        if id(setting) not in in_force:
            if key in BY_NAME and batches and batches[-1].line.file == setting.file:
                _review_order(setting, batches[-1].line, findings)
            continue
        _review_value(setting, findings)
        if key in BY_NAME:
            _review_support(setting, BY_NAME[key], findings)
        elif not key.startswith("my."):
            others[key] = setting
    _review_macros(lines, batches, findings)
    if others:
        mentioned = {key_of(setting.name) for setting in lines if setting.used} | _mentioned(lines)
        unused = [key for key in others if key not in mentioned or is_custom_request(key)]
        for key in unused[:MAX_FINDINGS]:
            _review_name(key, others[key], findings, report_unused)


def _mentioned(lines: list[Setting]) -> set[str]:
    names: set[str] = set()
    for setting in lines:
        try:
            names |= macro_names(setting.value) if "$" in setting.value else set()
        except KunturError:
            pass  # expanding it says what is wrong
    return names


def _review_macros(lines: list[Setting], batches: list[Batch], findings: Findings) -> None:
    """An undefined macro is empty, and often meant to be. One that is nearly a defined name is a slip."""
    users = [setting for setting in lines if setting.used and "$" in setting.value][:_MACROS_REVIEWED]
    if not users or not batches:
        return
    names = [*_OF_EACH_JOB, *(setting.name for setting in [*batches[-1].settings.values(), *lines])]
    defined = {key_of(name): name for name in [*names, *(name for one in batches for name in one.variables)]}
    for setting in users:
        for key in sorted(_mentioned([setting]) - defined.keys())[:10]:
            if f"$({key})" not in setting.value.lower():
                continue  # it has a default, or is a function's argument
            others = (name for name in islice(defined, _MACROS_REVIEWED) if name not in BY_NAME)
            if meant := nearest_macro(key, others):
                fate = "left for the shell" if setting.name.lower() == "shell" else "empty"
                cause = f"$({key}) is not defined, so it is {fate}: did you mean $({defined[meant]})?"
                findings.add("misspelt", setting, cause)


def _review_order(setting: Setting, last_queue: Setting, findings: Findings) -> None:
    if (setting.line or 0) > (last_queue.line or 0):
        cause = f"{setting.name} comes after the last queue statement, so it has no effect"
        findings.add("suspect", setting, cause, "Move it above that statement.")


def _review_value(setting: Setting, findings: Findings) -> None:
    if has_curly_quotes(setting.value):
        cause = f"the curly quotes in {setting.name} are taken as plain characters"
        findings.add("suspect", setting, cause, CURLY_REMEDY)
    elif setting.name.lower() != "shell" and (comment := trailing_comment(setting.value)):
        cause = f"`{shorten(comment)}` is part of the value of {setting.name}"
        findings.add("suspect", setting, cause, COMMENT_REMEDY)
    elif setting.name.lower() in _PATHS and setting.value.startswith(("~/", "$HOME", "${HOME}")):
        cause = f"no shell reads {setting.name}, so {setting.value.partition('/')[0]} is taken as it stands"
        findings.add("misspelt", setting, cause, "Write $ENV(HOME) for your home folder.")


def _review_support(setting: Setting, command: Command, findings: Findings) -> None:
    if command.acted_on is False and setting.value.lower() not in ("", command.default):
        findings.add("unsupported", setting, f"Kuntur does not act on {setting.name}", command.help)


def _review_name(key: str, setting: Setting, findings: Findings, report_unused: bool) -> None:
    family = family_of(key)
    if family and not family.acted_on:
        _review_support(setting, family, findings)
    elif meant := nearest_command(key):
        what = "asks for a custom resource" if is_custom_request(key) else "is not a submit command"
        findings.add("misspelt", setting, f"{setting.name} {what}: did you mean {meant}?")
    elif report_unused and not is_custom_request(key):
        cause = (
            f"the line '{setting.name} = {shorten(setting.value)}' was unused by condor_submit. Is it a typo?"
        )
        findings.add("unknown", setting, cause)


def review_rows(line: Setting, variables: list[str], rows: Iterable[str], findings: Findings) -> None:
    """Spot the ways in which a spreadsheet's file differs from an item file."""
    columns = len(variables)
    for row in islice(rows, _ROWS_REVIEWED):
        fields = split_row(row, columns)
        if row.endswith(FIELD_END):
            del fields[row.count(FIELD_END) :]
        if [field.strip('"').lower() for field in fields] == [name.lower() for name in variables]:
            cause, remedy = "looks like a header, but makes a job", "To skip it, write `from [1:] FILE`."
        elif row.startswith("#"):
            cause, remedy = (
                "looks like a comment, but makes a job",
                "An item file has no comments; remove it.",
            )
        elif len(fields) < columns:
            cause = f"fills only {len(fields)} of the {columns} variables"
            marks = "commas" if FIELD_END in row else "commas or spaces"
            remedy = f"Part its fields with {marks}, and end it with a comma if the last is empty."
        elif FIELD_END in row:
            continue
        elif columns > 1 and fields[-1].endswith(","):
            cause, remedy = (
                "ends with a comma, which stays in its last value",
                "Remove it, or add a variable.",
            )
        elif columns > 1 and any(field.startswith('"') for field in fields[:-1]):
            cause = "has quotes, which stay in its values and do not group them"
            remedy = "Quotes group in a file whose name ends with .csv, and in `queue from table FILE`."
        else:
            continue
        findings.add("suspect", line, f"the row {show_row(row)} {cause}", remedy)
        return
