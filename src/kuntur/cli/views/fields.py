"""The rows of chosen fields that -autoformat and -format print."""

from __future__ import annotations

from kuntur.cli.views.printf import Field, Format, plain, quoted
from kuntur.cli.views.table import aligned_ids, job_id
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from kuntur.classad import ClassAd

    Cell = Callable[[ClassAd, ClassAd | None], str]

LETTERS = "jlhVro,tng"


class Fields:
    """The letters j, l, V and r apply to the fields of their own -af; the others shape the whole row."""

    def __init__(self) -> None:
        self._cells: list[Cell] = []
        self._headings: list[str] = []
        self._formatted: set[int] = set()  # these bring their own spacing
        self._letters = ""
        self._id_column: int | None = None
        self.attributes: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._cells)

    def add_format(self, format_text: str, expression: str) -> None:
        template, field = Format(format_text), self._field(expression)
        self._formatted.add(len(self._cells))
        self._add("", lambda ad, target: template.apply(field, ad, target))

    def add_automatic(self, letters: str, expressions: list[str]) -> None:
        if unknown := set(letters) - set(LETTERS):
            raise KunturError(
                f"-autoformat has no option {min(unknown)!r}", remedy="Its options are j l h V r , t n g."
            )
        letters = letters.replace("l", "") if "h" in letters else letters
        self._letters += letters
        if "j" in letters:
            label = "ID = " if "l" in letters else ""
            self.attributes |= {"clusterid", "procid"}
            self._id_column = None if label else len(self._cells)
            self._add(" ID", lambda ad, _: "{}{}.{}".format(label, *job_id(ad)))
        for expression in expressions:
            self._add(expression, _automatic(self._field(expression), letters))

    def _field(self, expression: str) -> Field:
        field = Field(expression)
        self.attributes |= {name for _, name in field.expr.references}
        if field.expr.volatile and "eval" in expression.lower():
            self.attributes.add("*")  # what eval() reads is known only when it runs
        return field

    def _add(self, heading: str, cell: Cell) -> None:
        self._headings.append(heading)
        self._cells.append(cell)

    def lines(
        self, ads: Iterable[ClassAd], target: ClassAd | None = None, *, streamed: bool = False
    ) -> Iterator[str]:
        """With `streamed`, no row waits for the later ones, so columns widen on the way down."""
        template = self._template()
        if "h" not in self._letters:
            cells = self._cells
            return (template.format(*[cell(ad, target) for cell in cells]) for ad in ads)
        return self._under_headings(template, ads, target, streamed)

    def _template(self) -> str:
        letters, last = self._letters, len(self._cells) - 1
        if not letters and len(self._formatted) == len(self._cells):
            return "{}" * len(self._cells)
        gap = "\t" if "t" in letters else "" if "g" in letters else " "
        end = "\n" if "n" in letters else "," if "," in letters else ""
        parts = ["\n" if "g" in letters else ""]
        for index in range(last + 1):
            parts.append("{}" if index in self._formatted else (gap if index else "") + "{}")
            parts.append(end if index < last and index not in self._formatted else "")
        return "".join(parts) + "\n"

    def _under_headings(
        self, template: str, ads: Iterable[ClassAd], target: ClassAd | None, streamed: bool
    ) -> Iterator[str]:
        widths = [len(heading) for heading in self._headings]
        if streamed:
            if self._id_column is not None:
                widths[self._id_column] = len(aligned_ids([(0, 0)])[0])
            yield template.format(*map(str.ljust, self._headings, widths))
        for group in ([ad] for ad in ads) if streamed else [list(ads)]:
            rows = [[cell(ad, target) for cell in self._cells] for ad in group]
            if self._id_column is not None:
                for row, text in zip(rows, aligned_ids(map(job_id, group)), strict=True):
                    row[self._id_column] = text
            for row in rows:
                widths = [max(width, len(cell)) for width, cell in zip(widths, row, strict=True)]
            widths = [0 if index in self._formatted else width for index, width in enumerate(widths)]
            for row in rows if streamed else [self._headings, *rows]:
                yield template.format(*map(str.ljust, row, widths))


def _automatic(field: Field, letters: str) -> Cell:
    label = f"{field.text} = " if "l" in letters else ""
    if "r" in letters or "o" in letters:
        return lambda ad, _: label + field.raw(ad)
    show, evaluate = quoted if "V" in letters else plain, field.expr.attempt
    return lambda ad, target: label + show(evaluate(ad, target))
