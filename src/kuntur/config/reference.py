"""The reference page of the knobs, the detected macros and the templates."""

from __future__ import annotations

from collections.abc import Iterable

from kuntur.config.detected import DETECTED
from kuntur.config.knobs import AREAS, area_knobs, find_knob
from kuntur.config.knobs.core import CONSTANTS
from kuntur.config.knobs.foreign import FOREIGN, INTERNAL, UNSUPPORTED
from kuntur.config.metaknobs import NOT_SUPPORTED, TEMPLATES


def _table(title: str, headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    cells = (" | ".join(cell.replace("|", "\\|") for cell in line) for line in lines)
    return f"## {title}\n\n" + "".join(f"| {line} |\n" for line in cells)


def _names(title: str, names: Iterable[str]) -> str:
    return f"## {title}\n\n{', '.join(f'`{name}`' for name in names)}\n"


def _foreign(kind: str) -> list[str]:
    return [name for name in FOREIGN if FOREIGN[name] == kind and not find_knob(name)]


def reference() -> str:
    sections = [
        "# Configuration knobs\n\n"
        "[Configuration](../configuration.md) describes the language. A `*` in a name stands for any text.\n"
    ]
    for area, title in AREAS.items():
        rows = [
            (f"`{name}`", kind, f"`{default}`" if default else "", purpose)
            for name, kind, default, purpose in area_knobs(area)
        ]
        if rows:
            sections.append(_table(title, ("Knob", "Type", "Default", "Meaning"), rows))
    detected = [(f"`{name}`", purpose) for name, (purpose, _) in DETECTED.items()]
    constants = [(f"`{name}`", f"`{value}`") for name, value in CONSTANTS.items()]
    templates = [
        (f"`{category} : {name}`", purpose)
        for category, named in TEMPLATES.items()
        for name, (purpose, _) in named.items()
    ]
    sections += (
        _table("Detected macros", ("Macro", "Value"), detected),
        _table("Predefined macros", ("Macro", "Value"), constants),
        _table("Templates", ("`use`", "Effect"), templates),
        _names("HTCondor's templates that are refused", NOT_SUPPORTED),
        _names("HTCondor's knobs that only tune its insides", _foreign(INTERNAL)),
        _names(
            "HTCondor's knobs that are not supported, unless a table above has them", _foreign(UNSUPPORTED)
        ),
    )
    return "\n".join(sections)
