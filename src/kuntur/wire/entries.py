"""The entries of ALLOW_ and DENY_ lists, and the names by which a caller's host is known."""

from __future__ import annotations

import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from kuntur.config import Config


class Entry:
    """USER@DOMAIN, HOST or USER@DOMAIN/HOST. A host is a name, an address or a network; * is any text."""

    __slots__ = ("_host", "_network", "_user", "knob", "text")

    def __init__(self, config: Config, knob: str, text: str) -> None:
        self.knob, self.text = knob, text
        first, slash, rest = text.partition("/")
        if "@" not in first and (not slash or _network(first)):
            user, host = "*", text
        else:
            user, host = first, rest if slash else "*"
        name, _, domain = user.partition("@")
        self._user = f"{name}@{domain.lower() or '*'}"
        self._host, self._network = host.lower(), _network(host)
        if host.startswith("+") or text.startswith(("+", "{")):
            raise config.error(knob, f"{knob} lists {text}, and Kuntur has no netgroups", "Name the members.")
        if not host or ("/" in host and not self._network):
            raise config.error(
                knob,
                f"{knob} lists {text}, which is neither a user nor a host",
                "Write USER@DOMAIN, HOST, ADDRESS/BITS or USER@DOMAIN/HOST.",
            )

    @property
    def host_name(self) -> str:
        """The name or pattern that has to be looked up, if the host is given as one."""
        by_address = self._network or ":" in self._host or not self._host.strip("0123456789.*")
        return "" if by_address else self._host

    def matches(self, identity: str, host_names: Collection[str]) -> bool:
        """`host_names` holds the host's addresses too."""
        if not fnmatchcase(identity, self._user):
            return False
        if self._network:
            return any(_is_within(name, self._network) for name in host_names)
        # Otherwise whoever owns 10.1.example.org would pass for 10.1.*
        names = host_names if self.host_name else [name for name in host_names if _network(name)]
        return self._host == "*" or any(fnmatchcase(name, self._host) for name in names)


def names_of(host: str, listed: Iterable[str]) -> frozenset[str]:
    """The host's addresses, and those names that resolve to them. It asks DNS, so it blocks."""
    addresses = _addresses(host)
    candidates = {name for name in listed if "*" not in name}
    for address in addresses:
        with suppress(OSError, UnicodeError):
            name, aliases, _ = socket.gethostbyaddr(address)
            candidates.update(each.lower() for each in (name, *aliases))
    return frozenset({host, *addresses, *(name for name in candidates if _addresses(name) & addresses)})


def _addresses(name: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError):
        return set()


def _network(text: str) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(text.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return None


def _is_within(name: str, network: IPv4Network | IPv6Network) -> bool:
    try:
        return ip_address(name) in network
    except ValueError:
        return False
