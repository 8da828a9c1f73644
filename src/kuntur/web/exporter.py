"""The HTTP side of `kuntur metrics --listen`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from aiohttp import web

from kuntur.errors import KunturError

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def application(scrape: Callable[[], bytes]) -> web.Application:
    one_at_a_time = asyncio.Lock()

    async def metrics(request: web.Request) -> web.Response:
        try:
            async with one_at_a_time:
                return web.Response(
                    body=await asyncio.to_thread(scrape), headers={"Content-Type": CONTENT_TYPE}
                )
        except KunturError as error:
            return web.Response(status=503, text=f"{error}\n")

    app = web.Application()
    app.router.add_get("/metrics", metrics)
    return app
