"""Guesses at what a user meant."""

from __future__ import annotations

from kuntur.submit.commands import BY_NAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_CURLY_QUOTES = "“”„‘’"
CURLY_REMEDY = "Only straight quotes (\" and ') group words; retype them in a plain text editor."
COMMENT_REMEDY = "A comment needs a line of its own."
# What users of other batch systems write.
_OTHER_WORDS = {
    "memory": "request_memory",
    "cpus": "request_cpus",
    "gpus": "request_gpus",
    "disk": "request_disk",
    "request_mem": "request_memory",
    "request_ram": "request_memory",
    "request_cores": "request_cpus",
}


def nearest_command(key: str) -> str | None:
    """The command that this lower-case name is a slip for, if there is one."""
    if key in _OTHER_WORDS:
        return _OTHER_WORDS[key]
    import difflib

    # Every request shares its first word with the standard ones, so only the rest can tell a slip.
    prefix = "request_" if key.startswith("request_") else ""
    names = [name.removeprefix(prefix) for name in BY_NAME if name.startswith(prefix)]
    close = difflib.get_close_matches(
        key.removeprefix(prefix)[:100], names, n=1, cutoff=0.75 if prefix else 0.8
    )
    if not close:
        return None
    command = BY_NAME[prefix + close[0]]
    return command.name if command.acted_on else prefix + close[0]


def nearest_macro(key: str, defined: Iterable[str]) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(key[:100], list(defined), n=1, cutoff=0.85)), None)


def has_curly_quotes(text: str) -> bool:
    return not text.isascii() and any(quote in text for quote in _CURLY_QUOTES)


def trailing_comment(text: str) -> str | None:
    """What looks like a comment at the end of a value: a `#` after white space, outside double quotes."""
    quotes = 0
    before, *parts = text.split("#")
    for index, part in enumerate(parts):
        quotes += before.count('"')
        if before[-1:].isspace() and quotes % 2 == 0:
            return "#" + "#".join(parts[index:])
        before = part
    return None


def syntax_remedy(text: str) -> str | None:
    """The remedy for a refused value, where a common slip explains it."""
    if has_curly_quotes(text):
        return CURLY_REMEDY
    return COMMENT_REMEDY if trailing_comment(text) else None
