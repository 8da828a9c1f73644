"""The HTTP side of `kuntur metrics --listen`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from aiohttp import web

from kuntur.errors import KunturError
from kuntur.wire.access import Access, Denied, Level
from kuntur.wire.address import is_loopback
from kuntur.wire.tcp_peer import find_peer

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def application(scrape: Callable[[], bytes], access: Access) -> web.Application:
    one_at_a_time = asyncio.Lock()

    async def metrics(request: web.Request) -> web.Response:
        try:
            if not access.all_local_users_may_read:
                await asyncio.to_thread(_check_caller, access, request)
            async with one_at_a_time:
                return web.Response(
                    body=await asyncio.to_thread(scrape), headers={"Content-Type": CONTENT_TYPE}
                )
        except Denied as error:
            return web.Response(status=403, text=f"{error}\n")
        except KunturError as error:
            return web.Response(status=503, text=f"{error}\n")

    app = web.Application()
    app.router.add_get("/metrics", metrics)
    return app


def _check_caller(access: Access, request: web.Request) -> None:
    """A user of this host needs READ. Another host gets here only by an address that was chosen for it."""
    own, theirs = request.get_extra_info("sockname"), request.get_extra_info("peername")
    if own and theirs and (peer := find_peer(own, theirs)):
        access.require(access.local_caller(peer.uid), Level.READ, "reading the metrics")
    elif not (own and theirs) or is_loopback(theirs[0]) or theirs[0] == own[0]:
        raise Denied("cannot tell which user of this host you are")
