"""Reads each form of ad file. Any fault refuses the whole file, naming its line."""

from __future__ import annotations

from kuntur.classad import nodes
from kuntur.classad.ad import ClassAd
from kuntur.classad.expr import parse
from kuntur.classad.limits import MAX_DEPTH, MAX_LENGTH
from kuntur.classad.literals import quote, read_literal, real_text
from kuntur.classad.unparser import list_text, record_text, tree_text
from kuntur.classad.values import INFINITY, AdText, ParseError
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_BANNERS = ("***", "--")  # between ads in a history file and in condor_q's output
_COMMENTS = ("#", "//")
_REWRITE = "Correct the file, or write it again if it was cut short."


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def read_long(text: str) -> list[ClassAd]:
    ads = [ClassAd()]
    known: dict[str, tuple[str, str]] = {}  # most lines come again in every ad
    for number, line in enumerate(text.split("\n"), 1):
        attribute = known.get(line)
        if attribute is None:
            content = line.strip()
            if not content or content.startswith(_BANNERS):
                ads.append(ClassAd())
            if not content or content.startswith(_COMMENTS + _BANNERS):
                continue
            try:
                attribute = known[line] = _long_attribute(content)
            except KunturError as error:
                error.line = number
                raise
        ads[-1].set_text(*attribute)
    return [ad for ad in ads if ad.own]


def _long_attribute(line: str) -> tuple[str, str]:
    name, equals, source = line.partition("=")
    name, source = name.strip(), source.strip()
    if name.startswith("'") and type(node := parse(name).node) is nodes.Name:
        name = node.name
    elif not (equals and name.isascii() and name.replace(".", "_").isidentifier()):
        raise KunturError(
            f"this line is not `Name = expression`: {line[:80]}",
            remedy="Correct it, or start it with # to make it a comment.",
        )
    plain = len(source) <= MAX_LENGTH and source.isascii() and read_literal(source) is not None
    return name, source if plain else parse(source, old=True).text


def read_new(text: str) -> list[ClassAd]:
    """Ads in brackets, one after another or as a list. Each is parsed on its own, within the limits."""
    import re

    from kuntur.classad.parser import tokenizer

    ads: list[ClassAd] = []
    depth = start = 0
    text = re.sub(r"(?m)^[ \t]*#.*", "", text)
    for match in tokenizer(old=False).finditer(text):
        token = match[1]
        if token == "[":
            depth += 1
            start = match.start(1) if depth == 1 else start
        elif depth and (token == "]" or not token):
            depth = depth - 1 if token else 0
            if depth == 0:
                ads.append(ClassAd(_new_ad(text, start, match.end())))
        elif depth == 0 and token not in ("{", "}", ",", ";", ""):
            raise KunturError(
                f"expected [ but found {token[:30]!r}",
                line=_line_at(text, match.start(1)),
                remedy="Write each ad as [ Name = expression; ... ].",
            )
    return ads


def _new_ad(text: str, start: int, end: int) -> AdText:
    from kuntur.classad.parser import parse_tree

    try:
        record, _ = parse_tree(text[start:end], old=False)
    except ParseError as error:
        error.line = _line_at(text, start + error.position)
        raise
    assert type(record) is nodes.Record
    return {name: tree_text(child) for name, child in zip(record.names, record.children, strict=True)}


def read_json(text: str) -> list[ClassAd]:
    """Objects, one after another or in an array."""
    import json
    import re

    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"(?:[\s,\[\]]++|#.*|//.*)*+")
    ads: list[ClassAd] = []
    at = open_arrays = 0
    while (skipped := gap.match(text, at)) is not None:
        brackets = re.sub("(?:#|//).*", "", skipped[0])
        open_arrays += brackets.count("[") - brackets.count("]")
        if (start := skipped.end()) == len(text):
            break
        try:
            members, at = decoder.raw_decode(text, start)
            if not isinstance(members, dict):
                raise KunturError("an ad in JSON must be an object", remedy='Write it as {"Name": value}.')
            ads.append(
                ClassAd({_named(name): _checked(_json_text(value)) for name, value in members.items()})
            )
        except json.JSONDecodeError as error:
            raise KunturError(f"this is not JSON: {error.msg}", line=error.lineno, remedy=_REWRITE) from None
        except (RecursionError, ValueError):
            cause = "this ad is nested too deeply or has too long a number"
            raise KunturError(cause, line=_line_at(text, start), remedy=_REWRITE) from None
        except KunturError as error:
            error.line = _line_at(text, start)
            raise
    if open_arrays:
        raise KunturError(
            "the [ and ] around the ads do not pair up", line=_line_at(text, at), remedy=_REWRITE
        )
    return ads


