"""The statement reader that configuration files, submit files and transforms share.

It carries out `if`, `include`, `use`, `error` and `warning`, and hands over every other line. It is
lazy, because those directives see the assignments that came before them.
"""

from __future__ import annotations

import os

from kuntur.config.lines import BLANKS, Lines, logical_lines
from kuntur.config.macros import expand
from kuntur.config.references import NAME_CHARACTERS, is_name, split
from kuntur.errors import KunturError
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from kuntur.config.macros import Lookup

__all__ = ["Statement", "StatementReader", "logical_lines"]

MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 2_000
MAX_COMMANDS = 100
MAX_INCLUDED_LINES = 200_000
MAX_INCLUDED_BYTES = 16 << 20


class Statement:
    """An assignment, or (with no `name`) a line that only the caller can understand."""

    __slots__ = ("block", "file", "last_line", "line", "name", "template", "text", "value")

    def __init__(self, name: str | None, value: str, text: str, source: _Source) -> None:
        self.name = name
        self.value = value
        self.text = text
        self.file = source.file
        self.line = source.line
        self.last_line = source.use_line or source.lines.number
        self.template = f"{source.template}+{source.lines.first - 1}" if source.template else None
        self.block = False

    def error(self, cause: str, remedy: str | None = None) -> KunturError:
        return KunturError(cause, file=self.file, line=self.line, remedy=remedy)


class _Branch:
    """An open `if`. It is `settled` once no later branch of it can be taken."""

    __slots__ = ("active", "has_else", "line", "settled")

    def __init__(self, line: int, active: bool, settled: bool) -> None:
        self.line = line
        self.active = active
        self.settled = settled
        self.has_else = False


class _Source:
    """A file, a command's output or a template, part-way read. A template stands at its `use` line."""

    __slots__ = ("branches", "file", "lines", "template", "use_line", "uses")

    def __init__(self, text: str, file: str, template: str | None = None, use_line: int = 0) -> None:
        self.lines = Lines(text)
        self.file = file
        self.template = template
        self.use_line = use_line
        self.branches: list[_Branch] = []
        self.uses: list[tuple[str, str]] = []  # the rest of a `use` line: (label, text), last first

    @property
    def line(self) -> int:
        return self.use_line or self.lines.first

    @property
    def active(self) -> bool:
        return not self.branches or self.branches[-1].active


