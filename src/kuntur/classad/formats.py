"""Writes ads as HTCondor's tools print them, with names sorted without regard to case."""

from __future__ import annotations

from kuntur.classad import nodes
from kuntur.classad.ad import ClassAd
from kuntur.classad.expr import parse_leniently
from kuntur.classad.literals import escape, read_literal, real_text
from kuntur.classad.unparser import name_text, record_order, record_text, tree_text
from kuntur.classad.values import ERROR, INFINITY, UNDEFINED, AbsTime, RelTime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

XML_HEADER = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
XML_FOOTER = "</classads>\n"

_JSON_ESCAPES = {code: f"\\u{code:04X}" for code in range(32)} | {
    ord(character): "\\" + letter for character, letter in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)
}


def _sorted_texts(ad: ClassAd, sort: bool = True) -> list[tuple[str, str]]:
    pairs = list(ad.texts().items())
    return sorted(pairs, key=lambda pair: pair[0].lower()) if sort else pairs


def _old_text(text: str) -> str:
    if type(read_literal(text)) not in (int, str):
        text = parse_leniently(text).old_text
    # The old syntax has no escape for a line break, which here would start another attribute.
    return text.replace("\n", "\\n").replace("\r", "\\r")


def format_long(ad: ClassAd, sort: bool = True) -> str:
    """A line for each attribute, in the old syntax."""
    return "".join([f"{name_text(name)} = {_old_text(text)}\n" for name, text in _sorted_texts(ad, sort)])


def format_new(ad: ClassAd, sort: bool = True) -> str:
    """One line in the new syntax, without its line end."""
    return record_text([(name, parse_leniently(text).text) for name, text in _sorted_texts(ad, sort)])


def _attributes(ad: ClassAd, sort: bool) -> list[tuple[str, nodes.Node]]:
    return [(name, parse_leniently(text).node) for name, text in _sorted_texts(ad, sort)]


def _members(record: nodes.Record) -> list[tuple[str, nodes.Node]]:
    return sorted(zip(record.names, record.children, strict=True), key=lambda pair: record_order(pair[0]))


def json_object(ad: ClassAd, one_line: bool = False, sort: bool = True) -> str:
    """Without a line end."""
    return _json_members(_attributes(ad, sort), None if one_line else "")


def _json_members(members: list[tuple[str, nodes.Node]], indent: str | None) -> str:
    inner = None if indent is None else indent + "  "
    lines = [f'"{name.translate(_JSON_ESCAPES)}": {_json_value(node, inner)}' for name, node in members]
    return _json_block("{", lines, "}", indent)


def _json_block(opener: str, lines: list[str], closer: str, indent: str | None) -> str:
    if indent is None:
        return opener + ",".join([f" {line}" for line in lines]) + f" {closer}"
    return opener + ",".join([f"\n{indent}  {line}" for line in lines]) + f"\n{indent}{closer}"


def _json_value(node: nodes.Node, indent: str | None) -> str:
    if type(node) is nodes.Record:
        return _json_members(_members(node), indent)
    if type(node) is nodes.Braces:
        inner = None if indent is None else indent + "  "
        return _json_block("[", [_json_value(child, inner) for child in node.children], "]", indent)
    if type(node) is nodes.Literal:
        value = node.value
        if type(value) is str:
            return f'"{value.translate(_JSON_ESCAPES)}"'
        if value is UNDEFINED:
            return "null"
        if isinstance(value, int) or (type(value) is float and abs(value) < INFINITY):
            return tree_text(node, old=True)
    return f'"\\/Expr({tree_text(node).translate(_JSON_ESCAPES)})\\/"'


def xml_element(ad: ClassAd, sort: bool = True) -> str:
    """With its line end."""
    return _xml_members(_attributes(ad, sort), "") + "\n"


def _xml_escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _xml_members(members: list[tuple[str, nodes.Node]], indent: str) -> str:
    inner, lines = indent + "    ", []
    for name, node in members:
        label = _xml_escaped(escape(name)).replace('"', "&quot;")
        lines.append(f'{inner}<a n="{label}">{_xml_value(node, inner)}</a>\n')
    return f"<c>\n{''.join(lines)}{indent}</c>"


def _xml_value(node: nodes.Node, indent: str) -> str:
    if type(node) is nodes.Record:
        return _xml_members(_members(node), indent)
    if type(node) is nodes.Braces:
        return f"<l>{''.join([_xml_value(child, indent) for child in node.children])}</l>"
    value = node.value if type(node) is nodes.Literal else None
    if type(value) is str:
        return f"<s>{_xml_escaped(escape(value))}</s>"
    if type(value) is bool:
        return '<b v="t"/>' if value else '<b v="f"/>'
    if type(value) is int:
        return f"<i>{value}</i>"
    if type(value) is float and abs(value) < INFINITY:
        return f"<r>{real_text(value)}</r>"
    if value is UNDEFINED or value is ERROR:
        return "<un/>" if value is UNDEFINED else "<er/>"
    if isinstance(value, (AbsTime, RelTime)):
        from kuntur.classad.times import time_text

        return ("<at>{}</at>" if isinstance(value, AbsTime) else "<rt>{}</rt>").format(time_text(value))
    return f"<e>{_xml_escaped(tree_text(node))}</e>"


def format_json(ads: Iterable[ClassAd]) -> str:
    return format_ads(ads, "json")


def format_xml(ads: Iterable[ClassAd]) -> str:
    return format_ads(ads, "xml")


def format_ads(ads: Iterable[ClassAd], form: str, sort: bool = True) -> str:
    """A whole file in the form "long", "new", "json" or "xml"."""
    if form == "long":
        return "".join([format_long(ad, sort) + "\n" for ad in ads])
    if form == "xml":
        return XML_HEADER + "".join([xml_element(ad, sort) for ad in ads]) + XML_FOOTER
    if form == "json":
        return "[\n" + ",\n".join([json_object(ad, sort=sort) + "\n" for ad in ads]) + "]\n"
    return "{\n" + ",\n".join([format_new(ad, sort) + "\n" for ad in ads]) + "}\n"
