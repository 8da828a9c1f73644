"""Signing and verifying tokens. They are JWTs under ES256, so the authority's certificate verifies them."""

from __future__ import annotations

import base64
import os
import time
from functools import lru_cache

import jwt
import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from kuntur.wire.access import Caller, Denied, Grant
from kuntur.wire.levels import GRANTABLE, included_in
from kuntur.wire.operations import Level
from kuntur.wire.trust.certificates import Authority
from kuntur.wire.trust.terms import Terms, moment
from kuntur.wire.trust.wallet import Token

_SCOPES = {f"condor:/{level.value}": level for level in GRANTABLE}
_ANOTHER = "Ask the pool's owner for another, from `kuntur invite` or condor_token_create."


class Claims(msgspec.Struct, frozen=True, omit_defaults=True):
    """A stored format: users keep tokens for years."""

    iss: str  # the authority's fingerprint
    sub: str
    jti: str
    iat: int
    exp: int | None = None
    scope: str | None = None
    aud: str = ""  # the fingerprint of the only schedd that takes it
    parents: tuple[str, ...] = ()  # revoking one of these revokes it too
    machine: str = ""
    writes_at: str = ""


def sign(authority: Authority, terms: Terms) -> tuple[Claims, str]:
    scopes = terms.scopes and " ".join(name for name, level in _SCOPES.items() if level in terms.scopes)
    claims = Claims(
        iss=authority.fingerprint,
        sub=terms.identity,
        jti=os.urandom(8).hex(),
        iat=int(time.time()),
        exp=terms.expires,
        scope=None if terms.scopes is None else scopes or "",
        aud=terms.audience,
        parents=terms.parents,
        machine=terms.machine,
        writes_at=terms.writes_at,
    )
    header = {"x5c": [base64.b64encode(authority.certificate).decode()]}
    return claims, jwt.PyJWS().encode(msgspec.json.encode(claims), authority.key, "ES256", header)


@lru_cache(maxsize=4096)
def verify(text: str, certificate: bytes) -> Claims:
    """Only the signature is checked, against our own authority and never the one in the token."""
    try:
        token = Token(text)
    except ValueError:
        raise Denied("what you showed is not a token", remedy=_ANOTHER) from None
    if token.authority != certificate:
        raise Denied("your token is from another pool", remedy=_ANOTHER)
    key = x509.load_der_x509_certificate(certificate).public_key()
    assert isinstance(key, ec.EllipticCurvePublicKey)
    try:
        return msgspec.json.decode(jwt.PyJWS().decode(text, key, ["ES256"]), type=Claims)
    except (jwt.PyJWTError, msgspec.DecodeError, ValueError, TypeError):
        raise Denied("your token is damaged, or was not signed by this pool", remedy=_ANOTHER) from None


def check_current(claims: Claims, revoked: frozenset[str], now: float, audience: str) -> None:
    what = f"your token {claims.jti} for {claims.sub}"
    if claims.jti in revoked or not revoked.isdisjoint(claims.parents):
        raise Denied(f"{what} has been revoked", remedy=_ANOTHER)
    if claims.exp is not None and claims.exp <= now:
        raise Denied(f"{what} expired at {moment(claims.exp)}", remedy=_ANOTHER)
    if claims.aud and claims.aud != audience:
        raise Denied(f"{what} is meant for another daemon", remedy=_ANOTHER)


def holder(claims: Claims, host: str, own_name: str | None) -> Caller:
    """`own_name` is that of the schedd's host; a collector only passes `writes_at` on."""
    user, _, domain = claims.sub.rpartition("@")
    scopes = None
    if claims.scope is not None:
        scopes = included_in(
            [Level.READ, *(_SCOPES[name] for name in claims.scope.split() if name in _SCOPES)]
        )
    if claims.writes_at and claims.writes_at != own_name:
        scopes = frozenset([Level.READ])
    standing = scopes or (frozenset(GRANTABLE) if user == "condor" else included_in([Level.WRITE]))
    grant = Grant((claims.jti, *claims.parents), scopes, claims.exp, claims.machine, claims.writes_at)
    return Caller(user, domain, host, None, standing, grant)
