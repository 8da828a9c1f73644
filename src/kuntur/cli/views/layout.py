"""A table whose columns a print format has chosen."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.cli.views.output import printable
from kuntur.cli.views.printf import Field, plain
from kuntur.cli.views.table import comparable, job_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from kuntur.cli.views.printf import Format
    from kuntur.cli.views.renderers import Renderer

_COUNTED = ("jobcount", "jobids")


class Cell:
    """One column. A `width` of 0 fits the widest value, and a negative one aligns to the left."""

    def __init__(self, field: Field) -> None:
        self.field = field
        self.heading = field.text
        self.format: Format | None = None
        self.renderer: Renderer | None = None
        self.width = 0
        self.missing: str | None = None
        self.flags: set[str] = set()

    def text(self, ad: ClassAd, target: ClassAd | None) -> str:
        value = self.field.expr.attempt(ad, target)
        if self.renderer:
            shown = self.renderer.show(value, ad)
        elif self.missing is not None and plain(value) == "undefined":
            shown = None
        elif self.format:
            return self.format.apply(self.field, ad, target, printable)
        else:
            shown = plain(value)
        if shown is None:
            filler = self.missing or ""
            return filler[:1] * max(abs(self.width), 1) if len(filler) > 1 else filler
        is_cut = "TRUNCATE" in self.flags or not ("FIT" in self.flags or isinstance(value, int | float))
        return printable(shown[: abs(self.width)] if self.width and is_cut else shown)

    def pad(self, text: str, width: int) -> str:
        by_default = self.width > 0 or (not self.width and self.format and "-" not in self.format.flags)
        is_right = "RIGHT" in self.flags or (by_default and "LEFT" not in self.flags)
        return text.rjust(width) if is_right else text.ljust(width)


class Layout:
    def __init__(self) -> None:
        self.cells: list[Cell] = []
        self.constraints: list[str] = []
        self.order: list[tuple[Field, bool]] = []  # each key, and whether it descends
        self.omitted: set[str] = set()
        self.separators = {"FIELDPREFIX": " ", "RECORDSUFFIX": "\n", "SEPARATOR": " = "}
        self.labelled = self.counts_alike = self.asks_summary = False

    @property
    def has_summary(self) -> bool:
        return self.asks_summary and "summary" not in self.omitted

    @property
    def _fields(self) -> list[Field]:
        return [cell.field for cell in self.cells] + [key for key, _ in self.order]

    def projection(self) -> list[str]:
        """The attributes to ask a daemon for; none stands for all."""
        if any(field.expr.volatile and "eval" in field.text.lower() for field in self._fields):
            return []
        names = {name for field in self._fields for _, name in field.expr.references}
        names.update(name for cell in self.cells if cell.renderer for name in cell.renderer.reads)
        return sorted(names | {"ClusterId", "ProcId", "JobStatus", "JobUniverse", "ServerTime"})

    def lines(self, ads: Iterable[ClassAd], target: ClassAd | None = None) -> Iterator[str]:
        if not self.cells:
            return
        rows = [[cell.text(ad, target) for cell in self.cells] for ad in self._arranged(ads)]
        if self.labelled:
            labels = [cell.heading + self.separators["SEPARATOR"] for cell in self.cells]
            yield from (self._record(list(map(str.__add__, labels, row))) for row in rows)
            return
        has_header = "header" not in self.omitted
        headings = [cell.heading if has_header or not cell.width else "" for cell in self.cells]
        widths = [
            max(abs(cell.width), *map(len, column))
            for cell, column in zip(self.cells, zip(headings, *rows, strict=True), strict=True)
        ]
        if has_header:
            yield self._record(list(map(str.ljust, headings, widths)))
        yield from (self._record(list(map(Cell.pad, self.cells, row, widths))) for row in rows)

    def _arranged(self, ads: Iterable[ClassAd]) -> list[ClassAd]:
        arranged = self._counted(ads) if self.counts_alike else list(ads)
        for key, descends in reversed(self.order):
            arranged.sort(key=lambda ad: comparable(key.expr.evaluate(ad)), reverse=descends)
        return arranged

    def _counted(self, ads: Iterable[ClassAd]) -> list[ClassAd]:
        """One ad for each set of jobs that agree in every column, with their JobCount and JobIds."""
        fields = [field for field in self._fields if field.text.lower() not in _COUNTED]
        groups: dict[tuple[str, ...], list[ClassAd]] = {}
        for ad in ads:
            groups.setdefault(tuple(plain(field.expr.attempt(ad, None)) for field in fields), []).append(ad)
        counted = []
        for group in groups.values():
            ids = ["{}.{}".format(*job_id(ad)) for ad in group]
            counted.append(ClassAd(group[0].texts()))
            counted[-1].set("JobCount", len(group))
            counted[-1].set("JobIds", " ".join(ids) if len(ids) < 4 else f"{ids[0]} ... {ids[-1]}")
        return counted

    def _record(self, texts: list[str]) -> str:
        separator, parts = self.separators.get, []
        for index, (cell, text) in enumerate(zip(self.cells, texts, strict=True)):
            if index and "NOPREFIX" not in cell.flags:
                parts.append(separator("FIELDPREFIX", ""))
            parts.append(text)
            if index < len(texts) - 1 and "NOSUFFIX" not in cell.flags:
                parts.append(separator("FIELDSUFFIX", ""))
        return separator("RECORDPREFIX", "") + "".join(parts).rstrip(" ") + separator("RECORDSUFFIX", "")
