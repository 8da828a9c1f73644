"""A SUBDAG node, whose job is another DAGMan."""

from __future__ import annotations

import os
from contextlib import chdir
from copy import copy

from kuntur.dagman import manager_job
from kuntur.dagman.files import Files, replace_file
from kuntur.dagman.graph import Kind
from kuntur.dagman.reader import MAX_DEPTH, read_dag
from kuntur.dagman.settings import configure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config
    from kuntur.dagman.effects import Submit
    from kuntur.dagman.graph import Dag, Node
    from kuntur.dagman.options import Options


def describe_subdag(order: Submit, outer: Options, config: Config, priority: int) -> Node:
    """The node, with a .condor.sub as its source. Nothing else is touched: it may be running already."""
    node, options = copy(order.node), outer.for_subdag(order.node.source)
    node.source = Files(options).submit
    if config.get_bool("DAGMAN_GENERATE_SUBDAG_SUBMITS"):
        options.priority = priority or None
        if outer.force and not order.retry:
            options.force, options.auto_rescue = True, False
        with chdir(node.folder or "."):
            _write_submit_file(options, config)
    return node


def write_all_submit_files(dag: Dag, outer: Options, config: Config, within: tuple[str, ...] = ()) -> None:
    for node in dag.nodes.values():
        if node.kind is Kind.SUBDAG and not node.is_noop:
            options = outer.for_subdag(node.source)
            with chdir(node.folder or "."):
                if (real := os.path.realpath(node.source)) not in within and len(within) < MAX_DEPTH:
                    write_all_submit_files(
                        _write_submit_file(options, config), options, config, (*within, real)
                    )


def _write_submit_file(options: Options, config: Config) -> Dag:
    dag = read_dag(options.files, use_dag_dir=options.use_dag_dir)
    replace_file(
        Files(options).submit, [manager_job.description(dag, options, configure(config, dag, options))]
    )
    return dag
