"""The ClassAd language. The parser, the compiler and the functions load when they are first needed."""

from kuntur.classad.ad import ClassAd, matches, unparse
from kuntur.classad.dependencies import References, references
from kuntur.classad.expr import Expr, parse, to_old
from kuntur.classad.literals import quote
from kuntur.classad.values import ERROR, UNDEFINED, AbsTime, AdText, ParseError, RelTime, Value, is_true

__all__ = [
    "ERROR",
    "UNDEFINED",
    "AbsTime",
    "AdText",
    "ClassAd",
    "Expr",
    "ParseError",
    "References",
    "RelTime",
    "Value",
    "is_true",
    "matches",
    "parse",
    "quote",
    "references",
    "to_old",
    "unparse",
]
