"""A schedd recognises its claims by computing their secrets, so no match has to reach it first."""

from __future__ import annotations

import hmac

_DIGEST_BYTES = 32


def claim_secret(
    match_key: bytes, claim: str, submitter: str, startd: str, tokens: tuple[str, ...] = ()
) -> bytes:
    """It ends in the ids of the tokens that admitted the startd, so that it is worthless once they are."""
    signed = "\0".join((claim, submitter, startd, *tokens))
    return hmac.digest(match_key, signed.encode(), "sha256") + " ".join(tokens).encode()


def tokens_in(secret: bytes) -> tuple[str, ...]:
    return tuple(secret[_DIGEST_BYTES:].decode(errors="replace").split())
