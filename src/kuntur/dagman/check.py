"""What can be seen to be amiss in a DAG's files before it runs."""

from __future__ import annotations

import os

from kuntur.dagman.graph import Kind
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kuntur.config import Config
    from kuntur.dagman.graph import Dag, Node

MOST_NODES_CHECKED = 10_000
MOST_FINDINGS = 200
_MAY_BE_WRITTEN = "That is fine if an earlier node or script writes it."


def warn_of_missing_files(dag: Dag) -> None:
    seen: set[tuple[str, str]] = set()
    for node in dag.nodes.values():
        if node.is_done or (not node.scripts and (node.folder, node.source) in seen):
            continue
        wanted = [(script.words[0], script.place, f"{when} script") for when, script in node.scripts.items()]
        if not node.is_noop and not node.inline:
            wanted.append(
                (node.source, node.place, "DAG file" if node.kind is Kind.SUBDAG else "submit file")
            )
        for name, place, what in wanted:
            if (node.folder, name) in seen:
                continue
            seen.add((node.folder, name))
            if not os.path.exists(path := os.path.join(node.folder, name)):
                dag.warn(place, f"{path}, the {what} of node {node.name}, does not exist", _MAY_BE_WRITTEN)
            elif what.endswith("script") and not os.access(path, os.X_OK):
                dag.warn(place, f"{path}, the {what} of node {node.name}, is not executable", "Use chmod +x.")


def check_dag(file: str, config: Config, within: tuple[str, ...] = ()) -> list[KunturError]:
    """All that submission says, and what is amiss in nodes' descriptions and sub-DAGs. Nothing is run."""
    from kuntur.dagman.options import Options
    from kuntur.dagman.reader import MAX_DEPTH, read_dag
    from kuntur.dagman.settings import configure, read_policy

    if (real := os.path.realpath(file)) in within or len(within) > MAX_DEPTH:
        return []  # a DAG may run itself, until a script says stop
    try:
        dag = read_dag([file])
        config = configure(config, dag, Options([file]))
        read_policy(config, Options([file]))
    except KunturError as error:
        return [error]
    warn_of_missing_files(dag)
    findings = {(finding.file, finding.line, finding.cause): finding for finding in dag.warnings}
    seen: set[object] = set()
    for node in dag.nodes.values():
        likeness = (node.folder, node.inline or node.source, bool(node.parents), frozenset(node.variables))
        if node.is_noop or node.is_done or likeness in seen or len(seen) >= MOST_NODES_CHECKED:
            continue
        seen.add(likeness)
        if node.inline or os.path.exists(os.path.join(node.folder, node.source)):
            for finding in _check_node(node, config, (*within, real)):
                findings.setdefault((finding.file, finding.line, finding.cause), finding)
    return list(findings.values())[:MOST_FINDINGS]


def _check_node(node: Node, config: Config, within: tuple[str, ...]) -> Iterator[KunturError]:
    from contextlib import chdir
    from itertools import count

    from kuntur.dagman.descriptions import describe, placed
    from kuntur.dagman.macros import first_macros

    if node.kind is Kind.SUBDAG:
        with chdir(node.folder or "."):
            findings = check_dag(node.source, config, within)
        for finding in findings:
            finding.file = os.path.join(node.folder, finding.file or "")
        yield from findings
        return
    # Earlier nodes and scripts may make a node's program and inputs, and the list of its jobs.
    may_lack_files = bool(node.parents or "PRE" in node.scripts or node.kind is Kind.FINAL)
    description = None
    try:
        description = describe(node, first_macros(node), config, only_check=True)
        description.context.options.check_files = not may_lack_files
        description.build(count(1).__next__)
    except KunturError as error:
        if not (may_lack_files and isinstance(error.__cause__, FileNotFoundError)):
            yield placed(error, node)
    if description:
        yield from (placed(warning, node) for warning in description.warnings)
