"""An annex that is a pool of its own, to which this host's schedd flocks.

Its authority is made here, so all tokens exist before any instance does. One more instance is its central
manager. That one runs no jobs, since a job can read its instance's start-up script, which holds the key.
"""

from __future__ import annotations

import glob
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kuntur.client.connection import Endpoint
from kuntur.client.schedd import Schedd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.annex.instances import Annex
from kuntur.federation.glidein.launching import Pass, new_name
from kuntur.federation.glidein.orders import Orders, config_lines
from kuntur.federation.glidein.roster import Stage, queued_glideins
from kuntur.wire.address import join_address
from kuntur.wire.trust import abroad
from kuntur.wire.trust.certificates import Authority
from kuntur.wire.trust.files import write_secret
from kuntur.wire.trust.office import SCOPES_OF_ROLE
from kuntur.wire.trust.terms import Terms, expiry
from kuntur.wire.trust.tokens import sign

ADDRESS_SECONDS = 600.0
_FILE = "60-kuntur-annex-{}.conf"


def start_pool(annex: Annex, count: int, config_folder: str) -> str:
    """Give its manager's address."""
    config, terms = annex.config, annex.terms
    port = config.get_int("ANNEX_COLLECTOR_PORT")
    with tempfile.TemporaryDirectory() as folder:
        authority, key = Authority(folder), Path(folder, "authority.pem").read_text()
    settings = {"DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR", "COLLECTOR_HOST": f"127.0.0.1:{port}"}
    text = config_lines(settings | {"NETWORK_INTERFACE": "*"})
    orders = Orders(
        text, {"authority.pem": key}, new_name(terms.site), terms.seconds, terms.idle_seconds, is_manager=True
    )
    manager = annex.start(orders, 1, "")
    try:
        public, private = (join_address(host, port) for host in _await_addresses(config, manager))
        machine, expires = new_name(terms.site), expiry(annex.token_seconds)
        executing = Terms(f"condor@{machine}", frozenset(SCOPES_OF_ROLE["execute"]), expires, machine=machine)
        flocking = Terms(
            f"nobody@home{abroad.GUEST_SUFFIX}", frozenset(SCOPES_OF_ROLE[abroad.FLOCK]), expires
        )
        write_secret(
            abroad.token_file(config, abroad.FLOCK, public), f"{sign(authority, flocking)[1]}\n".encode()
        )
        os.makedirs(config_folder, exist_ok=True)
        Path(config_folder, _FILE.format(terms.site)).write_text(f"FLOCK_TO = $(FLOCK_TO) {public}\n")
        Endpoint(config, "MASTER").call("reconfig")
        annex.start_machines(
            Pass(private, authority.fingerprint, sign(authority, executing)[1], machine), count, public
        )
    except BaseException:
        Schedd(config).act("remove", ids=[str(manager)], reason="its annex did not start")
        raise
    return public


def forget_ended_pools(config: Config, config_folder: str, live: set[str]) -> None:
    """Stop flocking to the annexes that are not among those `live`."""
    kept = {os.path.join(config_folder, _FILE.format(name)) for name in live}
    ended = set(glob.glob(os.path.join(glob.escape(config_folder), _FILE.format("*")))) - kept
    for path in ended:
        with suppress(FileNotFoundError, IndexError):
            os.unlink(abroad.token_file(config, abroad.FLOCK, Path(path).read_text().split()[-1]))
        os.unlink(path)
    if ended:
        Endpoint(config, "MASTER").call("reconfig")


def _await_addresses(config: Config, cluster: int) -> tuple[str, str]:
    deadline, why = time.monotonic() + ADDRESS_SECONDS, ""
    while time.monotonic() < deadline:
        found = queued_glideins(config, f"ClusterId == {cluster}")
        why = found[0].reason() if found else "it was removed"
        if not found or found[0].stage in (Stage.FAILED, Stage.LEAVING):
            break
        private = found[0].job.get_str("EC2PrivateAddress", "")
        if private and found[0].stage is Stage.STARTING:
            return found[0].job.get_str("EC2PublicAddress", private), private
        time.sleep(0.5)
    raise KunturError(f"the annex's manager did not start: {why or 'EC2 gave it no address in time'}")
