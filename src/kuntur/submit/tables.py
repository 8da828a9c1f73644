"""Item files as spreadsheets save them: quoted cells, any usual delimiter, a header and a row of totals."""

from __future__ import annotations

import csv
import math
import re

from kuntur.config.lines import BLANKS
from kuntur.errors import KunturError
from kuntur.submit.queues import FIELD_END, check_variables, is_variable, show_row, split_row
from kuntur.submit.settings import shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Warn = Callable[[str, str], None]  # takes a cause and a remedy
    Table = tuple[list[str], list[str], range]  # the variables, the rows, and those that make jobs

_DELIMITERS = "\t,;"
_ROWS_SAMPLED = 1000
_CELL_IN_QUOTES = r'"[^"]*+(?:""[^"]*+)*"'
_TOTAL = re.compile(r"(?i)(?:grand |sub-?)?(?:(totals?)|sum)\b:?")
# Not the comma of "Lima, Peru" or of 1,5, which a file with semicolons leaves unquoted.
_CLEAR_COMMA = re.compile(r"(?<![0-9]),(?! )|,(?![0-9 ])")


def read_table(lines: list[str], selection: slice, warn: Warn) -> Table:
    """Of `queue from table FILE`, whose header names the variables and shows what parts them."""
    delimiter, lines = _take_named_delimiter(lines)
    if not lines:
        return [], [], range(0)
    delimiter = delimiter or next((mark for mark in ",;\t" if mark in lines[0]), "")
    if delimiter:
        variables = check_variables(_without_empty_end(_cells(lines[0], delimiter)))
        rows = [
            _whole_row(line, delimiter, len(variables)) for line in lines[1:] if _has_text(line, delimiter)
        ]
    else:
        _refuse_title(lines)
        variables = check_variables(lines[0].replace('"', "").split())
        rows = [_row_without_delimiter(line, len(variables)) for line in lines[1:]]
    indices = _without_totals(rows, len(variables), selection, warn)
    _review_ends(rows, indices, len(variables), warn)
    return variables, rows, indices


def read_csv(lines: list[str], variables: list[str], selection: slice, warn: Warn, *, is_tsv: bool) -> Table:
    """Of `queue a, b from FILE.csv`. The last variable takes the rest of a row."""
    delimiter, lines = _take_named_delimiter(lines)
    columns = len(variables)
    if is_tsv and not delimiter and columns > 1 and any("\t" in line for line in lines):
        delimiter = "\t"  # its commas are data, however many there are
    delimiter = delimiter or _find_delimiter(lines[:_ROWS_SAMPLED], columns)
    if delimiter:
        rows = [_row(line, delimiter, columns) for line in lines if _has_text(line, delimiter)]
    else:
        rows = [_row_without_delimiter(line, columns) for line in lines if _has_text(line, ",")]
    has_header = bool(rows) and _is_header(rows[0], variables)
    if has_header and selection == slice(None):
        del rows[0]
    indices = _without_totals(rows, columns, selection, warn)
    if 0 in indices and has_header and selection != slice(None):
        indices = indices[1:]  # a slice counts the header
    _review_ends(rows, indices, columns, warn)
    return variables, rows, indices


def _take_named_delimiter(lines: list[str]) -> tuple[str, list[str]]:
    """Excel's way to name it."""
    if lines and (named := re.fullmatch(r'"?sep=([^"])"?', lines[0])):
        return named[1], lines[1:]
    return "", lines


def _find_delimiter(lines: list[str], columns: int) -> str:
    """The one that fills the variables in the most rows. Empty if there is none, or one variable."""
    if columns == 1:
        return ""
    bare = [re.sub(_CELL_IN_QUOTES, "x", line).strip(" ") for line in lines]
    scores = {mark: sum(min(line.count(mark), columns - 1) for line in bare) for mark in _DELIMITERS}
    best = [mark for mark in _DELIMITERS if scores[mark] == max(scores.values()) > 0]
    if len(best) > 1 and "," in best:
        if any(map(_CLEAR_COMMA.search, bare)):
            return ","
        if "\t" not in best:
            raise KunturError(
                f"either commas or semicolons may part the fields of the row {shorten(lines[0])!r}",
                remedy="Say which in a first line of the item file that reads sep=; or sep=,",
            )
    return best[0] if best else ""


def _has_text(line: str, delimiter: str) -> bool:
    return bool(line.strip(BLANKS + delimiter + '"'))


def _cells(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip(BLANKS) for cell in line.split(delimiter)]
    # People type blanks around a quoted cell, which the csv module refuses or takes for text.
    blanks, mark = BLANKS.replace(delimiter, ""), re.escape(delimiter)
    padded = f"(^|{mark})[{blanks}]*+({_CELL_IN_QUOTES})[{blanks}]*+(?={mark}|$)"
    try:
        cells = next(csv.reader([re.sub(padded, r"\1\2", line)], delimiter=delimiter, strict=True))
    except csv.Error as error:
        raise KunturError(
            f"the row {shorten(line)!r} is not CSV: {error}",
            remedy="Quote a cell whole, and double the quotes inside it. A cell cannot hold a line break.",
        ) from None
    return [cell.strip(BLANKS) for cell in cells]


