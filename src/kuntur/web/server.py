"""The HTTP side of `kuntur web`: the page's files, the routes, and who is let in."""

from __future__ import annotations

import asyncio
import hmac
import json
import logging
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

from aiohttp import web

from kuntur.errors import KunturError
from kuntur.web.routes import Query, Routes, read_query, status_of
from kuntur.wire.address import is_loopback

API = "/api/v1/"
MAX_BODY_BYTES = 1 << 20
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    # Trusted types make the browser refuse any string as markup, whatever a later script tries.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "Kuntur",
}

log = logging.getLogger("kuntur.web")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def application(routes: Routes, token: str) -> web.Application:
    app = web.Application(middlewares=[_gate(token)], client_max_size=MAX_BODY_BYTES)
    for method, path, kind, answer in routes.table():
        app.router.add_route(method, API + path, _route(kind, answer))
    for file in (files("kuntur.web") / "page").iterdir():
        if kind_of_file := _TYPES.get(file.name.rpartition(".")[2]):
            app.router.add_get(
                "/" + file.name.removesuffix("index.html"), _file(file.read_bytes(), kind_of_file)
            )
    return app


def _gate(token: str) -> Any:
    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse
        try:
            response = (
                refusal if (refusal := _refusal(request, token)) is not None else await handler(request)
            )
        except web.HTTPRequestEntityTooLarge:
            response = _failure(413, f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB")
        except web.HTTPException as error:
            cause = f"there is no route {request.method} {request.path[:200]}"
            response = _failure(error.status, cause, f"This release serves the routes under {API}.")
        except KunturError as error:
            place = KunturError(error.cause, file=error.file, line=error.line)
            response = _failure(status_of(error), str(place), error.remedy)
        except Exception:
            log.exception("internal error in %s", request.path[:200])
            response = _failure(500, "internal error", "The output of kuntur web has the details.")
        response.headers.update(_HEADERS)
        return response

    return gate


def _refusal(request: web.Request, token: str) -> web.Response | None:
    """The token is never a cookie, which a browser would also send to other users' ports on this host."""
    host = request.headers.get("Host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not request.secure and not is_loopback(name):
        # Some other site has pointed its own name at this machine.
        return _failure(403, "this server answers only to a loopback address", "Use the one that it printed.")
    own_origin = f"{request.scheme}://{host}"
    if request.headers.get("Origin", own_origin) != own_origin:
        return _failure(403, "requests from other origins are refused")
    if request.path.startswith("/api/"):
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, f"Bearer {token}".encode()):
            remedy = "Send the one that kuntur web printed, as: Authorization: Bearer TOKEN"
            response = _failure(401, "the token is missing or wrong", remedy)
            response.headers["WWW-Authenticate"] = "Bearer"
            return response
    return None


def _route(kind: type[Query], answer: Callable[[Any], Any]) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        fields = await request.read() if request.method == "POST" else {**request.query, **request.match_info}
        query = read_query(kind, fields)
        # The standard encoder, since a job's text may hold bytes that are no UTF-8.
        text = await asyncio.to_thread(lambda: json.dumps(answer(query), separators=(",", ":")))
        return web.json_response(text=text)

    return handle


def _file(content: bytes, content_type: str) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        return web.Response(body=content, content_type=content_type, charset="utf-8")

    return handle


def _failure(status: int, cause: str, remedy: str | None = None) -> web.Response:
    return web.json_response({"error": cause, "remedy": remedy}, status=status)
