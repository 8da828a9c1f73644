"""The commands of the transform language, carried out on one ad."""

from __future__ import annotations

import re

from kuntur.classad import ClassAd, Expr, parse, unparse
from kuntur.classad.limits import GaveUp
from kuntur.classad.values import from_bytes, to_bytes
from kuntur.config.macros import expand, substitute_self
from kuntur.errors import KunturError
from kuntur.submit.transform_text import macro_of_expression, macro_of_value, parse_rule, restore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad.pcre import Pattern

COMMANDS = {
    "set": "SET Name expression",
    "default": "DEFAULT Name expression",
    "evalset": "EVALSET Name expression",
    "evalmacro": "EVALMACRO name expression",
    "copy": "COPY Name NewName, or COPY /pattern/ NewName",
    "rename": "RENAME Name NewName, or RENAME /pattern/ NewName",
    "delete": "DELETE Name, or DELETE /pattern/",
}
_ON_NAMES = ("copy", "rename", "delete")
_OPERANDS = r"(?s)(/(?:\\.|[^/\\])*+/[A-Za-z]*+|[^\s=,]++)\s*+[=,]?\s*+(.*)"


class Rule:
    """One command, taken apart. Whatever holds no macro is checked here, before any ad is seen."""

    __slots__ = ("argument", "command", "subject")

    def __init__(self, command: str, operands: str) -> None:
        match = re.fullmatch(_OPERANDS, operands)
        if not match or bool(match[2]) == (command == "delete"):
            raise KunturError(f"{command.upper()} is malformed", remedy=f"Write {COMMANDS[command]}.")
        self.command, self.subject, self.argument = command, match[1], match[2]
        if command in _ON_NAMES and self.subject.startswith("/"):
            _pattern(self.subject)
            return
        if "$" not in self.subject and command != "evalmacro":
            _name(self.subject)
        if "$" not in self.argument and command != "delete":
            (_name if command in _ON_NAMES else parse_rule)(self.argument)

    def may_change(self, name: str) -> bool:
        """Whether it could set or delete the attribute, whose name is in lower case."""
        operands = (self.subject, self.argument) if self.command in _ON_NAMES else (self.subject,)
        return any("$" in text or text.startswith("/") or text.lower() == name for text in operands)


def _name(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):
        raise KunturError(
            f"{restore(text)[:60]!r} is not an attribute name", remedy="Use letters, digits and underscores."
        )
    return text


def _pattern(subject: str) -> Pattern[bytes]:
    from kuntur.classad import pcre

    source, _, options = subject[1:].rpartition("/")
    pattern = pcre.compile_pattern(source, options + "i") if subject.count("/") > 1 else None
    if pattern is None:
        raise KunturError(f"{subject[:60]} is not a regular expression", remedy="Write it as /pattern/.")
    return pattern


class Edit:
    """One pass of the rules over a scratch copy of an ad. `changes` lists what it did; None deletes."""

    def __init__(self, ad: ClassAd, macros: dict[str, str], fallback: Callable[[str], str | None]) -> None:
        self.ad = ad.flattened()
        self.changes: list[tuple[str, Expr | None]] = []
        self._macros = macros
        self._fallback = fallback

    def lookup(self, name: str) -> str | None:
        if name in self._macros:
            return self._macros[name]
        if name.startswith("my."):
            expr = self.ad.lookup(name[3:])
            return None if expr is None else macro_of_expression(expr)
        return self._fallback(name)

    def assign(self, name: str, text: str) -> None:
        key = name.lower()
        self._macros[key] = substitute_self(text, (key,), self.lookup(key)) if "$" in text else text

    def _expand(self, text: str) -> str:
        return expand(text, self.lookup).strip()

    def carry_out(self, rule: Rule) -> None:
        if rule.command in _ON_NAMES:
            self._move(rule)
            return
        name = self._expand(rule.subject)
        if rule.command == "default" and name in self.ad:
            return
        expr = parse_rule(self._expand(rule.argument))
        if rule.command == "evalmacro":
            self._macros[name.lower()] = macro_of_value(expr.evaluate(self.ad))
        elif rule.command == "evalset":
            self._change(_name(name), parse(unparse(expr.evaluate(self.ad))))
        else:
            self._change(_name(name), expr)

    def _move(self, rule: Rule) -> None:
        destination = self._expand(rule.argument)
        if rule.subject.startswith("/"):
            pairs = self._matching(rule.subject, destination)
        else:
            pairs = [(self._expand(rule.subject), destination)]
        # Everything is read first, so that one new name cannot overwrite a source that is still to come.
        found = [(old, new, expr) for old, new in pairs if (expr := self.ad.lookup(old)) is not None]
        if rule.command != "copy":
            for old, _, _ in found:
                self._change(old, None)
        if rule.command != "delete":
            for _, new, expr in found:
                self._change(_name(new), expr)

    def _matching(self, subject: str, template: str) -> list[tuple[str, str]]:
        from kuntur.classad import pcre

        pattern, pairs = _pattern(subject), []
        for name in self.ad.names():
            try:
                match = pcre.search(pattern, to_bytes(name))
            except GaveUp:
                raise KunturError(f"{subject} takes too long to match", remedy="Simplify it.") from None
            if match:
                pieces = pcre.fill(to_bytes(template), match)
                if pieces is None:
                    raise KunturError(
                        f"{template} uses a group that {subject} does not capture from {name}",
                        remedy="Number the groups from 1.",
                    )
                pairs.append((name, from_bytes(b"".join(pieces))))
        return pairs

    def _change(self, name: str, expr: Expr | None) -> None:
        self.changes.append((name, expr))
        if expr is None:
            self.ad.delete(name)
        else:
            self.ad.set(name, expr)