def _named(name: str) -> str:
    if not name or "\0" in name:
        raise KunturError("an attribute has no usable name", remedy="Give it one.")
    return name


def _checked(text: str) -> str:
    parse(text)
    return text


def _json_text(value: object) -> str:
    if isinstance(value, str):
        is_expression = value.startswith("/Expr(") and value.endswith(")/")
        return parse(value[6:-2]).text if is_expression else quote(value)
    if isinstance(value, list):
        return list_text([_json_text(item) for item in value])
    if isinstance(value, dict):
        return record_text([(name, _json_text(item)) for name, item in value.items()])
    if isinstance(value, float) and not abs(value) < INFINITY:
        return real_text(value)
    return "undefined" if value is None else repr(value).lower()


class _Element:
    __slots__ = ("attributes", "characters", "children", "tag")

    def __init__(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag
        self.attributes = attributes
        self.characters: list[str] = []
        self.children: list[tuple[str, str]] = []  # (name if it is an <a>, expression text)


def read_xml(text: str) -> list[ClassAd]:
    from xml.parsers import expat

    ads: list[ClassAd] = []
    stack: list[_Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > 2 * MAX_DEPTH:
            raise KunturError(f"this ad is nested more than {MAX_DEPTH} levels deep", remedy=_REWRITE)
        stack.append(_Element(tag, attributes))

    def end(tag: str) -> None:
        element = stack.pop()
        if tag == "c" and (not stack or stack[-1].tag == "classads"):
            ads.append(ClassAd({_named(name): _checked(source) for name, source in element.children}))
        elif stack:
            stack[-1].children.append(_xml_item(element))
        elif tag != "classads" or element.children:
            raise KunturError("expected only <c> elements, inside <classads>", remedy=_REWRITE)

    def refuse_entity(*declaration: object) -> None:
        raise KunturError("an ad file may not declare XML entities", remedy="Write their text in place.")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda data: stack[-1].characters.append(data)
    parser.EntityDeclHandler = refuse_entity
    body = text.lstrip()
    skipped_lines = text.count("\n", 0, len(text) - len(body))
    try:
        parser.Parse(body.encode("utf-8", "surrogatepass"), True)
    except expat.ExpatError as error:
        cause = f"this is not XML: {expat.ErrorString(error.code)}"
        raise KunturError(cause, line=error.lineno + skipped_lines, remedy=_REWRITE) from None
    except KunturError as error:
        error.line = parser.CurrentLineNumber + skipped_lines
        raise
    return ads


def _xml_item(element: _Element) -> tuple[str, str]:
    from kuntur.classad.parser import unescape

    content, children = "".join(element.characters), element.children
    match element.tag:
        case "a" if len(children) == 1:
            return unescape(element.attributes.get("n", "")), children[0][1]
        case "c":
            return "", record_text(children)
        case "l":
            return "", list_text([source for _, source in children])
        case "s":
            return "", quote(unescape(content))
        case "r" if content.strip().upper() in ("INF", "-INF", "NAN"):
            return "", real_text(float(content))
        case "r" if content.strip().lstrip("-").isdigit():
            return "", content.strip() + ".0"
        case "i" | "r" | "e":
            return "", parse(content).text
        case "b":
            return "", "true" if element.attributes.get("v") in ("t", "true") else "false"
        case "un" | "er":
            return "", "undefined" if element.tag == "un" else "error"
        case "at" | "rt":
            return "", f"{'absTime' if element.tag == 'at' else 'relTime'}({quote(content)})"
    raise KunturError(f"<{element.tag}> is not part of an ad, or lacks its one value", remedy=_REWRITE)


READERS: dict[str, Callable[[str], list[ClassAd]]] = {
    "long": read_long,
    "new": read_new,
    "json": read_json,
    "xml": read_xml,
}
