"""Reading DAG files: nodes, dependencies, splices and includes. Lines may come in any order."""

from __future__ import annotations

import gc
import os
from collections import deque

from kuntur.config.lines import Lines
from kuntur.dagman import node_commands
from kuntur.dagman.dag_commands import apply_command
from kuntur.dagman.graph import Dag, Inline, Kind, Node
from kuntur.dagman.line import FORMS, Line, suggestion
from kuntur.errors import KunturError
from kuntur.submit.settings import shorten
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


MAX_NODES = 2_000_000
MAX_NAME_BYTES = 800
MAX_DEPTH = 50
MAX_FILES_READ = 200_000
MAX_CHARACTERS_READ = 1 << 30
ALL_NODES = "ALL_NODES"
_KINDS = {"NODE": Kind.JOB} | {kind.value: kind for kind in Kind}
_IN_THE_GRAPH = (Kind.JOB, Kind.SUBDAG)
_NOT_FOR_FINAL = ("RETRY", "ABORT-DAG-ON", "CATEGORY", "DONE")


def read_dag(files: list[str], *, use_dag_dir: bool = False, read: Callable[[str], str] = read_text) -> Dag:
    """Raises KunturError unless it can run. Of several files, each has its number before its nodes' names."""
    dag = Dag(files, use_dag_dir)
    sources, collects = _Sources(read), gc.isenabled()
    gc.disable()  # nothing here is garbage, and looking for it would double the time
    try:
        for number, file in enumerate(files):
            prefix = f"{number}." if len(files) > 1 else ""
            _Scope(dag, sources, prefix, os.path.dirname(file) if use_dag_dir else "").read(file, None)
        if not dag.nodes:
            raise KunturError("this DAG has no node", file=files[0], remedy=f"Add a line: {FORMS['JOB']}")
        dag.refuse_cycles()
    finally:
        if collects:
            gc.enable()
    return dag


class _Sources:
    """The files being read, which must neither contain themselves nor multiply without end."""

    def __init__(self, read: Callable[[str], str]) -> None:
        self._read = read
        self.open: list[str] = []
        self._files = self._characters = 0

    def enter(self, path: str, origin: Line | None) -> Lines:
        real = os.path.realpath(path)
        if origin and real in self.open:
            raise origin.error(f"{path} contains itself, through this line", "Remove the line.")
        if origin and len(self.open) > MAX_DEPTH:
            raise origin.error(f"files are nested more than {MAX_DEPTH} deep", "Nest fewer.")
        try:
            text = self._read(path)
        except KunturError as error:
            if origin is None or error.line:
                raise
            raise origin.error(f"{path}: {error.cause}", error.remedy) from None
        self._files += 1
        self._characters += len(text)
        if origin and (self._files > MAX_FILES_READ or self._characters > MAX_CHARACTERS_READ):
            cause = f"splices and includes come to more than {MAX_FILES_READ:,} files or 1 GiB"
            raise origin.error(cause, "Use SUBDAG EXTERNAL for some of them.")
        self.open.append(real)
        return Lines(text)


