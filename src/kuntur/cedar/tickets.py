"""A session's id is the session itself, sealed. So a daemon remembers none, and a restart ends none."""

from __future__ import annotations

import base64

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

NONCE_BYTES = 12


class Identity(msgspec.Struct, frozen=True, array_like=True):
    """What the client proved. With neither, it is anonymous."""

    uid: int | None = None
    token: str = ""  # without its signature


class Session(msgspec.Struct, frozen=True, array_like=True):
    key: bytes
    identity: Identity
    host: str
    expires: float


class Tickets:
    def __init__(self, key: bytes, daemon: str) -> None:
        self._cipher, self._daemon = AESGCM(key), daemon.encode()

    def seal(self, session: Session, nonce: bytes) -> str:
        sealed = self._cipher.encrypt(nonce, msgspec.msgpack.encode(session), self._daemon)
        return base64.urlsafe_b64encode(nonce + sealed).decode().rstrip("=")

    def open(self, ticket: str, host: str, now: float) -> Session | None:
        try:
            data = base64.urlsafe_b64decode(ticket + "==")
            plain = self._cipher.decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], self._daemon)
            session = msgspec.msgpack.decode(plain, type=Session)
        except (InvalidTag, ValueError, msgspec.DecodeError):
            return None
        return session if session.host == host and now < session.expires else None
