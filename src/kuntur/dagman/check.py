"""What can be seen to be amiss in a DAG's files before it runs."""

from __future__ import annotations

import os
from itertools import count, islice

from kuntur.dagman.descriptions import describe, placed
from kuntur.dagman.graph import Kind
from kuntur.dagman.macros import first_macros, fixed_macros
from kuntur.errors import KunturError
from kuntur.submit.clusters import build_clusters
from kuntur.submit.outputs import OutputFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from kuntur.config import Config
    from kuntur.dagman.graph import Dag, Node
    from kuntur.submit.description import Description
    from kuntur.submit.settings import Finding

MOST_NODES_CHECKED = 10_000
# For shared output files, of which DAGMan also warns as it goes.
MOST_JOBS_CHECKED = 100_000
NODES_AT_SUBMISSION, JOBS_AT_SUBMISSION = 100, 5000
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


def warn_of_shared_outputs(dag: Dag, config: Config) -> None:
    """Among the first nodes, so that a submission stays quick."""
    descriptions = _Descriptions(config, JOBS_AT_SUBMISSION)
    for node in filter(_has_description, islice(dag.nodes.values(), NODES_AT_SUBMISSION)):
        dag.warnings += descriptions.shared_outputs(node)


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
    descriptions = _Descriptions(config, MOST_JOBS_CHECKED)
    seen: set[object] = set()
    for position, node in enumerate(dag.nodes.values()):
        likeness = (node.folder, node.inline or node.source, bool(node.parents), frozenset(node.variables))
        is_new = likeness not in seen and len(seen) < MOST_NODES_CHECKED
        found: Iterable[KunturError] = ()
        if is_new and node.kind is Kind.SUBDAG and _has_source(node):
            seen.add(likeness)
            found = _check_subdag(node, config, (*within, real))
        elif is_new and _has_description(node):
            seen.add(likeness)
            found = descriptions.check(node)
        elif position < MOST_NODES_CHECKED and _has_description(node):
            found = descriptions.shared_outputs(node)
        for finding in found:
            findings.setdefault((finding.file, finding.line, finding.cause), finding)
    return list(findings.values())[:MOST_FINDINGS]


class _Descriptions:
    """Builds nodes' jobs as their first run would, but runs no command and queues nothing."""

    def __init__(self, config: Config, most_jobs: int) -> None:
        self._config, self._jobs_left = config, most_jobs
        self._outputs, self._new_cluster = OutputFiles(), count(2).__next__

    def check(self, node: Node) -> Iterator[KunturError]:
        # Earlier nodes and scripts may make a node's program and inputs, and the list of its jobs.
        may_lack_files = bool(node.parents or "PRE" in node.scripts or node.kind is Kind.FINAL)
        description = None
        try:
            description = self._describe(node)
            description.context.options.check_files = not may_lack_files
            description.build(self._new_cluster)
        except KunturError as error:
            if not (may_lack_files and isinstance(error.__cause__, FileNotFoundError)):
                yield placed(error, node)
        if description:
            yield from (placed(warning, node) for warning in description.warnings)

    def shared_outputs(self, node: Node) -> list[Finding]:
        if self._jobs_left <= 0:
            return []
        try:
            description = self._describe(node)
            self._jobs_left -= description.count
            if self._jobs_left >= 0:
                description.context.disk = None
                build_clusters(description.batches, description.context, self._config, self._new_cluster)
        except KunturError:
            return []  # it may be sound by the time that its turn comes
        return [placed(warning, node) for warning in description.warnings if warning.kind == "shared"]

    def _describe(self, node: Node) -> Description:
        macros = fixed_macros(node, 1, os.path.abspath("nodes.log"), node.priority) | first_macros(node)
        return describe(node, macros, self._config, self._outputs, only_check=True)


def _has_source(node: Node) -> bool:
    if node.is_noop or node.is_done:
        return False
    return bool(node.inline) or os.path.isfile(os.path.join(node.folder, node.source))


def _has_description(node: Node) -> bool:
    return node.kind is not Kind.SUBDAG and _has_source(node)


def _check_subdag(node: Node, config: Config, within: tuple[str, ...]) -> list[KunturError]:
    from contextlib import chdir

    with chdir(node.folder or "."):
        findings = check_dag(node.source, config, within)
    for finding in findings:
        finding.file = os.path.join(node.folder, finding.file or "")
    return findings