def _without_empty_end(cells: list[str], keep: int = 0) -> list[str]:
    while len(cells) > keep and not cells[-1]:
        cells.pop()
    return cells


def _joined(cells: list[str]) -> str:
    return FIELD_END.join(cells) + FIELD_END


def _row(line: str, delimiter: str, columns: int) -> str:
    if FIELD_END in line:
        return line
    cells = _without_empty_end(_cells(line, delimiter), columns)
    if len(cells) > columns:
        as_typed = line.split(delimiter, columns - 1)[-1].strip(BLANKS + delimiter)
        is_plain = '"' not in line and cells[columns - 1]
        cells[columns - 1 :] = [as_typed if is_plain else delimiter.join(cells[columns - 1 :])]
    return _joined(cells)


def _whole_row(line: str, delimiter: str, columns: int) -> str:
    cells = _without_empty_end(_cells(line, delimiter), columns)
    if len(cells) > columns:
        raise KunturError(
            f"the row {shorten(line)!r} has {len(cells)} fields, and the table's first row names {columns}",
            remedy=f"Begin the file with a name for each column, and quote a cell that holds {delimiter!r}.",
        )
    return _joined(cells)


def _row_without_delimiter(line: str, columns: int) -> str:
    """A spreadsheet of one column still quotes its cells."""
    line = line.strip(BLANKS)
    if columns == 1 and re.fullmatch(_CELL_IN_QUOTES, line):
        return line[1:-1].replace('""', '"')
    return line


def _refuse_title(lines: list[str]) -> None:
    for line in lines[1:3]:
        names = re.split("[,;\t]", line.strip(BLANKS))
        if len(names) > 1 and all(is_variable(name.strip()) for name in names):
            raise KunturError(
                f"the table opens with {shorten(lines[0])!r}, but {shorten(line)!r} looks like its header",
                remedy="Remove what stands above the header. If that row is one value, quote it.",
            )


def _is_header(row: str, variables: list[str]) -> bool:
    names = [variable.lower() for variable in variables]
    cells = [cell.lower().replace(" ", "_") for cell in split_row(row, len(names))]
    if cells != names and sorted(cells) == sorted(names):
        raise KunturError(
            f"the header {show_row(row)} has these variables in another order",
            remedy="To go by the header, write `queue from table FILE`.",
        )
    return cells == names


def _number(cell: str) -> float | None:
    """Good enough to check a sum: a comma is taken for a mark of thousands where it can be one."""
    if not re.fullmatch(r"[-+]?[0-9][0-9.,]{0,30}(?:[eE][-+]?[0-9]{1,2})?", cell):
        return None
    try:
        return float(re.sub(r",(?=[0-9]{3}\b)", "", cell).replace(",", "."))
    except ValueError:
        return None


def _fields(row: str, columns: int) -> list[str]:
    return [*split_row(row, columns), *[""] * columns][:columns]


def _review_ends(rows: list[str], indices: range, columns: int, warn: Warn) -> None:
    """A first or last row that has no number where most others have one is seldom an item."""
    sample = [_fields(rows[index], columns) for index in indices[:_ROWS_SAMPLED]]
    counts = [sum(_number(cell) is not None for cell in column) for column in zip(*sample, strict=True)]
    numeric = [at for at, count in enumerate(counts) if count > max(1, len(sample) / 2)]
    for end, what, part in ((0, "a title, a header or units", "[1:]"), (-1, "a footnote", "[:-1]")):
        if numeric and all(_number(_fields(rows[indices[end]], columns)[at]) is None for at in numeric):
            cause = f"the row {show_row(rows[indices[end]])} looks like {what}, but makes a job"
            warn(cause, f"Remove it, or skip it with `from {part} ...`.")


def _without_totals(rows: list[str], columns: int, selection: slice, warn: Warn) -> range:
    """The rows of the slice, less a last one that sums them. A slice with an end has settled that."""
    indices = range(len(rows))[selection]
    if len(rows) < 2 or columns < 2 or selection.stop is not None or len(rows) - 1 not in indices:
        return indices
    last = _fields(rows[-1], columns)
    words = [cell for cell in last if cell and _number(cell) is None]
    label = _TOTAL.fullmatch(words[0]) if words else None
    if not label and (words or last[0] or len(rows) < 3):
        return indices
    above = [_fields(row, columns) for row in rows[:-1]]
    if label and any(words[0] in fields for fields in above):
        return indices  # it is one of that column's values
    keep = f"`from [{selection.start or ''}:{len(rows)}] ...`"
    if len(words) <= 1 and any(_is_sum(cell, [row[at] for row in above]) for at, cell in enumerate(last)):
        cause = f"the last row, {show_row(rows[-1])}, holds the totals of the others, so it makes no job"
        warn(cause, f"If it is an item, write {keep}.")
        return indices[:-1]
    if label and label[1]:
        raise KunturError(
            f"the last row, {show_row(rows[-1])}, may be an item or the table's totals",
            remedy=f"To leave it out, write `from [{selection.start or ''}:-1] ...`; to queue it, {keep}.",
        )
    return indices


def _is_sum(cell: str, column: list[str]) -> bool:
    total = _number(cell)
    numbers = [number for number in map(_number, column) if number is not None]
    return bool(total and len(numbers) > 1 and math.isclose(total, math.fsum(numbers), rel_tol=1e-6))
