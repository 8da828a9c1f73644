"""Parsed expressions, and the caches through which equal texts share one parse."""

from __future__ import annotations

from kuntur.classad import nodes
from kuntur.classad.limits import CHARACTERS_A_STEP, MAX_LENGTH, Budget, GaveUp
from kuntur.classad.literals import literal_text, read_literal
from kuntur.classad.values import ERROR, ParseError, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias, final

    from kuntur.classad.ad import ClassAd

    Compiled: TypeAlias = Callable[[ClassAd, ClassAd | None, Budget], Value]
else:

    def final(cls: type) -> type:
        return cls


_CACHE_BYTES = 64 << 20
_BYTES_A_TOKEN = 300  # its node and its closure
_LONG_LITERAL = 1024


@final
class Expr:
    """An expression. It never changes, so any number of ads may share it."""

    __slots__ = ("_old_text", "_reads", "_text", "cost", "node", "run")

    def __init__(self, node: nodes.Node, cost: int = 1) -> None:
        self.node = node
        self.cost = cost  # in steps of a Budget
        self.run: Compiled = self._compile_and_run
        self._text: str | None = None
        self._old_text: str | None = None
        self._reads: tuple[frozenset[tuple[str, str]], bool] | None = None

    def _compile_and_run(self, my: ClassAd, target: ClassAd | None, budget: Budget) -> Value:
        if type(self.node) is nodes.Literal:
            value = self.node.value
            self.run = lambda my, target, budget: value
        else:
            from kuntur.classad.compiler import compile_tree

            self.run = compile_tree(self.node)
        return self.run(my, target, budget)

    def evaluate(self, my: ClassAd | None = None, target: ClassAd | None = None) -> Value:
        try:
            return self.run(_no_ad() if my is None else my, target, Budget())
        except (GaveUp, RecursionError):
            return ERROR

    def attempt(self, my: ClassAd | None = None, target: ClassAd | None = None) -> Value | None:
        """Like evaluate, but None if evaluation was given up, as on a circular reference."""
        try:
            return self.run(_no_ad() if my is None else my, target, Budget())
        except (GaveUp, RecursionError):
            return None

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = _tree_text(self.node, old=False)
        return self._text

    @property
    def old_text(self) -> str:
        if self._old_text is None:
            self._old_text = _tree_text(self.node, old=True)
        return self._old_text

    @property
    def literal(self) -> Value | None:
        """The value, if the expression is only a literal."""
        return self.node.value if type(self.node) is nodes.Literal else None

    @property
    def references(self) -> frozenset[tuple[str, str]]:
        """The scope ("", "my" or "target") and lower-case name of each attribute that it names."""
        return (self._reads or self._analyse())[0]

    @property
    def volatile(self) -> bool:
        """Whether the value may change while the attributes in `references` do not."""
        return (self._reads or self._analyse())[1]

    def _analyse(self) -> tuple[frozenset[tuple[str, str]], bool]:
        from kuntur.classad.reads import reads_of

        names, volatile = reads_of(self.node)
        self._reads = frozenset((scope, name.lower()) for scope, name in names), volatile
        return self._reads

    def conjuncts(self) -> list[Expr]:
        """The clauses that && joins at the top. One that is not split further keeps no parentheses."""
        clauses, pending = [], [self.node]
        while pending:
            node = nodes.without_parentheses(pending.pop())
            if type(node) is nodes.Chain and node.operators[0] == "&&":
                pending.extend(reversed(node.children))
            else:
                clauses.append(Expr(node, self.cost))
        return clauses

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Expr({self.text!r})"


def _no_ad() -> ClassAd:
    from kuntur.classad.ad import EMPTY

    return EMPTY


def _tree_text(node: nodes.Node, old: bool) -> str:
    if type(node) is nodes.Literal:
        return literal_text(node.value, old)
    from kuntur.classad.unparser import tree_text

    return tree_text(node, old)


# What each attribute text stands for: its value if it is a literal, else its Expr.
MEANINGS: dict[str, Value | Expr] = {}
_PARSED: dict[bool, dict[str, Expr]] = {False: {}, True: {}}
_cached_bytes = 0


def _make_room(size: int) -> None:
    """Empty the caches when they are full: that costs a hit nothing, and what is in use soon returns."""
    global _cached_bytes
    _cached_bytes += size
    if _cached_bytes > _CACHE_BYTES:
        _cached_bytes = size
        MEANINGS.clear()
        for cache in _PARSED.values():
            cache.clear()


def parse(text: str, *, old: bool = False) -> Expr:
    """The expression in `text`, or a ParseError. In the `old` syntax a backslash is an ordinary character."""
    cache = _PARSED[old]
    expr = cache.get(text)
    if expr is None:
        node: nodes.Node
        if len(text) <= MAX_LENGTH and (value := read_literal(text)) is not None:
            node, tokens = nodes.Literal(value), 1
        else:
            from kuntur.classad.parser import parse_tree

            node, tokens = parse_tree(text, old)
        _make_room(3 * len(text) + _BYTES_A_TOKEN * (tokens + 1))
        expr = cache[text] = Expr(node, tokens + len(text) // CHARACTERS_A_STEP)
    return expr


def parse_leniently(text: str) -> Expr:
    try:
        return parse(text)
    except ParseError:
        return parse("error")


def learn(text: str) -> Value | Expr:
    """The meaning of a text that MEANINGS lacks. A long literal is an Expr, so reading it has a cost."""
    meaning: Value | Expr | None = read_literal(text) if len(text) < _LONG_LITERAL else None
    if meaning is None:
        meaning = parse_leniently(text)
    _make_room(2 * len(text) + 150)
    MEANINGS[text] = meaning
    return meaning


def to_old(text: str) -> str:
    """New-syntax text as old-syntax text."""
    return parse(text).old_text if "\\" in text else text
