"""classad_eval: evaluate expressions against ads from files and from the command line."""

from __future__ import annotations

from kuntur.classad import ClassAd, nodes, parse, unparse, usermaps
from kuntur.classad.parser import tokenizer
from kuntur.cli.command import Arguments, HelpWanted, command, warn
from kuntur.errors import KunturError

USAGE = """
Usage: classad_eval [FLAG | AD | ASSIGNMENT | EXPRESSION]...

Prints the value of each expression, in the new ClassAd syntax. Words take effect in order.
An ad ('[a = 1; b = 2]') or an assignment ('a = 1') is merged into the ad that expressions see.

  -file FILE          start again from the first ad in FILE (also -my-file, -ad-file)
  -target-file FILE   make the first ad in FILE the TARGET (also -target-ad)
  -quiet              from here on, do not print the ad before the first value that it gives
"""


@command(USAGE)
def main(arguments: Arguments) -> int:
    if arguments.peek() is None:
        raise KunturError("there is nothing to evaluate", remedy="Try: classad_eval 'a = 2' 'a * 21'")
    ad, target = ClassAd(), None
    quiet = shown = False
    while arguments.advance():
        # Flags are spelled whole, since -f is also an expression.
        flag = arguments.word.lstrip("-") if arguments.is_flag else ""
        if flag in ("file", "my-file", "ad-file"):
            ad, shown = _first_ad(arguments.value("a file")), False
        elif flag in ("target-file", "target-ad"):
            target = _first_ad(arguments.value("a file"))
        elif flag == "quiet":
            quiet = True
        elif flag == "debug":
            warn("Kuntur does not support -debug; it traces nothing")
        elif flag in ("help", "h"):
            raise HelpWanted
        elif (assigned := _assignments(arguments.word)) is not None:
            ad.update(assigned.texts())
            shown = False
        else:
            result = _evaluate(arguments.word, ad, target)
            if not quiet and not shown:
                print(unparse(ad))
            shown = True
            print(result)
    return 0


def _first_ad(path: str) -> ClassAd:
    from kuntur.classad.files import parse_ads
    from kuntur.textfile import read_text

    text = read_text(path)
    ads = parse_ads(text, path)
    if not ads and "[" not in text:
        raise KunturError(
            "this file holds no ad", file=path, remedy="Write one as [ Name = expression; ... ]."
        )
    return ads[0] if ads else ClassAd()


def _assignments(word: str) -> ClassAd | None:
    """The attributes that the word sets, if it is an ad or assignments."""
    first = tokenizer(old=False).match(word)
    second = first and tokenizer(old=False).match(word, first.end())
    expr = parse(f"[{word}\n]" if second and second[1] == "=" else word)
    value = expr.evaluate() if type(expr.node) is nodes.Record else None
    return value if isinstance(value, ClassAd) else None


def _evaluate(word: str, ad: ClassAd, target: ClassAd | None) -> str:
    if "usermap" in f"{word}{ad}{target}".lower():  # nothing else needs the configuration
        from kuntur.config import load_config

        usermaps.use_config(load_config())
    value = parse(word).attempt(ad, target)
    if value is None:
        raise KunturError(
            f"gave up evaluating {word[:80]}: it is circular, too costly or needs an unreadable user map",
            remedy="Look for attributes that refer to each other, and for patterns with nested repeats.",
        )
    return unparse(value)
