"""Where daemons listen. Commands import this, so it stays light.

Local sockets are abstract ones, which need no path. Anyone can take such a name, so both sides ask
the kernel who the other is.
"""

from __future__ import annotations

import _socket
import os
import sys

from kuntur.errors import KunturError
from kuntur.privileged import privileged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config

PROTOCOL = 2  # it goes up with any change to a message or a request: see tests/wire/test_protocol.py
OTHER_PROTOCOL = "this daemon speaks protocol"  # how every release begins its refusal of another's
COLLECTOR_PORT = 9618
LOOPBACK = "127.0.0.1"


def split_address(address: str, default_port: int = COLLECTOR_PORT) -> tuple[str, int]:
    """Host and port of "host", "host:port", "[v6]:port" or HTCondor's "<host:port?more>"."""
    text = address.strip().removeprefix("<").removesuffix(">").partition("?")[0]
    if text.startswith("["):
        host, _, port = text[1:].partition("]")
        port = port.removeprefix(":")
    elif text.count(":") == 1:
        host, _, port = text.partition(":")
    else:
        host, port = text, ""
    if not host or len(host) > 253 or (port and not (port.isdecimal() and int(port) < 65536)):
        raise KunturError(f"{address!r} is not an address", remedy="Write it as host or host:port.")
    return host, int(port) if port else default_port


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or (host.startswith("127.") and not host.strip("0123456789."))


def listener_socket(host: str, port: int) -> str:
    """The local socket of the daemon that listens at that address."""
    own_name = os.uname().nodename
    if host in ("localhost", own_name, own_name.partition(".")[0]):
        host = LOOPBACK
    return f"\0kuntur/{host[:80]}:{port}"


def daemon_socket(config: Config, subsystem: str) -> tuple[str, int]:
    """The local socket of one of this installation's daemons, and the uid that it belongs to."""
    folder = _status(config.require("LOCK"))
    return f"\0kuntur/{folder.st_dev:x}.{folder.st_ino:x}/{subsystem.lower()}", folder.st_uid


@privileged("lock")
def _status(folder: str) -> os.stat_result:
    return os.stat(folder)


def socket_at(config: Config, address: str) -> str:
    """The local socket for an address. Port 0 stands for this installation's collector, on any port."""
    host, port = split_address(address, config.get_int("COLLECTOR_PORT"))
    return listener_socket(host, port) if port else daemon_socket(config, "COLLECTOR")[0]


def pinned_authority(config: Config, address: str) -> str:
    """The fingerprint of the authority at `address`, if this installation has joined that pool."""
    pinned = config.get("COLLECTOR_FINGERPRINT")
    return pinned if pinned and address in config.get_list("COLLECTOR_HOST")[:1] else ""


def peer_uid(connection: _socket.socket) -> int:
    return int.from_bytes(_credentials(connection)[4:8], sys.byteorder)


def peer_pid(connection: _socket.socket) -> int:
    """It is 0 for a process that this one cannot see, as from inside a container."""
    return int.from_bytes(_credentials(connection)[:4], sys.byteorder)


def _credentials(connection: _socket.socket) -> bytes:
    return connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
