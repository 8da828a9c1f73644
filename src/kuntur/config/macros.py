"""Macro expansion, the same for configuration files, submit files, transforms and DAGs."""

from __future__ import annotations

import os

from kuntur.config.references import MAX_DEPTH, MAX_REFERENCES, MacroError, Parts, Reference, is_name, split

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterator, Mapping

    Lookup = Callable[[str], str | None]

__all__ = [
    "ANY",
    "ENVIRONMENT",
    "RANDOM",
    "Expansion",
    "FunctionError",
    "MacroError",
    "Verbatim",
    "expand",
    "macro_names",
    "substitute_self",
]

MAX_LENGTH = 16 << 20
# A value is counted at each level that it passes through, so this bounds the time spent copying.
_MAX_COPIED = 8 * MAX_LENGTH

ANY, RANDOM, ENVIRONMENT = "*", "?", "$"


class FunctionError(MacroError):
    """A macro function was given something that it cannot use."""


class Verbatim(str):
    """A macro's value that is data: references in it are not expanded."""

    __slots__ = ()


def expand(
    text: str,
    lookup: Lookup,
    *,
    environ: Mapping[str, str] | None = None,
    cwd: str | None = None,
    keep_undefined: bool = False,
) -> str:
    """`text` with every reference replaced.

    `lookup` gets lower-case names and gives unexpanded text. `$Ff` puts `cwd` before a relative path.
    A reference to a macro that is not defined gives nothing or, with `keep_undefined`, itself.
    """
    if "$" not in text:
        return text
    return Expansion(lookup, environ, cwd=cwd, keep_undefined=keep_undefined).run(text)


class Expansion:
    """One text's expansion: the chain of macros being expanded, and the work done so far."""

    __slots__ = ("_chain", "_copied", "_environ", "_keep_undefined", "_lookup", "_steps", "cwd")

    def __init__(
        self,
        lookup: Lookup,
        environ: Mapping[str, str] | None,
        name: str | None = None,
        cwd: str | None = None,
        keep_undefined: bool = False,
    ) -> None:
        self._keep_undefined = keep_undefined
        self.cwd = cwd
        self._lookup = lookup
        self._environ = os.environ if environ is None else environ
        self._chain = [name] if name else []
        self._steps = 0
        self._copied = 0

    def run(self, text: str) -> str:
        try:
            return self._join(split(text))
        except RecursionError:
            raise self._runaway("macros are nested too deeply") from None

    def value(self, name: str) -> str | None:
        """The expanded value of the macro with this lower-case name, if it is defined."""
        raw = self._lookup(name)
        if raw is None:
            return "$" if name == "dollar" else None
        return self._inside(name, raw) if "$" in raw and not isinstance(raw, Verbatim) else raw

    def charge(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_REFERENCES:
            raise self._runaway(f"expansion takes more than {MAX_REFERENCES:,} steps")

    def _inside(self, name: str, raw: str) -> str:
        chain = self._chain
        if name in chain:
            raise MacroError(
                f"macros refer to each other in a loop: {_arrows([*chain[chain.index(name) :], name])}",
                remedy="Give one of them a value that does not depend on the others.",
            )
        if len(chain) >= MAX_DEPTH:
            raise self._runaway(f"macros are nested more than {MAX_DEPTH} deep")
        chain.append(name)
        text = self._join(split(raw))
        chain.pop()
        return text

    def _join(self, parts: Parts) -> str:
        pieces = []
        length = 0
        for part in parts:
            if isinstance(part, str):
                piece = part
            else:
                piece = self._call(part) if part.function else self._macro(part)
            length += len(piece)
            if length > MAX_LENGTH or self._copied > _MAX_COPIED:
                raise self._runaway(f"a value grows past the limit of {MAX_LENGTH >> 20} MiB")
            pieces.append(piece)
        self._copied += length
        self.charge(len(parts))
        return "".join(pieces)

    def _macro(self, reference: Reference) -> str:
        name = reference.name
        if name is None:
            computed = self._join(reference.body)
            if computed and not is_name(computed):
                default = "" if reference.default is None else ":" + self._join(reference.default)
                return f"$({computed}{default})"
            name = computed.lower()
        if reference.default is not None and not self._lookup(name):
            return self._join(reference.default)
        value = self.value(name)
        if value is None and self._keep_undefined:
            return f"$({self._join(reference.body)})"
        return value or ""

    def _call(self, reference: Reference) -> str:
        body = self._join(reference.body)
        if reference.function != "ENV":
            from kuntur.config.functions import call

            return call(reference.function, body, self)
        value = self._environ.get(body)
        if value is not None:
            return self._inside(f"$env({body})", value)
        return "UNDEFINED" if reference.default is None else self._join(reference.default)

    def _runaway(self, cause: str) -> MacroError:
        through = f", through {_arrows(self._chain)}" if self._chain else ""
        return MacroError(cause + through, remedy="Look for macros that repeat one another many times over.")


def _arrows(chain: list[str]) -> str:
    shown = chain if len(chain) <= 12 else [*chain[:8], "...", *chain[-3:]]
    return " -> ".join(name.upper() for name in shown)


def _walk(parts: Parts) -> Iterator[Reference]:
    for part in parts:
        if not isinstance(part, str):
            yield part
            yield from _walk(part.body + (part.default or ()))


def macro_names(text: str) -> frozenset[str]:
    """The lower-case names that `text` itself may look up, with ANY, RANDOM and ENVIRONMENT as they apply."""
    names = set()
    for reference in _walk(split(text)):
        if reference.function.startswith("RANDOM"):
            names.add(RANDOM)
        if reference.function == "ENV":
            names.add(ENVIRONMENT)
        elif reference.name is None:
            names.add(ANY)
        else:
            names.update(filter(is_name, map(str.strip, reference.name.split(","))))
    return frozenset(names)


def substitute_self(text: str, names: Container[str], previous: str | None) -> str:
    """Replace references to `names` by `previous`, so that `A = $(A) more` adds to A and is no loop."""
    if "$(" not in text:
        return text
    pieces: list[str] = []
    position = length = 0
    for reference in _walk(split(text)):
        if reference.start < position or reference.function or (reference.name or "") not in names:
            continue
        value = previous or ""
        if not value and reference.default is not None:
            default = text[text.index(":", reference.start) + 1 : reference.end - 1]
            value = substitute_self(default, names, previous)
        pieces += (text[position : reference.start], value)
        position = reference.end
        length += len(value)
        if length > MAX_LENGTH:
            name = (reference.name or "").upper()
            raise MacroError(
                f"a value grows past the limit of {MAX_LENGTH >> 20} MiB, through {name} -> {name}",
                remedy="Look for a macro that repeats itself many times over.",
            )
    return "".join(pieces) + text[position:]
