"""Carries an ad's text through a transform's macros without letting it become part of the rules.

In `SET Label "$(MY.Project)"`, a project with a quote in it must not end the string, and one with a `$`
must not call a macro function. So those characters travel as stand-ins until the rule is parsed.
"""

from __future__ import annotations

from kuntur.classad import Expr, Value, parse, quote, unparse
from kuntur.classad.parser import tokenizer

_STAND_INS = "\ufdd0\ufdd1\ufdd2"  # Unicode keeps these for a program's own use
_SHIELD = str.maketrans('"\\$', _STAND_INS)
_RESTORE = str.maketrans(_STAND_INS, '"\\$')


def shield(text: str) -> str:
    return text.translate(_SHIELD)


def shield_quoting(text: str) -> str:
    """For new-syntax text of the rules' own author, whose macros are to work."""
    return shield(text).replace(_STAND_INS[2], "$")


def restore(text: str) -> str:
    return text.translate(_RESTORE)


def macro_of_expression(expr: Expr) -> str:
    """What $(MY.Name) gives: a string without its quotes, or else the expression."""
    if isinstance(expr.literal, str):
        return shield(expr.literal)
    # Only where there is no backslash do the two syntaxes read the same.
    return shield(expr.text if "\\" in expr.old_text else expr.old_text)


def macro_of_value(value: Value) -> str:
    return shield(value) if isinstance(value, str) else macro_of_expression(parse(unparse(value)))


def parse_rule(text: str) -> Expr:
    """The expression of an expanded rule. Its author's strings are in the old syntax."""
    if text.isascii():
        return parse(text, old=True)
    parts = []
    for match in tokenizer(old=True).finditer(text):
        token = match[1]
        if len(token) > 1 and token[0] == token[-1] == '"':
            parts.append(" " + quote(restore(token[1:-1].replace('\\"', '"'))))
        else:
            parts.append(restore(match[0]))
    return parse("".join(parts))
