"""The shell: it answers the handshake's questions, and hands the command to its exchange."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import stat
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from kuntur import privileged
from kuntur.cedar import actions, collector, commands, idtokens, queries, sandboxes, transaction
from kuntur.cedar.connection import READ_BYTES, Connection
from kuntur.cedar.handshake import (
    Admitted,
    Handshake,
    Need,
    OwnerOf,
    SignatureOf,
    Standing,
    StandingOf,
    Terms,
)
from kuntur.cedar.keys import token_signature
from kuntur.cedar.tickets import Identity, Tickets
from kuntur.cedar.values import ad_of
from kuntur.cedar.visitor import Visitor, one_line
from kuntur.errors import KunturError
from kuntur.wire.access import Caller, anonymous
from kuntur.wire.limits import plain_host
from kuntur.wire.operations import OPERATIONS
from kuntur.wire.server import MAX_REQUEST_BYTES, Server
from kuntur.wire.trust import tokens
from kuntur.wire.trust.files import keys_folder, read_secret, write_secret

TICKET_KEY_FILE = "cedar-sessions.key"

log = logging.getLogger("kuntur.network")


class Adapter:
    def __init__(self, server: Server, spool: sandboxes.Spool | None) -> None:
        """It blocks."""
        self._server = server
        self._commands = commands.OF_SCHEDD if spool else commands.OF_COLLECTOR
        self._tickets = Tickets(_ticket_key(keys_folder(server.config)), server.config.subsystem)
        self._exchanges: dict[str, Callable[[Visitor], Awaitable[None]]] = {
            "ping": _ping,
            "ads": collector.query,
            "advertise": collector.advertise,
            "jobs": queries.jobs,
            "history": queries.history,
            "act": actions.act,
            "edit": transaction.serve,
            "reschedule": _reschedule,
        }
        if spool:
            self._exchanges["spool"] = partial(sandboxes.take_inputs, spool)
            self._exchanges["retrieve"] = partial(sandboxes.give_outputs, spool)

    async def serve(self, accepted: socket.socket, host: str, *, is_local: bool) -> None:
        own_host, own_port = accepted.getsockname()[:2]
        given = socket.socket(fileno=accepted.detach())
        reader, writer = await asyncio.open_connection(sock=given, limit=READ_BYTES)
        writer.transport.set_write_buffer_limits(0)  # so that what is flushed survives the abort below
        connection = Connection(reader, writer)
        try:
            try:
                async with asyncio.timeout(self._server.limits.handshake_seconds):
                    terms = await self._terms(host, (plain_host(own_host), own_port), is_local)
                    admitted = await self._shake_hands(connection, terms)
                await self._perform(connection, admitted, host)
            except KunturError as error:
                self._server.limits.complain(f"refused a CEDAR client on {host}: {one_line(error)}")
            await connection.flush()
        except (EOFError, OSError) as error:
            log.debug("a CEDAR client on %s left or fell silent: %r", host, error)
        except Exception:
            log.exception("serving a CEDAR client on %s failed", host)
        finally:
            writer.transport.abort()

    async def _terms(self, host: str, own_address: tuple[str, int], is_local: bool) -> Terms:
        config = self._server.config
        has_key = await asyncio.to_thread(privileged.exists, config.require(idtokens.KEY_KNOB))
        return Terms(
            served=self._commands,
            tickets=self._tickets,
            peer=host,
            own_address=own_address,
            proof_folder=config.require("FS_LOCAL_DIR") if is_local else "",
            trust_domain=config.require("TRUST_DOMAIN") if has_key else "",
            now=time.time(),
            random=os.urandom,
        )

    async def _shake_hands(self, connection: Connection, terms: Terms) -> Admitted:
        steps = Handshake(connection.stream, terms).run()
        need = next(steps)
        while True:
            answer = await self._answer(need, connection, terms.peer)
            try:
                need = steps.send(answer)
            except StopIteration as end:
                admitted: Admitted = end.value
                return admitted

    async def _answer(self, need: Need, connection: Connection, host: str) -> object:
        match need:
            case OwnerOf(folder):
                return await asyncio.to_thread(_owner_of, folder)
            case SignatureOf(token):
                if await self._caller(Identity(token=token), host) is None:
                    return None
                key = await asyncio.to_thread(idtokens.signing_key, self._server.config)
                return token_signature(key, token) if key else None
            case StandingOf(identity):
                caller = await self._caller(identity, host)
                return caller and Standing(str(caller), await self._commands_of(caller))
            case _:
                return await connection.receive_bytes()

    async def _caller(self, identity: Identity, host: str) -> Caller | None:
        server = self._server
        if identity.uid is not None:
            return server.access.local_caller(identity.uid)
        if not identity.token:
            return anonymous(host)
        try:
            claims = idtokens.read_claims(identity.token, server.config.require("TRUST_DOMAIN"))
            _, revoked, now = await server.keeper.standards()
            tokens.check_current(claims, revoked, now, server.fingerprint)
        except KunturError as error:
            server.limits.complain(f"refused the token of a CEDAR client on {host}: {error.cause}")
            return None
        return tokens.holder(claims, host, server.config.get("FULL_HOSTNAME"))

    async def _commands_of(self, caller: Caller) -> list[int]:
        await self._server.access.learn_names(caller)
        held = self._server.access.levels_of(caller)
        needed = {number: OPERATIONS[command.operation] for number, command in self._commands.items()}
        return [number for number, level in (needed | commands.PROBES).items() if level in held]

    async def _perform(self, connection: Connection, admitted: Admitted, host: str) -> None:
        if (caller := await self._caller(admitted.identity, host)) is None:
            return
        operation = self._commands[admitted.command].operation
        self._server.access.check(caller, operation)
        connection.stream.most_bytes = MAX_REQUEST_BYTES if not caller.is_anonymous else READ_BYTES
        await self._exchanges[operation](Visitor(connection, self._server, caller, admitted.command))


async def _ping(visitor: Visitor) -> None:
    await visitor.call("ping")
    visitor.connection.send(ad_of(AuthorizationSucceeded=True))


async def _reschedule(visitor: Visitor) -> None:
    await visitor.connection.receive()  # it is empty, and shows that the client has the session's key
    await visitor.call("reschedule")


def _owner_of(folder: str) -> int | None:
    with suppress(OSError, ValueError):
        status = os.lstat(folder)
        if status.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700 and status.st_nlink <= 2:
            return status.st_uid
    return None


def _ticket_key(folder: str) -> bytes:
    path = os.path.join(folder, TICKET_KEY_FILE)
    try:
        if (key := read_secret(path)) is None:
            write_secret(path, os.urandom(32), replace=False)
            key = read_secret(path)
        if key and len(key) == 32:
            return key
        raise KunturError("it is damaged", file=path, remedy="Remove it.")
    except KunturError as error:
        log.warning("CEDAR sessions will not outlast this daemon: %s", one_line(error))
        return os.urandom(32)
