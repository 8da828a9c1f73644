"""The pool's record of its tokens and invitations, in keys/ledger.json. It holds no secret of either."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from kuntur.errors import KunturError
from kuntur.privileged import privileged
from kuntur.wire.trust.files import make_private_folder, read_secret, write_secret

FORMAT = 1
MAX_TOKENS = 100_000
MAX_TOKENS_FOR_ONE = 1000
MAX_INVITATIONS = 10_000
KEPT_AFTER_EXPIRY_SECONDS = 30 * 86400  # so that a clock that is set back revives nothing


class Issued(msgspec.Struct, omit_defaults=True):
    id: str
    identity: str
    issued: int
    expires: int | None = None
    scope: str | None = None
    machine: str = ""
    revoked: bool = False


class Invitation(msgspec.Struct, omit_defaults=True):
    digest: str  # of its secret
    roles: list[str]
    expires: int
    uses_left: int
    identity: str = ""  # a client's
    token_lifetime: int | None = None


class Ledger(msgspec.Struct):
    format: int = FORMAT
    tokens: list[Issued] = []
    invitations: list[Invitation] = []

    def revoked(self) -> frozenset[str]:
        return frozenset(token.id for token in self.tokens if token.revoked)

    def barred_from_claims(self) -> frozenset[str]:
        """The tokens that could admit a startd, and no longer do."""
        now = time.time()
        return frozenset(
            token.id
            for token in self.tokens
            if (token.revoked or (token.expires is not None and token.expires <= now))
            and (token.scope is None or "STARTD" in token.scope or "DAEMON" in token.scope)
        )

    def add(self, token: Issued) -> None:
        held = sum(each.identity == token.identity and not each.revoked for each in self.tokens)
        if held >= MAX_TOKENS_FOR_ONE or len(self.tokens) >= MAX_TOKENS:
            raise KunturError(
                f"the limit is {MAX_TOKENS_FOR_ONE:,} tokens for one identity, and {MAX_TOKENS:,} in all",
                remedy="Revoke some, and give new ones a -lifetime.",
            )
        self.tokens.append(token)


def read_ledger(folder: str) -> Ledger:
    path = os.path.join(folder, "ledger.json")
    data = read_secret(path)
    try:
        ledger = Ledger() if data is None else msgspec.json.decode(data, type=Ledger)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise KunturError(
            f"the list of tokens is damaged ({error}), so none is accepted",
            file=path,
            remedy="Restore it from a backup. Removing it would bring revoked tokens back.",
        ) from error
    if ledger.format > FORMAT:
        raise KunturError("a later release of Kuntur wrote this", file=path, remedy="Run that release.")
    return ledger


@privileged("keys", opens=True)
def _open_lock(folder: str) -> int:
    make_private_folder(folder)
    return os.open(os.path.join(folder, "ledger.lock"), os.O_CREAT | os.O_RDWR, 0o600)


@contextmanager
def changing_ledger(folder: str) -> Iterator[Ledger]:
    """Under a lock, since condor_token_create writes it too. If the block fails, nothing changes."""
    lock = _open_lock(folder)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ledger = read_ledger(folder)
        yield ledger
        long_ago = time.time() - KEPT_AFTER_EXPIRY_SECONDS
        ledger.tokens = [each for each in ledger.tokens if each.expires is None or each.expires > long_ago]
        ledger.invitations = [each for each in ledger.invitations if each.expires > long_ago]
        write_secret(os.path.join(folder, "ledger.json"), msgspec.json.format(msgspec.json.encode(ledger)))
    finally:
        os.close(lock)
