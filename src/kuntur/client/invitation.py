"""The line that `kuntur invite` prints, and trading it for a token."""

from __future__ import annotations

import base64
import re
import socket
import ssl
from dataclasses import dataclass, field
from typing import Any

from kuntur.client.connection import Endpoint, Unreachable
from kuntur.client.remote import CONNECT_SECONDS
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.address import join_address
from kuntur.wire.trust import tls
from kuntur.wire.trust.routes import Route

# No character of it means anything to a shell or to a configuration file.
_LINE = re.compile(
    r"kuntur1/([\w.:-]{1,253})/([0-9]{1,5})/([\w-]{43})/([0-9a-f]{32})(?:/(flock|forward|client))?", re.ASCII
)


@dataclass(frozen=True, slots=True)
class Invitation:
    host: str
    port: int
    authority: str  # its fingerprint
    secret: str = field(repr=False)
    purpose: str = ""  # flock or forward, for an invitation to another pool
    for_client: bool = False  # so that `kuntur join` knows what to warn of before it spends the line

    @classmethod
    def parse(cls, line: str) -> Invitation:
        found = _LINE.fullmatch("".join(line.split()))  # a mail program may have wrapped it
        if not found or not 0 < int(found[2]) < 65536:
            raise KunturError(
                "that is not an invitation, or only a part of one",
                remedy="Copy the whole line that `kuntur invite` printed. It starts with kuntur1/",
            )
        for_client = found[5] == "client"
        return cls(
            found[1], int(found[2]), found[3], found[4], "" if for_client else found[5] or "", for_client
        )

    def __str__(self) -> str:
        kind = "client" if self.for_client else self.purpose
        return f"kuntur1/{self.host}/{self.port}/{self.authority}/{self.secret}/{kind}".rstrip("/")

    @property
    def address(self) -> str:
        return join_address(self.host, self.port)

    def accept(self, config: Config, machine: str, roles: list[str]) -> Any:
        """{"token", "identity", "machine", "roles"}. The secret goes only to the pool that the line pins."""
        try:
            authority = base64.b64decode(_Host(config, self, b"").call("authority")["authority"])
        except (TypeError, LookupError, ValueError):
            authority = b""
        if tls.fingerprint_of(authority) != self.authority:
            raise self.not_the_pool()
        return _Host(config, self, authority).call("join", secret=self.secret, machine=machine, roles=roles)

    def not_the_pool(self) -> KunturError:
        return KunturError(
            f"what answers at {self.address} is not the pool that made this invitation, and was told nothing",
            remedy="Check that the line is unchanged, and that this address reaches that pool.",
        )


class _Host(Endpoint):
    """The inviting collector. Until its authority is known, anybody may be answering."""

    def __init__(self, config: Config, invitation: Invitation, authority: bytes) -> None:
        super().__init__(config, "COLLECTOR", invitation.address)
        self._invitation, self._route = invitation, Route(authority=authority)

    def _open(self, *, as_user: bool, with_strangers: bool) -> socket.socket:
        try:
            return tls.connect_unchecked(
                self._invitation.host, self._invitation.port, self._route, CONNECT_SECONDS
            )
        except ssl.SSLError as error:
            raise self._invitation.not_the_pool() from error
        except OSError as error:
            raise Unreachable(
                f"cannot reach {self}: {error.strerror or 'no answer'}",
                remedy="Run `kuntur status` there, and see whether a firewall is in the way.",
            ) from error
