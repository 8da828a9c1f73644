"""The values of the language. Booleans, integers, reals, strings and lists are Python's own."""

from __future__ import annotations

from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    from kuntur.classad.ad import ClassAd
    from kuntur.classad.nodes import Node

    Value: TypeAlias = "bool | int | float | str | list[Value] | ClassAd | Special | AbsTime | RelTime"
else:
    Value = object

AdText = dict[str, str]

MAX_INTEGER = 2**63 - 1
MIN_INTEGER = -(2**63)
INFINITY = float("inf")


class ParseError(KunturError):
    """Text that is not an expression."""

    position = 0  # of the fault in the text


class Special:
    """UNDEFINED or ERROR; compare with `is`."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        return False

    def __reduce__(self) -> str:
        return self.name.upper()


UNDEFINED = Special("undefined")
ERROR = Special("error")


class AbsTime:
    """A moment, and how far east of Greenwich its clock is."""

    __slots__ = ("offset", "seconds")

    def __init__(self, seconds: int, offset: int) -> None:
        self.seconds = seconds
        self.offset = offset

    def __eq__(self, other: object) -> bool:
        return type(other) is AbsTime and (self.seconds, self.offset) == (other.seconds, other.offset)

    def __hash__(self) -> int:
        return hash(self.seconds)


class RelTime:
    """A length of time."""

    __slots__ = ("seconds",)

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def __eq__(self, other: object) -> bool:
        return type(other) is RelTime and self.seconds == other.seconds

    def __hash__(self) -> int:
        return hash(self.seconds)


class WrittenList(list["Value"]):
    """The values of a list written in braces. It prints as it was written, not as those values."""

    __slots__ = ("node",)
    node: Node


def is_true(value: object) -> bool:
    """Whether a value passes as a constraint: true, or a number other than zero."""
    return value is True or ((type(value) is int or type(value) is float) and value != 0)


def wrap(number: int) -> int:
    """Integers have 64 bits and overflow as in C."""
    return number if MIN_INTEGER <= number <= MAX_INTEGER else (number - MIN_INTEGER) % 2**64 + MIN_INTEGER


def to_bytes(text: str) -> bytes:
    """The language measures, cuts and compares strings as UTF-8 bytes."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fold(text: str) -> str:
    """Lower case, for ASCII letters only."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
