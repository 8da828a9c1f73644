"""A limit on transfers at once that no single user can use up."""

from __future__ import annotations

import asyncio
from collections import Counter, deque


class Gate:
    """A user with nothing under way always gets in, and a freed place goes to whoever has fewest."""

    def __init__(self, limit: int) -> None:
        self.limit = limit  # 0 is none
        self._total = 0
        self._inside: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def enter(self, user: str) -> None:
        if user not in self._waiting and self._has_room(user):
            self._admit(user)
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(user, deque()).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave(user)
            elif turn in self._waiting.get(user, ()):
                self._take(user, turn)
            raise

    def leave(self, user: str) -> None:
        self._total -= 1
        self._inside[user] -= 1
        if not self._inside[user]:
            del self._inside[user]
        while self._waiting and self._has_room(user := min(self._waiting, key=self._inside.__getitem__)):
            self._take(user, turn := self._waiting[user][0])
            if not turn.cancelled():
                self._admit(user)
                turn.set_result(None)

    def _has_room(self, user: str) -> bool:
        return self.limit <= 0 or self._total < self.limit or user not in self._inside

    def _admit(self, user: str) -> None:
        self._total += 1
        self._inside[user] += 1

    def _take(self, user: str, turn: asyncio.Future[None]) -> None:
        self._waiting[user].remove(turn)
        if not self._waiting[user]:
            del self._waiting[user]
