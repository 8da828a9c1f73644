"""The files of -print-format: SELECT, a line for each column, then WHERE, GROUP BY and SUMMARY."""

from __future__ import annotations

import re

from kuntur.cli.selection import parse_typed
from kuntur.cli.views.layout import Cell, Layout
from kuntur.cli.views.printf import MAX_WIDTH, Field, Format
from kuntur.cli.views.renderers import RENDERERS
from kuntur.errors import KunturError
from kuntur.textfile import read_text

MAX_FILE_BYTES = 2**20

_WORD = re.compile(r"""'[^']*'|"[^"]*"|\S+""")
_COLUMN_WORDS = (
    *("AS", "PRINTF", "PRINTAS", "ALWAYS", "WIDTH", "OR"),
    *("FIT", "TRUNCATE", "LEFT", "RIGHT", "NOPREFIX", "NOSUFFIX"),
)
_SECTIONS = ("SELECT", "WHERE", "AND", "GROUP", "SUMMARY")
_OMITTED = {
    "BARE": ("title", "header", "summary"),
    "NOTITLE": ("title",),
    "NOHEADER": ("header",),
    "NOSUMMARY": ("summary",),
}
_SEPARATORS = ("RECORDPREFIX", "RECORDSUFFIX", "FIELDPREFIX", "FIELDSUFFIX", "SEPARATOR")
_DIRECTIONS = {"ASCENDING": False, "DESCENDING": True, "DECENDING": True}  # HTCondor's manual has the last


def read_layout(path: str) -> Layout:
    return parse_layout(read_text(path, limit=MAX_FILE_BYTES), path)


def parse_layout(text: str, file: str) -> Layout:
    layout, section = Layout(), ""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            try:
                section = _take_line(layout, section, line)
            except KunturError as error:
                raise KunturError(error.cause, file=file, line=number, remedy=error.remedy) from None
    if not section:
        raise KunturError("there is no SELECT line", file=file, remedy="Begin with one, then list columns.")
    return layout


def _take_line(layout: Layout, section: str, line: str) -> str:
    """Gives the section that the next line belongs to."""
    first = line.split()[0]
    if not section and first != "SELECT":
        raise KunturError("a print format must begin with SELECT", remedy="Keywords are in capitals.")
    if first in _SECTIONS:
        section, line = first, line.removeprefix(first).strip()
    if first == "SELECT":
        _take_options(layout, _WORD.findall(line)[::-1])
    elif section == "SELECT":
        layout.cells.append(_cell(line))
    elif section == "GROUP":
        _take_sort_key(layout, line.removeprefix("BY").strip() if first == "GROUP" else line)
    elif section == "SUMMARY":
        if line not in ("", "STANDARD", "NONE"):
            raise KunturError(f"SUMMARY cannot be {line}", remedy="Write STANDARD or NONE.")
        layout.asks_summary = line != "NONE"
    elif line:
        layout.constraints.append(parse_typed(line).text)
    return section


def _take_options(layout: Layout, words: list[str]) -> None:
    while words:
        word = words.pop()
        if word in _OMITTED:
            layout.omitted.update(_OMITTED[word])
        elif word in _SEPARATORS:
            layout.separators[word] = _text_after(word, words)
        elif word == "LABEL":
            layout.labelled = True
        elif word == "UNIQUE":
            layout.counts_alike = True
        elif word == "FROM":
            raise KunturError(
                f"Kuntur does not support SELECT FROM {_text_after(word, words)}",
                remedy="SELECT UNIQUE counts the jobs that agree in the columns.",
            )
        else:
            raise KunturError(
                f"SELECT has no option {word}",
                remedy=f"Columns go on the lines below it. It takes {', '.join(_OMITTED)}, UNIQUE, LABEL "
                f"and {', '.join(_SEPARATORS)}.",
            )


def _take_sort_key(layout: Layout, line: str) -> None:
    if line:
        last = line.split()[-1]
        key = line.removesuffix(last) if last in _DIRECTIONS else line
        layout.order.append((Field(key), _DIRECTIONS.get(last, False)))


def _cell(line: str) -> Cell:
    keywords = (word for word in _WORD.finditer(line) if word.start() and word[0] in _COLUMN_WORDS)
    end = next((word.start() for word in keywords), len(line))
    cell, words = Cell(Field(line[:end].strip())), _WORD.findall(line[end:])[::-1]
    while words:
        word = words.pop()
        if word == "AS":
            cell.heading = _text_after(word, words)
        elif word == "PRINTF":
            cell.format = Format(_text_after(word, words))
        elif word == "PRINTAS":
            if (name := _text_after(word, words).upper()) not in RENDERERS:
                raise KunturError(
                    f"Kuntur has no PRINTAS {name}", remedy=f"It has {', '.join(sorted(RENDERERS))}."
                )
            cell.renderer = RENDERERS[name]
        elif word == "WIDTH":
            cell.width = _width(_text_after(word, words))
        elif word == "OR":
            cell.missing = _text_after(word, words)
        elif word in _COLUMN_WORDS:
            cell.flags.add(word)
        else:
            raise KunturError(
                f"a column has no option {word}",
                remedy=f"Quote a heading with spaces. The options are {', '.join(_COLUMN_WORDS)}.",
            )
    return cell


def _width(text: str) -> int:
    if text == "AUTO":
        return 0
    if not re.fullmatch(r"-?[0-9]{1,9}", text) or abs(int(text)) > MAX_WIDTH:
        raise KunturError(
            f"WIDTH cannot be {text}", remedy=f"Write AUTO, or a number from -{MAX_WIDTH} to {MAX_WIDTH}."
        )
    return int(text)


def _text_after(keyword: str, words: list[str]) -> str:
    if not words:
        raise KunturError(f"{keyword} needs a value", remedy="Write one after it, on the same line.")
    text = words.pop()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return text.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t")
