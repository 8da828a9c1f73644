"""Job transforms: rules that edit ads, for the schedd, for routes and for condor_transform_ads.

A transform is checked once, when it is built. Its text is then read again for each ad, because an `if`
may depend on the ad.
"""

from __future__ import annotations

import os
import re

from kuntur.classad import UNDEFINED, ClassAd, Expr, is_true
from kuntur.config.lines import Lines
from kuntur.config.macros import expand, substitute_self
from kuntur.config.statements import StatementReader
from kuntur.errors import KunturError
from kuntur.submit.transform_rules import COMMANDS, Edit, Rule
from kuntur.submit.transform_text import parse_rule, shield

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping

    from kuntur.config import Config

MAX_VARIANTS = 1_000_000

_HEADINGS = ("name", "requirements", "universe", "transform")
_DIRECTIVES = ("if", "elif", "else", "endif", "include", "@include", "use", "error", "warning")
_STATEMENT = r"(?s)(@?[^\s=:@]*+)\s*+(@?=)?\s*+(.*)"


def _split(line: str) -> tuple[str, str, str]:
    """The first word in lower case, the `=` or `@=` after it if any, and the rest."""
    match = re.fullmatch(_STATEMENT, line)
    assert match is not None
    return match[1].lower(), match[2] or "", match[3]


