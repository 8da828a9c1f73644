"""What the core asks of the shell."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.dagman.graph import Node, Script
    from kuntur.dagman.notes import Note


class Submit:
    """Answer with `on_submitted` or `on_submit_failed`. The schedd takes each `key` once."""

    __slots__ = ("key", "macros", "node", "retry")

    def __init__(self, node: Node, retry: int, key: str, macros: dict[str, str]) -> None:
        self.node, self.retry, self.key, self.macros = node, retry, key, macros


class RunScript:
    """Answer with `on_script_ended`."""

    __slots__ = ("node", "script", "when", "words")

    def __init__(self, node: Node, when: str, script: Script, words: list[str]) -> None:
        self.node, self.when, self.script, self.words = node, when, script, words


class Record:
    """Append this to the nodes log, durably. It takes effect when it is read from there."""

    __slots__ = ("note",)

    def __init__(self, note: Note) -> None:
        self.note = note


class Remove:
    """Answer with `on_removal_answered`. With no `clusters`, it means every job but the FINAL node's."""

    __slots__ = ("clusters", "reason")

    def __init__(self, clusters: list[int], reason: str) -> None:
        self.clusters, self.reason = clusters, reason


class KillScripts:
    __slots__ = ()


class WriteRescue:
    __slots__ = ()


class Exit:
    __slots__ = ("status",)

    def __init__(self, status: int) -> None:
        self.status = status


Effect = Submit | RunScript | Record | Remove | KillScripts | WriteRescue | Exit
