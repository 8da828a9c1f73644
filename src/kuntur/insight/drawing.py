"""A DAG and its states as boxes and edges, few enough to draw however large the DAG is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from kuntur.classad import ClassAd
from kuntur.dagman.graph import Dag, Kind, Node
from kuntur.dagman.ledger import Ledger
from kuntur.dagman.replay import replay
from kuntur.dagman.states import NodeRun, State
from kuntur.errors import KunturError
from kuntur.insight.output import is_own
from kuntur.jobs.codes import Status

MOST_COLUMNS = 60
MOST_IN_A_COLUMN = 12
MOST_EDGES = 3000
_STATES = {
    State.NOT_READY: ("waiting", ""),
    State.READY: ("idle", "it is ready to be submitted"),
    State.PRERUN: ("running", "its PRE script"),
    State.POSTRUN: ("running", "its POST script"),
    State.DONE: ("succeeded", ""),
    State.ERROR: ("failed", ""),
    State.FUTILE: ("futile", ""),
}


def draw(manager: ClassAd) -> dict[str, Any]:
    """`manager` is the whole ad of DAGMan's job."""
    if not is_own(manager):
        raise KunturError(f"only {manager.get_str('Owner', 'its owner')} is shown this DAG's files")
    return draw_ledger(replay(manager))


def draw_ledger(ledger: Ledger) -> dict[str, Any]:
    runs, layers = ledger.runs, _layers(ledger.dag)
    drawn = _drawing(runs, layers, MOST_IN_A_COLUMN)
    return drawn if len(drawn["edges"]) < MOST_EDGES else _drawing(runs, layers, 0)


def _layers(dag: Dag) -> dict[Node, int]:
    """The length of the longest way to each node, squeezed to fit if the DAG is very deep."""
    waiting = {node: len(node.parents) for node in (*dag.nodes.values(), *dag.joins)}
    depth = dict.fromkeys(waiting, 0)
    free = [node for node, parents in waiting.items() if not parents]
    for node in free:
        for child in node.children:
            depth[child] = max(depth[child], depth[node] + (node.kind is not Kind.JOIN))
            waiting[child] -= 1
            if not waiting[child]:
                free.append(child)
    if dag.final:
        depth[dag.final] = max(depth.values()) + 1
    columns = max(MOST_COLUMNS, max(depth.values()) + 1)
    return {node: depth[node] * MOST_COLUMNS // columns for node in dag.nodes.values()}


def _drawing(runs: dict[Node, NodeRun], layers: dict[Node, int], most_in_a_column: int) -> dict[str, Any]:
    heights = Counter(layers.values())
    boxes: list[dict[str, Any]] = []
    shared: dict[tuple[int, str], int] = {}
    box_of: dict[Node, int] = {}
    for node, layer in layers.items():
        state, detail = _state(run := runs[node])
        is_merged = heights[layer] > most_in_a_column
        box = box_of[node] = shared.setdefault((layer, state), len(boxes)) if is_merged else len(boxes)
        if box == len(boxes):
            cluster, proc = run.attempt.last_job
            job = run.culprit or (f"{cluster}.{proc}" if cluster > 0 else None)
            boxes.append(
                {"name": node.name, "state": state, "detail": detail, "job": job, "layer": layer, "nodes": 0}
            )
        boxes[box]["nodes"] += 1

    @cache
    def beyond(join: Node) -> frozenset[int]:
        return frozenset(targets(join))

    def targets(node: Node) -> Iterator[int]:
        for child in node.children:
            yield from beyond(child) if child.kind is Kind.JOIN else (box_of[child],)

    edges = {(box, target) for node, box in box_of.items() for target in targets(node)}
    lengths = {edge: boxes[edge[1]]["layer"] - boxes[edge[0]]["layer"] for edge in sorted(edges)}
    shortest = sorted(filter(lengths.get, lengths), key=lengths.__getitem__)[:MOST_EDGES]
    return {"nodes": boxes, "edges": shortest, "merged": len(boxes) < len(layers)}


def _state(run: NodeRun) -> tuple[str, str]:
    if run.state in _STATES:
        state, detail = _STATES[run.state]
        return state, run.detail or detail
    statuses = set(run.attempt.jobs.values())
    state = "held" if Status.HELD in statuses else "running" if Status.RUNNING in statuses else "idle"
    return state, f"retry {run.retry} of {run.node.retries}" if run.retry else ""
