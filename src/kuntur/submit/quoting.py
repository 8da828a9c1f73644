"""How a submit file quotes lists, arguments and environments. What is inside is `kuntur.jobs.words`'s."""

from __future__ import annotations

from kuntur.errors import KunturError
from kuntur.jobs.words import join_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def split_list(text: str, separators: str = ",") -> list[str]:
    for separator in separators[1:]:
        text = text.replace(separator, separators[0])
    return [item for field in text.split(separators[0]) if (item := field.strip(" \t\n"))]


def strip_quotes(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def new_syntax(text: str) -> str | None:
    """What is between the double quotes of a value in the new syntax, or None for one in the old."""
    if not text.startswith('"'):
        return None
    inside = text[1:-1]
    if len(text) < 2 or not text.endswith('"') or '"' in inside.replace('""', ""):
        raise KunturError(
            "a value that opens with a double quote must end with one, and hold no other",
            remedy="""Group words with single quotes and double a literal double quote: "a 'b c' ""d\"\"\"""",
        )
    return inside.replace('""', '"')


def old_arguments(text: str) -> str:
    if '"' not in text:
        return text
    if '"' in text.replace('\\"', ""):
        raise KunturError(
            "a double quote stands in the middle of the arguments",
            remedy="""To group words, quote the whole value: "-n 'a b'". For a literal one, write \\".""",
        )
    return text.replace('\\"', '"')


def literal(text: str) -> str:
    """A value that expands to this text, for programs that write descriptions."""
    if "\n" in text or "\r" in text:
        raise KunturError(
            "a value in a submit description cannot hold a line break", remedy="Put it in a script."
        )
    return text.replace("$", "$(DOLLAR)")


def quote_arguments(words: Iterable[str]) -> str:
    """A value for `arguments` that gives exactly these words."""
    return literal('"' + join_arguments(words).replace('"', '""') + '"')
