"""From a client's first byte to its command: the key, who the client is, and whether it may.

`Handshake.run` is a generator. It writes into the stream, and yields what it needs from the world: the next
message, or one of the questions below. It ends with the command, or raises.
"""

from __future__ import annotations

import base64
import hmac
from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from kuntur import CONDOR_VERSION
from kuntur.cedar import commands
from kuntur.cedar.frames import IV_BYTES, Malformed, Stream
from kuntur.cedar.keys import KEY_NAME, KeyShare, token_proof
from kuntur.cedar.tickets import NONCE_BYTES, Identity, Session, Tickets
from kuntur.cedar.values import Item, Reader, ad_of, pack
from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.wire.address import join_address

FS, TOKEN = 4, 2048
CHALLENGE_BYTES = 256
MAX_TOKEN_CHARACTERS = 2000
MAX_SESSION_SECONDS = 3600
# A client does not retry after "no such session", so it has to be the first to give a session up.
GRACE_SECONDS = 600


class NextMessage(NamedTuple):
    """The answer is its bytes."""


class OwnerOf(NamedTuple):
    """The answer is the uid that has just made this folder, or None."""

    folder: str


class SignatureOf(NamedTuple):
    """The answer is the token's signature, or None if the token is not accepted."""

    token: str


class StandingOf(NamedTuple):
    """The answer is a Standing, or None if that identity no longer holds."""

    identity: Identity


class Standing(NamedTuple):
    user: str
    commands: Collection[int]


class Admitted(NamedTuple):
    command: int
    identity: Identity


T = TypeVar("T")
Need = NextMessage | OwnerOf | SignatureOf | StandingOf
Steps = Generator[Need, Any, T]


@dataclass(frozen=True, slots=True)
class Terms:
    served: Collection[int]
    tickets: Tickets
    peer: str
    own_address: tuple[str, int]  # as the peer reached it
    proof_folder: str  # "" if the peer is on another host
    trust_domain: str  # "" if there is no key for tokens
    now: float
    random: Callable[[int], bytes]


