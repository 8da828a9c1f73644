"""The lines that are about the DAG as a whole."""

from __future__ import annotations

import os
import re

from kuntur.dagman.node_commands import category_name
from kuntur.errors import KunturError
from kuntur.jobs.words import split_environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.graph import Dag
    from kuntur.dagman.line import Line

_REFUSED = {
    "PROVISIONER": "Use a SERVICE node, or a parent of the nodes that need the resources.",
    "CONNECT": "Join the splices with PARENT and CHILD.",
    "PIN_IN": "Join the splices with PARENT and CHILD.",
    "PIN_OUT": "Join the splices with PARENT and CHILD.",
}
_NOT_ACTED_ON = {
    "JOBSTATE_LOG": "The nodes' events are in the .nodes.log file.",
    "SAVE_POINT_FILE": "To start part of the way through, mark the earlier nodes DONE.",
}
_ATTRIBUTE = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)\s*=\s*(\S.*)")


def apply_command(line: Line, dag: Dag, prefix: str, folder: str) -> bool:
    """Whether the line is one of these."""
    match line.keyword:
        case "MAXJOBS":
            category = category_name(line.word("the category's name"), prefix)
            dag.throttles[category] = line.integer("the number of nodes", 1)
        case "CONFIG":
            path = os.path.join(folder, line.word("a file"))
            if dag.config_file and os.path.abspath(path) != os.path.abspath(dag.config_file):
                raise line.error(f"the DAG already has CONFIG {dag.config_file}", "Join the two files.")
            dag.config_file = path
        case "ENV":
            _environment(line, dag)
        case "SET_JOB_ATTR":
            _job_attribute(line, dag)
        case "NODE_STATUS_FILE":
            _status_file(line, dag)
        case "DOT":
            _dot(line, dag)
        case "REJECT":
            raise line.error("this file is marked REJECT, so it may not run", "Submit the DAG it came from.")
        case keyword if keyword in _REFUSED:
            raise line.error(f"Kuntur does not support {keyword}", _REFUSED[keyword])
        case keyword if keyword in _NOT_ACTED_ON:
            dag.warn(line.place, f"Kuntur does not act on {keyword}", _NOT_ACTED_ON[keyword])
            line.rest()
        case _:
            return False
    line.end()
    return True


def delimited_variables(text: str) -> dict[str, str]:
    """Of `a=1;b=2`, or of `|a=1|b=2`, whose first character is its delimiter."""
    has_own = bool(text) and not text[0].isalnum() and text[0] != "_"
    return split_environment(text, v1=True, delimiter=text[0] if has_own else ";")


def _environment(line: Line, dag: Dag) -> None:
    if line.choice("GET", "SET") == "GET":
        dag.get_variables += " ".join([line.word("a name"), *line.words()]).replace(",", " ").split()
    elif not (text := line.rest()):
        raise line.error("ENV SET sets no variable")
    else:
        try:
            dag.set_variables |= delimited_variables(text)
        except KunturError as error:
            raise line.error(error.cause) from None


def _job_attribute(line: Line, dag: Dag) -> None:
    from kuntur.classad import ParseError, parse

    if not (match := _ATTRIBUTE.fullmatch(line.rest())):
        raise line.error("SET_JOB_ATTR needs a name and a value")
    try:
        if "$" not in match[2]:
            parse(match[2], old=True)
    except ParseError as error:
        cause = f"the value of {match[1]} is not a ClassAd expression: {error.cause}"
        raise line.error(cause, "A string needs straight double quotes.") from None
    dag.job_attributes[match[1]] = match[2]


def _status_file(line: Line, dag: Dag) -> None:
    path = line.word("a file")
    if dag.status_file:
        dag.warn(line.place, f"this line has no effect: the DAG's status already goes to {dag.status_file}")
        line.rest()
        return
    dag.status_file = path
    while line.peek():
        if line.take("ALWAYS-UPDATE"):
            dag.always_update_status = True
        else:
            dag.status_seconds = line.integer("the number of seconds", 0)


def _dot(line: Line, dag: Dag) -> None:
    dag.dot_file = line.word("a file")
    while option := line.take("UPDATE", "DONT-UPDATE", "OVERWRITE", "DONT-OVERWRITE", "INCLUDE"):
        if option == "INCLUDE":
            dag.dot_header = line.word("a file to include")
        elif option.endswith("UPDATE"):
            dag.updates_dot = option == "UPDATE"
        else:
            dag.overwrites_dot = option == "OVERWRITE"
