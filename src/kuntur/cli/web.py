"""kuntur web"""

from __future__ import annotations

import os
import re
import secrets
from functools import partial

from kuntur.cli.command import Arguments
from kuntur.cli.selection import PLACE_USAGE, Place, query_config
from kuntur.errors import KunturError
from kuntur.textfile import decode
from kuntur.wire.address import is_loopback, join_address

DEFAULT_PORT = 8618
USAGE = f"""
Usage: kuntur web [FLAG]...

Serve the pool as a web page, and as JSON, until interrupted. It prints an address with a token in it.
Whoever has that token acts with your rights.

  --listen [ADDRESS:]PORT in place of 127.0.0.1:{DEFAULT_PORT}, or of a free port if that one is taken
  --token-file FILE       keep the token there from one start to the next; the file is made if it is missing
  --cert FILE             serve HTTPS with this certificate, which any address but loopback needs
  --key FILE              its key, if that is in another file
{PLACE_USAGE}
"""
_VALUES = {"listen": "an address", "token-file": "a file", "cert": "a file", "key": "a file"}
_TOKEN = re.compile(r"[A-Za-z0-9_-]{20,200}")


def run(arguments: Arguments) -> int:
    place, given = Place(), {}
    while arguments.advance():
        if flag := next(filter(arguments.flag, _VALUES), None):
            given[flag] = arguments.value(_VALUES[flag])
        elif not place.take(arguments):
            raise arguments.unknown()
    from kuntur.web import listening, routes, server

    host, port = listening.read_place(given.get("listen", ""))
    if "cert" not in given and ("key" in given or not is_loopback(host)):
        raise KunturError(
            "--key needs --cert" if "key" in given else f"on {host} the token would travel unencrypted",
            remedy="Add --cert and --key, or stay on loopback and forward the port with ssh -L.",
        )
    tls = listening.tls_context(given["cert"], given.get("key")) if "cert" in given else None
    config = query_config()
    user = place.schedd(config).ping()["caller"]
    token = _kept_token(given["token-file"]) if "token-file" in given else secrets.token_urlsafe(24)
    listener = listening.listener(host, DEFAULT_PORT if port is None else port, or_any_port=port is None)
    shown = config.require("FULL_HOSTNAME") if host in ("0.0.0.0", "::") else host
    address = (
        f"{'https' if tls else 'http'}://{join_address(shown, listener.getsockname()[1])}/#token={token}"
    )
    app = server.application(routes.Routes(config, partial(place.schedd, config), place.pool), token)
    greeting = f"{address}\nWhoever opens this address acts as {user}. Ctrl-C stops the page, and no job."
    listening.serve(app, listener, tls, partial(print, greeting))


def _kept_token(path: str) -> str:
    remedy = "Name a file that does not exist, and a new token is written to it."
    try:
        if not os.path.lexists(path):
            with open(path, "x", opener=partial(os.open, mode=0o600)) as new:
                print(secrets.token_urlsafe(24), file=new)
        with open(path, "rb") as file:
            token, mode = decode(file.read(1000), path).strip(), os.fstat(file.fileno()).st_mode
    except OSError as error:
        raise KunturError(f"cannot use the token file: {error.strerror}", file=path, remedy=remedy) from error
    if mode & 0o077:
        raise KunturError("other users can use this token file", file=path, remedy="Close it with chmod 600.")
    if not _TOKEN.fullmatch(token):
        raise KunturError("a token is 20 to 200 letters, digits, - and _", file=path, line=1, remedy=remedy)
    return token
