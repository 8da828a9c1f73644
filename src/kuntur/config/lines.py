"""Physical lines into logical ones: comments are dropped and continuations joined."""

from __future__ import annotations

from kuntur.config.references import NAME_CHARACTERS
from kuntur.textfile import ODD_SPACES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

BLANKS = " \t\f\v\r" + ODD_SPACES
_STATEMENT_WORDS = ("queue", "if", "elif", "else", "endif", "use", "include")


class Lines:
    """A cursor over a text. `number` is that of the last line taken, `first` where its logical line began."""

    __slots__ = ("_lines", "first", "number")

    def __init__(self, text: str) -> None:
        self._lines = text.removesuffix("\n").split("\n") if text else []
        self.number = 0
        self.first = 0

    def __len__(self) -> int:
        return len(self._lines)

    def raw(self) -> str | None:
        if self.number >= len(self._lines):
            return None
        self.number += 1
        return self._lines[self.number - 1]

    def logical(self) -> str | None:
        # Nearly every line is whole, and a DAG file may have millions.
        line: str | None = self._lines[self.number].strip(BLANKS) if self.number < len(self._lines) else ""
        if line and line[0] != "#" and line[-1] != "\\":
            self.first = self.number = self.number + 1
            return line
        pieces: list[str] = []
        while (line := self.raw()) is not None:
            line = line.strip(BLANKS)
            if line.startswith("#"):
                if not pieces or line.endswith("\\") or not self._statement_follows():
                    continue
                line = ""
            if not pieces:
                self.first = self.number
            if line.endswith("\\"):
                pieces.append(line[:-1])
            elif joined := "".join(pieces) + line:
                return joined
            else:
                pieces.clear()
        return "".join(pieces) or None

    def _statement_follows(self) -> bool:
        """A list whose last item is commented out must not swallow the statement after it."""
        line = self._lines[self.number] if self.number < len(self._lines) else ""
        if not line or line[0] in BLANKS or line[0] == "#":
            return False
        rest = line.removeprefix("+").lstrip(NAME_CHARACTERS)
        operator = rest.lstrip(BLANKS)
        if rest != line and operator.startswith(("=", "@=")):
            return not operator.startswith(("==", "=?=", "=!="))
        return line.split(None, 1)[0].lower() in _STATEMENT_WORDS


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each logical line, with the number of the line on which it begins."""
    lines = Lines(text)
    while (line := lines.logical()) is not None:
        yield lines.first, line


def with_plain_spaces(command_line: str, *, quotes: str = "'\"") -> str:
    """A no-break space that is pasted between words parts them. Within `quotes` it is data."""
    if "\xa0" not in command_line:
        return command_line
    import re

    quoted = "|".join(f"{mark}[^{mark}]*{mark}" for mark in quotes)
    return re.sub(f"({quoted})|\xa0", lambda match: match[1] or " ", command_line)
