"""The line in which nodes wait for a script or a submission."""

from __future__ import annotations

import heapq
from itertools import count

from kuntur.dagman.graph import Kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.dagman.states import NodeRun, State


class ReadyLine:
    """Highest priority first, then by arrival. A node that has left `state` meanwhile is passed over.

    One that may be in the queue already goes before all, or another could take its place under a throttle.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._groups: dict[str, list[tuple[bool, bool, int, int, NodeRun]]] = {}
        self._arrivals = count(1)

    def add(self, run: NodeRun, group: str = "", *, in_front: bool = False) -> None:
        arrival = next(self._arrivals) * (-1 if in_front else 1)
        entry = (
            not run.attempt.may_be_queued,
            run.node.kind is not Kind.SERVICE,
            -run.node.priority,
            arrival,
            run,
        )
        heapq.heappush(self._groups.setdefault(group, []), entry)

    def take(self, has_room: Callable[[str], bool] = lambda _: True) -> NodeRun | None:
        while groups := [name for name in self._groups if has_room(name)]:
            name = min(groups, key=lambda name: self._groups[name][0])
            run = heapq.heappop(self._groups[name])[-1]
            if not self._groups[name]:
                del self._groups[name]
            if run.state is self._state and not run.is_busy:
                return run
        return None
