"""The syntax of a queue statement: queue [COUNT] [VARIABLES] [in | from | matching [SLICE] ITEMS]."""

from __future__ import annotations

from kuntur.errors import KunturError
from kuntur.submit.settings import shorten
from kuntur.submit.values import whole_number

MAX_JOBS = 2**31 - 1
_KEYWORDS = ("in", "from", "matching")
_QUALIFIERS = {"in": (), "from": ("table",), "matching": ("files", "file", "dirs", "dir", "any")}
_FORMS = "The forms are: queue 5; queue x in (a b); queue x, y from FILE; queue x matching *.dat"


class QueueLine:
    """A queue statement, taken apart. `keyword` is empty for one with only a count."""

    __slots__ = ("keyword", "qualifier", "repeat", "selection", "source", "variables")

    def __init__(self, text: str) -> None:
        head, self.keyword, rest = _split_at_keyword(text)
        self.variables: list[str] = []
        self.qualifier = ""
        self.selection = slice(None)
        if self.keyword:
            head, self.variables = _split_off_variables(head)
            rest = self._take_slice(self._take_qualifier(self._take_slice(rest)))
            if not rest:
                raise KunturError(f"nothing follows `{self.keyword}` in this queue statement", remedy=_FORMS)
        self.source = rest
        self.repeat = _count(head.strip())

    def _take_qualifier(self, text: str) -> str:
        word = _first_word(text)
        rest = text[len(word) :].lstrip()
        if rest and word.lower() in _QUALIFIERS[self.keyword]:
            self.qualifier = word.lower()
            return rest
        return text

    def _take_slice(self, text: str) -> str:
        inside, bracket, rest = text[1:].partition("]")
        if not text.startswith("[") or not bracket:
            return text
        if ":" not in inside and rest[:1] not in (" ", "\t", "("):
            return text  # a pattern, as in [12]*.dat
        try:
            bounds = [int(part) if part.strip() else None for part in inside.split(":")]
        except ValueError:
            if self.keyword == "matching":
                return text
            bounds = []
        start, stop, step = [*bounds, None, None, None][:3]
        if not 1 <= len(bounds) <= 3 or (step is not None and step < 1):
            raise KunturError(
                f"[{shorten(inside)}] is not a slice", remedy="Write [START:END:STEP], with a step above 0."
            )
        self.selection = slice(start, stop, step)
        return rest.lstrip()


def queue_arguments(line: str) -> str | None:
    """What follows the word `queue`, or None if the line is another statement."""
    if line[:5].lower() == "queue" and line[5:6] in ("", " ", "\t"):
        return line[5:].strip()
    return None


def _first_word(text: str) -> str:
    for position, character in enumerate(text):
        if character in " \t\n([":
            return text[:position]
    return text


def _split_at_keyword(text: str) -> tuple[str, str, str]:
    start = 0
    for position, character in enumerate(text + " "):
        if character in " \t\n([":
            if (word := text[start:position].lower()) in _KEYWORDS:
                return text[:start], word, text[position:].strip()
            start = position + 1
    return text, "", ""


def is_variable(word: str) -> bool:
    return word.removeprefix("+").replace(".", "_").isidentifier()


def _split_off_variables(head: str) -> tuple[str, list[str]]:
    """The count, and the names that follow it."""
    words = head.replace(",", " , ").split()
    variables = []
    while words and (words[-1] == "," or is_variable(words[-1])):
        if (word := words.pop()) != ",":
            variables.append(word)
    return " ".join(words), check_variables(variables[::-1])


def check_variables(variables: list[str]) -> list[str]:
    seen = set()
    for name in variables:
        if not is_variable(name):
            raise KunturError(
                f"{shorten(name)!r} cannot be a variable's name",
                remedy="Use letters, digits and underscores. In a table, the first row gives the names.",
            )
        if name.lower() in seen:
            raise KunturError(f"the variable {name} is named twice", remedy="Give each column its own name.")
        seen.add(name.lower())
    return variables


def _count(text: str) -> int:
    count = whole_number(text) if text else 1
    if count is None or not 0 <= count <= MAX_JOBS:
        remedy = "A comment needs a line of its own." if "#" in text else _FORMS
        raise KunturError(
            f"the queue count {shorten(text)!r} is not a number from 0 to {MAX_JOBS:,}", remedy=remedy
        )
    return count


def split_row(row: str, columns: int) -> list[str]:
    """At most `columns` fields, parted by a comma or white space; the last takes the rest of the row."""
    if "\x1f" in row:  # the unit separator, with which programs write fields that hold commas and spaces
        return [field.strip(" \t") for field in row.split("\x1f")[:columns]]
    fields: list[str] = []
    while len(fields) < columns - 1:
        field = row.partition(",")[0].partition(" ")[0].partition("\t")[0]
        if field == row:
            break
        fields.append(field)
        row = row[len(field) :].lstrip(" \t").removeprefix(",").lstrip(" \t")
    fields.append(row)
    return fields


def show_row(row: str) -> str:
    return repr(shorten(row.removesuffix("\x1f").replace("\x1f", ",")))


def read_table(lines: list[str]) -> tuple[list[str], list[str]]:
    """The variables and rows of a CSV file, whose header names the columns and shows what parts them."""
    import csv

    named = ""
    if lines and len(lines[0]) == 5 and lines[0].startswith("sep="):  # Excel's way to name the delimiter
        named, lines = lines[0][4], lines[1:]
    if not lines:
        return [], []
    delimiter = named or next((mark for mark in ",;\t" if mark in lines[0]), None)
    if delimiter is None:
        return check_variables(lines[0].replace('"', "").split()), [line.strip(" \t") for line in lines[1:]]
    records = []
    for line in lines:
        try:
            record = next(
                csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True)
            )
        except csv.Error as error:
            cause = f"the row {shorten(line)!r} is not CSV: {error}"
            raise KunturError(cause, remedy="Close its quotes; a value cannot hold a line break.") from None
        while record and not record[-1].strip():
            record.pop()
        if record:
            records.append(record)
    variables = check_variables([name.strip() for name in records[0]] if records else [])
    last = len(variables) - 1
    padded = (record + [""] * (last - len(record)) for record in records[1:])
    return variables, ["\x1f".join([*row[:last], delimiter.join(row[last:]), ""]) for row in padded]
