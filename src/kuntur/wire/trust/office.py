"""The collector's part in trust: it issues tokens and invitations, and revokes them. Its methods block."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import time
from dataclasses import replace
from itertools import count

from kuntur.errors import KunturError
from kuntur.wire.access import Caller, Denied
from kuntur.wire.levels import level_named, spelled
from kuntur.wire.operations import Level
from kuntur.wire.trust.abroad import FLOCK, FORWARD, GUEST_SUFFIX
from kuntur.wire.trust.certificates import Authority
from kuntur.wire.trust.ledger import MAX_INVITATIONS, Invitation, Issued, Ledger, changing_ledger, read_ledger
from kuntur.wire.trust.requests import InviteRequest, JoinRequest, RevokeRequest, TokenRequest, VouchRequest
from kuntur.wire.trust.terms import HOST_NAME, Terms, check_identity, expiry, moment
from kuntur.wire.trust.tokens import sign

BRIEF_SECONDS = 600
MAX_GENERATIONS = 8
SCOPES_OF_ROLE = {
    "execute": {Level.READ, Level.ADVERTISE_MASTER, Level.ADVERTISE_STARTD},
    "submit": {Level.READ, Level.ADVERTISE_MASTER, Level.ADVERTISE_SCHEDD},
    "client": {Level.READ, Level.WRITE},
    FLOCK: {Level.READ, Level.ADVERTISE_SCHEDD},
    FORWARD: {Level.READ, Level.WRITE},
}
_FLAGS = {role: f"--{role}" for role in SCOPES_OF_ROLE} | {"client": "--client USER"}
_NEW_LINE = "Ask the pool's owner for a new line from: kuntur invite"


class Office:
    def __init__(self, folder: str, own_name: str) -> None:
        self._folder, self._own_name = folder, own_name
        self.authority = Authority(folder)
        self.revoked = read_ledger(folder).revoked()

    def issue(self, terms: Terms) -> str:
        with changing_ledger(self._folder) as ledger:
            return self._record(ledger, terms)

    def token(self, caller: Caller, held: frozenset[Level], request: TokenRequest) -> str:
        """It never outlasts or outranks what the caller came with."""
        if caller.is_anonymous:
            raise Denied("you showed no token, so none can be made for you", remedy=_NEW_LINE)
        if (grant := caller.grant) is None:
            return self._narrowed(Terms(str(caller), held), held, request)
        scopes = frozenset([Level.READ, Level.WRITE]) if grant.writes_at else grant.scopes
        terms = Terms(str(caller), scopes, grant.expires, "", grant.ids, grant.machine, grant.writes_at)
        return self._narrowed(terms, held, request)

    def vouch(self, caller: Caller, held: frozenset[Level], request: VouchRequest) -> str:
        """A machine's users may read the pool. An access point's may also write, to that access point."""
        if not request.wanted.brief and Level.ADVERTISE_SCHEDD not in held:
            raise Denied("an execution point gives out no tokens", remedy="Fetch one on an access point.")
        may_write = request.may_write and not request.wanted.brief
        grant = caller.grant
        if grant and not grant.machine and Level.DAEMON not in held:
            may_write = False  # nothing would tie the token to that access point
        scopes = frozenset([Level.READ, Level.WRITE] if may_write else [Level.READ])
        terms = Terms(request.identity, scopes)
        if grant:
            writes_at = grant.machine if may_write else ""
            terms = replace(terms, expires=grant.expires, parents=grant.ids, writes_at=writes_at)
        return self._narrowed(terms, scopes, request.wanted)

    def invite(self, request: InviteRequest, domain: str) -> dict[str, object]:
        identity = request.user if "@" in request.user or not request.user else f"{request.user}@{domain}"
        if identity or not {"execute", "submit"}.issuperset(request.roles):
            if set(request.roles) not in ({"client"}, {FLOCK}, {FORWARD}):
                raise KunturError("an invitation is either for machines, for one user or for one pool")
            check_identity(identity)
        expiry(request.token_lifetime)
        secret, expires = os.urandom(16).hex(), expiry(request.lifetime) or 0
        with changing_ledger(self._folder) as ledger:
            if len(ledger.invitations) >= MAX_INVITATIONS:
                raise KunturError(
                    f"the limit is {MAX_INVITATIONS:,} invitations", remedy="Run: kuntur invite --cancel"
                )
            roles = sorted({str(role) for role in request.roles})
            ledger.invitations.append(
                Invitation(_digest(secret), roles, expires, request.uses, identity, request.token_lifetime)
            )
        return {
            "secret": secret,
            "authority": self.authority.fingerprint,
            "expires": expires,
            "user": identity,
        }

    def join(self, request: JoinRequest) -> dict[str, object]:
        _valid_invitation(read_ledger(self._folder), request)  # a stranger gets no turn at the lock
        with changing_ledger(self._folder) as ledger:
            invitation = _valid_invitation(ledger, request)
            invitation.uses_left -= 1
            roles = sorted(set(request.roles)) or invitation.roles
            scopes = frozenset(level for role in roles for level in SCOPES_OF_ROLE[role])
            machine = "" if invitation.identity else self._free_name(ledger, request.machine)
            identity = invitation.identity or f"condor@{machine}"
            if roles == [FLOCK]:
                identity = _guest_identity(ledger, identity.partition("@")[0], request.machine)
            terms = Terms(identity, scopes, expiry(invitation.token_lifetime), machine=machine)
            token = self._record(ledger, terms)
        return {"token": token, "identity": identity, "machine": machine, "roles": roles}

    def revoke(self, request: RevokeRequest) -> dict[str, object]:
        with changing_ledger(self._folder) as ledger:
            chosen: dict[str, Issued] = {}
            for name in request.names:
                found = {each.id: each for each in ledger.tokens if name and name in _names(each)}
                if not found:
                    raise KunturError(
                        f"no token has the id, identity or machine {name!r}; nothing was revoked",
                        remedy="List them with: condor_token_list -issued",
                    )
                chosen |= found
            for token in chosen.values():
                token.revoked = True
            cancelled = sum(each.uses_left > 0 and each.expires > time.time() for each in ledger.invitations)
            if request.invitations:
                ledger.invitations = []
        self.revoked |= ledger.revoked()
        return {"tokens": list(chosen.values()), "invitations": cancelled if request.invitations else 0}

    def issued(self) -> list[Issued]:
        return read_ledger(self._folder).tokens

    def public_certificate(self) -> str:
        return base64.b64encode(self.authority.certificate).decode()

    def _narrowed(self, terms: Terms, held: frozenset[Level], request: TokenRequest) -> str:
        wanted = _levels(request)
        if wanted - held:
            raise Denied(
                f"{terms.identity} lacks {spelled(wanted - held)} access, so a token cannot give it",
                remedy="The pool's owner can make one with condor_token_create.",
            )
        if len(terms.parents) > MAX_GENERATIONS + request.brief:
            raise KunturError(f"a token can descend from {MAX_GENERATIONS} others at most")
        lifetime = BRIEF_SECONDS if request.brief else request.lifetime
        terms = replace(
            terms,
            scopes=wanted or terms.scopes,
            expires=expiry(lifetime, terms.expires),
            audience=request.audience,
            writes_at=terms.writes_at if not wanted or Level.WRITE in wanted else "",
        )
        return sign(self.authority, terms)[1] if request.brief else self.issue(terms)

    def _record(self, ledger: Ledger, terms: Terms) -> str:
        claims, text = sign(self.authority, terms)
        ledger.add(Issued(claims.jti, claims.sub, claims.iat, claims.exp, claims.scope, claims.machine))
        return text

    def _free_name(self, ledger: Ledger, wanted: str) -> str:
        """Two machines of one name would be taken to share their accounts and files."""
        if not re.fullmatch(HOST_NAME, wanted):
            raise KunturError(f"{wanted!r} is not a host's name", remedy="Set NETWORK_HOSTNAME to one.")
        now = time.time()
        live = (each for each in ledger.tokens if not each.revoked and (each.expires or now) >= now)
        taken = {self._own_name.lower(), *(each.machine.lower() for each in live)}
        first, dot, rest = wanted.partition(".")
        names = (f"{first}-{number}{dot}{rest}" if number > 1 else wanted for number in count(1))
        return next(name for name in names if name.lower() not in taken)


def _guest_identity(ledger: Ledger, account: str, host: str) -> str:
    """Its domain tells one guest from another."""
    taken = {each.identity.partition("@")[2] for each in ledger.tokens if not each.revoked}
    domains = (f"{host[:200]}{f'-{number}' if number > 1 else ''}{GUEST_SUFFIX}" for number in count(1))
    return f"{account}@{next(domain for domain in domains if domain not in taken)}"


def _valid_invitation(ledger: Ledger, request: JoinRequest) -> Invitation:
    digest = _digest(request.secret)
    invitation = next((each for each in ledger.invitations if each.digest == digest), None)
    if invitation is None:
        raise Denied("the pool does not know this invitation: it is mistyped or cancelled", remedy=_NEW_LINE)
    if invitation.expires <= time.time():
        raise Denied(f"this invitation expired at {moment(invitation.expires)}", remedy=_NEW_LINE)
    if invitation.uses_left <= 0:
        raise Denied("this invitation is used up", remedy=_NEW_LINE)
    if not set(request.roles) <= set(invitation.roles):
        raise Denied(
            f"this invitation is for {' and '.join(f'--{role}' for role in invitation.roles)} only",
            remedy=" ".join([_NEW_LINE, *(_FLAGS[role] for role in request.roles)]),
        )
    return invitation


def _levels(request: TokenRequest) -> frozenset[Level]:
    return frozenset(map(level_named, request.scopes))


def _names(token: Issued) -> tuple[str, str, str]:
    return token.id, token.identity, token.machine


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
