"""A server's keys and its callers' identities. Cryptography is imported only once somebody needs it."""

from __future__ import annotations

import asyncio
import hmac
import logging
import os
import ssl
import subprocess
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kuntur.errors import KunturError
from kuntur.privileged import starting_uid
from kuntur.wire.access import Caller, Denied, anonymous
from kuntur.wire.address import is_loopback, split_address
from kuntur.wire.connector import ask_collector
from kuntur.wire.messages.base import Request
from kuntur.wire.operations import Level
from kuntur.wire.trust.bulletin import Subscription
from kuntur.wire.trust.cards import leave_card, remove_card
from kuntur.wire.trust.files import keys_folder, read_secret, write_secret
from kuntur.wire.trust.requests import InviteRequest, JoinRequest, RevokeRequest, TokenRequest, VouchRequest

if TYPE_CHECKING:
    from kuntur.wire.server import Server
    from kuntur.wire.trust.office import Office

RENEW_SECONDS = 86400.0
VOUCH_SECONDS = 8.0

log = logging.getLogger("kuntur.network")


class Keeper:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._folder = keys_folder(server.config)
        self._is_collector = server.config.subsystem == "COLLECTOR"
        self._office: Office | None = None
        self._subscription = Subscription(server.config)
        self._context: ssl.SSLContext | None = None
        self._context_made = 0.0
        self._renewing = asyncio.Lock()
        self._card_names: set[str] = set()
        self._card_secret = os.urandom(24).hex()
        if self._is_collector:
            server.operation("authority", Request, self._authority)
            server.operation("revocations", Request, self._revocations)
            server.operation("token", TokenRequest, self._token)
            server.operation("vouch", VouchRequest, self._vouch)
            server.operation("invite", InviteRequest, self._invite)
            server.operation("join", JoinRequest, self._join)
            server.operation("tokens", Request, self._tokens)
            server.operation("revoke", RevokeRequest, self._revoke)
        elif server.config.subsystem == "MASTER":
            server.operation("token", TokenRequest, self._token_for_local_user)

    def open(self, card_names: set[str]) -> str:
        """Get ready to listen, and give the fingerprint that callers are to pin, if any."""
        config, self._card_names = self._server.config, card_names
        if card_names:
            self._renew()
        is_closed = is_loopback(split_address(self._server.address)[0]) and not card_names
        if self._is_collector or (is_closed and config.personal and not config.is_set("COLLECTOR_HOST")):
            return ""
        path = os.path.join(self._folder, "schedd.fingerprint")
        with suppress(OSError):
            if os.stat(path).st_mtime_ns >= os.stat(os.path.join(self._folder, "schedd.pem")).st_mtime_ns:
                return (read_secret(path) or b"").decode(errors="replace").strip()
        fingerprint = _fingerprint_of_schedd(self._folder)
        write_secret(path, f"{fingerprint}\n".encode())
        return fingerprint

    def close(self) -> None:
        self._subscription.close()
        for name in self._card_names:
            remove_card(name)

    async def context(self) -> ssl.SSLContext:
        async with self._renewing:
            if self._context is None or not 0 <= time.time() - self._context_made < RENEW_SECONDS:
                await asyncio.to_thread(self._renew)
        assert self._context is not None
        return self._context

    async def identify(self, authorization: str, host: str) -> Caller:
        if not authorization:
            return anonymous(host)
        text = authorization.removeprefix("Bearer ")
        if self._card_names and text.isascii() and hmac.compare_digest(text, self._card_secret):
            return self._server.access.local_caller(starting_uid())
        from kuntur.wire.trust import tokens

        authority, revoked, now = await self.standards()
        own_name = None if self._is_collector else self._server.config.get("FULL_HOSTNAME")
        claims = tokens.verify(text, authority)
        tokens.check_current(claims, revoked, now, self._server.fingerprint)
        return tokens.holder(claims, host, own_name)

    async def standards(self) -> tuple[bytes, frozenset[str], float]:
        """What a token is judged by: the pool's certificate, its revoked tokens and its time."""
        if self._is_collector:
            office = await self._open_office()
            return office.authority.certificate, office.revoked, time.time()
        news = await self._subscription.latest(self._server.config)
        return news.authority, news.revoked, time.time() + news.clock_behind

    def _renew(self) -> None:
        from kuntur.wire.trust.certificates import key_fingerprint, schedd_context, schedd_key

        if self._is_collector:
            context, fingerprint = self._load_office().authority.collector_context()
        else:
            key = schedd_key(self._folder)
            context, fingerprint = schedd_context(key), key_fingerprint(key)
        for name in self._card_names:
            leave_card(name, fingerprint, self._card_secret)
        self._context, self._context_made = context, time.time()

    def _load_office(self) -> Office:
        from kuntur.wire.trust.office import Office

        if self._office is None:
            self._office = Office(self._folder, self._server.config.require("FULL_HOSTNAME"))
        return self._office

    async def _open_office(self) -> Office:
        if self._office:
            return self._office
        async with self._renewing:
            return await asyncio.to_thread(self._load_office)

    async def _authority(self, caller: Caller, request: Request) -> dict[str, object]:
        return {"authority": (await self._open_office()).public_certificate()}

    async def _revocations(self, caller: Caller, request: Request) -> dict[str, object]:
        office = await self._open_office()
        return {"authority": office.public_certificate(), "revoked": office.revoked, "time": time.time()}

    async def _token(self, caller: Caller, request: TokenRequest) -> dict[str, str]:
        office, held = await self._open_office(), self._server.access.levels_of(caller)
        return {"token": await asyncio.to_thread(office.token, caller, held, request)}

    async def _vouch(self, caller: Caller, request: VouchRequest) -> dict[str, str]:
        office, held = await self._open_office(), self._server.access.levels_of(caller)
        return {"token": await asyncio.to_thread(office.vouch, caller, held, request)}

    async def _invite(self, caller: Caller, request: InviteRequest) -> dict[str, object]:
        office, domain = await self._open_office(), self._server.config.require("UID_DOMAIN")
        invitation = await asyncio.to_thread(office.invite, request, domain)
        log.info("%s made an invitation (%s)", caller, ", ".join(request.roles))
        return invitation | {"address": self._server.address}

    async def _join(self, caller: Caller, request: JoinRequest) -> dict[str, object]:
        welcome = await asyncio.to_thread((await self._open_office()).join, request)
        log.info("%s took up an invitation, from %s", welcome["identity"], caller.host)
        return welcome

    async def _tokens(self, caller: Caller, request: Request) -> object:
        return await asyncio.to_thread((await self._open_office()).issued)

    async def _revoke(self, caller: Caller, request: RevokeRequest) -> dict[str, object]:
        office = await self._open_office()
        outcome = await asyncio.to_thread(office.revoke, request)
        log.info("%s revoked %s", caller, ", ".join(request.names) or "the invitations")
        self._server.review_links(office.revoked)
        self._server.on_token_ended()
        return outcome

    async def _token_for_local_user(self, caller: Caller, request: TokenRequest) -> Any:
        if caller.uid is None:
            raise Denied("a master vouches only for the users of its own host")
        may_write = self._server.access.allows(caller, Level.WRITE)
        vouch = VouchRequest(str(caller), may_write, request)
        try:
            return await ask_collector(self._server.config, "vouch", vouch, VOUCH_SECONDS)
        except Denied as error:
            raise KunturError(f"the pool refuses this machine: {error.cause}", remedy=error.remedy) from error


def _fingerprint_of_schedd(folder: str) -> str:
    """A child makes the key, since cryptography would cost 10 MiB for good, and few pools need it again."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", "kuntur.wire.trust.certificates", folder],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if child.returncode == 0:
        return child.stdout.strip()
    from kuntur.wire.trust.certificates import key_fingerprint, schedd_key

    return key_fingerprint(schedd_key(folder))  # so that the cause is raised here
