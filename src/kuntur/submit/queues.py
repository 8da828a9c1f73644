"""The syntax of a queue statement: queue [COUNT] [VARIABLES] [in | from | matching [SLICE] ITEMS]."""

from __future__ import annotations

from kuntur.config.lines import BLANKS
from kuntur.errors import KunturError
from kuntur.submit.settings import shorten
from kuntur.submit.values import whole_number

MAX_JOBS = 2**31 - 1
FIELD_END = "\x1f"  # the unit separator, with which programs write fields that hold commas and spaces
_KEYWORDS = ("in", "from", "matching")
_QUALIFIERS = {"in": (), "from": ("table",), "matching": ("files", "file", "dirs", "dir", "any")}
_ENDS_A_WORD = BLANKS + "\n(["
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

    def take_source_of(self, text: str) -> None:
        """Of another expansion of the same statement, whose count and slice need not be sound."""
        rest = _split_at_keyword(text)[2]
        if rest.startswith("[") and self.selection != slice(None):
            rest = rest.partition("]")[2].lstrip()
        if not self.qualifier and rest.startswith("(") == self.source.startswith("("):
            self.source = rest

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
        if ":" not in inside and not (rest[:1].isspace() or rest[:1] == "("):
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
    if line[:5].lower() == "queue" and line[5:6] in BLANKS:
        return line[5:].strip()
    return None


def _first_word(text: str) -> str:
    for position, character in enumerate(text):
        if character in _ENDS_A_WORD:
            return text[:position]
    return text


def _split_at_keyword(text: str) -> tuple[str, str, str]:
    start = 0
    for position, character in enumerate(text + " "):
        if character in _ENDS_A_WORD:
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
    if FIELD_END in row:
        return [field.strip(" \t") for field in row.split(FIELD_END)[:columns]]
    fields: list[str] = []
    while len(fields) < columns - 1:
        field = row.partition(",")[0].partition(" ")[0].partition("\t")[0]
        if field == row:
            break
        fields.append(field.rstrip(BLANKS))
        row = row[len(field) :].lstrip(BLANKS).removeprefix(",").lstrip(BLANKS)
    fields.append(row)
    return fields


def show_row(row: str) -> str:
    return repr(shorten(row.removesuffix(FIELD_END).replace(FIELD_END, ",")))
