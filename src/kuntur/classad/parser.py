"""Text to syntax tree, by precedence climbing. The old and the new syntax differ only in their strings."""

from __future__ import annotations

import re

from kuntur.classad import nodes
from kuntur.classad.limits import MAX_DEPTH, MAX_LENGTH, MAX_TOKENS
from kuntur.classad.literals import ESCAPED_CONTROLS, KEYWORDS
from kuntur.classad.nodes import Node
from kuntur.classad.values import MAX_INTEGER, MIN_INTEGER, ParseError, from_bytes, to_bytes
from kuntur.textfile import ODD_SPACES

_NEW_STRING = r'"(?:[^"\\]++|\\.)*+"'
# In the old syntax a backslash escapes only a quote, and not the quote that ends the text.
_OLD_STRING = r'"(?:[^"\\]++|\\"(?!\s*+\Z)|\\)*+"'
_TOKEN = (
    # An atomic group, since before Python 3.11.5 a possessive one swallows a comment that is never closed.
    rf"(?>(?:[\s{ODD_SPACES}]++|//[^\n]*+|/\*.*?\*/)*)"
    r"([A-Za-z_]\w*+|%s|-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
    r"|=[?!]=|[=!<>]=|&&|\|\||<<|>>>?|\?:|'(?:[^'\\]++|\\.)*+'|(?:[\"']|/\*).*+|.|\Z)"
)
_tokenizers: dict[bool, re.Pattern[str]] = {}

_LEVELS = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, some in enumerate(_LEVELS, 1) for operator in some.split()}
_WORD_OPERATORS = {"is": "=?=", "isnt": "=!="}
RESERVED = frozenset((*KEYWORDS, *_WORD_OPERATORS))

_REMEDIES = {
    "=": "Compare with ==.",
    "and": "Write && for 'and'.",
    "or": "Write || for 'or'.",
    "$": "Macros are not expanded here.",
    **dict.fromkeys("“”‘’", 'Use straight quotes (").'),
    **dict.fromkeys(("k", "kb", "m", "mb", "g", "gb", "t", "tb"), "Numbers in expressions take no units."),
}
_SPLIT_UP = "Split it into several attributes, or put long lists in a string for stringListMember()."


def tokenizer(old: bool) -> re.Pattern[str]:
    if old not in _tokenizers:
        _tokenizers[old] = re.compile(_TOKEN % (_OLD_STRING if old else _NEW_STRING), re.ASCII | re.DOTALL)
    return _tokenizers[old]


def parse_tree(text: str, old: bool) -> tuple[Node, int]:
    """The tree of a whole expression, and its number of tokens."""
    if len(text) > MAX_LENGTH:
        raise ParseError(f"the expression is longer than {MAX_LENGTH:,} characters", remedy=_SPLIT_UP)
    parser = _Parser(text, old)
    try:
        tree = parser.expression(0, 1)
    except RecursionError:
        raise _too_deep() from None
    if parser.tokens[parser.at]:
        raise parser.expected("an operator")
    return tree, parser.at


def _too_deep() -> ParseError:
    return ParseError(f"the expression is nested more than {MAX_DEPTH} levels deep", remedy=_SPLIT_UP)


def _tokens(text: str, old: bool) -> list[str]:
    """The tokens, then an empty one."""
    if len(text) <= MAX_TOKENS:
        return tokenizer(old).findall(text)
    tokens: list[str] = []
    for match in tokenizer(old).finditer(text):
        if len(tokens) >= MAX_TOKENS and match[1]:
            raise ParseError(f"the expression has more than {MAX_TOKENS:,} tokens", remedy=_SPLIT_UP)
        tokens.append(match[1])
    return tokens


def _unescaped(match: re.Match[bytes]) -> bytes:
    if match[1]:
        return bytes([int(match[1], 8)])
    control = ESCAPED_CONTROLS.get(match[2].decode("latin-1"))
    return control.encode() if control else match[2]


