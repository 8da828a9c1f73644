"""Filling in $$(Attribute), $$(Attribute:default) and $$([expression]) from the slot that a job got."""

from __future__ import annotations

import re

from kuntur.classad import ERROR, UNDEFINED, AdText, ClassAd, Value, parse, quote, unparse
from kuntur.errors import KunturError

PREFIX = "MATCH_EXP_"
MAX_FILLED_CHARACTERS = 1 << 20
_MACRO = re.compile(
    r"\$\$\((?:\[(?P<expression>.{1,4096}?)\]|(?P<name>[\w.]+)(?::(?P<default>[^)]{0,4096}))?)\)"
)


def names_with_macros(texts: AdText) -> list[str]:
    """Reasons are left out, since they quote the macro that could not be filled in."""
    return [
        name
        for name, text in texts.items()
        if "$$(" in text and not name.startswith(PREFIX) and not name.endswith(("Reason", "Tail"))
    ]


def fill_in(job: ClassAd, names: list[str], slot: ClassAd) -> None:
    """Record each of those attributes, filled in, under PREFIX + its name, as HTCondor does."""

    def replacement(found: re.Match[str]) -> str:
        name = found["name"]
        if name is None:
            value = parse(found["expression"], old=True).evaluate(job, slot)
        elif name.lower() == "condorscratchdir":
            return found[0]  # only the starter knows
        elif name.lower() == "dollardollar":
            return "$$"
        elif (value := slot.evaluate(name, job)) is UNDEFINED and found["default"] is not None:
            return found["default"]
        if value is UNDEFINED or value is ERROR:
            raise KunturError(
                f"Cannot expand $$ expression ({name or found['expression']}): it has no value on "
                f"{slot.get_str('Name', 'the access point')}. Give it a default, as in $$(Name:default)."
            )
        if name and name.isidentifier():
            job.set(f"MATCH_{name}", _plain(value))
        return _plain(value)

    for attribute in names:
        if isinstance(text := job.evaluate(attribute), str):
            filled = _MACRO.sub(replacement, text)
            if len(filled) > MAX_FILLED_CHARACTERS:
                raise KunturError(f"$$() makes {attribute} longer than {MAX_FILLED_CHARACTERS:,} characters")
            job.set_text(PREFIX + attribute, quote(filled))


def as_run(own: AdText) -> AdText:
    """A job's own attributes, with the filled-in values in the place of the written ones."""
    return own | {name.removeprefix(PREFIX): text for name, text in own.items() if name.startswith(PREFIX)}


def _plain(value: Value) -> str:
    return value if isinstance(value, str) else unparse(value)
