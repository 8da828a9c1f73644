"""A live pool, spoken to over TLS as a caller on another host would."""

import http.client
import json
from dataclasses import replace
from typing import NamedTuple

from pool import Pool, until

from kuntur.wire.address import PROTOCOL, split_address
from kuntur.wire.trust import tls
from kuntur.wire.trust.office import Office
from kuntur.wire.trust.routes import Route
from kuntur.wire.trust.terms import Terms

LISTENERS = ("collector", "schedd")
RELAYED = ("master", "negotiator", "startd")
USER = "nobody@lab"  # a root schedd wants an account that exists


class Reply(NamedTuple):
    status: int
    text: str

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


class Site(Pool):
    def __init__(self, home, knobs="", **options):
        super().__init__(home, f"UID_DOMAIN = lab\nNUM_CPUS = 1\n{knobs}", **options)
        self.keys = home / "spool/keys"

    def start(self):
        super().start()
        self.office = Office(str(self.keys), "head")
        listing = ("condor_status", "-schedd", "-af", "MyAddress", "Fingerprint")
        address, fingerprint = until(lambda: self.out(*listing), "the schedd's ad").split()
        self.doors = {
            "collector": (*split_address(self.collector), Route(authority=self.office.authority.certificate)),
            "schedd": (*split_address(address), Route(fingerprint=fingerprint)),
        }

    def token(self, identity=USER, scopes=None, **terms):
        return self.office.issue(replace(Terms(identity, scopes and frozenset(scopes)), **terms))

    def connect(self, daemon):
        return tls.connect(*self.doors[daemon], 60)

    def ask(self, daemon, operation, token=None, arguments=None, *, headers=None, version=PROTOCOL):
        arguments = {} if arguments is None else arguments
        if daemon in RELAYED:
            order = {"subsystem": daemon, "operation": operation, "arguments": arguments}
            return self.ask("collector", "relay", token, order)
        headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
        connection = http.client.HTTPConnection("kuntur")
        with self.connect(daemon) as connection.sock:
            connection.request("POST", f"/v{version}/{operation}", json.dumps(arguments), headers)
            with connection.getresponse() as response:
                return Reply(response.status, response.read().decode())

    def levels(self, daemon, token):
        verdicts = self.ask(daemon, "authorize", token).json()["levels"]
        return {level for level, verdict in verdicts.items() if verdict["allowed"]}

    def logs(self):
        return "".join(path.read_text() for path in (self.home / "log").glob("*Log"))


def is_closed(connection):
    """Waits until the peer hangs up, and fails if it never does."""
    connection.settimeout(60)
    try:
        while connection.recv(1 << 16):
            pass
    except TimeoutError:
        return False
    except OSError:
        pass
    return True