class Handshake:
    def __init__(self, stream: Stream, terms: Terms) -> None:
        self._stream, self._terms = stream, terms
        self._port_name = ""

    def run(self) -> Steps[Admitted]:
        message = yield from self._receive()
        if (first := message.integer()) == commands.SHARED_PORT:
            self._port_name = message.string()
            self._stream.forget_clear_text()
            message = yield from self._receive()
            first = message.integer()
        if first != commands.AUTHENTICATE:
            raise KunturError(f"it sent {commands.name_of(first)} without a handshake")
        hello = message.ad()
        command = hello.get_int("Command", -1)
        if command not in self._terms.served:
            raise KunturError(f"{commands.name_of(command)} is not served here")
        if hello.get_str("UseSession") == "YES":
            return Admitted(command, (yield from self._resume(hello, command)))
        return Admitted(command, (yield from self._begin(hello, command)))

    def _resume(self, hello: ClassAd, command: int) -> Steps[Identity]:
        terms = self._terms
        session = terms.tickets.open(hello.get_str("Sid", ""), terms.peer, terms.now)
        standing: Standing | None = (yield StandingOf(session.identity)) if session else None
        if session is None or standing is None:
            self._send(ad_of(ReturnCode="SID_NOT_FOUND"))
            raise KunturError("it resumed a session that has ended")
        if not hello.get_bool("ResumeResponse", False):
            raise KunturError("it resumed a session in a way that could be replayed")
        nonce = base64.b64encode(terms.random(33)).decode()
        verdict = _verdict(command, standing)
        self._send(ad_of(ReturnCode=verdict, RemoteVersion=CONDOR_VERSION, Nonce=nonce))
        self._stream.seal(session.key, terms.random(IV_BYTES))
        return session.identity

    def _begin(self, hello: ClassAd, command: int) -> Steps[Identity]:
        terms = self._terms
        if "AES" not in _listed(hello, "CryptoMethods") or hello.get_str("Encryption") == "NEVER":
            raise KunturError("it refuses AES; see its SEC_CLIENT_CRYPTO_METHODS and SEC_CLIENT_ENCRYPTION")
        share = KeyShare(terms.random(32))
        key = share.agree(hello.get_str("ECDHPublicKey", ""))
        methods, seconds = self._common_methods(hello), _session_seconds(hello)
        policy = ad_of(
            Enact="YES",
            Authentication="YES" if methods else "NO",
            Encryption="YES",
            Integrity="YES",
            AuthMethodsList=",".join(methods),
            CryptoMethods="AES",
            # condor_release complains unless it has a cipher for UDP, on which nothing listens.
            CryptoMethodsList="AES,BLOWFISH,3DES",
            ECDHPublicKey=share.public,
            RemoteVersion=CONDOR_VERSION,
            SessionDuration=str(seconds),
            SessionLease=seconds,
        )
        if terms.trust_domain:
            policy |= ad_of(TrustDomain=terms.trust_domain, IssuerKeys=KEY_NAME)
        self._send(policy)
        identity = (yield from self._authenticate(sum(methods.values()))) if methods else Identity()
        self._stream.seal(key, terms.random(IV_BYTES))
        standing: Standing | None = yield StandingOf(identity)
        if standing is None:
            raise KunturError("its token ran out during the handshake")
        session = Session(key, identity, terms.peer, terms.now + seconds + GRACE_SECONDS)
        self._send(
            ad_of(
                ReturnCode=_verdict(command, standing),
                Sid=terms.tickets.seal(session, terms.random(NONCE_BYTES)),
                User=standing.user,
                TriedAuthentication=bool(methods),
                # A ping looks for the session that it has made, so it must not resume another.
                ValidCommands=",".join(str(each) for each in standing.commands if each != commands.PING),
            )
        )
        return identity

    def _common_methods(self, hello: ClassAd) -> dict[str, int]:
        offered = set() if hello.get_str("Authentication") == "NEVER" else _listed(hello, "AuthMethods")
        methods = {"FS": FS} if self._terms.proof_folder and "FS" in offered else {}
        if self._terms.trust_domain and offered & {"TOKEN", "TOKENS", "IDTOKEN", "IDTOKENS"}:
            methods["TOKEN"] = TOKEN
        return methods

    def _authenticate(self, untried: int) -> Steps[Identity]:
        while True:
            wanted = (yield from self._receive()).integer() & untried
            self._send(method := wanted & -wanted)
            if not method:
                raise KunturError("it could not prove who it is")
            untried &= ~method
            if (identity := (yield from self._by_folder() if method == FS else self._by_token())) is not None:
                self._send(0)  # no wrapped key follows
                return identity

    def _by_folder(self) -> Steps[Identity | None]:
        """A new client ends the name with the address that it dialled, so no other server can relay it."""
        terms = self._terms
        host, port = terms.own_address
        self._send(folder := f"{terms.proof_folder}/FS_{host}_{port}_{terms.random(12).hex()}_")
        reply = yield from self._receive()
        is_made = reply.integer() == 0
        suffix = "" if reply.at_end else reply.string()
        own = join_address(host, port)
        is_ours = suffix in ("", own, f"{own}?sock={self._port_name}") and "/" not in suffix
        uid: int | None = (yield OwnerOf(folder + suffix)) if is_made and is_ours else None
        self._send(-1 if uid is None else 0)
        return None if uid is None else Identity(uid=uid)

    def _by_token(self) -> Steps[Identity | None]:
        """Each side proves that it knows the token's signature, which never travels."""
        claim = yield from self._receive()
        status, _ = claim.integer(), claim.integer()
        subject, token, their_challenge = claim.string(), claim.string(), claim.blob()
        is_sound = status == 0 and len(their_challenge) == CHALLENGE_BYTES and token.isascii()
        is_sound = is_sound and len(token) <= MAX_TOKEN_CHARACTERS
        signature: bytes | None = (yield SignatureOf(token)) if is_sound else None
        if signature is None:
            self._send(-1, 0, "", 0, "", b"", b"", b"")
            yield from self._receive()
            return None
        server, challenge = f"condor@{self._terms.trust_domain}", self._terms.random(CHALLENGE_BYTES)
        theirs, ours = (name.encode(errors="surrogateescape") for name in (subject, server))
        proof = token_proof(signature, token, theirs + b" " + ours + b"\0" + their_challenge + challenge)
        self._send(0, len(theirs), subject, len(ours), server, their_challenge, challenge, proof)
        reply = yield from self._receive()
        if reply.integer() != 0:
            return None
        reply.integer(), reply.string(), reply.blob()
        if not hmac.compare_digest(reply.blob(), token_proof(signature, token, theirs + b"\0" + challenge)):
            raise Malformed("it does not have its token's signature")
        return Identity(token=token)

    def _receive(self) -> Steps[Reader]:
        return Reader((yield NextMessage()), sealed=False)

    def _send(self, *items: Item) -> None:
        self._stream.send(pack(*items, sealed=self._stream.is_sealed))


def _verdict(command: int, standing: Standing) -> str:
    """The client is only told here. What keeps it out is the check of the command's operation."""
    return "AUTHORIZED" if command in standing.commands else "DENIED"


def _listed(hello: ClassAd, name: str) -> set[str]:
    return set(hello.get_str(name, "").upper().replace(",", " ").split())


def _session_seconds(hello: ClassAd) -> int:
    wish = hello.get_str("SessionDuration", "")
    return min(int(wish), MAX_SESSION_SECONDS) if wish.isdecimal() and len(wish) < 10 else 60
