"""Where the items of a queue statement come from: the statement itself, a file, a command or a folder."""

from __future__ import annotations

import os

from kuntur.config.lines import BLANKS
from kuntur.errors import KunturError
from kuntur.jobs.words import split_arguments
from kuntur.submit.queues import split_row
from kuntur.submit.quoting import split_list
from kuntur.textfile import MAX_FILE_BYTES, decode, read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from kuntur.submit.queues import QueueLine
    from kuntur.submit.tables import Table, Warn

_SPREADSHEET_ENDINGS = (".csv", ".tsv")


def read_items(
    queue: QueueLine, next_line: Callable[[], str | None], cwd: str, environ: Mapping[str, str], warn: Warn
) -> Table:
    source, variables = queue.source, queue.variables or ["Item"]
    if source.startswith("("):
        lines = _inline(source[1:], next_line)
    elif queue.keyword != "from":
        lines = [source]
    elif is_command(queue):
        lines = _output_of(source[:-1].strip(), cwd, environ).split("\n")
    else:
        lines = _read_file(source, cwd).split("\n")
    if queue.keyword == "from":
        # A spreadsheet saves an empty row as its commas.
        lines = [line for line in lines if line.strip(BLANKS + ",")]
        if queue.qualifier == "table" or source.lower().endswith(_SPREADSHEET_ENDINGS):
            from kuntur.submit import tables

            if queue.qualifier == "table":
                return tables.read_table(lines, queue.selection, warn)
            return tables.read_csv(
                lines, variables, queue.selection, warn, is_tsv=source[-4:].lower() == ".tsv"
            )
        rows = [_plain_row(line.strip(BLANKS), len(variables)) for line in lines]
    else:
        words = [word for line in lines for word in split_list(line, ", \t\n\xa0")]
        rows = words if queue.keyword == "in" else _matching(words, queue.qualifier, cwd)
    return variables, rows, range(len(rows))[queue.selection]


def _plain_row(row: str, columns: int) -> str:
    """A no-break space is data, unless the row would lack fields without it."""
    return row.replace("\xa0", " ") if "\xa0" in row and len(split_row(row, columns)) < columns else row


def is_command(queue: QueueLine) -> bool:
    return queue.keyword == "from" and queue.source.endswith("|") and not queue.source.startswith("(")


def _inline(first: str, next_line: Callable[[], str | None]) -> list[str]:
    if first.endswith(")"):
        return [first[:-1]]
    lines, pending = [first], ""
    while (line := next_line()) is not None:
        line = line.strip(BLANKS)
        if line.startswith(")"):
            return [*lines, pending]
        if line.startswith("#"):
            continue
        if line.endswith("\\"):
            pending += line[:-1]
        else:
            lines.append(pending + line)
            pending = ""
    raise KunturError(
        "the list of this queue statement is never closed",
        remedy="End this line with `)`, or end the list with a line that starts with `)`.",
    )


def _read_file(name: str, cwd: str) -> str:
    try:
        return read_text(name if name == "-" else os.path.join(cwd, name))
    except KunturError as error:
        if error.line is not None:
            raise
        raise KunturError(f"the item file {name}: {error.cause}", remedy=error.remedy) from error.__cause__


def _output_of(command: str, cwd: str, environ: Mapping[str, str]) -> str:
    import subprocess

    words = split_arguments(command[1:-1]) if command[:1] == command[-1:] == '"' else command.split()
    remedy = "Try it by hand. It runs without a shell; for pipes and quotes, put it in a script."
    if not words:
        raise KunturError("there is no command before the `|`", remedy="Write: queue x from COMMAND |")
    try:
        with subprocess.Popen(words, cwd=cwd, env=environ, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            data = process.stdout.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                process.kill()
                raise KunturError(
                    f"`{command}` wrote over {MAX_FILE_BYTES:,} bytes", remedy="Queue fewer items."
                )
    except OSError as error:
        raise KunturError(f"cannot run `{command}`: {error.strerror}", remedy=remedy) from None
    if process.returncode:
        raise KunturError(f"`{command}` failed with status {process.returncode}", remedy=remedy)
    return decode(data, command)


def _matching(patterns: list[str], qualifier: str, cwd: str) -> list[str]:
    """Each pattern's matches in byte order, without repeats. A folder gets a final slash."""
    import glob

    found: dict[str, None] = {}
    for pattern in patterns:
        names = [
            os.path.join(name, "") if os.path.isdir(os.path.join(cwd, name)) else name
            for name in glob.glob(pattern, root_dir=cwd)
        ]
        for name in sorted(names, key=os.fsencode):
            if not qualifier.startswith("file" if name.endswith("/") else "dir"):
                found[name] = None
    return list(found)
