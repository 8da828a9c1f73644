"""The sockets that a daemon listens on, and the address that it gives out."""

from __future__ import annotations

import socket
from typing import NamedTuple

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.address import LOOPBACK, is_loopback, join_address, split_address

BACKLOG = 4096  # after a restart, a whole pool calls at once
EVERYWHERE = ("*", "0.0.0.0", "::")


class Place(NamedTuple):
    bound: str  # an address, or one of EVERYWHERE
    public: str


def choose_place(config: Config) -> Place:
    """Loopback, unless NETWORK_INTERFACE or a central manager elsewhere says otherwise. It may ask DNS."""
    collector = collector_host(config)
    if config.is_set("NETWORK_INTERFACE") and config.get("NETWORK_INTERFACE"):
        wanted = config.require("NETWORK_INTERFACE").strip("[]")
    elif is_loopback(collector):
        wanted = "::1" if collector == "::1" else LOOPBACK
    else:
        wanted = "*"
    if wanted in EVERYWHERE:
        return Place(wanted, _address_towards(collector) or outward_address(config, wanted))
    address = wanted if is_address(wanted) else config.get("IP_ADDRESS")
    if not address:
        raise config.error(
            "NETWORK_INTERFACE",
            f"NETWORK_INTERFACE = {wanted} fits none of this host's interfaces or addresses",
            "See them with `ip address`. A * stands for all.",
        )
    return Place(address, address)


def collector_host(config: Config) -> str:
    collectors = config.get_list("COLLECTOR_HOST")
    return split_address(collectors[0])[0] if collectors else LOOPBACK


def outward_address(config: Config, wildcard: str) -> str:
    """The address of this host that others are likeliest to reach."""
    anywhere = config.overlay({"NETWORK_INTERFACE": "*"})
    found = [anywhere.get("IPV4_ADDRESS"), anywhere.get("IPV6_ADDRESS")]
    found = {"*": found, "::": found[::-1]}.get(wildcard, found[:1])
    return next((address for address in found if address and not is_loopback(address)), LOOPBACK)


def is_address(text: str) -> bool:
    try:
        socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)
    except (OSError, ValueError):
        return False
    return True


def network_listener(host: str, port: int) -> socket.socket:
    try:
        if host in ("*", "::") and socket.has_dualstack_ipv6():
            return socket.create_server(
                ("::", port), family=socket.AF_INET6, backlog=BACKLOG, dualstack_ipv6=True
            )
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host.strip("*"), port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise KunturError(
            f"cannot listen on {join_address(host, port)}: {str(error.strerror).partition(' (while')[0]}",
            remedy="Choose an address of this host, and a port that no other program has.",
        ) from error


def local_listener(name: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(name)
    except OSError as error:
        listener.close()
        raise KunturError(
            f"cannot listen on the local socket {name[1:]}: {error.strerror}",
            remedy="Another daemon is using the same folders or port. Stop it first.",
        ) from error
    return listener


def _address_towards(host: str) -> str:
    """Connecting a datagram socket picks the route, and sends nothing."""
    try:
        family, kind, _, _, target = socket.getaddrinfo(host, 9, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)
            address = str(probe.getsockname()[0])
    except (OSError, UnicodeError):
        return ""
    return "" if is_loopback(address) else address
