"""Users' regular expressions, in PCRE's dialect and on bytes, with bounds on their size and their time.

The `regex` package does the matching, because the standard library's cannot be interrupted.
"""

from __future__ import annotations

import re
from functools import lru_cache

import regex

from kuntur.classad.limits import (
    MAX_PATTERN_LENGTH,
    MAX_PATTERN_SECONDS,
    SUSPECT_PATTERN_SECONDS,
    SUSPECT_SECONDS_A_BYTE,
    GaveUp,
)
from kuntur.classad.values import to_bytes

Pattern = regex.Pattern
MAX_SUSPECTS = 1000
_suspects: set[bytes] = set()  # patterns that have run out of time
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}
_PIECE = re.compile(
    rb"\\Q(?P<quoted>.*?)(?:\\E|\Z)|\\(?:k[<{']|g\{)(?P<group>\w+)[>}']|\\x\{(?P<code>[0-9a-fA-F]{1,2})\}"
    rb"|\\[pP]\{\w+\}|\\.|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^]])*+\]?|\(\?#[^)]*+\)?"
    rb"|\{(?P<count>\d+),?\d*\}|.",
    re.DOTALL,
)
_SPELLINGS = {
    rb"\Z": rb"(?=\n?\Z)",
    rb"\z": rb"\Z",
    rb"\h": rb"[ \t]",
    rb"\H": rb"[^ \t]",
    rb"\N": rb"[^\n]",
    rb"\e": rb"\x1b",
    rb"\E": b"",
    b"{": rb"\{",  # `regex` would read {e} as a fuzzy match
}


def compile_pattern(pattern: str, options: str = "") -> Pattern[bytes] | None:
    """None if the pattern is malformed or too large. Unknown options mean nothing."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        return None
    return _compiled(pattern, sum(flag for letter, flag in _FLAGS.items() if letter in options))


@lru_cache(maxsize=256)
def _compiled(pattern: str, flags: int) -> Pattern[bytes] | None:
    pieces = list(_PIECE.finditer(to_bytes(pattern)))
    try:
        if _unrolled_size(pieces) > 4 * MAX_PATTERN_LENGTH:
            return None
        return regex.compile(b"".join(map(_translated, pieces)), flags, cache_pattern=False)
    except Exception:  # the library raises several kinds besides its own for odd patterns
        return None


def _translated(piece: re.Match[bytes]) -> bytes:
    if piece["quoted"] is not None:
        return re.escape(piece["quoted"])
    if piece["group"]:
        return rb"\g<%s>" % piece["group"]
    if piece["code"]:
        return rb"\x" + piece["code"].zfill(2)
    return _SPELLINGS.get(piece[0], piece[0])


def _unrolled_size(pieces: list[re.Match[bytes]]) -> int:
    """At least the size of the pattern with each {n} written out, which is how the library compiles it."""
    groups, last = [0], 0
    commented = any(piece[0] == b"#" for piece in pieces)  # a comment may hide a parenthesis
    for piece in pieces:
        if piece["count"]:
            repeated = sum(groups) if commented else last
            extra = repeated * max(0, int(piece["count"]) - 1)
            groups[-1] += extra
            last = repeated + extra
        elif piece[0] == b"(":
            groups.append(0)
        elif piece[0] == b")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        else:
            size = len(piece[0]) if piece["quoted"] else 1
            groups[-1] += size
            last = last + size if piece[0].isspace() or piece[0].startswith(b"(?#") else size
        if last > 4 * MAX_PATTERN_LENGTH:
            return last
    return sum(groups)


def search(pattern: Pattern[bytes], subject: bytes, start: int = 0) -> regex.Match[bytes] | None:
    seconds = MAX_PATTERN_SECONDS
    if _suspects and pattern.pattern in _suspects:
        seconds = min(seconds, SUSPECT_PATTERN_SECONDS + SUSPECT_SECONDS_A_BYTE * len(subject))
    try:
        return pattern.search(subject, start, timeout=seconds)
    except (TimeoutError, MemoryError):
        if len(_suspects) >= MAX_SUSPECTS:
            _suspects.pop()
        _suspects.add(pattern.pattern)
        raise GaveUp from None


def fill(template: bytes, match: regex.Match[bytes]) -> list[bytes] | None:
    """The pieces of a template with \\0 to \\9 replaced; None if one is past the last group that matched."""
    groups = [match[0], *match.groups()]
    while groups[-1] is None:
        groups.pop()
    pieces = re.split(rb"\\(\d+)", template)
    for index in range(1, len(pieces), 2):
        if len(pieces[index]) > 3 or int(pieces[index]) >= len(groups):
            return None
        pieces[index] = groups[int(pieces[index])] or b""
    return pieces
