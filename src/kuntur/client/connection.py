"""Plain blocking HTTP to one daemon. The protocol is described in kuntur.wire.replies."""

from __future__ import annotations

import _socket
import json
import os

from kuntur import __version__
from kuntur.errors import KunturError
from kuntur.wire.address import OTHER_PROTOCOL, PROTOCOL, daemon_socket, peer_uid, pinned_authority, socket_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from kuntur.client.remote import Remote
    from kuntur.config import Config

TIMEOUT_SECONDS = 120.0


class Unreachable(KunturError):
    """The request was never sent."""


class Interrupted(KunturError):
    """The request was sent, and may or may not have taken effect."""


class OtherRelease(KunturError):
    """The daemon speaks another protocol, and has done nothing."""


class Endpoint:
    """A daemon: this installation's own, or the one that listens at `address`.

    `pool` is the collector that knows a schedd and vouches for us there, if it is not our own.
    """

    def __init__(
        self,
        config: Config,
        subsystem: str,
        address: str = "",
        fingerprint: str = "",
        pool: str | None = None,
    ) -> None:
        self.config = config
        self.subsystem = subsystem
        self.address = address
        self.fingerprint = fingerprint
        self.pool = pool
        self.timeout = TIMEOUT_SECONDS
        self.over_tls = False  # how the latest connection was made
        self._remote: Remote | None = None

    def __str__(self) -> str:
        return f"the {self.subsystem.lower()}" + (
            "" if self.address[-2:] in ("", ":0") else f" at {self.address}"
        )

    def call(self, operation: str, /, *, confidential: bool = False, **arguments: object) -> Any:
        for line in self._request(operation, arguments, confidential):
            return self._decode(line)
        raise self._interrupted("the connection closed")

    def stream(self, operation: str, /, **arguments: object) -> Iterator[Any]:
        for line in self._request(operation, arguments, confidential=False):
            if (part := self._decode(line)) is None:
                return
            yield part
        raise self._interrupted("the connection closed")

    def connect(self, *, confidential: bool = False) -> _socket.socket:
        """With `confidential`, the caller is a user, who also refuses a daemon that some other user runs."""
        return self._open(as_user=confidential, with_strangers=not confidential and not self.address)

    def request_head(self, operation: str, headers: dict[str, str], version: str = "1.0") -> bytes:
        """For the latest connection."""
        if self.over_tls and self._remote and self._remote.bearer:
            headers = headers | {"Authorization": f"Bearer {self._remote.bearer}"}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST /v{PROTOCOL}/{operation} HTTP/{version}\r\nHost: kuntur\r\n{lines}\r\n".encode()

    def _open(self, *, as_user: bool, with_strangers: bool) -> _socket.socket:
        """Anyone can take a local socket's name, so a stranger's is the last resort, and for queries only."""
        local = None if as_user and self._goes_by_token() else self._connect_locally()
        self.over_tls = False
        if local and self._is_trusted(peer_uid(local)):
            return self._switch_to_tls(local) if as_user and self._shuns(local) else local
        try:
            if self.address[-2:] in ("", ":0"):
                raise self._stranger(peer_uid(local)) if local else self.not_running()
            connection = self._network().connect(as_user=as_user)
        except KunturError:
            if local and with_strangers and (not self._remote or self._remote.is_this_host()):
                return local
            if local:
                local.close()
            raise
        if local:
            local.close()
        self.over_tls = True
        connection.settimeout(self.timeout)
        return connection

    def _connect_locally(self) -> _socket.socket | None:
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            config, address = self.config, self.address
            connection.connect(
                socket_at(config, address) if address else daemon_socket(config, self.subsystem)[0]
            )
        except OSError:
            connection.close()
            return None
        connection.settimeout(self.timeout)
        return connection

    def _shuns(self, local: _socket.socket) -> bool:
        """Only the schedd's own account can be known to it over TLS with no token."""
        return (
            self.subsystem == "SCHEDD"
            and not self.address
            and self.config.is_set("USE_LOCAL_SOCKETS")
            and not self.config.get_bool("USE_LOCAL_SOCKETS")
            and peer_uid(local) == os.geteuid()
        )

    def _switch_to_tls(self, local: _socket.socket) -> _socket.socket:
        """The local socket is asked only where the schedd listens."""
        try:
            local.sendall(self.request_head("ping", {}))
            *_, reply = _lines(local)
        except (OSError, ValueError) as error:
            raise self.not_running() from error
        finally:
            local.close()
        twin = Endpoint(self.config, self.subsystem, self._decode(reply)["address"])
        twin.timeout = self.timeout
        connection = twin._open(as_user=True, with_strangers=False)
        self._remote, self.over_tls = twin._remote, twin.over_tls
        return connection

    def _is_trusted(self, uid: int) -> bool:
        try:
            return uid in (0, os.getuid()) or uid == daemon_socket(self.config, self.subsystem)[1]
        except OSError:
            return False

    def _goes_by_token(self) -> bool:
        """Who has joined a pool is its guest, also on the host where it runs."""
        if not self.address or not self.config.get("COLLECTOR_FINGERPRINT"):
            return False
        return bool(pinned_authority(self.config, self.address)) or self._network().has_user_token()

    def _network(self) -> Remote:
        if self._remote is None:
            # A starter calls with its job's effective ids, under which our own code may be unreadable.
            effective = os.geteuid()
            os.seteuid(os.getuid())
            try:
                from kuntur.client.remote import Remote
            finally:
                os.seteuid(effective)
            self._remote = Remote(self)
        return self._remote

    def _stranger(self, uid: int) -> KunturError:
        return KunturError(f"{self} is run by another user (uid {uid})", remedy="Start your own: kuntur up")

    def _request(self, operation: str, arguments: dict[str, object], confidential: bool) -> Iterator[bytes]:
        body = json.dumps(arguments, separators=(",", ":")).encode()
        connection = self._open(as_user=True, with_strangers=not confidential)
        try:
            try:
                connection.sendall(self.request_head(operation, {"Content-Length": str(len(body))}) + body)
            except TimeoutError:
                raise
            except OSError:
                pass  # a refusal comes before the body is read, and is waiting
            lines = _lines(connection)
            for line in lines:
                if line == b"\r":
                    yield from lines
        except OSError as error:
            raise self._interrupted(error.strerror or f"no answer in {self.timeout:g} s") from error
        finally:
            connection.close()

    def _decode(self, line: bytes) -> Any:
        try:
            reply = json.loads(line)
        except ValueError as error:
            raise self._interrupted("its reply is not JSON") from error
        if isinstance(reply, dict) and reply.keys() == {"error", "remedy"}:
            if str(reply["error"]).startswith(OTHER_PROTOCOL):
                raise self._other_release(reply["error"])
            raise KunturError(reply["error"], remedy=reply["remedy"])
        return reply

    def _other_release(self, said: str) -> OtherRelease:
        cause = f"{self} is from another release than this command, which is Kuntur {__version__}: {said}"
        restart = "kuntur down, then kuntur up (or restart the service)"
        if self.over_tls:
            return OtherRelease(cause, remedy=f"Install the same release on both machines. Then: {restart}")
        return OtherRelease(cause, remedy=f"Restart the daemons under this release: {restart}")

    def not_running(self) -> Unreachable:
        if self.config.personal and self.address[-2:] in ("", ":0"):
            return Unreachable(f"no pool is running: cannot reach {self}", remedy="Start one with: kuntur up")
        return Unreachable(
            f"cannot reach {self}: it is not running",
            remedy="Start this configuration's daemons with: kuntur up (or condor_master)",
        )

    def _interrupted(self, why: str) -> Interrupted:
        return Interrupted(
            f"lost contact with {self}: {why}", remedy="See whether it is up with: kuntur status"
        )


def _lines(connection: _socket.socket) -> Iterator[bytes]:
    pending: list[bytes] = []
    while data := connection.recv(1 << 18):
        *whole, rest = data.split(b"\n")
        for part in whole:
            yield b"".join([*pending, part])
            pending = []
        pending.append(rest)
