"""Warnings about lines that are legal, but will not do what their writer expects."""

from __future__ import annotations

from kuntur.config.macros import macro_names
from kuntur.errors import KunturError
from kuntur.submit.commands import BY_NAME, family_of
from kuntur.submit.queues import show_row, split_row
from kuntur.submit.settings import MAX_FINDINGS, key_of, shorten
from kuntur.submit.spelling import (
    COMMENT_REMEDY,
    CURLY_REMEDY,
    has_curly_quotes,
    nearest_command,
    trailing_comment,
)
from kuntur.submit.steps.resources import is_custom_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.commands import Command
    from kuntur.submit.recipe import Batch
    from kuntur.submit.settings import Findings, Setting

_ROWS_REVIEWED = 1000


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


def review_rows(line: Setting, variables: list[str], rows: list[str], findings: Findings) -> None:
    """Spot the ways in which a spreadsheet's file differs from an item file."""
    columns = len(variables)
    for row in rows[:_ROWS_REVIEWED]:
        fields = split_row(row, columns)
        if [field.strip('"').lower() for field in fields] == [name.lower() for name in variables]:
            cause, remedy = "looks like a header, but makes a job", "To skip it, write `from [1:] FILE`."
        elif row.startswith("#"):
            cause, remedy = (
                "looks like a comment, but makes a job",
                "An item file has no comments; remove it.",
            )
        elif len(fields) < columns:
            cause = f"fills only {len(fields)} of the {columns} variables"
            remedy = "Part its fields with commas or spaces, and end it with a comma if the last is empty."
        elif columns > 1 and fields[-1].endswith(","):
            cause, remedy = (
                "ends with a comma, which stays in its last value",
                "Remove it, or add a variable.",
            )
        elif columns > 1 and "\x1f" not in row and any(field.startswith('"') for field in fields[:-1]):
            cause = "has quotes, which stay in its values and do not group them"
            remedy = "For a CSV file with a header, write `queue from table FILE`."
        else:
            continue
        findings.add("suspect", line, f"the row {show_row(row)} {cause}", remedy)
        return
