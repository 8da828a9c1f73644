"""A job's arguments and environment, in HTCondor's two quotings.

The old one (attributes Args and Env) has no quoting: white space parts arguments, and a semicolon parts
variables. In the new one (Arguments and Environment) white space parts both, single quotes group, and a
single quote is doubled inside them. The double quotes of a submit file are gone by the time text is here.
"""

from __future__ import annotations

from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from kuntur.classad import ClassAd

_BLANKS = " \t\n\r"  # str.split() would also part words at Unicode spaces, which belong to them
_NEED_QUOTES = frozenset(_BLANKS + "'\xa0")  # a submit file takes a bare no-break space for a blank


def _fields(text: str) -> list[str]:
    return text.replace("\t", " ").replace("\n", " ").replace("\r", " ").split(" ")


def split_arguments(text: str, *, v1: bool = False) -> list[str]:
    """The words of a command line in the new quoting, or with `v1` in the old."""
    if v1 or "'" not in text:
        return [word for word in _fields(text) if word]
    pieces = text.split("'")
    if len(pieces) % 2 == 0:
        raise KunturError(
            f"a single quote is never closed in: {text}",
            remedy="Close it. For a literal single quote, double it inside single quotes: 'it''s'.",
        )
    words: list[list[str]] = []
    in_word = False
    for index, piece in enumerate(pieces):
        quoted = index % 2 == 1
        if not quoted and not piece and 0 < index < len(pieces) - 1:
            words[-1].append("'")
            continue
        for position, field in enumerate([piece] if quoted else _fields(piece)):
            in_word = in_word and position == 0
            if field or quoted:
                if not in_word:
                    words.append([])
                words[-1].append(field)
                in_word = True
    return ["".join(word) for word in words]


def join_arguments(words: Iterable[str]) -> str:
    """The new quoting of these words; `split_arguments` undoes it."""
    return " ".join(
        word if word and _NEED_QUOTES.isdisjoint(word) else "'" + word.replace("'", "''") + "'"
        for word in words
    )


def split_environment(text: str, *, v1: bool = False, delimiter: str = ";") -> dict[str, str]:
    """The variables of an environment in the new quoting, or with `v1` in the old. A later one wins."""
    if v1:
        entries = [entry.lstrip(_BLANKS) for entry in text.split(delimiter) if entry.strip(_BLANKS)]
    else:
        entries = split_arguments(text)
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not name or not equals:
            raise KunturError(
                f"{entry!r} in the environment is not NAME=VALUE",
                remedy="Give each variable a name and an =. Put a value with spaces in single quotes.",
            )
        variables[name] = value
    return variables


def join_environment(variables: Mapping[str, str]) -> str:
    return join_arguments(f"{name}={value}" for name, value in variables.items())


def job_arguments(ad: ClassAd) -> list[str]:
    """The job's arguments, without the program's name."""
    text = ad.get_str("Arguments", None)
    if text:
        return split_arguments(text)
    return split_arguments(ad.get_str("Args", ""), v1=True)


def job_environment(ad: ClassAd) -> dict[str, str]:
    """The variables that the job's ad sets."""
    text = ad.get_str("Environment", None)
    if text:
        return split_environment(text)
    return split_environment(ad.get_str("Env", ""), v1=True, delimiter=ad.get_str("EnvDelim", ";") or ";")
