"""One line of a DAG file, taken word by word."""

from __future__ import annotations

import re
from itertools import takewhile

from kuntur.errors import KunturError
from kuntur.submit.settings import shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.graph import Place

MAX_NUMBER = 2**31 - 1
FORMS = {
    "JOB": "JOB name file [DIR folder] [NOOP] [DONE]",
    "NODE": "NODE name file [DIR folder] [NOOP] [DONE]",
    "FINAL": "FINAL name file [DIR folder] [NOOP]",
    "SERVICE": "SERVICE name file [DIR folder] [NOOP]",
    "SUBDAG": "SUBDAG EXTERNAL name file [DIR folder] [NOOP] [DONE]",
    "SPLICE": "SPLICE name file [DIR folder]",
    "INCLUDE": "INCLUDE file",
    "SUBMIT-DESCRIPTION": "SUBMIT-DESCRIPTION name {",
    "PARENT": "PARENT name... CHILD name...",
    "VARS": 'VARS node [PREPEND|APPEND] name="value"...',
    "SCRIPT": "SCRIPT [DEFER status seconds] [DEBUG file STDOUT|STDERR|ALL] PRE|POST|HOLD node program ...",
    "RETRY": "RETRY node count [UNLESS-EXIT status]",
    "PRE_SKIP": "PRE_SKIP node status",
    "PRIORITY": "PRIORITY node number",
    "CATEGORY": "CATEGORY node name",
    "MAXJOBS": "MAXJOBS category count",
    "ABORT-DAG-ON": "ABORT-DAG-ON node status [RETURN status]",
    "DONE": "DONE node",
    "CONFIG": "CONFIG file",
    "ENV": "ENV GET name..., or ENV SET name=value;name=value",
    "SET_JOB_ATTR": "SET_JOB_ATTR name = value",
    "NODE_STATUS_FILE": "NODE_STATUS_FILE file [seconds] [ALWAYS-UPDATE]",
    "DOT": "DOT file [UPDATE|DONT-UPDATE] [OVERWRITE|DONT-OVERWRITE] [INCLUDE file]",
}
_SPELLINGS = {
    keyword.replace(old, new): keyword for keyword in FORMS for old, new in (("-", "_"), ("_", "-"))
}
_WORD = re.compile(r'\s*(?:"([^"]*)"(?!\S)|(\S+))')
_QUOTED = re.compile(r'"([^"]*)"(?:\s+|$)')
_INTEGER = re.compile(r"[+-]?[0-9]{1,10}")


class Line:
    """A word may be in double quotes. One that opens with # begins a comment."""

    __slots__ = ("_rest", "keyword", "place", "text")

    def __init__(self, text: str, place: Place) -> None:
        self.text, self.place = text, place
        parts = text.split(None, 1)
        self.keyword = _SPELLINGS.get(first := parts[0].upper(), first)
        self._rest = parts[1] if len(parts) > 1 else ""  # never opens with a space

    def error(self, cause: str, remedy: str | None = None) -> KunturError:
        if remedy is None and self.keyword in FORMS:
            remedy = f"The form is: {FORMS[self.keyword]}"
        return KunturError(cause, file=self.place[0], line=self.place[1], remedy=remedy)

    def continue_with(self, text: str) -> None:
        self._rest = f"{self._rest} {text}".lstrip()

    def next(self) -> str | None:
        if not (rest := self._rest) or rest[0] == "#":
            return None
        if rest[0] == '"' and (match := _QUOTED.match(rest)):
            self._rest = rest[match.end() :]
            return match[1]
        parts = rest.split(None, 1)
        self._rest = parts[1] if len(parts) > 1 else ""
        return parts[0]

    def peek(self) -> str | None:
        rest = self._rest
        word, self._rest = self.next(), rest
        return word

    def word(self, what: str) -> str:
        if not (word := self.next()):
            raise self.error(f"{self.keyword} lacks {what}")
        return word

    def take(self, *keywords: str) -> str | None:
        """The next word, if it is one of these in any case."""
        if not (rest := self._rest):
            return None
        if (word := (self.next() or "").upper().replace("_", "-")) in keywords:
            return word
        self._rest = rest
        return None

    def choice(self, *keywords: str) -> str:
        if word := self.take(*keywords):
            return word
        found = f", not {shorten(word)}" if (word := self.peek()) else ""
        raise self.error(f"{self.keyword} needs {' or '.join(keywords)}{found}")

    def integer(self, what: str, low: int = -MAX_NUMBER, high: int = MAX_NUMBER) -> int:
        word = self.word(what)
        if not _INTEGER.fullmatch(word):
            raise self.error(f"{what} must be a whole number, not {shorten(word)}")
        if not low <= (number := int(word)) <= high:
            raise self.error(f"{what} must be from {low:,} to {high:,}, not {word}")
        return number

    def words(self) -> list[str]:
        if '"' not in (rest := self.rest()) and "#" not in rest:
            return rest.split()
        words = takewhile(lambda word: not word[1].startswith("#"), _WORD.findall(rest))
        return [plain or quoted for quoted, plain in words]

    def rest(self) -> str:
        rest, self._rest = self._rest, ""
        return rest.rstrip()

    def end(self) -> None:
        if self._rest and (word := self.next()) is not None:
            raise self.error(f"{self.keyword} does not take {shorten(word)}")


def suggestion(word: str, known: list[str]) -> str | None:
    import difflib

    exact = [name for name in known if name.lower() == word.lower()]
    close = exact or difflib.get_close_matches(word[:100], known[:5000], n=1, cutoff=0.7)
    return f"Did you mean {close[0]}?" if close else None
