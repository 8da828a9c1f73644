"""Reaching a daemon over TLS. A command on a local socket never imports this."""

from __future__ import annotations

import socket
import ssl
import time

from kuntur.classad import ClassAd, quote
from kuntur.client.connection import Endpoint, Interrupted, Unreachable
from kuntur.errors import KunturError
from kuntur.wire.address import is_loopback, join_address, split_address
from kuntur.wire.trust import tls
from kuntur.wire.trust.routes import Route, card_routes, not_the_one, token_routes
from kuntur.wire.trust.wallet import Token, system_folder, usable_tokens, user_folder

CONNECT_SECONDS = 10.0
REUSE_SECONDS = 240.0  # less than half of a brief token's life


class Remote:
    def __init__(self, endpoint: Endpoint) -> None:
        self.bearer = ""  # what the peer of the latest connection is shown
        self._endpoint, self._config = endpoint, endpoint.config
        self._host, self._port = split_address(endpoint.address, self._config.get_int("COLLECTOR_PORT"))
        self._known: Route | None = None
        self._known_until = 0.0

    def connect(self, *, as_user: bool) -> ssl.SSLSocket:
        """Without `as_user`, no token is shown, since a ticket will be."""
        endpoint = self._endpoint
        if as_user and self._known and time.monotonic() < self._known_until:
            known, self._known = self._known, None
            if connection := self._try([known]):
                self._known = known
                return connection
        if connection := self._try(card_routes(self._config, endpoint.address, endpoint.fingerprint)):
            return connection
        routes = self._to_collector() if endpoint.subsystem == "COLLECTOR" else self._to_schedd(as_user)
        for route in routes:
            if connection := self._try([route]):
                if as_user:
                    self._known, self._known_until = route, time.monotonic() + REUSE_SECONDS
                return connection
        stranger = not_the_one(join_address(self._host, self._port))
        raise Unreachable(f"cannot reach {endpoint}: {stranger.cause}", remedy=stranger.remedy)

    def has_user_token(self) -> bool:
        return bool(usable_tokens(user_folder(self._config)))

    def is_this_host(self) -> bool:
        """Only an address of one's own can be bound."""
        try:
            family, kind, _, _, target = socket.getaddrinfo(self._host.encode(), 0, type=socket.SOCK_DGRAM)[0]
            with socket.socket(family, kind) as probe:
                probe.bind(target)
        except OSError:
            return False
        return True

    def _try(self, routes: list[Route]) -> ssl.SSLSocket | None:
        for route in routes:
            try:
                connection = tls.connect(self._host, self._port, route, CONNECT_SECONDS)
            except OSError as error:
                raise self._unreachable(error) from error
            if connection:
                self.bearer = route.bearer
                return connection
        return None

    def _to_collector(self) -> list[Route]:
        """The user's own tokens, the machine's, or else a brief one for which this host's master vouches."""
        config, address = self._config, self._endpoint.address
        tokens = usable_tokens(user_folder(config)) + usable_tokens(system_folder(config))
        routes = token_routes(config, address, tokens)
        is_ours = address in config.get_list("COLLECTOR_HOST")
        if not routes and is_ours and "COLLECTOR" not in map(str.upper, config.get_list("DAEMON_LIST")):
            try:
                vouched = Endpoint(config, "MASTER").call("token", confidential=True, brief=True)
                routes = token_routes(config, address, [Token(vouched["token"])])
            except (Unreachable, Interrupted):
                pass
        if not routes:
            raise self._without_token()
        return routes

    def _to_schedd(self, as_user: bool) -> list[Route]:
        """It is shown a brief token that is good for it alone, so it cannot pose as its callers."""
        endpoint = self._endpoint
        if not as_user and endpoint.fingerprint:
            return [Route(fingerprint=endpoint.fingerprint)]
        pools = [endpoint.pool] if endpoint.pool else self._config.get_list("COLLECTOR_HOST")
        if not as_user or not pools:
            raise endpoint.not_running()
        collector = Endpoint(self._config, "COLLECTOR", pools[0])
        if not (fingerprint := endpoint.fingerprint or self._look_up(collector)):
            raise Unreachable(
                f"cannot reach {endpoint}: {collector} does not know its key",
                remedy="Name its pool with -pool, and list that pool's schedds with: condor_status -schedd",
            )
        token = collector.call("token", confidential=True, audience=fingerprint, brief=True)["token"]
        return [Route(fingerprint=fingerprint, bearer=token)]

    def _look_up(self, collector: Endpoint) -> str:
        self._check_listening()
        wanted = f"MyAddress == {quote(f'<{join_address(self._host, self._port)}>')}"
        parts = collector.stream("ads", kind="Scheduler", constraint=wanted, projection=["Fingerprint"])
        return next((ClassAd(ad).get_str("Fingerprint", "") for part in list(parts) for ad in part), "")

    def _check_listening(self) -> None:
        """A daemon that is down is the likelier cause, so it is named first."""
        try:
            tls.dial(self._host, self._port, CONNECT_SECONDS).close()
        except OSError as error:
            raise self._unreachable(error) from error

    def _without_token(self) -> KunturError:
        self._check_listening()
        return Unreachable(
            f"cannot reach {self._endpoint}: you have no token for it in {user_folder(self._config)}",
            remedy="Have the pool's owner run `kuntur invite`, and give its line to `kuntur join`.",
        )

    def _unreachable(self, error: OSError) -> KunturError:
        if isinstance(error, ConnectionRefusedError) and is_loopback(self._host):
            return self._endpoint.not_running()
        if isinstance(error, ssl.SSLError):
            why = f"the TLS 1.3 handshake failed ({getattr(error, 'reason', None) or 'no reason given'})"
        else:
            why = getattr(error, "strerror", None) or f"no answer in {CONNECT_SECONDS:g} s"
        return Unreachable(
            f"cannot reach {self._endpoint}: {why}",
            remedy="Run `kuntur status` there, and see whether a firewall is in the way.",
        )