class _Scope:
    """The names of one DAG file or splice, with the files that it includes."""

    def __init__(self, dag: Dag, sources: _Sources, prefix: str, folder: str) -> None:
        self._dag, self._sources, self._prefix, self._folder = dag, sources, prefix, folder
        self._nodes: dict[str, Node] = {}
        self._tieable: dict[str, Node] = {}  # those that may have parents and children
        self._splices: dict[str, _Scope] = {}
        self._descriptions: dict[str, Inline] = {}
        self._later: deque[Line] = deque()
        self._first: list[Node] = []  # of a splice, the nodes that its parents and children are tied to
        self._last: list[Node] = []

    def read(self, path: str, origin: Line | None) -> None:
        self._read_file(path, origin)
        for node in self._nodes.values() if self._descriptions else ():
            if node.kind is not Kind.SUBDAG and node.source in self._descriptions:
                node.inline = self._descriptions[node.source]
        while self._later:
            if (line := self._later.popleft()).keyword == "PARENT":
                self._connect(line)
            else:
                self._change_nodes(line)

    def _read_file(self, path: str, origin: Line | None) -> None:
        lines = self._sources.enter(path, origin)
        while (text := self._next_text(lines, path)) is not None:
            line = Line(text, (path, lines.first))
            if line.keyword in _KINDS:
                self._add_node(line, lines)
            elif line.keyword == "PARENT" or line.keyword in node_commands.KEYWORDS:
                self._later.append(line)
            else:
                self._apply(line, lines)
        self._sources.open.pop()

    def _next_text(self, lines: Lines, path: str) -> str | None:
        """Programs write a million lines of one parent and one child, so those are dealt with on the way."""
        tieable = self._tieable
        while (text := lines.logical()) is not None:
            words = text.split(None, 4)
            if len(words) == 4 and words[0].upper() == "PARENT" and words[2].upper() == "CHILD":
                parent, child = tieable.get(words[1]), tieable.get(words[3])
                if parent and child:
                    parent.children.append(child)
                    parent.edge_places.append((path, lines.first))
                    child.parents.append(parent)
                    continue
            if words:
                return text
        return None

    def _apply(self, line: Line, lines: Lines) -> None:
        if line.keyword == "SPLICE":
            self._add_splice(line)
        elif line.keyword == "INCLUDE":
            path = os.path.join(self._folder, line.word("a file"))
            line.end()
            self._read_file(path, line)
        elif line.keyword == "SUBMIT-DESCRIPTION":
            name = line.word("a name")
            if name in self._descriptions:
                raise line.error(f"there is already a description named {shorten(name)}", "Rename one.")
            if not (inline := _inline(line.word("an opening {"), line, lines)):
                raise line.error("SUBMIT-DESCRIPTION lacks an opening {")
            line.end()
            self._descriptions[name] = inline
        elif not apply_command(line, self._dag, self._prefix, self._folder):
            raise line.error(f"{shorten(line.text.split()[0])} is not a DAG command", _remedy(line))

    def _new_name(self, line: Line) -> str:
        name = line.word("a name")
        if name.upper() in ("PARENT", "CHILD", ALL_NODES):
            raise line.error(f"{name} is a keyword, so it cannot be a name", "Choose another.")
        if "+" in name or " " in name or not name.isprintable():
            cause = f"the name {shorten(name)!r} has a plus, a space or a character that is not UTF-8 text"
            raise line.error(cause, "Choose another name. A plus parts a splice's name from its nodes'.")
        if len((self._prefix + name).encode()) > MAX_NAME_BYTES:
            raise line.error(f"this name is over the limit of {MAX_NAME_BYTES} bytes", "Shorten it.")
        if name in self._nodes or name in self._splices:
            earlier = ", at {}:{}".format(*self._nodes[name].place) if name in self._nodes else ""
            raise line.error(f"the name {name} is already taken{earlier}", "Rename one of the two.")
        return name

    def _add_node(self, line: Line, lines: Lines) -> None:
        kind, dag = _KINDS[line.keyword], self._dag
        if kind is Kind.SUBDAG:
            line.choice("EXTERNAL")
        name = self._new_name(line)
        source = line.word("a DAG file" if kind is Kind.SUBDAG else "a submit file")
        node = Node(self._prefix + name, kind, line.place, source, self._folder)
        if source[0] in "{@" and kind is not Kind.SUBDAG:
            node.inline = _inline(source, line, lines)
        options = ("DIR", "NOOP", "DONE") if kind in _IN_THE_GRAPH else ("DIR", "NOOP")
        while option := line.take(*options):
            if option == "DIR":
                node.folder = os.path.join(self._folder, line.word("a folder after DIR"))
            elif option == "NOOP":
                node.is_noop = True
            else:
                node.is_done = True
        line.end()
        if kind is Kind.FINAL:
            if dag.final or self._prefix.endswith("+"):
                raise line.error(
                    "a DAG has at most one FINAL node, and a splice has none", "Remove this one."
                )
            dag.final = node
        if len(dag.nodes) >= MAX_NODES:
            raise line.error(f"the DAG is over the limit of {MAX_NODES:,} nodes", "Use SUBDAG EXTERNAL.")
        self._nodes[name] = dag.nodes[node.name] = node
        if kind in _IN_THE_GRAPH:
            self._tieable[name] = node

    def _add_splice(self, line: Line) -> None:
        name, file, folder = self._new_name(line), line.word("a DAG file"), self._folder
        if line.take("DIR"):
            folder = os.path.join(folder, line.word("a folder after DIR"))
        line.end()
        splice = self._splices[name] = _Scope(self._dag, self._sources, f"{self._prefix}{name}+", folder)
        splice.read(os.path.join(folder, file), line)
        members = [node for node in splice._members() if node.kind in _IN_THE_GRAPH]
        if not members:
            raise line.error(f"the splice {file} has no node", "Remove this line, or give it one.")
        splice._first = [node for node in members if not node.parents]
        splice._last = [node for node in members if not node.children]

    def _members(self) -> list[Node]:
        return [*self._nodes.values(), *(node for each in self._splices.values() for node in each._members())]

    def _node(self, name: str, line: Line) -> Node:
        if node := self._nodes.get(name) or self._dag.nodes.get(self._prefix + name):
            return node
        if name in self._splices:
            cause = f"{name} is a splice, and {line.keyword} needs a node"
            raise line.error(cause, "Put the line in the splice's file, or use SUBDAG EXTERNAL.")
        if "," in name or ";" in name:
            remedy = "Part names with spaces alone."
        else:
            remedy = suggestion(name, [*self._nodes, *self._splices]) or "Define it with a JOB line."
        raise line.error(f"there is no node named {shorten(name)}", remedy)

    def _connect(self, line: Line) -> None:
        words = line.words()
        middle = next((at for at, word in enumerate(words) if word.upper() == "CHILD"), 0)
        if not 0 < middle < len(words) - 1:
            raise line.error("PARENT needs a name, then CHILD, then a name")
        parents: list[Node] = []
        children: list[Node] = []
        for side, names in ((parents, words[:middle]), (children, words[middle + 1 :])):
            for name in dict.fromkeys(names):
                if splice := self._splices.get(name):
                    side += splice._last if side is parents else splice._first
                elif (node := self._node(name, line)).kind in _IN_THE_GRAPH:
                    side.append(node)
                else:
                    cause = f"{name} is a {node.kind.value} node, which has no parents or children"
                    raise line.error(cause, "Take it out of this line.")
        self._dag.connect(parents, children, line.place)

    def _change_nodes(self, line: Line) -> None:
        name, change = node_commands.read_command(line, self._dag, self._prefix)
        if name.upper() == ALL_NODES:
            for node in self._nodes.values():
                if node.kind in _IN_THE_GRAPH:
                    change(node)
        elif (node := self._node(name, line)).kind is Kind.FINAL and line.keyword in _NOT_FOR_FINAL:
            raise line.error(f"{line.keyword} cannot be given for the FINAL node", "Remove this line.")
        else:
            change(node)


def _inline(opening: str, line: Line, lines: Lines) -> Inline | None:
    """The description that follows a { or an @=tag. What follows its end belongs to `line`."""
    if opening != "{" and not opening.startswith("@="):
        return None
    closing = "}" if opening == "{" else "@" + opening[2:]
    place = line.place[0], lines.number
    body: list[str] = []
    while (text := lines.raw()) is not None:
        if text.split(None, 1)[:1] == [closing]:
            line.continue_with(text.strip().removeprefix(closing))
            return Inline("\n".join(body), place)
        body.append(text)
    raise line.error("this description never ends", f"End it with a line that holds only {closing}")


def _remedy(line: Line) -> str:
    if (line.peek() or "").startswith("=") or "=" in line.keyword:
        return "This looks like a submit command. It belongs in a node's submit file, or between { and }."
    return suggestion(line.keyword, list(FORMS)) or f"A line opens with one of: {', '.join(FORMS)}."
