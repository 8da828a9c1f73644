"""The tokens that a user or a machine holds. Reading them takes no cryptography."""

from __future__ import annotations

import binascii
import json
import os
import time

from kuntur.config.detected import user_home
from kuntur.errors import KunturError
from kuntur.privileged import privileged
from kuntur.textfile import decode
from kuntur.wire.trust.files import read_secret

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kuntur.config import Config

MAX_TOKEN_CHARACTERS = 6000
MAX_FILE_BYTES = 1 << 20

_held: dict[str, list[Token]] = {}


class Token:
    """It carries its authority's certificate, by which its holder recognises the pool's collector."""

    __slots__ = ("authority", "claims", "header", "text")

    def __init__(self, text: str) -> None:
        """Raises ValueError for anything but a JWT. One of HTCondor's has no `authority`."""
        try:
            if len(text) > MAX_TOKEN_CHARACTERS or not text.isascii() or not text.isprintable():
                raise ValueError
            header, claims, _ = text.split(".")
            self.text = text
            self.header: dict[str, Any] = dict(json.loads(_from_base64(header)))
            self.claims: dict[str, Any] = dict(json.loads(_from_base64(claims)))
            self.authority = _from_base64(self.header.get("x5c", [""])[0])
            float(self.claims.get("exp", 0) + self.claims.get("iat", 0))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
            raise ValueError("not a token") from None

    def __repr__(self) -> str:
        return f"<token {self.claims.get('jti')}>"


def user_folder(config: Config) -> str:
    return config.get("SEC_TOKEN_DIRECTORY") or os.path.join(user_home(config.environ), ".condor", "tokens.d")


def system_folder(config: Config) -> str:
    return config.require("SEC_TOKEN_SYSTEM_DIRECTORY")


def token_files(folder: str) -> list[str]:
    """None for a folder that is absent or another user's."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    paths = [os.path.join(folder, name) for name in names if not name.startswith(".") and name[-1] != "~"]
    return [path for path in paths if os.path.isfile(path)]


def read_tokens(path: str) -> list[Token]:
    """One a line. Empty lines and those that start with # are skipped."""
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise KunturError("a file of tokens may have 1 MiB at most", file=path, remedy="Move it elsewhere.")
    tokens = []
    for number, line in enumerate(decode(read_secret(path) or b"", path).splitlines(), 1):
        if (text := line.strip()) and not text.startswith("#"):
            try:
                tokens.append(Token(text))
            except ValueError:
                raise KunturError(
                    "this line is not a token",
                    file=path,
                    line=number,
                    remedy="Paste the token again, whole and on one line, or remove the line.",
                ) from None
    return tokens


def hold(folder: str, tokens: list[Token]) -> None:
    """Have these stand for a folder that this process cannot read, or soon will not."""
    _held[folder] = tokens


@privileged("tokens")
def usable_tokens(folder: str) -> list[Token]:
    """For each pool, the newest token, and one that has not expired if there is any."""
    if folder in _held:
        return list(_held[folder])
    now = time.time()
    tokens = [token for path in token_files(folder) for token in read_tokens(path) if token.authority]
    tokens.sort(key=lambda token: (token.claims.get("exp", now) >= now, token.claims.get("iat", 0)))
    return list({token.authority: token for token in tokens}.values())


def _from_base64(text: str) -> bytes:
    return binascii.a2b_base64(text.replace("-", "+").replace("_", "/") + "==")
