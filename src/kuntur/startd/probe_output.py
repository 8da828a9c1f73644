"""The `Name = expression` lines that probes and inventory commands print."""

from __future__ import annotations

from kuntur.classad import parse
from kuntur.errors import KunturError
from kuntur.startd.policy import ATTRIBUTE_NAME


def read_attribute(line: bytes) -> tuple[str, str] | None:
    """None for a blank line or a comment."""
    text = line.decode(errors="replace").strip()
    if not text or text.startswith("#"):
        return None
    name, equals, source = text.partition("=")
    if not equals or not ATTRIBUTE_NAME.fullmatch(name.strip()):
        raise KunturError(f"{text[:80]!r} is not of the form Name = expression")
    try:
        return name.strip(), parse(source.strip(), old=True).text
    except KunturError as error:
        raise KunturError(f"{text[:80]!r} does not parse: {error.cause}") from error
