"""The values in a message. An ad has the old ClassAd syntax on the wire, and the new one here."""

from __future__ import annotations

import struct
from collections.abc import Collection
from functools import lru_cache

from kuntur.cedar.frames import Malformed
from kuntur.classad import AdText, ClassAd, ParseError, parse, unparse
from kuntur.classad.literals import read_literal
from kuntur.errors import KunturError

MAX_ATTRIBUTES = 10_000
_SECRET_FOLLOWS = "ZKM"
_CACHED_CHARACTERS = 2000
_INT = struct.Struct("!q")
_EMPTY_TYPES = (_INT.pack(1) + b"\0") * 2

Item = int | str | bytes | AdText


class Reader:
    def __init__(self, message: bytes, *, sealed: bool = True) -> None:
        self._message, self._sealed, self._position = message, sealed, 0

    @property
    def at_end(self) -> bool:
        return self._position == len(self._message)

    def integer(self) -> int:
        return int.from_bytes(self._take(8), signed=True)

    def count(self, most: int, what: str) -> int:
        if not 0 <= (number := self.integer()) <= most:
            raise Malformed(f"the number of {what} is {number}, and the limit is {most:,}")
        return number

    def byte(self) -> int:
        return self._take(1)[0]

    def blob(self) -> bytes:
        return self._take(self.integer())

    def rest(self) -> bytes:
        return self._take(len(self._message) - self._position)

    def string(self) -> str:
        length = (
            self.integer() if self._sealed else self._message.find(0, self._position) - self._position + 1
        )
        data = self._take(length)
        if data == b"\xff":  # a null pointer
            return ""
        if not data or data.find(0) != length - 1:
            raise Malformed("a string does not end where it should")
        return data[:-1].decode(errors="surrogateescape")

    def ad(self) -> ClassAd:
        texts = {}
        for _ in range(self.count(MAX_ATTRIBUTES, "attributes")):
            if (line := self.string()) == _SECRET_FOLLOWS:
                line = self.string()
            name, equals, text = line.partition("=")
            if not equals or not is_name(name := name.strip()):
                raise Malformed(f"{line[:40]!r} is not an attribute")
            texts[name] = from_wire(name, text)
        self.string(), self.string()  # once MyType and TargetType
        return ClassAd(texts)

    def _take(self, length: int) -> bytes:
        start, end = self._position, self._position + length
        if not start <= end <= len(self._message):
            raise Malformed("a message ends too soon")
        self._position = end
        return self._message[start:end]


def pack(*items: Item, sealed: bool = True) -> bytes:
    """`bytes` make a blob."""
    parts = []
    for item in items:
        if isinstance(item, int):
            parts.append(_INT.pack(item))
        elif isinstance(item, str):
            parts.append(_string(item, sealed))
        elif isinstance(item, bytes):
            parts.append(_INT.pack(len(item)) + item)
        else:
            lines = attribute_lines(item, sealed=sealed).values()
            parts.append(pack_lines(lines) if sealed else _INT.pack(len(lines)) + b"".join(lines) + b"\0\0")
    return b"".join(parts)


def attribute_lines(ad: AdText, *, sealed: bool = True) -> dict[str, bytes]:
    """By lower-case name, so that a job's can be laid over those of its cluster, which are packed once."""
    return {
        name.lower(): _string(f"{name} = {to_wire(text)}", sealed)
        for name, text in ad.items()
        if is_name(name)
    }


def pack_lines(lines: Collection[bytes]) -> bytes:
    return _INT.pack(len(lines)) + b"".join(lines) + _EMPTY_TYPES


def ad_of(**values: int | str) -> AdText:
    return {name: unparse(value) for name, value in values.items()}


def is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def from_wire(name: str, text: str) -> str:
    text = text.strip()
    if text.isascii() and text.isprintable() and read_literal(text) is not None:
        return text
    try:
        return parse(text, old=True).text
    except ParseError as error:
        raise KunturError(f"{name[:80]!r} is not given a valid expression: {error.cause}") from None


def to_wire(text: str) -> str:
    if read_literal(text) is not None:
        return text
    return _remembered(text) if len(text) < _CACHED_CHARACTERS else _old_syntax(text)


def _old_syntax(text: str) -> str:
    """One expression that a client cannot parse fails its whole query, so such a one becomes `error`."""
    try:
        expression = parse(text)
        old = expression.old_text
        if "\0" not in old and ("\\" not in old or parse(old, old=True).text == expression.text):
            return old
    except ParseError:
        pass
    return "error"


_remembered = lru_cache(maxsize=4096)(_old_syntax)


def _string(text: str, sealed: bool) -> bytes:
    data = text.encode(errors="surrogateescape") + b"\0"
    return _INT.pack(len(data)) + data if sealed else data
