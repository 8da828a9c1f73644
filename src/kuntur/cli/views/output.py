"""The flags that choose how ads are printed, which all the query commands share."""

from __future__ import annotations

import os
import sys

from kuntur.classad import ClassAd
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from kuntur.cli.command import Arguments
    from kuntur.cli.views.fields import Fields
    from kuntur.cli.views.layout import Layout

    AdFile = tuple[str, str | None]  # its path, and its form if that is not to be guessed

USAGE = """
  -af[:LETTERS] EXPR...   a line of values for each ad; also -autoformat. The letters:
                            j job id first     h headings        l labels
                            V strings quoted   r not evaluated   , commas
                            t tabs             n a line a value  g a blank line between ads
  -format FORMAT EXPR     a value, printf style; may be repeated
  -print-format FILE      a table with the columns that FILE lists
  -long[:FORM]            whole ads; FORM is long, new, json or xml
  -json, -jsonl, -xml     whole ads in that form; -jsonl gives a line to each
  -attributes A,B,...     only these attributes of whole ads
  -wide[:WIDTH]           cut nothing short, or cut lines at WIDTH
""".strip("\n")

FORMS = ("long", "new", "json", "xml")


class Output:
    def __init__(self) -> None:
        self.form = ""
        self.attributes: list[str] = []
        self.fields: Fields | None = None
        self.layout: Layout | None = None
        self.wide = False
        self._width: int | None = None

    def take(self, arguments: Arguments) -> bool:
        """Whether the current word was one of these flags."""
        if arguments.flag("af", 2) or arguments.flag("autoformat", 5):
            self._take_automatic(arguments)
        elif arguments.flag("format"):
            what = "a format and an expression"
            self._fields().add_format(arguments.value(what), arguments.value(what))
        elif arguments.flag("print-format", 2):
            from kuntur.cli.views.print_format import read_layout

            self.layout = read_layout(arguments.value("a print format file"))
        elif arguments.flag("long"):
            # Scripts say -long -json, in either order, and mean JSON.
            self.form = checked_form(arguments) or self.form or "long"
        elif arguments.flag("json", 2) or arguments.flag("jsonl", 5):
            self.form = "jsonl" if arguments.word.endswith("l") else "json"
        elif arguments.flag("xml"):
            self.form = "xml"
        elif arguments.flag("attributes", 2):
            self.attributes += arguments.value("a list of attributes").replace(",", " ").split()
        elif arguments.flag("wide"):
            if arguments.suffix and not (arguments.suffix.isdecimal() and len(arguments.suffix) < 9):
                raise KunturError(
                    f"{arguments.word}: the width must be a number", remedy="Write it as -wide:120."
                )
            self.wide, self._width = True, int(arguments.suffix or 0)
        else:
            return False
        return True

    def _fields(self) -> Fields:
        from kuntur.cli.views.fields import Fields

        if self.fields is None:
            self.fields = Fields()
        return self.fields

    def _take_automatic(self, arguments: Arguments) -> None:
        letters, expressions = arguments.suffix, []
        while not (arguments.peek() or "-").startswith("-"):
            expressions.append(arguments.value("an attribute"))
        if not expressions and "j" not in letters:
            raise KunturError(
                f"{arguments.word} needs at least one attribute", remedy="For example: -af Name"
            )
        self._fields().add_automatic(letters, expressions)

    @property
    def is_table(self) -> bool:
        return self.fields is None and not self.form and self.layout is None

    @property
    def laid_out(self) -> Layout | None:
        """The print format, unless fields or whole ads are asked for too. Its WHERE counts either way."""
        return None if self.fields is not None or self.form else self.layout

    @property
    def constraints(self) -> list[str]:
        return self.layout.constraints if self.layout else []

    def projection(self, of_table: Iterable[str]) -> list[str]:
        """The attributes to ask a daemon for; none stands for all."""
        if self.is_table:
            return list(of_table)
        if self.laid_out:
            return self.laid_out.projection()
        if self.fields is None:
            return self.attributes
        return [] if "*" in self.fields.attributes else sorted(self.fields.attributes) or ["mytype"]

    def print_ads(self, ads: Iterable[ClassAd], tool: str, target: ClassAd | None = None) -> None:
        """As fields or whole. `tool` is q, status or history, which frame ads in slightly different ways."""
        if self.laid_out:
            sys.stdout.writelines(self.laid_out.lines(ads, target))
        elif self.fields is not None:
            sys.stdout.writelines(self.fields.lines(ads, target, streamed=tool == "history"))
        else:
            sys.stdout.writelines(_whole(map(self._narrowed, ads), self.form, tool))

    def _narrowed(self, ad: ClassAd) -> ClassAd:
        if not self.attributes:
            return ad
        wanted = {name.lower() for name in self.attributes}
        return ClassAd({name: text for name, text in ad.texts().items() if name.lower() in wanted})

    def print_lines(self, lines: Iterable[str], *, margin: int = 1) -> None:
        """Cut to the width of the terminal, if there is one. What goes to a program is whole."""
        width = self._width
        if width is None and sys.stdout.isatty():
            width = os.get_terminal_size(sys.stdout.fileno()).columns
        end = width - margin if width else None
        sys.stdout.writelines(printable(line)[:end] + "\n" for line in lines)


def printable(line: str) -> str:
    """Other people's job names and reasons must not steer this terminal, or forge a row."""
    return (
        line if line.isprintable() else "".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in line)
    )


def ad_file(arguments: Arguments, what: str) -> AdFile:
    return arguments.value(what), checked_form(arguments) or None


def checked_form(arguments: Arguments) -> str:
    if arguments.suffix not in ("", "auto", *FORMS):
        raise KunturError(
            f"{arguments.word}: there is no such form", remedy=f"The forms are {', '.join(FORMS)}."
        )
    return "" if arguments.suffix == "auto" else arguments.suffix


def _whole(ads: Iterable[ClassAd], form: str, tool: str) -> Iterator[str]:
    from kuntur.classad import files

    if form == "long":
        yield from (files.format_long(ad) + "\n" for ad in ads)
    elif form == "jsonl":
        yield from ("".join(map(str.lstrip, files.json_object(ad).split("\n"))) + "\n" for ad in ads)
    elif form == "xml":
        yield files.XML_HEADER + ("\n" if tool == "history" else "")
        yield from (files.xml_element(ad) + ("" if tool == "q" else "\n") for ad in ads)
        yield files.XML_FOOTER + ("\n" if tool == "history" else "")
    else:
        opening, closing = "[]" if form == "json" else "{}"
        empty = True
        for ad in ads:
            text = files.json_object(ad) if form == "json" else files.format_new(ad)
            yield f"{opening if empty else ','}\n{text}\n"
            empty = False
        if not empty or tool == "history":
            yield f"{opening}\n{closing}\n" if empty else f"{closing}\n"
