"""The calling side of TLS. Dates on certificates are not checked, since clocks may differ."""

from __future__ import annotations

import base64
import errno
import hashlib
import socket
import ssl
from functools import lru_cache
from typing import Any

from kuntur.wire.trust.routes import Route

_NO_CHECK_TIME: Any = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME, for which `ssl` has no name
_WOULD_BLOCK = (ssl.SSLWantReadError, ssl.SSLWantWriteError)


class _Socket(ssl.SSLSocket):
    """Fails like a plain socket when it would block."""

    def send(self, data: Any, flags: int = 0) -> int:
        try:
            return super().send(data, flags)
        except _WOULD_BLOCK:
            raise BlockingIOError(errno.EAGAIN, "not yet") from None

    def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
        try:
            return super().recv(min(buflen, 1 << 14), flags)  # one record is all that comes at a time
        except _WOULD_BLOCK:
            raise BlockingIOError(errno.EAGAIN, "not yet") from None


def client_context(route: Route) -> ssl.SSLContext:
    return _context(route.authority)


def is_expected(connection: ssl.SSLObject | ssl.SSLSocket, route: Route) -> bool:
    """After the handshake, in which an authority has already been checked."""
    if route.authority:
        return True
    return (
        bool(route.fingerprint) and fingerprint_of(connection.getpeercert(True) or b"") == route.fingerprint
    )


def connect(host: str, port: int, route: Route, seconds: float) -> ssl.SSLSocket | None:
    """None if somebody else answers."""
    try:
        connection = connect_unchecked(host, port, route, seconds)
    except ssl.SSLCertVerificationError:
        return None
    if is_expected(connection, route):
        return connection
    connection.close()
    return None


def connect_unchecked(host: str, port: int, route: Route, seconds: float) -> ssl.SSLSocket:
    with dial(host, port, seconds) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return client_context(route).wrap_socket(plain)


def dial(host: str, port: int, seconds: float) -> socket.socket:
    name: Any = host.encode(errors="replace")  # text would have a codec imported, perhaps under a job's ids
    connection = socket.create_connection((name, port), seconds)
    # A transfer may wait an hour for its turn, so only probes show that the peer's host has gone.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
    return connection


def fingerprint_of(certificate: bytes) -> str:
    """SHA-256 of the certificate's public key, which a renewal leaves as it is. Empty if it is malformed."""
    try:
        start = _contents(certificate, _contents(certificate, 0)[0])[0]
        has_version = certificate[start] == 0xA0
        for _ in range(5 + has_version):  # serial number, algorithm, issuer, validity, subject
            start = _contents(certificate, start)[1]
        return fingerprint_of_key(certificate[start : _contents(certificate, start)[1]])
    except IndexError:
        return ""


def fingerprint_of_key(subject_public_key_info: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(subject_public_key_info).digest()).decode().rstrip("=")


def _contents(der: bytes, position: int) -> tuple[int, int]:
    """Where the contents of the DER value at `position` start and end."""
    length, start = der[position + 1], position + 2
    if length & 0x80:
        start += length & 0x7F
        length = int.from_bytes(der[position + 2 : start])
    return start, start + length


@lru_cache(maxsize=32)
def _context(authority: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.sslsocket_class = _Socket
    context.check_hostname = False  # an authority certifies its collector and nobody else
    if authority:
        context.load_verify_locations(cadata=authority)
        context.verify_flags |= _NO_CHECK_TIME
    else:
        context.verify_mode = ssl.CERT_NONE
    return context
