"""Ads in files, in HTCondor's four forms: long, new, JSON and XML."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd
from kuntur.classad.formats import (
    XML_FOOTER,
    XML_HEADER,
    format_ads,
    format_json,
    format_long,
    format_new,
    format_xml,
    json_object,
    xml_element,
)
from kuntur.errors import KunturError
from kuntur.textfile import read_text

__all__ = [
    "FORMS",
    "XML_FOOTER",
    "XML_HEADER",
    "form_of",
    "format_ads",
    "format_json",
    "format_long",
    "format_new",
    "format_xml",
    "json_object",
    "parse_ads",
    "read_ads",
    "xml_element",
]

FORMS = ("long", "new", "json", "xml")


def read_ads(path: str, form: str | None = None) -> list[ClassAd]:
    return parse_ads(read_text(path), "standard input" if path == "-" else path, form)


def parse_ads(text: str, name: str, form: str | None = None) -> list[ClassAd]:
    """Every ad in the text of the file `name`, or an error for its first fault."""
    from kuntur.classad import readers

    if not form or form == "auto":
        form = form_of(text)
    if form not in FORMS:
        raise KunturError(f"{form!r} is not a form of ad file", remedy=f"Use {', '.join(FORMS)} or auto.")
    try:
        return readers.READERS[form](text)
    except KunturError as error:
        error.file = name
        raise


def form_of(text: str) -> str:
    """JSON and the new syntax use the same brackets with opposite meanings, so the second one decides."""
    lines = text[:65536].split("\n")
    text = "".join([line.strip() for line in lines if not line.lstrip().startswith(("#", "//"))])
    first, second = text[:1], text[1:].lstrip()[:1]
    if first == "<":
        return "xml"
    if first + second in ("[{", '{"') or text.replace(" ", "") == "[]":
        return "json"
    return "new" if first in ("[", "{") or text.startswith("/*") else "long"