def unescape(body: str) -> str:
    if "\\" not in body:
        return body
    return from_bytes(re.sub(rb"(?s)\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|(.))", _unescaped, to_bytes(body)))


def _grouped(node: Node) -> Node:
    loose = isinstance(node, nodes.Chain | nodes.Conditional | nodes.Unary | nodes.Fallback)
    return nodes.Parentheses((node,)) if loose else node


class _Parser:
    def __init__(self, text: str, old: bool) -> None:
        self.text = text
        self.old = old
        self.tokens = _tokens(text, old)
        self.at = 0

    def expression(self, weakest: int, depth: int) -> Node:
        """Operands joined by operators that bind tighter than `weakest`; at 0, also a conditional."""
        node = self.operand(depth)
        while (level := self.precedence()) > weakest:
            operands, operators = [node], []
            while self.precedence() == level:
                operators.append(self.operator())
                operands.append(self.expression(level, depth + 1))
            node = nodes.Chain(operands, operators)
        if weakest == 0 and self.accept("?"):
            if self.accept(":"):
                # This prints as the tighter `?:`, so it needs parentheses to be read back the same.
                node = nodes.Fallback((_grouped(node), _grouped(self.expression(0, depth + 1))))
            else:
                then = self.expression(0, depth + 1)
                self.require(":")
                node = nodes.Conditional((node, then, self.expression(0, depth + 1)))
        if node.depth > MAX_DEPTH:
            raise _too_deep()
        return node

    def precedence(self) -> int:
        token = self.tokens[self.at]
        if level := _PRECEDENCE.get(token):
            return level
        if token[:1] == "-":
            return _PRECEDENCE["-"]
        return _PRECEDENCE["=="] if token.lower() in _WORD_OPERATORS else 0

    def operator(self) -> str:
        token = self.tokens[self.at]
        if token[0] == "-" and token != "-":  # the tokenizer took a subtraction for a negative number
            self.tokens[self.at] = token[1:]
            return "-"
        self.at += 1
        return _WORD_OPERATORS.get(token.lower(), token)

    def operand(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise _too_deep()
        token = self.tokens[self.at]
        self.at += 1
        node: Node
        if token in ("!", "-", "+", "~"):
            return nodes.Unary(token, self.operand(depth + 1))
        if token == "(":
            node = nodes.Parentheses((self.expression(0, depth + 1),))
            self.require(")")
        elif token == "{":
            node = nodes.Braces(self.items("}", (",",), depth + 1))
        elif token == "[":
            node = self.record(depth + 1)
        elif token == ".":
            node = nodes.Name(self.name(), absolute=True)
        else:
            self.at -= 1
            node = self.atom(token)
            if type(node) is nodes.Name and self.accept("("):
                node = _call(node.name, self.items(")", (",", ";"), depth + 1))
        while (token := self.tokens[self.at]) in (".", "[", "?:"):
            self.at += 1
            if token == ".":
                node = nodes.Select(node, self.name())
            elif token == "[":
                node = nodes.Subscript((node, self.expression(0, depth + 1)))
                self.require("]")
            else:
                node = nodes.Fallback((node, self.operand(depth + 1)))
        return node

    def atom(self, token: str) -> Node:
        first = token[:1]
        if first == '"':
            return nodes.Literal(self.string())
        if first in "0123456789-." and token:
            value = self.number(token)
            self.at += 1
            return nodes.Literal(value)
        if (keyword := KEYWORDS.get(token.lower())) is not None:
            self.at += 1
            return nodes.Literal(keyword)
        return nodes.Name(self.name("a value"))

    def number(self, token: str) -> int | float:
        digits = token.removeprefix("-")
        if not digits.isdigit():
            if digits.lower().partition("e")[0].endswith("."):
                raise self.fault(f"the number {token} has no digit after its point", "Add a 0.")
            return float(token)
        if digits[0] == "0" and len(digits) > 1:
            raise self.fault(
                f"the integer {token[:30]} starts with 0", "Drop the 0, or quote it as a string."
            )
        if len(digits) > 19 or not MIN_INTEGER <= int(token) <= MAX_INTEGER:
            raise self.fault(f"the integer {token[:30]} does not fit in 64 bits", "Add .0 to make it a real.")
        return int(token)

    def string(self) -> str:
        parts = [self.quoted()]
        while not self.old and self.tokens[self.at][:1] == '"':
            parts.append(self.quoted())
        return "".join(parts)

    def quoted(self) -> str:
        token = self.tokens[self.at]
        mark, old = token[0], self.old and token[0] == '"'
        # A quote left open takes the rest of the text, so only the last token can be one.
        if not self.tokens[self.at + 1] and not _is_closed(token, old):
            raise self.fault(f"a {mark} is never closed", f"Add the closing {mark}.")
        text = token[1:-1].replace('\\"', '"') if old else unescape(token[1:-1])
        if "\0" in text:
            raise self.fault("a string holds a NUL character", "Remove it; write \\\\ for a backslash.")
        self.at += 1
        return text

    def name(self, what: str = "an attribute name") -> str:
        token = self.tokens[self.at]
        if token[:1] == "'" and token != "''":
            return self.quoted()
        if not (token.isidentifier() and token.isascii()) or token.lower() in RESERVED:
            raise self.expected(what)
        self.at += 1
        return token

    def items(self, closer: str, separators: tuple[str, ...], depth: int) -> list[Node]:
        items: list[Node] = []
        if self.accept(closer):
            return items
        while True:
            items.append(self.expression(0, depth))
            if self.tokens[self.at] not in separators:
                self.require(closer)
                return items
            self.at += 1

    def record(self, depth: int) -> Node:
        names: dict[str, str] = {}
        values: dict[str, Node] = {}
        while not self.accept("]"):
            if self.accept(";"):
                continue
            name = self.name("an attribute name or ]")
            self.require("=")
            names.setdefault(name.lower(), name)
            values[name.lower()] = self.expression(0, depth)
            if self.tokens[self.at] not in (";", "]"):
                raise self.expected("; or ]")
        return nodes.Record(list(names.values()), list(values.values()))

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] != token:
            return False
        self.at += 1
        return True

    def require(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(token)

    def expected(self, what: str) -> ParseError:
        token = self.tokens[self.at]
        if token.startswith("/*"):
            return self.fault("a comment is never closed", "End it with */.")
        found = repr(token[:30]) if token else "the end"
        remedy = _REMEDIES.get(token.lower(), "Correct the expression; text needs double quotes around it.")
        return self.fault(f"expected {what} but found {found}", remedy)

    def fault(self, cause: str, remedy: str) -> ParseError:
        matches = tokenizer(self.old).finditer(self.text)
        place = next(match for index, match in enumerate(matches) if index == self.at).start(1)
        start, end = max(0, place - 60), place + 40
        excerpt = (
            "..." * (start > 0) + " ".join(self.text[start:end].split()) + "..." * (end < len(self.text))
        )
        error = ParseError(f"{cause}, at character {place + 1} of: {excerpt}", remedy=remedy)
        error.position = place
        return error


def _is_closed(token: str, old: bool) -> bool:
    if len(token) < 2 or token[-1] != token[0]:
        return False
    body = token[1:-1]
    return old or (len(body) - len(body.rstrip("\\"))) % 2 == 0


def _call(name: str, arguments: list[Node]) -> Node:
    """A call; but absTime("...") and relTime("...") are how times are written, so they are literals."""
    if name.lower() in ("abstime", "reltime") and len(arguments) == 1:
        argument = arguments[0]
        if type(argument) is nodes.Literal and type(text := argument.value) is str:
            from kuntur.classad import times

            value = times.read_absolute(text) if name.lower() == "abstime" else times.read_relative(text)
            if value is None:
                raise ParseError(
                    f"{name}() cannot read {text[:40]!r} as a time",
                    remedy='Write absTime("2030-01-31T12:00:00+01:00") or relTime("1+02:30:00").',
                )
            return nodes.Literal(value)
    return nodes.Call(name, arguments)
