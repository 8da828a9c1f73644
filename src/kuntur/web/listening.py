"""Listening for browsers and scrapers, until a signal comes."""

from __future__ import annotations

import asyncio
import errno
import logging
import os
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from typing import NoReturn

from aiohttp import web

from kuntur.errors import KunturError
from kuntur.wire.address import LOOPBACK, join_address

# aiohttp would log a malformed request with its bytes, among which there may be a token.
_unheard = logging.Logger("kuntur.http", logging.CRITICAL)


def read_place(text: str) -> tuple[str, int | None]:
    """ADDRESS, PORT or ADDRESS:PORT, with an IPv6 address in brackets."""
    host, colon, port = text.rpartition(":")
    if text.endswith("]") or not (colon or text.isdecimal()):
        return text.strip("[]") or LOOPBACK, None
    if not (port.isdecimal() and len(port) < 6 and int(port) < 65536) or (":" in host and host[0] != "["):
        raise KunturError(
            f"cannot listen on {text[:80]!r}", remedy="Write 8618, 127.0.0.1:8618 or [::1]:8618."
        )
    return host.strip("[]") or LOOPBACK, int(port)


def listener(host: str, port: int, *, or_any_port: bool = False) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        if or_any_port and code == errno.EADDRINUSE:
            return listener(host, 0)
        cause = os.strerror(code) if code > 0 else "no such address"
        raise KunturError(
            f"cannot listen on {join_address(host, port)}: {cause}",
            remedy="Give --listen an address of this host and a free port.",
        ) from error


def tls_context(certificate: str, key: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise KunturError(
            "cannot load the certificate and its key"
            + ("" if isinstance(error, ssl.SSLError) else f": {error.strerror}"),
            file=certificate,
            remedy="Both are PEM files, and the key has no password.",
        ) from error
    return context


def serve(
    app: web.Application, on: socket.socket, tls: ssl.SSLContext | None, ready: Callable[[], None]
) -> NoReturn:
    async def until_a_signal() -> None:
        stop, runner = asyncio.Event(), web.AppRunner(app, access_log=None, logger=_unheard)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await runner.setup()
        await web.SockSite(runner, on, ssl_context=tls).start()
        ready()
        sys.stdout.flush()
        await stop.wait()

    asyncio.new_event_loop().run_until_complete(until_a_signal())
    os._exit(0)  # a thread may be waiting for a daemon that hangs, and holds nothing that could be lost
