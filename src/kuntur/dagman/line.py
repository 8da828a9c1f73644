"""One line of a DAG file, taken word by word."""

from __future__ import annotations

import re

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
_SPELLINGS = {keyword.replace("-", "_"): keyword for keyword in FORMS}
_WORD = re.compile(r'\s*(?:"([^"]*)"(?!\S)|(\S+))')
_INTEGER = re.compile(r"[+-]?[0-9]{1,10}")


class Line:
    """A word may be in double quotes. One that opens with # begins a comment."""

    __slots__ = ("_position", "keyword", "place", "text")

    def __init__(self, text: str, place: Place) -> None:
        self.text, self.place = text, place
        first = text.split(None, 1)[0]
        self.keyword = _SPELLINGS.get(first.upper().replace("-", "_"), first.upper())
        self._position = text.index(first) + len(first)

    def error(self, cause: str, remedy: str | None = None) -> KunturError:
        if remedy is None and self.keyword in FORMS:
            remedy = f"The form is: {FORMS[self.keyword]}"
        return KunturError(cause, file=self.place[0], line=self.place[1], remedy=remedy)

    def continue_with(self, text: str) -> None:
        self.text += " " + text

    def next(self) -> str | None:
        match = _WORD.match(self.text, self._position)
        if match is None or (match[2] or "").startswith("#"):
            self._position = len(self.text)
            return None
        self._position = match.end()
        return match[2] or match[1]

    def peek(self) -> str | None:
        position = self._position
        word, self._position = self.next(), position
        return word

    def word(self, what: str) -> str:
        if not (word := self.next()):
            raise self.error(f"{self.keyword} lacks {what}")
        return word

    def take(self, *keywords: str) -> str | None:
        """The next word, if it is one of these in any case."""
        word = (self.peek() or "").upper().replace("_", "-")
        if word not in keywords:
            return None
        self.next()
        return word

    def choice(self, *keywords: str) -> str:
        if word := self.take(*keywords):
            return word
        found = f", not {shorten(word)}" if (word := self.peek()) else ""
        raise self.error(f"{self.keyword} needs {' or '.join(keywords)}{found}")

    def integer(self, what: str, low: int = -MAX_NUMBER, high: int = MAX_NUMBER) -> int:
        word = self.word(what)
        if not _INTEGER.fullmatch(word):
            raise self.error(f"{what} must be a whole number, not {shorten(word)}")
        if not low <= int(word) <= high:
            raise self.error(f"{what} must be from {low:,} to {high:,}, not {word}")
        return int(word)

    def words(self) -> list[str]:
        if '"' in self.text or "#" in self.text:
            return list(iter(self.next, None))
        return self.rest().split()

    def rest(self) -> str:
        rest, self._position = self.text[self._position :], len(self.text)
        return rest.strip()

    def end(self) -> None:
        if (word := self.next()) is not None:
            raise self.error(f"{self.keyword} does not take {shorten(word)}")


def suggestion(word: str, known: list[str]) -> str | None:
    import difflib

    exact = [name for name in known if name.lower() == word.lower()]
    close = exact or difflib.get_close_matches(word[:100], known[:5000], n=1, cutoff=0.7)
    return f"Did you mean {close[0]}?" if close else None
