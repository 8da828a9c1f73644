"""kuntur invite"""

from __future__ import annotations

import os
import pwd
import re
import sys

from kuntur.cli.command import Arguments, warn
from kuntur.cli.consent import obtain_consent
from kuntur.cli.selection import login
from kuntur.client.collector import Collector
from kuntur.client.invitation import Invitation
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.wire.address import is_loopback, split_address
from kuntur.wire.listeners import is_address
from kuntur.wire.trust.abroad import FLOCK, FORWARD
from kuntur.wire.trust.terms import moment

USAGE = """
Usage: kuntur invite [--execute] [--submit] [OPTIONS]
       kuntur invite --client USER[@DOMAIN] [OPTIONS]
       kuntur invite (--flock | --forward) [--as ACCOUNT] [OPTIONS]
       kuntur invite --cancel

Print one line, with which `kuntur join` adds a machine, a user or another pool. Keep it secret.

    --execute           for execution points, which run jobs; this is the default
    --submit            for access points, which have queues of their own
    --client USER       for one user, who submits to this pool's queues from elsewhere
    --flock             for another pool's access point, whose overflow then runs on this pool's machines
    --forward           for another pool's access point, which then submits jobs to this pool's queues
    --as ACCOUNT        who that pool's users are here; nobody for --flock, and you for --forward
    --expires TIME      how long the line works, as in 90s, 30m, 12h or 7d; 1h by default
    --uses COUNT        how often it works; 1000 times for execution points, otherwise once
    --lifetime TIME     how long those who join stay in; until they are revoked, by default
    --address ADDRESS   where they will find this pool, if not at the address that it listens on
    --yes               do not ask on a terminal
    --cancel            make all lines printed so far useless

Where the pool runs without root, --client and --forward hand over the whole account that it runs under.
To put out those who have joined, see condor_token_revoke.
"""
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_KINDS = {"execute": "an execution point", "submit": "an access point", "client": "a client"} | {
    FLOCK: "a pool that flocks here",
    FORWARD: "a pool that forwards jobs here",
}


def run(arguments: Arguments) -> int:
    roles: list[str] = []
    user, address, expires, uses, lifetime, cancel = "", "", 3600, None, None, False
    account, agreed = "", False
    while arguments.advance():
        if role := next((role for role in _KINDS if arguments.flag(role, 3)), None):
            roles.append(role)
            user = arguments.value("the name of a user") if role == "client" else user
        elif arguments.flag("as", 2):
            account = arguments.value("the name of an account")
        elif arguments.flag("expires", 3):
            expires = duration(arguments)
        elif arguments.flag("lifetime"):
            lifetime = duration(arguments)
        elif arguments.flag("uses"):
            uses = arguments.integer("a count")
            if not 0 < uses <= 100_000:
                raise KunturError(f"--uses {uses} is not possible", remedy="Give 1 to 100000.")
        elif arguments.flag("address"):
            address = arguments.value("an address")
        elif arguments.flag("yes"):
            agreed = True
        elif arguments.flag("cancel", 2):
            cancel = True
        else:
            raise arguments.unknown()
    config = load_config()
    collector = Collector(config).endpoint
    if cancel:
        print(f"Cancelled {collector.call('revoke', invitations=True)['invitations']} invitation(s).")
        return 0
    roles = list(dict.fromkeys(roles)) or ["execute"]
    uses = uses or (1000 if roles == ["execute"] else 1)
    purpose = next((role for role in roles if role in (FLOCK, FORWARD)), "")
    if purpose:
        user = _account(purpose, account)
    elif account:
        raise KunturError("--as goes with --flock or --forward", remedy="For one user, write --client USER.")
    host, port = _place(config, collector.call("ping")["address"], address)
    if {"client", FORWARD} & set(roles) and _runs_as_caller(config):
        obtain_consent(
            f"this hands over the whole account {login()} on this machine. The pool runs without root, "
            "so whoever joins with this line can read and change all that you can, its keys included.\n"
            "To avoid that, run the pool as root, or under an account that has nothing else.",
            given=agreed,
        )
    made = collector.call(
        "invite",
        confidential=True,
        roles=roles,
        lifetime=expires,
        uses=uses,
        user=user,
        token_lifetime=lifetime,
    )
    print(Invitation(host, port, made["authority"], made["secret"], purpose, "client" in roles), flush=True)
    whom = ("" if purpose else made["user"]) or " and ".join(_KINDS[role] for role in roles)
    print(
        f"To join as {whom}, run there: kuntur join LINE\n"
        f"The line works {'once' if uses == 1 else f'{uses} times'}, until {moment(made['expires'])}.",
        file=sys.stderr,
    )
    return 0


def _runs_as_caller(config: Config) -> bool:
    """An ordinary user may also be the administrator of root's pool."""
    folder = config.require("LOCK")
    return os.path.exists(folder) and os.stat(folder).st_uid == os.geteuid() != 0


def _account(purpose: str, given: str) -> str:
    account = given or ("nobody" if purpose == FLOCK else login())
    if account == "root":
        raise KunturError(
            "another pool's jobs cannot be root's", remedy="Name an ordinary account: --as ACCOUNT"
        )
    if os.geteuid() == 0:
        try:
            pwd.getpwnam(account)
        except (KeyError, ValueError):
            warn(f"this host has no account {account}; the machines that handle those jobs need one")
    return account


def duration(arguments: Arguments) -> int:
    flag, text = arguments.word, arguments.value("a length of time")
    if not (found := re.fullmatch(r"([0-9]{1,12})([smhd]?)", text)) or not int(found[1]):
        raise KunturError(f"{flag} needs a length of time, not {text!r}", remedy="Write 90s, 30m, 12h or 7d.")
    return int(found[1]) * _SECONDS[found[2]]


def _place(config: Config, listening: str, wanted: str) -> tuple[str, int]:
    host, port = split_address(listening)
    configured, configured_port = split_address(config.get_list("COLLECTOR_HOST")[0])
    if not configured_port:
        raise KunturError(
            "this pool is closed to other machines", remedy="Open it first: kuntur up --listen ADDRESS"
        )
    if wanted:
        return split_address(wanted, port)
    if is_loopback(host):
        warn(f"the pool listens on {host}, so the line works on this host only; see `kuntur up --listen`")
    return host if is_address(configured) or is_loopback(configured) else configured, port