class StatementReader:
    def __init__(
        self,
        text: str,
        name: str,
        lookup: Lookup,
        *,
        environ: Mapping[str, str] | None = None,
        cwd: str | None = None,
        allow_include: bool = True,
        allow_commands: bool = True,
        templates: Callable[[str, str], str | None] | None = None,
        condition: Callable[[str], bool | None] | None = None,
    ) -> None:
        """`templates` gives a template's text by category and name; `condition` decides unknown `if`s."""
        self._sources = [_Source(text, name)]
        self._lookup = lookup
        self._environ = environ
        self._cwd = cwd
        self._allow_include = allow_include
        self._allow_commands = allow_commands
        self._templates = templates
        self._condition = condition
        self._includes = self._commands = self._included_lines = self._included_bytes = 0
        self.files: list[str] = []
        self.warnings: list[KunturError] = []

    @property
    def file(self) -> str:
        return self._sources[-1].file

    @property
    def line(self) -> int:
        source = self._sources[-1]
        return source.use_line or source.lines.number

    def next_raw_line(self) -> str | None:
        return self._sources[-1].lines.raw()

    def __iter__(self) -> StatementReader:
        return self

    def __next__(self) -> Statement:
        while True:
            source = self._sources[-1]
            try:
                if source.uses:
                    label, text = source.uses.pop()
                    self._enter(text, source.file, source.template or label, source.line)
                elif (line := source.lines.logical()) is None:
                    self._leave(source)
                elif statement := self._take(line, source):
                    return statement
            except KunturError as error:
                if error.file is None:
                    error.file, error.line = source.file, error.line or source.line
                raise

    def _leave(self, source: _Source) -> None:
        if source.branches:
            raise KunturError(
                "this `if` has no `endif`", line=source.branches[-1].line, remedy="Close it in the same file."
            )
        if len(self._sources) == 1:
            raise StopIteration
        self._sources.pop()

    def _enter(self, text: str, file: str, template: str | None = None, use_line: int = 0) -> None:
        self._includes += 1
        self._included_lines += text.count("\n")
        self._included_bytes += len(text)
        for used, limit, what in (
            (len(self._sources), MAX_INCLUDE_DEPTH, "levels"),
            (self._includes, MAX_INCLUDES, "files and templates"),
            (self._commands, MAX_COMMANDS, "commands"),
            (self._included_lines, MAX_INCLUDED_LINES, "lines"),
            (self._included_bytes, MAX_INCLUDED_BYTES, "characters"),
        ):
            if used > limit:
                raise self._runaway(f"{limit:,} {what}", template or file)
        self._sources.append(_Source(text, file, template, use_line))

    def _runaway(self, limit: str, last: str) -> KunturError:
        chain = [*(source.template or source.file for source in self._sources), last]
        # A file may include itself under an `if`, so a repeat is a loop only once a limit is reached.
        for end, name in enumerate(chain):
            if name in chain[:end]:
                return KunturError(
                    f"files include each other in a loop: {' -> '.join(chain[: end + 1])}",
                    remedy="Remove one of these includes.",
                )
        return KunturError(
            f"includes exceed the limit of {limit}: {' -> '.join(chain)}", remedy="Include fewer files."
        )

    def _expand(self, text: str) -> str:
        return expand(text, self._lookup, environ=self._environ, cwd=self._cwd).strip()

    def _take(self, line: str, source: _Source) -> Statement | None:
        name, rest = _split_name(line)
        if rest.startswith("@=") and name:
            return self._block(name, rest[2:].strip(BLANKS), line, source)
        if rest.startswith("=") and name:
            if not source.active:
                return None
            return Statement(self._computed(name), rest[1:].lstrip(BLANKS), line, source)
        keyword = name.lower()
        if keyword in ("if", "elif", "else", "endif"):
            self._branch(keyword, rest, source)
            return None
        if not source.active:
            return None
        if line[:8].lower() == "@include":
            keyword, rest = "include", line[8:]
        options, colon, argument = rest.partition(":")
        if keyword == "use" and is_name(options.strip()) and colon:
            self._use(options.strip(), argument, source)
        elif keyword == "use":
            raise KunturError("`use` needs a category and a colon", remedy="Write, say, `use ROLE : Submit`.")
        elif keyword == "include" and colon:
            self._include(options, self._expand(argument))
        elif keyword == "error" and colon and (not options or options.strip().isdigit()):
            raise KunturError(self._expand(argument) or "an `error` statement was reached")
        elif keyword == "warning" and colon and not options:
            self.warnings.append(KunturError(self._expand(argument), file=source.file, line=source.line))
        else:
            return Statement(None, "", line, source)
        return None

    def _computed(self, name: str) -> str:
        if "$" not in name:
            return name
        computed = self._expand(name)
        if not is_name(computed.removeprefix("+")):
            raise KunturError(
                f"{name} gives {computed!r}, which is not a name", remedy="Use letters, digits, _ and dots."
            )
        return computed

    def _block(self, name: str, tag: str, line: str, source: _Source) -> Statement | None:
        first = source.lines.first
        body = []
        while (text := source.lines.logical()) != f"@{tag}":
            if text is None:
                raise KunturError(
                    f"the block {name} @={tag} has no end",
                    line=source.use_line or first,
                    remedy=f"Close it with a line that holds only @{tag}.",
                )
            body.append(text)
        source.lines.first = first
        if not source.active:
            return None
        statement = Statement(self._computed(name), "\n".join(body), line, source)
        statement.block = True
        return statement

    def _branch(self, keyword: str, rest: str, source: _Source) -> None:
        if keyword == "if":
            enclosing = source.active
            taken = enclosing and self._holds(rest)
            source.branches.append(_Branch(source.line, taken, taken or not enclosing))
            return
        if not source.branches:
            raise KunturError(
                f"`{keyword}` has no `if` before it in this file", remedy="Remove it, or add one."
            )
        branch = source.branches[-1]
        if keyword == "endif":
            source.branches.pop()
            return
        if branch.has_else:
            raise KunturError(f"`{keyword}` comes after `else`", remedy="An `else` is the last branch.")
        word, condition = _split_name(rest)
        if keyword == "else" and word.lower() == "if":
            keyword, rest = "elif", condition
        branch.has_else = keyword == "else"
        branch.active = not branch.settled and (branch.has_else or self._holds(rest))
        branch.settled |= branch.active

    def _holds(self, condition: str) -> bool:
        from kuntur.config.conditions import holds

        if not condition:
            raise KunturError("the condition is missing", remedy="Write, say, `if defined NAME`.")
        return holds(self._expand(condition), self._lookup, self._condition)

    def _use(self, category: str, listed: str, source: _Source) -> None:
        from kuntur.config.templates import instantiate

        source.uses = instantiate(category, listed, self._templates)[::-1]

    def _include(self, options: str, target: str) -> None:
        if not self._allow_include:
            raise KunturError(
                "`include` is not allowed here", remedy="Write the included lines in its place."
            )
        optional, is_command, cache = _include_options(options)
        if optional and not target:
            return
        if not target:
            raise KunturError("`include` names nothing", remedy="Write `include : FILE`.")
        if is_command or target.endswith("|"):
            command = target.removesuffix("|").strip()
            text = self._output_of(command, cache and self._path(self._expand(cache)), optional)
            target = target if target.endswith("|") else f"{target} |"
        else:
            target = self._path(target)
            if optional and not os.path.exists(target):
                return
            try:
                text = read_text(target if target != "-" else "./-", limit=MAX_INCLUDED_BYTES)
            except KunturError as error:
                raise KunturError(f"cannot include {error}") from error
        self.files.append(target)
        self._enter(text, target)

    def _path(self, name: str) -> str:
        return os.path.join(self._cwd or "", name)

    def _output_of(self, command: str, cache: str | None, optional: bool) -> str:
        if not self._allow_commands:
            raise KunturError("a command cannot be included here", remedy="Include a file with its output.")
        from kuntur.config.commands import NoSuchCommand, cached_output, command_output

        self._commands += 1
        try:
            if cache:
                return cached_output(command, cache, self._environ, self._cwd)
            return command_output(command, self._environ, self._cwd)
        except NoSuchCommand:
            if optional:
                return ""
            raise


def _split_name(line: str) -> tuple[str, str]:
    """The name that a line begins with, references in it included, and what follows that."""
    rest = line.removeprefix("+").lstrip(NAME_CHARACTERS)
    if rest.startswith("$"):
        ends = {part.start: part.end for part in split(line) if not isinstance(part, str)}
        while end := ends.get(len(line) - len(rest)):
            rest = line[end:].lstrip(NAME_CHARACTERS)
    name = line[: len(line) - len(rest)]
    return ("", line) if name == "+" else (name, rest.lstrip(BLANKS))


def _include_options(options: str) -> tuple[bool, bool, str | None]:
    """From the words before the colon: `ifexist`, `command`, and the file after `into`."""
    words = options.split()
    cache = None
    if len(words) > 2 and words[-2].lower() == "into":
        words, cache = words[:-2], words[-1]
    given = {word.lower() for word in words}
    if given - {"ifexist", "ifexists", "command", "output"}:
        raise KunturError(
            f"`include {options.strip()}` is not a form of include",
            remedy="Write `include [ifexist] : FILE` or `include command [into FILE] : COMMAND`.",
        )
    return bool(given & {"ifexist", "ifexists"}), bool(given & {"command", "output"}), cache
