"""How the two ends agree on a key, and how a token's holder proves that it has the signature."""

from __future__ import annotations

import base64
import hmac

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from kuntur.cedar.frames import Malformed

KEY_NAME = "POOL"
_SALT = b"htcondor"
_SCRAMBLE = b"\xde\xad\xbe\xef"
# The protocol's one constant. It is HTCondor's (Apache License 2.0, HTCondor Team, University of
# Wisconsin-Madison).
_SEED = bytes.fromhex(
    "3e4a502047d5f4e5dc7c69bb5210cbb6167add8084f7dd9ef3ad2cca71d283dd"
    "114a4fbb7b1ee90adfa862c44304de5473a3172f735c2cbb6e775b5d40d39fac"
    "e873182523f9252b623be0d4b167a3a8040cacfee9ee3da02c0abbf4d9d8b11f"
    "89004c943923ce5d9508bb3f04bc66a3fa20a13a416c5e6f4e0d3187d45fc783"
    "35c5e485db2c5a3717970cc26e7b6b9d1965b47a67df77a31f22f08a6c0ba570"
    "97a21a9ca7c60424f72739ab5cb915a4185bd109828e35e42108ab851c08a3df"
    "fde0e3b06f3d3938cdad6df6ef9a6f6dc2cb74f0228512eb7a3d6823010684b0"
    "15c12ac3014c4f9f938e384dad1e3bd745ff8c141fd70b465ba8af5d1b98b4b1"
)


class KeyShare:
    """One end's half of an ECDH exchange."""

    def __init__(self, random: bytes) -> None:
        """31 random bytes make a number that is always below the curve's order."""
        self._private = ec.derive_private_key(int.from_bytes(random[:31]) + 1, ec.SECP256R1())
        point = self._private.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.public = base64.b64encode(point).decode()

    def agree(self, theirs: str) -> bytes:
        try:
            point = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), base64.b64decode(theirs))
        except ValueError:
            raise Malformed(
                "its ECDHPublicKey is missing or unsound; clients before 9.12 have none"
            ) from None
        return _derive(self._private.exchange(ec.ECDH(), point), _SALT, b"keygen")


def scrambled(data: bytes) -> bytes:
    """A secret as HTCondor stores it in a key file, and the other way round."""
    return bytes(byte ^ _SCRAMBLE[index % 4] for index, byte in enumerate(data))


def token_signature(key_file: bytes, head_and_claims: str) -> bytes:
    key = _derive(scrambled(key_file) * 2, _SALT, b"master jwt")
    return hmac.digest(key, head_and_claims.encode(), "sha256")


def token_proof(signature: bytes, head_and_claims: str, challenge: bytes) -> bytes:
    return hmac.digest(_derive(signature, _SEED + head_and_claims.encode(), b"master ka"), challenge, "sha1")


def _derive(secret: bytes, salt: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt, purpose).derive(secret)
