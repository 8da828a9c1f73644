"""A schedd recognises its claims by computing their secrets, so no match has to reach it first."""

from __future__ import annotations

import hmac


def claim_secret(match_key: bytes, claim: str, submitter: str, startd: str) -> bytes:
    return hmac.digest(match_key, f"{claim}\0{submitter}\0{startd}".encode(), "sha256")
