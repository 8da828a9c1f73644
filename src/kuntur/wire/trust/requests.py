"""The arguments of the operations on tokens and invitations."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from kuntur.wire.messages.base import Request

Role = Literal["execute", "submit", "client", "flock", "forward"]
Short = Annotated[str, Meta(max_length=400)]


class TokenRequest(Request, frozen=True):
    """A token for the caller. One that is `brief` lasts minutes, and is not put in the ledger."""

    scopes: list[Short] = []
    lifetime: int | None = None
    audience: Short = ""
    brief: bool = False


class VouchRequest(Request, frozen=True):
    """A token for a user whom the kernel of the caller's host has named."""

    identity: Short
    may_write: bool
    wanted: TokenRequest


class InviteRequest(Request, frozen=True):
    roles: Annotated[list[Role], Meta(min_length=1)]
    lifetime: int
    uses: Annotated[int, Meta(ge=1, le=100_000)]
    user: Short = ""
    token_lifetime: int | None = None


class JoinRequest(Request, frozen=True):
    secret: Short
    machine: Short
    roles: list[Role] = []


class RevokeRequest(Request, frozen=True):
    """Ids of tokens, identities or names of machines."""

    names: list[Short] = []
    invitations: bool = False
