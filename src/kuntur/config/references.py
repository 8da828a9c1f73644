"""Find the `$(NAME)` and `$FUNCTION(...)` references in a text, once for each text."""

from __future__ import annotations

from kuntur.errors import KunturError

MAX_DEPTH = 200
MAX_REFERENCES = 100_000

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
NAME_CHARACTERS = _LETTERS + "0123456789./"
PATH_OPTIONS = "abdfnpquwx"
FUNCTION_NAMES = (
    "BASENAME",
    "CHOICE",
    "DIRNAME",
    "ENV",
    "EVAL",
    "INT",
    "RANDOM_CHOICE",
    "RANDOM_INTEGER",
    "REAL",
    "STRING",
    "SUBSTR",
)
_LONGEST_FUNCTION_NAME = 16
_CACHED_TEXTS, _CACHED_LENGTH = 4096, 4096


class MacroError(KunturError):
    """A text that cannot be expanded. Whoever knows its file and line adds them."""


class Reference:
    """`$(body:default)` or `$function(body)`, which stands at text[start:end]."""

    __slots__ = ("body", "default", "end", "function", "name", "start")

    def __init__(self, function: str, body: Parts, default: Parts | None, start: int, end: int) -> None:
        self.function = function
        self.body = body
        self.default = default
        self.start = start
        self.end = end
        # The lower-case body, unless other references compute it.
        self.name: str | None = None
        if all(isinstance(part, str) for part in body):
            self.name = "".join(map(str, body)).lower()


Parts = tuple[str | Reference, ...]

_cache: dict[str, Parts] = {}


def is_name(text: str) -> bool:
    return bool(text) and not text.strip(NAME_CHARACTERS)


def split(text: str) -> Parts:
    """The text as literal pieces and references. What is malformed stays literal, as does `$$`."""
    parts = _cache.get(text)
    if parts is None:
        if text.count("$") > MAX_REFERENCES or text.count("(") > MAX_REFERENCES:
            raise MacroError(
                f"a value holds more than {MAX_REFERENCES:,} references or parentheses",
                remedy="Look for a macro that repeats itself.",
            )
        parts = _Scanner(text).parts(0, len(text), 0)
        if len(text) <= _CACHED_LENGTH:
            if len(_cache) >= _CACHED_TEXTS:
                _cache.clear()
            _cache[text] = parts
    return parts


def pair_parentheses(text: str) -> dict[int, int]:
    """The position of each "(" that is closed, with that of its ")"."""
    pairs = {}
    unclosed: list[int] = []
    opening, closing = text.find("("), text.find(")")
    while closing >= 0 and (unclosed or opening >= 0):
        if 0 <= opening < closing:
            unclosed.append(opening)
            opening = text.find("(", opening + 1)
        elif unclosed:
            pairs[unclosed.pop()] = closing
            closing = text.find(")", closing + 1)
        else:
            closing = text.find(")", opening)
    return pairs


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._closing = pair_parentheses(text)

    def parts(self, start: int, end: int, depth: int) -> Parts:
        if depth > MAX_DEPTH:
            raise MacroError(f"references are nested more than {MAX_DEPTH} deep", remedy="Nest fewer.")
        text = self._text
        parts: list[str | Reference] = []
        position = start
        while (dollar := text.find("$", position, end)) >= 0:
            if text.startswith("$$", dollar, end):
                position = dollar + 2
            elif reference := self._reference(dollar, end, depth + 1):
                if dollar > start:
                    parts.append(text[start:dollar])
                parts.append(reference)
                start = position = reference.end
            else:
                position = dollar + 1
        if start < end:
            parts.append(text[start:end])
        return tuple(parts)

    def _reference(self, dollar: int, end: int, depth: int) -> Reference | None:
        text = self._text
        opening = text.find("(", dollar, min(end, dollar + 2 + _LONGEST_FUNCTION_NAME))
        closing = self._closing.get(opening, end)
        if closing >= end:
            return None
        function = text[dollar + 1 : opening]
        if function in ("", "ENV"):
            colon = self._end_of_name(opening + 1, closing)
            if colon is None:
                return None
            default = self.parts(colon + 1, closing, depth) if colon < closing else None
            return Reference(function, self.parts(opening + 1, colon, depth), default, dollar, closing + 1)
        if function in FUNCTION_NAMES or (function[0] == "F" and not function.lower().strip(PATH_OPTIONS)):
            return Reference(function, self.parts(opening + 1, closing, depth), None, dollar, closing + 1)
        return None

    def _end_of_name(self, position: int, end: int) -> int | None:
        """Where a name, perhaps with references inside it, meets a colon or `end`."""
        text = self._text
        while position < end and (character := text[position]) != ":":
            if character == "$":
                opening = text.find("(", position, min(end, position + 2 + _LONGEST_FUNCTION_NAME))
                if opening < 0 or text[position + 1 : opening].strip(_LETTERS):
                    return None
                position = self._closing[opening]
            elif character not in NAME_CHARACTERS:
                return None
            position += 1
        return position
