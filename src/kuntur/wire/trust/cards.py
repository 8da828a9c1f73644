"""With USE_LOCAL_SOCKETS off, a listener leaves a card where only its own account can read it.

The card names the listener's key and holds a secret, so the daemons and commands of one user on one
host still know each other, with all their traffic on TLS.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress

from kuntur.errors import KunturError
from kuntur.privileged import privileged
from kuntur.wire.trust.files import read_secret, write_secret


@privileged("card")
def leave_card(socket_name: str, fingerprint: str, secret: str) -> None:
    path = _path(socket_name)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    if not _is_private(os.path.dirname(path)):
        raise KunturError(
            "USE_LOCAL_SOCKETS = false needs this folder to be this account's alone",
            file=os.path.dirname(path),
            remedy="Remove it.",
        )
    write_secret(path, f"{fingerprint} {secret}\n".encode())


@privileged("card")
def remove_card(socket_name: str) -> None:
    with suppress(OSError):
        os.unlink(_path(socket_name))


@privileged("card")
def read_card(socket_name: str) -> tuple[str, str] | None:
    """The listener's fingerprint and secret."""
    try:
        path = _path(socket_name)
        words = (read_secret(path) or b"").decode().split() if _is_private(os.path.dirname(path)) else []
    except (OSError, KunturError):
        return None
    return (words[0], words[1]) if len(words) == 2 else None


def _path(socket_name: str) -> str:
    """Not under TMPDIR, which differs between a daemon and its jobs."""
    network = os.stat("/proc/self/ns/net").st_ino
    return f"/tmp/kuntur-{os.geteuid()}/{network}-{socket_name.rpartition('/')[2]}"


def _is_private(folder: str) -> bool:
    status = os.lstat(folder)
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
