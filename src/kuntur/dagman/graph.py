"""A DAG as its files describe it. How far it has got is the ledger's business."""

from __future__ import annotations

from enum import Enum

from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Above this many pairs, a PARENT line goes through one join and costs the sum of its sides, not the product.
MOST_DIRECT_EDGES = 16
MAX_WARNINGS = 50
MOST_NAMES_IN_CYCLE = 30

Place = tuple[str, int]  # a file and a line
Variable = tuple[str, str, bool | None, Place]  # its name, its value, and whether it is appended


class Kind(Enum):
    JOB = "JOB"
    SUBDAG = "SUBDAG"
    FINAL = "FINAL"
    SERVICE = "SERVICE"
    JOIN = "join"


class Script:
    __slots__ = ("debug_file", "debug_streams", "defer_seconds", "defer_status", "place", "words")

    def __init__(self, place: Place) -> None:
        self.place = place
        self.words: list[str] = []
        self.defer_status: int | None = None
        self.defer_seconds = 0
        self.debug_file = ""
        self.debug_streams = ""  # STDOUT, STDERR or ALL


class Inline:
    """A submit description inside a DAG file. It begins on the line after `place`."""

    __slots__ = ("place", "text")

    def __init__(self, text: str, place: Place) -> None:
        self.text = text
        self.place = place


class Node:
    # Most nodes keep most of these, so they are stored only where they differ.
    inline: Inline | None = None
    is_noop = False
    is_done = False
    retries = 0
    unless_exit: int | None = None
    pre_skip: int | None = None
    abort_on: int | None = None
    abort_return: int | None = None
    priority = 0
    category = ""

    def __init__(self, name: str, kind: Kind, place: Place, source: str = "", folder: str = "") -> None:
        self.name = name
        self.kind = kind
        self.place = place
        self.source = source  # a submit file, a DAG file or the name of a description
        self.folder = folder
        self.parents: list[Node] = []
        self.children: list[Node] = []
        self.edge_places: list[Place] = []  # one for each child
        self.scripts: dict[str, Script] = {}  # by PRE, POST or HOLD
        self.variables: dict[str, Variable] = {}  # by key

    def parent_names(self) -> Iterator[str]:
        for parent in self.parents:
            yield from parent.parent_names() if parent.kind is Kind.JOIN else (parent.name,)


class Dag:
    def __init__(self, files: list[str], uses_dag_dir: bool = False) -> None:
        self.files = files
        self.uses_dag_dir = uses_dag_dir
        self.nodes: dict[str, Node] = {}
        self.joins: list[Node] = []
        self.final: Node | None = None
        self.throttles: dict[str, int] = {}  # by category
        self.config_file = ""
        self.get_variables: list[str] = []
        self.set_variables: dict[str, str] = {}
        self.job_attributes: dict[str, str] = {}
        self.status_file = ""
        self.status_seconds = 60
        self.always_update_status = False
        self.dot_file = ""
        self.dot_header = ""
        self.updates_dot = False
        self.overwrites_dot = True
        self.warnings: list[KunturError] = []

    def warn(self, place: Place, cause: str, remedy: str | None = None) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(KunturError(cause, file=place[0], line=place[1], remedy=remedy))

    def connect(self, parents: list[Node], children: list[Node], place: Place) -> None:
        if len(parents) > 1 and len(children) > 1 and len(parents) * len(children) > MOST_DIRECT_EDGES:
            self.joins.append(join := Node("", Kind.JOIN, place))
            self.connect(parents, [join], place)
            parents = [join]
        for parent in parents:
            parent.children += children
            parent.edge_places += [place] * len(children)
        for child in children:
            child.parents += parents

    def refuse_cycles(self) -> None:
        waiting = {node: len(node.parents) for node in (*self.nodes.values(), *self.joins)}
        free = [node for node, count in waiting.items() if not count]
        while free:
            del waiting[node := free.pop()]
            for child in node.children:
                waiting[child] -= 1
                if not waiting[child]:
                    free.append(child)
        if waiting:
            raise _cycle_error(_a_cycle(waiting))


def _a_cycle(stuck: dict[Node, int]) -> list[Node]:
    """Every stuck node has a stuck parent, so walking upwards must come round."""
    path: dict[Node, None] = {}
    node = next(iter(stuck))
    while node not in path:
        path[node] = None
        node = next(parent for parent in node.parents if parent in stuck)
    walked = list(path)
    return [node, *reversed(walked[walked.index(node) + 1 :])]


def _cycle_error(cycle: list[Node]) -> KunturError:
    edges = zip(cycle, [*cycle[1:], cycle[0]], strict=True)
    file, line = max(parent.edge_places[parent.children.index(child)] for parent, child in edges)
    names = [node.name for node in cycle if node.kind is not Kind.JOIN]
    if len(names) > MOST_NAMES_IN_CYCLE:
        names[MOST_NAMES_IN_CYCLE - 2 : -1] = [f"({len(names) - MOST_NAMES_IN_CYCLE + 1:,} more)"]
    return KunturError(
        f"the nodes form a cycle: {' -> '.join([*names, names[0]])}",
        file=file,
        line=line,
        remedy="Each would wait for itself. Remove one of these dependencies.",
    )
