"""The lines that say more about a node. Each is read once, into a change that any node can be given."""

from __future__ import annotations

import re

from kuntur.dagman.graph import Script
from kuntur.jobs.words import split_arguments
from kuntur.submit.settings import key_of, shorten
from kuntur.submit.spelling import COMMENT_REMEDY, CURLY_REMEDY, has_curly_quotes, trailing_comment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.dagman.graph import Dag, Node, Variable
    from kuntur.dagman.line import Line

    Change = Callable[[Node], None]

KEYWORDS = frozenset(("VARS", "SCRIPT", "RETRY", "PRE_SKIP", "PRIORITY", "CATEGORY", "ABORT-DAG-ON", "DONE"))
_VARIABLE = re.compile(
    r"""\s*(\+?[A-Za-z0-9_.]+)\s*=\s*
    (?: "((?:[^"\\]|\\.)*+)" | '((?:[^'\\]|\\.)*+)' | (?!\#)([^\s="'\u2018-\u201f]++)(?!\S) )""",
    re.VERBOSE,
)
_ESCAPES = {2: re.compile(r'\\(["\\])'), 3: re.compile(r"\\(['\\])")}  # by the group that holds the value


def read_command(line: Line, dag: Dag, prefix: str) -> tuple[str, Change]:
    """The name that the line is about, and what it does to that node."""
    if line.keyword == "SCRIPT":
        return _script(line, dag)
    name = line.word("a node's name")
    if line.keyword == "VARS":
        variables = _variables(line)
        return name, lambda node: node.variables.update(variables)
    settings = _settings(line, prefix)
    line.end()

    def change(node: Node) -> None:
        for attribute, value in settings.items():
            setattr(node, attribute, value)

    return name, change


def category_name(name: str, prefix: str) -> str:
    """A category belongs to its splice, unless it opens with a plus."""
    return name if name.startswith("+") else prefix + name


def _settings(line: Line, prefix: str) -> dict[str, object]:
    match line.keyword:
        case "RETRY":
            retries = line.integer("the number of retries", 0)
            unless = line.integer("the exit status") if line.take("UNLESS-EXIT") else None
            return {"retries": retries, "unless_exit": unless}
        case "ABORT-DAG-ON":
            status = line.integer("the exit status")
            own = line.integer("the DAG's exit status", 0, 255) if line.take("RETURN") else None
            return {"abort_on": status, "abort_return": own}
        case "PRE_SKIP":
            return {"pre_skip": line.integer("the exit status", 1, 255)}
        case "PRIORITY":
            return {"priority": line.integer("the priority")}
        case "CATEGORY":
            return {"category": category_name(line.word("the category's name"), prefix)}
    return {"is_done": True}


def _script(line: Line, dag: Dag) -> tuple[str, Change]:
    script = Script(line.place)
    while option := line.take("DEFER", "DEBUG"):
        if option == "DEFER":
            script.defer_status = line.integer("the exit status")
            script.defer_seconds = line.integer("the number of seconds", 0)
        else:
            script.debug_file = line.word("a file for the script's output")
            script.debug_streams = line.choice("STDOUT", "STDERR", "ALL")
    when = line.choice("PRE", "POST", "HOLD")
    name, program = line.word("a node's name"), line.word("a program")
    arguments = line.rest()
    if comment := trailing_comment(" " + arguments):
        dag.warn(line.place, f"`{shorten(comment)}` is passed to the script as arguments", COMMENT_REMEDY)
    elif '"' in arguments or "'" in arguments or has_curly_quotes(arguments):
        dag.warn(line.place, "quotes are passed to the script as they are, and do not group its arguments")
    script.words = [program, *split_arguments(arguments.replace("\xa0", " "), v1=True)]
    return name, lambda node: node.scripts.update({when: script})


def _variables(line: Line) -> dict[str, Variable]:
    where = line.take("PREPEND", "APPEND")
    appended = None if where is None else where == "APPEND"
    text, position, variables = line.rest(), 0, {}
    while match := _VARIABLE.match(text, position):
        form = match.lastindex or 0
        name, value, position = match[1], match[form], match.end()
        if name.lower().startswith("queue"):
            raise line.error(
                f"a variable may not be named {name}", "Use a name that does not open with queue."
            )
        value = _ESCAPES[form].sub(r"\1", value) if "\\" in value and form in _ESCAPES else value
        variables[key_of(name)] = (name, value, appended, line.place)
    rest = text[position:].strip()
    if rest and not rest.startswith("#"):
        remedy = 'Write each as name="value", with \\" for a quote and \\\\ for a backslash.'
        raise line.error(
            f"VARS cannot be read from here on: {shorten(rest)}",
            CURLY_REMEDY if has_curly_quotes(rest) else remedy,
        )
    if not variables:
        raise line.error("VARS sets no variable")
    return variables