class Transform:
    """`text` must be unexpanded. `macros` are set before its first line; `file` names it in errors."""

    def __init__(
        self,
        name: str,
        text: str,
        config: Config,
        *,
        macros: Mapping[str, str] | None = None,
        file: str | None = None,
        is_route: bool = False,
    ) -> None:
        self.name = name
        self.requirements: Expr | None = None
        self.universe: str | None = None  # for a route: the universe of the routed job
        self.warnings: list[KunturError] = []
        self._config = config
        self._file = file or f"{'JOB_ROUTER_ROUTE' if is_route else 'JOB_TRANSFORM'}_{name}"
        self._initial = {key.lower(): value for key, value in (macros or {}).items()}
        self.macros = dict(self._initial)  # as they stand after the last line, whatever the `if`s say
        self._rules: dict[str, Rule] = {}
        self._rows: list[dict[str, str]] = [{}]
        self._repeat = 1
        self._includes = False  # rules that are read only with an ad at hand
        self.iterates = False
        if text.lstrip().startswith("["):
            from kuntur.submit.transform_legacy import rules_of

            text = rules_of(text, self._file, is_route)
        self._body = self._check(text)

    @classmethod
    def from_config(cls, name: str, config: Config) -> Transform:
        """The transform JOB_TRANSFORM_<name>."""
        text = config.raw(f"JOB_TRANSFORM_{name}")
        if not text:
            raise KunturError(
                f"the transform {name} is not defined", remedy=f"Set JOB_TRANSFORM_{name}, or drop the name."
            )
        return cls(name, text, config)

    def _check(self, text: str) -> str:
        """Take in the headings and check the rest. Returns the text with the headings blanked."""
        lines, body = Lines(text), text.split("\n")
        while (line := lines.logical()) is not None:
            first = lines.first
            try:
                if self._check_line(line, lines):
                    body[first - 1 : lines.number] = [""] * (lines.number - first + 1)
            except KunturError as error:
                raise self._placed(error, self._file, first) from None
        return "\n".join(body)

    def _check_line(self, line: str, lines: Lines) -> bool:
        word, equals, rest = _split(line)
        if equals == "@=":
            self.macros[word] = _block(lines, rest)
        elif equals:
            self.macros[word] = substitute_self(rest, (word,), self._lookup(word))
            if word == "requirements" or word.startswith(("+", "my.")):
                meant = "REQUIREMENTS expression" if word == "requirements" else COMMANDS["set"]
                cause, remedy = "with its `=`, this line only sets a macro", f"You may mean: {meant}"
                self.warnings.append(KunturError(cause, file=self._file, line=lines.first, remedy=remedy))
        elif word in _HEADINGS:
            self._heading(word, expand(rest, self._lookup).strip(), lines)
            return True
        elif word not in _DIRECTIVES:
            self._rule(line)
        self._includes |= not equals and word in ("include", "@include", "use")
        return False

    def _lookup(self, name: str) -> str | None:
        return self.macros[name] if name in self.macros else self._config.raw(name)

    def _heading(self, word: str, rest: str, lines: Lines) -> None:
        if word == "name":
            self.name = rest or self.name
        elif word == "universe":
            self.universe = rest
        elif word == "requirements":
            self.requirements = parse_rule(rest)
        elif rest:
            self._read_rows(rest, lines.raw)

    def _read_rows(self, arguments: str, next_line: Callable[[], str | None]) -> None:
        from kuntur.submit.items import read_items
        from kuntur.submit.queues import QueueLine, split_row

        queue = QueueLine(arguments)
        self._repeat, self.iterates = queue.repeat, bool(queue.keyword) or queue.repeat != 1
        if queue.keyword:
            variables, items, indices = read_items(queue, next_line, os.getcwd(), os.environ, self._warn)
            keys = [variable.lower() for variable in variables]
            self._rows = [
                {
                    "itemindex": str(index),
                    **dict(zip(keys, map(shield, split_row(items[index], len(keys))), strict=False)),
                }
                for index in indices
            ]
        if len(self._rows) * self._repeat > MAX_VARIANTS:
            raise KunturError(f"TRANSFORM makes over {MAX_VARIANTS:,} ads from each", remedy="Ask for fewer.")

    def _warn(self, cause: str, remedy: str) -> None:
        self.warnings.append(KunturError(cause, file=self._file, remedy=remedy))

    def _rule(self, line: str) -> Rule:
        if line not in self._rules:
            command, _, operands = _split(line)
            if command not in COMMANDS:
                known = ", ".join(word.upper() for word in (*COMMANDS, *_HEADINGS))
                cause = (
                    "cannot be in an included file" if command in _HEADINGS else "is not a transform command"
                )
                raise KunturError(f"{line.split()[0][:40]} {cause}", remedy=f"The commands are {known}.")
            self._rules[line] = Rule(command, operands)
        return self._rules[line]

    @staticmethod
    def _placed(error: KunturError, file: str, line: int) -> KunturError:
        return error if error.file else KunturError(error.cause, file=file, line=line, remedy=error.remedy)

    def may_change(self, name: str) -> bool:
        """Whether it could set or delete the attribute, whose name is in lower case, in any ad."""
        return self._includes or any(rule.may_change(name) for rule in self._rules.values())

    def applies_to(self, ad: ClassAd) -> bool:
        return self.requirements is None or is_true(self.requirements.evaluate(ad))

    def apply(self, ad: ClassAd, trace: Callable[[str], None] | None = None) -> bool:
        """Edit the ad if REQUIREMENTS hold for it. After a KunturError, the ad is as it was."""
        if self.iterates:
            raise KunturError(
                "TRANSFORM with a count or items makes several ads from one, which cannot be done here",
                file=self._file,
                remedy="Remove what follows the word TRANSFORM.",
            )
        if not self.applies_to(ad):
            return False
        for name, expr in self._edit(ad, {"iterating": "0"}, trace).changes:
            if expr is not None:
                ad.set(name, expr)
                continue
            ad.delete(name)
            if name in ad:  # from its parent, which other ads share
                ad.set(name, UNDEFINED)
        return True

    def variants(self, ad: ClassAd, trace: Callable[[str], None] | None = None) -> Iterator[ClassAd]:
        """A new ad for each step of the TRANSFORM line; or the ad itself, if REQUIREMENTS do not hold."""
        if not self.applies_to(ad):
            yield ad
            return
        for number in range(len(self._rows) * self._repeat):
            row, step = divmod(number, self._repeat)
            counters = {
                "xformid": number,
                "row": row,
                "itemindex": row,
                "step": step,
                "iterating": self.iterates,
            }
            macros = {name: f"{value:d}" for name, value in counters.items()}
            yield self._edit(ad, macros | self._rows[row], trace).ad

    def _edit(self, ad: ClassAd, macros: dict[str, str], trace: Callable[[str], None] | None) -> Edit:
        edit = Edit(ad, self._initial | macros, self._config.raw)
        reader = StatementReader(self._body, self._file, edit.lookup)
        for statement in reader:
            try:
                if statement.name is not None:
                    edit.assign(statement.name, statement.value)
                    continue
                if trace:
                    trace(statement.text)
                edit.carry_out(self._rule(statement.text))
            except KunturError as error:
                raise self._placed(error, statement.file, statement.line) from None
        said = {(warning.file, warning.line) for warning in self.warnings}
        self.warnings += [warning for warning in reader.warnings if (warning.file, warning.line) not in said]
        return edit


def _block(lines: Lines, tag: str) -> str:
    body = []
    while (line := lines.logical()) != f"@{tag}":
        if line is None:
            raise KunturError("this block has no end", remedy=f"Close it with a line that holds only @{tag}.")
        body.append(line)
    return "\n".join(body)
