"""Tokens in HTCondor's form: JWTs under HS256, signed with a key that the pool's daemons share."""

from __future__ import annotations

import base64
import os
import time

import msgspec

from kuntur.cedar.keys import KEY_NAME, scrambled, token_signature
from kuntur.config import Config
from kuntur.wire.access import Denied
from kuntur.wire.trust.files import keys_folder, read_secret, write_secret
from kuntur.wire.trust.ledger import Issued, changing_ledger
from kuntur.wire.trust.terms import Terms, check_identity
from kuntur.wire.trust.tokens import Claims

KEY_KNOB = "SEC_TOKEN_POOL_SIGNING_KEY_FILE"


class _Head(msgspec.Struct):
    alg: str
    kid: str


def signing_key(config: Config) -> bytes:
    """Empty until the first token is made."""
    return read_secret(config.require(KEY_KNOB)) or b""


def issue(config: Config, terms: Terms) -> str:
    """It is entered in the pool's ledger, and so can be listed and revoked like any other."""
    write_secret(config.require(KEY_KNOB), scrambled(os.urandom(32).hex().encode()), replace=False)
    scope = terms.scopes and " ".join(sorted(f"condor:/{level.value}" for level in terms.scopes))
    claims = Claims(
        config.require("TRUST_DOMAIN"),
        terms.identity,
        os.urandom(16).hex(),
        int(time.time()),
        terms.expires,
        scope or None,
    )
    token = ".".join(_encode(msgspec.json.encode(part)) for part in (_Head("HS256", KEY_NAME), claims))
    signature = token_signature(signing_key(config), token)
    with changing_ledger(keys_folder(config)) as ledger:
        ledger.add(Issued(claims.jti, claims.sub, claims.iat, claims.exp, claims.scope))
    return f"{token}.{_encode(signature)}"


def read_claims(token: str, trust_domain: str) -> Claims:
    """What a token without its signature says. Only the handshake shows whether that is true."""
    try:
        head_part, claims_part = (base64.urlsafe_b64decode(part + "==") for part in token.split("."))
        head, claims = (
            msgspec.json.decode(head_part, type=_Head),
            msgspec.json.decode(claims_part, type=Claims),
        )
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise Denied("what it showed is not a token") from None
    if (head.alg, head.kid, claims.iss) != ("HS256", KEY_NAME, trust_domain):
        raise Denied(f"its token is not for the key {KEY_NAME} and TRUST_DOMAIN = {trust_domain}")
    check_identity(claims.sub)
    if not (claims.jti.isprintable() and 0 <= (claims.exp or 0) < 1 << 36):
        raise Denied("its token's id or expiry is unsound")
    return claims


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
