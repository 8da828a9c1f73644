"""kuntur join, for an invitation to flock or to forward. This pool stays as it is, and gains a way out."""

from __future__ import annotations

import os
import time

from kuntur.classad import ClassAd
from kuntur.cli import pool_settings
from kuntur.cli.command import warn
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint, Unreachable
from kuntur.client.invitation import Invitation
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.wire.address import is_loopback, split_address
from kuntur.wire.trust import abroad
from kuntur.wire.trust.files import make_private_folder, write_secret
from kuntur.wire.trust.wallet import system_folder

ARRIVAL_SECONDS = 30.0


def join(config: Config, invitation: Invitation) -> int:
    """Whatever can fail here does so before the invitation is spent."""
    purpose, pool = invitation.purpose, invitation.address
    if "SCHEDD" not in map(str.upper, config.get_list("DAEMON_LIST")):
        raise KunturError(
            f"this invitation is to {purpose} jobs, and this machine has no queue",
            remedy="Give the line to `kuntur join` on an access point.",
        )
    path = abroad.token_file(config, purpose, pool)
    for folder in (system_folder(config), os.path.dirname(path)):
        make_private_folder(folder)
    if purpose == abroad.FLOCK:
        _check_reachable(config, invitation)
        pool_settings.add_to_list(config, _file_name(pool), "FLOCK_TO", pool, rehearse=True)
    welcome = invitation.accept(config, config.require("FULL_HOSTNAME"), [purpose])
    write_secret(path, f"{welcome['token']}\n".encode())
    account = welcome["identity"].partition("@")[0]
    if purpose == abroad.FLOCK:
        settings = pool_settings.add_to_list(config, _file_name(pool), "FLOCK_TO", pool)
        if _reconfigure(config):
            _await_link(config, pool)
        print(f"Jobs that this pool cannot place now flock to {pool}, whose account for them is {account}.")
        print(f"To stop that, remove {settings} and run condor_reconfig.")
    else:
        _reconfigure(config)
        print(
            f"Jobs can now be forwarded to {pool}, where they belong to {account}. In a submit file, write:"
        )
        schedds = Collector(abroad.for_forwarding(config), pool).ads("Scheduler", projection=["Name"])
        for name in [ClassAd(ad).get_str("Name", "") for ad in schedds] or ["SCHEDD"]:
            print(f"    grid_resource = condor {name if name.isprintable() else repr(name)} {pool}")
    return 0


def _file_name(pool: str) -> str:
    return f"zz-kuntur-flock-{pool.replace(':', '-').strip('[').replace(']', '')}.conf"


def _check_reachable(config: Config, invitation: Invitation) -> None:
    """That pool's machines dial this schedd."""
    is_closed = config.personal and not config.is_set("COLLECTOR_HOST")
    try:
        is_closed = is_loopback(split_address(Endpoint(config, "SCHEDD").call("ping")["address"])[0])
    except Unreachable:
        pass
    if is_closed and not is_loopback(invitation.host):
        raise KunturError(
            "the other pool's machines could not reach this queue, which listens on loopback only",
            remedy="Open it first: kuntur up --listen ADDRESS. Or ask for `kuntur invite --forward`, "
            "which needs no way in.",
        )


def _reconfigure(config: Config) -> bool:
    """Whether the schedd runs, and has taken the change up."""
    try:
        Endpoint(config, "SCHEDD").call("reconfig")
    except Unreachable:
        return False
    return True


def _await_link(config: Config, pool: str) -> None:
    deadline, schedd = time.monotonic() + ARRIVAL_SECONDS, Endpoint(config, "SCHEDD")
    while True:
        problems = {each["pool"]: each["problem"] for each in schedd.call("elsewhere")["pools"]}
        if not (problem := problems.get(pool, "the schedd has not taken up FLOCK_TO; its log says why")):
            return
        if time.monotonic() > deadline:
            warn(f"the schedd is not in that pool yet, and keeps trying: {problem}")
            return
        time.sleep(0.1)
