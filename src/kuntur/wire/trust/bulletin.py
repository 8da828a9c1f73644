"""What a schedd knows of its pool's tokens: who signs them, which are revoked, and the pool's time.

It asks the collector when a token is shown, at most once a second, and keeps the last answer in
keys/pool.json for the times when the collector is away.
"""

from __future__ import annotations

import asyncio
import logging
import os
import time

import msgspec

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.access import Denied
from kuntur.wire.connector import ask_collector
from kuntur.wire.trust.files import keys_folder, read_secret, write_secret

FRESH_SECONDS = 1.0
ASK_SECONDS = 3.0
CLOCK_TOLERANCE_SECONDS = 2

log = logging.getLogger("kuntur.network")


class Bulletin(msgspec.Struct, frozen=True):
    authority: bytes
    revoked: frozenset[str]
    clock_behind: float = 0.0  # seconds to add to this host's time to get the collector's


class Subscription:
    def __init__(self, config: Config) -> None:
        self._path = os.path.join(keys_folder(config), "pool.json")
        self._latest: Bulletin | None = None
        self._asking: asyncio.Task[None] | None = None
        self._fresh_until = 0.0
        self._problem = ""

    async def latest(self, config: Config) -> Bulletin:
        if time.monotonic() > self._fresh_until:
            if self._asking is None or self._asking.done():
                self._asking = asyncio.create_task(self._refresh(config))
            if not (self._problem and self._latest):  # an absent collector delays only the first caller
                await asyncio.shield(self._asking)
        if self._latest is None:
            raise Denied(
                "this schedd cannot check tokens, since it has no word from its collector",
                remedy="Its log says why.",
            )
        return self._latest

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()

    async def _refresh(self, config: Config) -> None:
        problem = ""
        try:
            reply = await ask_collector(config, "revocations", {}, ASK_SECONDS)
            behind = reply.pop("time") - time.time()
            reply["clock_behind"] = round(behind) if abs(behind) > CLOCK_TOLERANCE_SECONDS else 0
            earlier, self._latest = self._latest, msgspec.convert(reply, Bulletin)
            if earlier != self._latest:
                await asyncio.to_thread(write_secret, self._path, msgspec.json.encode(self._latest))
        except Denied as error:
            problem, self._latest = error.cause, None  # we would never hear of a revocation again
        except (KunturError, msgspec.ValidationError) as error:
            problem, self._latest = str(error), self._latest or await asyncio.to_thread(self._saved)
        if problem and problem != self._problem:
            log.warning("cannot renew the list of revoked tokens: %s", problem)
        self._problem, self._fresh_until = problem, time.monotonic() + FRESH_SECONDS

    def _saved(self) -> Bulletin | None:
        try:
            return msgspec.json.decode(read_secret(self._path) or b"", type=Bulletin)
        except (KunturError, ValueError):
            return None
