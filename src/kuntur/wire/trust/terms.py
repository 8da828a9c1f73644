"""What a token is to say."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass

from kuntur.errors import KunturError
from kuntur.wire.operations import Level

MAX_LIFETIME_SECONDS = 100 * 366 * 86400
HOST_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}"
_IDENTITY = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9_.+$-]{{0,127}}@{HOST_NAME}")


@dataclass(frozen=True, slots=True)
class Terms:
    identity: str
    scopes: frozenset[Level] | None = None
    expires: int | None = None
    audience: str = ""
    parents: tuple[str, ...] = ()
    machine: str = ""
    writes_at: str = ""

    def __post_init__(self) -> None:
        check_identity(self.identity)


def check_identity(identity: str) -> None:
    if not _IDENTITY.fullmatch(identity):
        raise KunturError(
            f"{identity[:200]!r} is not an identity",
            remedy="Write USER@DOMAIN, in letters, digits, dots, dashes and underscores.",
        )


def expiry(lifetime: int | None, latest: int | None = None) -> int | None:
    if lifetime is None:
        return latest
    if not 0 < lifetime <= MAX_LIFETIME_SECONDS:
        raise KunturError(f"a lifetime of {lifetime} s is not possible", remedy="Give 1 second to 100 years.")
    end = int(time.time()) + lifetime
    return min(end, latest or end)


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
