"""An ad: attribute names, in any case, with their expressions.

An ad holds only text, so building, copying and sending one parses nothing. What a text means is found
when it is first read, and kept in one table for all ads.
"""

from __future__ import annotations

from kuntur.classad.expr import MEANINGS, Expr, learn, parse_leniently
from kuntur.classad.limits import Budget, GaveUp
from kuntur.classad.literals import literal_text, quote
from kuntur.classad.values import ERROR, INFINITY, UNDEFINED, AdText, Value, WrittenList, is_true

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import overload

_MAX_KEYS = 20_000


class Key(str):
    """A name in lower case that remembers its spelling, so that an ad needs a single dictionary."""

    __slots__ = ("spelling",)
    spelling: str


class _Keys(dict[str, Key]):
    def __missing__(self, name: str) -> Key:
        key = Key(name.lower())
        key.spelling = name
        if len(self) >= _MAX_KEYS:
            self.clear()
        if len(name) < 200:
            self[name] = key
        return key


KEYS = _Keys()


class ClassAd:
    """Look-ups fall through to `parent`, as a job's do to its cluster; changes never do."""

    __slots__ = ("own", "parent")

    enclosing: ClassAd | None = None  # only a ScopedAd has one

    def __init__(self, texts: Mapping[str, str] | None = None, parent: ClassAd | None = None) -> None:
        self.own: dict[Key, str] = {KEYS[name]: text for name, text in texts.items()} if texts else {}
        self.parent = parent

    def set(self, name: str, value: Value | Expr) -> None:
        """Store a value or an expression; a str is a string value."""
        if type(value) is int:
            text = str(value)
        elif type(value) is str:
            text = quote(value)
        elif type(value) is float and -INFINITY < value < INFINITY:
            text = repr(value)  # HTCondor's 16 digits would not always read back the same
        elif isinstance(value, Expr):
            text = value.text
        else:
            text = unparse(value)
        self.own[KEYS[name]] = text

    def set_text(self, name: str, source: str) -> None:
        self.own[KEYS[name]] = source

    def update(self, texts: Mapping[str, str]) -> None:
        own = self.own
        for name, text in texts.items():
            own[KEYS[name]] = text

    def delete(self, name: str) -> None:
        """Drop the ad's own attribute, if it has one."""
        self.own.pop(KEYS[name], None)

    def __contains__(self, name: str) -> bool:
        return self.find(KEYS[name]) is not None

    def find(self, key: Key) -> str | None:
        text = self.own.get(key)
        return self.parent.find(key) if text is None and self.parent is not None else text

    def text(self, name: str) -> str | None:
        """The source as it was given, in the new syntax."""
        key = KEYS[name]
        text = self.own.get(key)
        return self.parent.find(key) if text is None and self.parent is not None else text

    def lookup(self, name: str) -> Expr | None:
        text = self.text(name)
        return None if text is None else parse_leniently(text)

    def _merged(self) -> dict[Key, str]:
        return self.own if self.parent is None else self.parent._merged() | self.own

    def texts(self, inherited: bool = True) -> AdText:
        return {key.spelling: text for key, text in (self._merged() if inherited else self.own).items()}

    def names(self, inherited: bool = True) -> list[str]:
        return [key.spelling for key in (self._merged() if inherited else self.own)]

    def copy(self) -> ClassAd:
        """An ad that can change on its own, with the same parent."""
        twin = ClassAd(None, self.parent)
        twin.own = self.own.copy()
        return twin

    def flattened(self) -> ClassAd:
        """A copy that holds the parent's attributes as its own."""
        twin = ClassAd()
        twin.own = self._merged().copy()
        return twin

    def evaluate(self, name: str, target: ClassAd | None = None) -> Value:
        key = KEYS[name]
        text = self.own.get(key)
        if text is None and (self.parent is None or (text := self.parent.find(key)) is None):
            return UNDEFINED
        meaning = MEANINGS.get(text)
        if meaning is None:
            meaning = learn(text)
        if type(meaning) is not Expr:
            return meaning
        try:
            return meaning.run(self, target, Budget())
        except (GaveUp, RecursionError):
            return ERROR

    if TYPE_CHECKING:

        @overload
        def get_int(self, name: str, default: int, target: ClassAd | None = None) -> int: ...
        @overload
        def get_int(self, name: str, default: None = None, target: ClassAd | None = None) -> int | None: ...
        def get_int(
            self, name: str, default: int | None = None, target: ClassAd | None = None
        ) -> int | None: ...

        @overload
        def get_float(self, name: str, default: float, target: ClassAd | None = None) -> float: ...
        @overload
        def get_float(
            self, name: str, default: None = None, target: ClassAd | None = None
        ) -> float | None: ...
        def get_float(
            self, name: str, default: float | None = None, target: ClassAd | None = None
        ) -> float | None: ...

        @overload
        def get_str(self, name: str, default: str, target: ClassAd | None = None) -> str: ...
        @overload
        def get_str(self, name: str, default: None = None, target: ClassAd | None = None) -> str | None: ...
        def get_str(
            self, name: str, default: str | None = None, target: ClassAd | None = None
        ) -> str | None: ...

        @overload
        def get_bool(self, name: str, default: bool, target: ClassAd | None = None) -> bool: ...
        @overload
        def get_bool(self, name: str, default: None = None, target: ClassAd | None = None) -> bool | None: ...
        def get_bool(
            self, name: str, default: bool | None = None, target: ClassAd | None = None
        ) -> bool | None: ...

    else:

        def get_int(self, name: str, default: int | None = None, target: ClassAd | None = None) -> int | None:
            value = self.evaluate(name, target)
            if type(value) is int:
                return value
            return int(value) if isinstance(value, (bool, float)) and -(2**63) <= value < 2**63 else default

        def get_float(
            self, name: str, default: float | None = None, target: ClassAd | None = None
        ) -> float | None:
            value = self.evaluate(name, target)
            return float(value) if isinstance(value, (float, int)) else default

        def get_str(self, name: str, default: str | None = None, target: ClassAd | None = None) -> str | None:
            value = self.evaluate(name, target)
            return value if type(value) is str else default

        def get_bool(
            self, name: str, default: bool | None = None, target: ClassAd | None = None
        ) -> bool | None:
            value = self.evaluate(name, target)
            return value != 0 if isinstance(value, (int, float)) else default

    def __repr__(self) -> str:
        return f"ClassAd({self.texts()!r})"


class ScopedAd(ClassAd):
    """An ad as the value of an expression. It remembers the ad around it, and which ad was TARGET there."""

    __slots__ = ("enclosing", "target")

    def __init__(self, content: ClassAd, enclosing: ClassAd | None, target: ClassAd | None) -> None:
        self.own = {}
        self.parent = content
        self.enclosing = enclosing
        self.target = target


EMPTY = ClassAd()


def matches(one: ClassAd, other: ClassAd) -> bool:
    """Whether each ad's Requirements hold against the other."""
    return is_true(one.evaluate("Requirements", other)) and is_true(other.evaluate("Requirements", one))


def unparse(value: Value, *, old: bool = False) -> str:
    """A value as HTCondor prints it."""
    if not isinstance(value, (list, ClassAd)):
        return literal_text(value, old)
    from kuntur.classad import unparser

    if isinstance(value, WrittenList):
        return unparser.tree_text(value.node, old)
    if isinstance(value, list):
        return unparser.list_text([unparse(item, old=old) for item in value])
    texts = value.texts()
    exprs = [(name, parse_leniently(texts[name])) for name in sorted(texts, key=unparser.record_order)]
    return unparser.record_text([(name, expr.old_text if old else expr.text) for name, expr in exprs])
