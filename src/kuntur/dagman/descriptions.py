"""A node's submit description, with its VARS and the macros that DAGMan provides."""

from __future__ import annotations

import os

from kuntur.errors import KunturError
from kuntur.submit.context import Options
from kuntur.submit.description import Description
from kuntur.submit.queues import queue_arguments
from kuntur.submit.settings import Setting
from kuntur.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import TypeVar

    from kuntur.config import Config
    from kuntur.dagman.graph import Node
    from kuntur.submit.outputs import OutputFiles

    Remark = TypeVar("Remark", bound=KunturError)

# As in HTCondor, a description's own line for one of these gives way.
_SET_AGAIN_AT_QUEUE = ("DAG_NODE_NAME", "submit_event_notes", "dagman_log", "DAGManJobId", "My.DAGManJobId")


def describe(
    node: Node, macros: Mapping[str, str], config: Config, outputs: OutputFiles, *, only_check: bool = False
) -> Description:
    """Pass what it raises, and what the description says later, through `placed`."""
    if node.inline is None:
        text = read_text("./-" if _path(node) == "-" else _path(node))
    elif any(queue_arguments(line.strip()) is not None for line in node.inline.text.split("\n")):
        text = node.inline.text
    else:
        text = f"{node.inline.text}\n\nqueue"
    text = _without_second_queue(text)
    own_texts = (text, *(value for _, value, _, _ in node.variables.values()))
    if not macros.get("DAG_PARENT_NAMES") and any("dag_parent_names" in each.lower() for each in own_texts):
        macros = {**macros, "DAG_PARENT_NAMES": ",".join(dict.fromkeys(node.parent_names()))}
    options = Options(dry_run=only_check, run_commands=not only_check, node=node.name, outputs=outputs)
    before = [Setting(name, value.replace("$", "$(DOLLAR)")) for name, value in macros.items()]
    after = [setting for setting in before if setting.name in _SET_AGAIN_AT_QUEUE]
    by_default = config.get_bool("DAGMAN_DEFAULT_APPEND_VARS")
    for name, value, appended, place in node.variables.values():
        is_appended = by_default if appended is None else appended
        (after if is_appended else before).append(Setting(name, value, *place))
    options.before, options.after = before, after
    return Description.from_text(text, config, name=_name(node), cwd=node.folder or None, options=options)


def _without_second_queue(text: str) -> str:
    """HTCondor's htcondor2.dags ends each file with `queue` twice, and its DAGMan queues one job for that."""
    head, _, last = text.rstrip().rpartition("\n")
    return head if last == "queue" == head.rstrip().rpartition("\n")[2] else text


def placed(remark: Remark, node: Node) -> Remark:
    """The remark, with its file and line as they are seen from the DAG's folder."""
    if remark.file == _name(node) and node.inline:
        remark.file, opening = node.inline.place
        remark.line = opening + (remark.line or 0)
    elif remark.file == _name(node):
        remark.file = _path(node)
    return remark


def _path(node: Node) -> str:
    return os.path.join(node.folder, node.source)


def _name(node: Node) -> str:
    return "{}:{}".format(*node.inline.place) if node.inline else node.source
