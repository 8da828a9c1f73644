"""Whom a caller expects at a network address, and what it will show there."""

from __future__ import annotations

from kuntur.errors import KunturError
from kuntur.wire.address import is_loopback, pinned_authority, socket_at, split_address
from kuntur.wire.trust.cards import read_card
from kuntur.wire.trust.wallet import system_folder, usable_tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config
    from kuntur.wire.trust.wallet import Token


class Route:
    """The peer has the key with that fingerprint, or else a certificate from that authority."""

    __slots__ = ("authority", "bearer", "fingerprint", "local")

    def __init__(
        self, *, fingerprint: str = "", authority: bytes = b"", bearer: str = "", local: bool = False
    ) -> None:
        self.fingerprint = fingerprint
        self.authority = authority
        self.bearer = bearer
        self.local = local


def card_routes(config: Config, address: str, fingerprint: str) -> list[Route]:
    card = None if pinned_authority(config, address) else read_card(socket_at(config, address))
    if card is None or fingerprint not in ("", card[0]):
        return []
    return [Route(fingerprint=card[0], bearer=card[1], local=True)]


def token_routes(config: Config, address: str, tokens: list[Token]) -> list[Route]:
    """To a collector. Each token is shown only to a peer that its own authority has certified."""
    if tokens and (pinned := pinned_authority(config, address)):
        from kuntur.wire.trust.tls import fingerprint_of

        tokens = [token for token in tokens if fingerprint_of(token.authority) == pinned]
    return [Route(authority=token.authority, bearer=token.text) for token in tokens]


def daemon_routes(config: Config, address: str, fingerprint: str) -> list[Route]:
    """A schedd is shown no token, since a claim's secret speaks for a startd."""
    cards = card_routes(config, address, fingerprint)
    if fingerprint:
        return cards or [Route(fingerprint=fingerprint)]
    return cards + token_routes(config, address, usable_tokens(system_folder(config)))


def no_route(config: Config, address: str) -> KunturError:
    listed = map(str.upper, config.get_list("DAEMON_LIST"))
    if "COLLECTOR" in listed and address in config.get_list("COLLECTOR_HOST")[:1]:
        return KunturError("it is not running")
    if is_loopback(split_address(address)[0]):
        return KunturError(
            f"it is not running, or it is another account's and there is no token in {system_folder(config)}"
        )
    return KunturError(
        f"it does not run on this host, and {system_folder(config)} holds no token for {address}",
        remedy="Start it, or join its pool with `kuntur invite` there and `kuntur join` here.",
    )


def not_the_one(address: str) -> KunturError:
    return KunturError(
        f"what answers at {address} does not have the key that was expected, and was told nothing",
        remedy="Check the address. If the pool was set up anew, join it again.",
    )
