"""Syntax tree to text, spaced as HTCondor spaces it, since scripts compare that text."""

from __future__ import annotations

from kuntur.classad import nodes
from kuntur.classad.literals import KEYWORDS, escape, literal_text
from kuntur.classad.nodes import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_NEW_SPELLINGS = {"=?=": "is", "=!=": "isnt"}


def name_text(name: str) -> str:
    lower = name.lower()
    if name.isidentifier() and name.isascii() and lower not in KEYWORDS and lower not in ("is", "isnt"):
        return name
    return "'" + escape(name).replace("'", "\\'") + "'"


def record_order(name: str) -> tuple[int, str]:
    """HTCondor prints a nested ad's attributes shortest first."""
    return len(name), name.lower()


def list_text(items: Iterable[str]) -> str:
    return "{ " + ",".join(items) + " }"


def record_text(attributes: Iterable[tuple[str, str]]) -> str:
    return "[ " + "; ".join([f"{name_text(name)} = {text}" for name, text in attributes]) + " ]"


def tree_text(node: Node, old: bool = False) -> str:
    if type(node) is nodes.Literal:
        return literal_text(node.value, old)
    return _join(node, [tree_text(child, old) for child in node.children], old)


def pretty_text(node: Node, indent: int = 0) -> str:
    """As unparse() gives it: each item of a list or an ad on a line of its own."""
    if type(node) is nodes.Braces:
        inner = indent + 6
        return _block(
            "{", ",", "}", [pretty_text(child, inner) for child in node.children], indent + 3, inner
        )
    if type(node) is nodes.Record:
        inner = indent + 8
        pairs = sorted(zip(node.names, node.children, strict=True), key=lambda pair: record_order(pair[0]))
        lines = [f"{name_text(name)} = {pretty_text(child, inner)}" for name, child in pairs]
        return _block("[", "; ", "]", lines, indent + 4, inner)
    if type(node) is nodes.Literal:
        return literal_text(node.value)
    return _join(node, [pretty_text(child, indent) for child in node.children], False)


def _block(opener: str, separator: str, closer: str, lines: list[str], outer: int, inner: int) -> str:
    body = separator.join([f"\n{' ' * inner}{line}" for line in lines])
    return f"\n{' ' * outer}{opener}{body}\n{' ' * outer}{closer}"


def _join(node: Node, parts: list[str], old: bool) -> str:
    """The text of a node, from the texts of its children."""
    match node:
        case nodes.Name():
            return "." * node.absolute + name_text(node.name)
        case nodes.Select():
            # The blank keeps the dot from being read as a decimal point.
            dot = " ." if type(node.children[0]) is nodes.Literal and parts[0][-1].isdigit() else "."
            return parts[0] + dot + name_text(node.name)
        case nodes.Chain():
            operators = node.operators if old else [_NEW_SPELLINGS.get(one, one) for one in node.operators]
            return parts[0] + "".join(
                [f" {one} {part}" for one, part in zip(operators, parts[1:], strict=True)]
            )
        case nodes.Parentheses():
            return f"({parts[0]})"
        case nodes.Call():
            return f"{name_text(node.name)}({','.join(parts)})"
        case nodes.Unary():
            return f" {node.operator}{parts[0]}"
        case nodes.Conditional():
            return "{} ? {} : {}".format(*parts)
        case nodes.Fallback():
            return "{} ?: {}".format(*parts)
        case nodes.Subscript():
            return "{}[{}]".format(*parts)
        case nodes.Record():
            return record_text(
                sorted(zip(node.names, parts, strict=True), key=lambda pair: record_order(pair[0]))
            )
        case _:
            return list_text(parts)
