"""Bytes to messages and back.

A frame is one byte that says whether it ends a message, a length, and a payload. Once a key is agreed, each
payload is sealed with AES-GCM. The first in each direction also vouches for all that went in the clear.
"""

from __future__ import annotations

import hashlib
import struct

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from kuntur.errors import KunturError

MAX_FRAME_BYTES = 1 << 20
MAX_GREETING_BYTES = 64 << 10  # of a message from a peer that is not yet known
SENT_FRAME_BYTES = 1 << 18
IV_BYTES = TAG_BYTES = 16
_HEAD = struct.Struct("!BI")


class Malformed(KunturError):
    """The peer broke the protocol, so nothing more that it sends can be understood."""


class _Direction:
    def __init__(self) -> None:
        self.clear_text = hashlib.sha256()
        self.iv = b""
        self.frames = 0

    def next_nonce(self) -> bytes:
        if self.frames >> 32:
            raise Malformed("the connection has used up its nonces")
        counter = (int.from_bytes(self.iv[:4]) + self.frames) & 0xFFFFFFFF
        self.frames += 1
        return counter.to_bytes(4) + self.iv[4:]


class Stream:
    """Either end of a connection."""

    def __init__(self) -> None:
        self.most_bytes = MAX_GREETING_BYTES  # of one incoming message
        self._received = bytearray()
        self._message = bytearray()
        self._output = bytearray()
        self._in, self._out = _Direction(), _Direction()
        self._cipher: AESGCM | None = None

    @property
    def is_sealed(self) -> bool:
        return self._cipher is not None

    @property
    def unsent_bytes(self) -> int:
        return len(self._output)

    def seal(self, key: bytes, iv: bytes) -> None:
        self._cipher, self._out.iv = AESGCM(key), iv

    def forget_clear_text(self) -> None:
        """What came so far was meant for a shared port's daemon, and the peer leaves it out of its hash."""
        self._in = _Direction()

    def feed(self, data: bytes) -> None:
        self._received += data

    def next_message(self) -> bytes | None:
        """None until enough has been fed."""
        received = self._received
        while len(received) >= _HEAD.size:
            is_last, length = _HEAD.unpack_from(received)
            if is_last > 1 or length > MAX_FRAME_BYTES:
                raise Malformed("a frame's head is not CEDAR's")
            if len(self._message) + length > self.most_bytes + IV_BYTES + TAG_BYTES:
                raise Malformed(f"a message is over the limit of {self.most_bytes >> 10:,} KiB")
            if len(received) < (end := _HEAD.size + length):
                break
            frame = bytes(received[:end])
            del received[:end]
            payload = self._open(frame[: _HEAD.size], frame[_HEAD.size :])
            if not is_last:
                self._message += payload
            elif not self._message:
                return payload
            else:
                message, self._message = self._message, bytearray()
                return bytes(message) + payload
        return None

    def send(self, payload: bytes, *, more: bool = False) -> None:
        """With `more`, the message goes on in the next call."""
        for start in range(0, len(payload) or 1, SENT_FRAME_BYTES):
            end = start + SENT_FRAME_BYTES
            self._output += self._frame(payload[start:end], is_last=end >= len(payload) and not more)

    def take_output(self) -> bytes:
        output, self._output = self._output, bytearray()
        return bytes(output)

    def _frame(self, payload: bytes, *, is_last: bool) -> bytes:
        out = self._out
        if self._cipher is None:
            frame = _HEAD.pack(is_last, len(payload)) + payload
            out.clear_text.update(frame)
            return frame
        iv = b"" if out.frames else out.iv
        head = _HEAD.pack(is_last, len(iv) + len(payload) + TAG_BYTES)
        vouched = head if out.frames else out.clear_text.digest() + self._in.clear_text.digest() + head
        return head + iv + self._cipher.encrypt(out.next_nonce(), payload, vouched)

    def _open(self, head: bytes, body: bytes) -> bytes:
        side, vouched = self._in, head
        if self._cipher is None:
            side.clear_text.update(head + body)
            return body
        if not side.frames:
            side.iv, body = body[:IV_BYTES], body[IV_BYTES:]
            vouched = side.clear_text.digest() + self._out.clear_text.digest() + head
        if len(body) < TAG_BYTES:
            raise Malformed("a frame is too short to be sealed")
        try:
            return self._cipher.decrypt(side.next_nonce(), body, vouched)
        except InvalidTag:
            raise Malformed("a frame was changed on its way, or sealed with another key") from None
