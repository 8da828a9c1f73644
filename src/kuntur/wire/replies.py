"""Reading a request's body and writing its reply.

An operation is POST /vPROTOCOL/NAME with JSON. Its reply is one line of JSON or, from a generator, many
lines and then `null`, so that a cut stream is noticed. A failure is {"error": ..., "remedy": ...}.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any
from urllib.parse import quote

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from kuntur.errors import KunturError
from kuntur.wire.access import Denied
from kuntur.wire.limits import TooMany

BODY_SILENCE_SECONDS = 60.0
REFUSAL_HEADER = "Kuntur-Refusal"  # a WebSocket client never sees the body of a refusal

log = logging.getLogger("kuntur.network")


async def read_body(request: web.BaseRequest, most_bytes: int) -> bytes:
    content = request.content
    try:
        parts = [content.read_nowait()]
        size = len(parts[0])
        while max(size, request.content_length or 0) <= most_bytes:
            if content.at_eof():
                return b"".join(parts)
            async with asyncio.timeout(BODY_SILENCE_SECONDS):
                parts.append(await content.readany())
            size += len(parts[-1])
    except (TimeoutError, HttpProcessingError, web.RequestPayloadError) as error:
        raise KunturError("the request's body is malformed or incomplete") from error
    raise KunturError(f"the request is over the limit of {most_bytes >> 10:,} KiB", remedy="Split it up.")


async def stream_lines(
    name: str, request: web.BaseRequest, parts: AsyncGenerator[Any, Any]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
    async with aclosing(parts):
        try:
            await response.prepare(request)
            try:
                async for part in parts:
                    await response.write(line(part))
                await response.write(line(None))
            except Exception as error:
                await response.write(failure(name, error)[1])
        except ConnectionError:
            log.debug("the caller of %s left before the end", name)
    return response


def line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def failure(name: str, error: Exception) -> tuple[int, bytes]:
    if isinstance(error, KunturError):
        cause = str(KunturError(error.cause, file=error.file, line=error.line))
        status = 403 if isinstance(error, Denied) else 429 if isinstance(error, TooMany) else 400
        return status, line({"error": _sound(cause), "remedy": error.remedy and _sound(error.remedy)})
    if not isinstance(error, ConnectionError):
        log.error("%s failed", name, exc_info=error)
    return 500, line({"error": f"{name} failed in the daemon: {error!r}", "remedy": "Its log says more."})


def refusal(name: str, error: Exception) -> web.Response:
    status, body = failure(name, error)
    headers = {REFUSAL_HEADER: quote(_sound(str(error))[:600])} if name.startswith("link/") else None
    return web.Response(status=status, body=body, content_type="application/json", headers=headers)


def _sound(text: str) -> str:
    return text.encode(errors="replace").decode()
