"""This machine's keys and tokens. Listeners renew their certificates by themselves, from these keys."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator

from kuntur.cli.health import Finding, problem
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.trust import certificates, wallet
from kuntur.wire.trust.files import keys_folder
from kuntur.wire.trust.ledger import read_ledger
from kuntur.wire.trust.tls import fingerprint_of

EXPIRES_SOON_SECONDS = 7 * 86400
_READERS: dict[str, Callable[[str], object]] = {
    "authority.pem": certificates.Authority,
    "schedd.pem": certificates.schedd_key,
    "ledger.json": read_ledger,
}
_NEW_TOKEN = "Have the pool's owner run `kuntur invite`, and give its line to `kuntur join`."


def keys_and_tokens(config: Config) -> Iterator[Finding]:
    folder = keys_folder(config)
    present = [name for name in _READERS if os.path.exists(os.path.join(folder, name))]
    for name in present:
        try:
            _READERS[name](folder)
        except KunturError as error:
            yield problem(error, "Check its owner, or restore it from a backup.")
    tokens: list[tuple[str, wallet.Token]] = []
    for holder in dict.fromkeys((wallet.system_folder(config), wallet.user_folder(config))):
        try:
            tokens += [(holder, token) for token in wallet.usable_tokens(holder)]
        except KunturError as error:
            yield problem(error, "Check its owner, or remove it.")
    for holder, token in tokens:
        yield from _expiry(holder, token)
    pinned = config.get("COLLECTOR_FINGERPRINT")
    if pinned and tokens and all(fingerprint_of(token.authority) != pinned for _, token in tokens):
        yield Finding("problem", "no token here is from the authority in COLLECTOR_FINGERPRINT", _NEW_TOKEN)
    yield Finding("ok", ", ".join([*present, f"{len(tokens)} token(s)"]))


def _expiry(folder: str, token: wallet.Token) -> Iterator[Finding]:
    if (expires := token.claims.get("exp")) is None:
        return
    left, which = expires - time.time(), f"the token for {token.claims.get('sub')} in {folder}"
    if left < 0:
        yield Finding("problem", f"{which} expired {-left / 86400:.1f} days ago", _NEW_TOKEN)
    elif left < EXPIRES_SOON_SECONDS:
        yield Finding("warning", f"{which} expires in {left / 86400:.1f} days", _NEW_TOKEN)
