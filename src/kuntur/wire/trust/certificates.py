"""The pool's authority, a schedd's key, and the short-lived certificates that listeners show."""

from __future__ import annotations

import os
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from kuntur.errors import KunturError
from kuntur.wire.trust.files import read_secret, write_secret
from kuntur.wire.trust.tls import fingerprint_of_key

LIFETIME = timedelta(days=30)
_CLOCK_ALLOWANCE = timedelta(days=1)
_ALWAYS = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)

Key = ec.EllipticCurvePrivateKey


class Authority:
    """It signs tokens and the collector's certificate, and is made when it is first needed."""

    def __init__(self, folder: str) -> None:
        path = os.path.join(folder, "authority.pem")
        if read_secret(path) is None:
            key = _new_key()
            name = _name("pool", key)
            builder = _builder(name, name, key, *_ALWAYS).add_extension(x509.BasicConstraints(True, 0), True)
            certificate = builder.sign(key, hashes.SHA256())
            write_secret(path, _pem(key) + certificate.public_bytes(Encoding.PEM), replace=False)
        self.key = _read_key(path)
        try:
            self._certificate = x509.load_pem_x509_certificate(read_secret(path) or b"")
        except ValueError as error:
            raise _damaged(path) from error
        self.certificate = self._certificate.public_bytes(Encoding.DER)
        self.fingerprint = key_fingerprint(self.key)

    def collector_context(self) -> tuple[ssl.SSLContext, str]:
        """With a new key each time, whose fingerprint comes along."""
        key = _new_key()
        return _context(key, _name("collector", key), self._certificate.subject, self.key), key_fingerprint(
            key
        )


def schedd_key(folder: str) -> Key:
    path = os.path.join(folder, "schedd.pem")
    if read_secret(path) is None:
        write_secret(path, _pem(_new_key()), replace=False)
    return _read_key(path)


def schedd_context(key: Key) -> ssl.SSLContext:
    """Its callers pin the key, which they learn from a collector, so it certifies itself."""
    name = _name("schedd", key)
    return _context(key, name, name, key)


def key_fingerprint(key: Key) -> str:
    return fingerprint_of_key(key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))


def _context(key: Key, subject: x509.Name, issuer: x509.Name, signer: Key) -> ssl.SSLContext:
    now = datetime.now(UTC)
    builder = _builder(subject, issuer, key, now - _CLOCK_ALLOWANCE, now + LIFETIME)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0  # a sender takes anything that arrives early for a refusal
    certificate = builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)
    with _as_file(certificate) as certificate_file, _as_file(_pem(key)) as key_file:
        context.load_cert_chain(certificate_file, key_file)
    return context


@contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    """The path of a pipe with it. `ssl` reads files only, and a full disk must not stop a renewal."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as file:
            file.write(data)  # less than the one page that every pipe holds
        yield f"/proc/self/fd/{reading}"


def _builder(
    subject: x509.Name, issuer: x509.Name, key: Key, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), start, end)


def _name(role: str, key: Key) -> x509.Name:
    return x509.Name(
        [x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Kuntur {role} {key_fingerprint(key)[:8]}")]
    )


def _new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _pem(key: Key) -> bytes:
    return key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _read_key(path: str) -> Key:
    try:
        key = serialization.load_pem_private_key(read_secret(path) or b"", None)
    except (ValueError, TypeError) as error:
        raise _damaged(path) from error
    if not isinstance(key, Key):
        raise _damaged(path)
    return key


def _damaged(path: str) -> KunturError:
    return KunturError(
        "this key is damaged",
        file=path,
        remedy="Restore it from a backup. If you remove it, a new one is made, which nobody trusts yet.",
    )


if __name__ == "__main__":
    print(key_fingerprint(schedd_key(sys.argv[1])))
