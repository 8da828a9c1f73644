"""kuntur join"""

from __future__ import annotations

import os
import re
import sys
import time
from contextlib import suppress
from typing import Any

from kuntur.classad import ClassAd, quote
from kuntur.cli import federate, pool_settings
from kuntur.cli.command import Arguments, warn
from kuntur.cli.consent import obtain_consent
from kuntur.cli.local_pool import LocalPool
from kuntur.cli.selection import login
from kuntur.client.collector import Collector
from kuntur.client.invitation import Invitation
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.wire.trust.files import write_secret
from kuntur.wire.trust.wallet import system_folder, user_folder

USAGE = """
Usage: kuntur join [--execute] [--submit] [--shared-fs] [--system] [--take-over] [--no-start] [--yes] LINE
       kuntur join [--client] [--schedd NAME] LINE
       kuntur join --leave

Join the pool whose `kuntur invite` printed LINE, in the roles that it was made for.
With - for LINE it is read from standard input, where `ps` does not show it.
A line from `kuntur invite --flock` or `--forward` is for an access point, which stays in its own pool.

    --execute       only as an execution point, which runs the pool's jobs
    --submit        only as an access point, which has a queue of its own
    --client        as a user who submits to the pool's queues from here, with no daemons
    --schedd NAME   the queue that a client uses, where the pool has several
    --shared-fs     this machine has the central manager's files, so jobs may use them, your home folder too
    --yes           do not ask on a terminal
    --system        as root: for all users of this host, configured in /etc/condor
    --take-over     use a configuration and folders that are, or may be, a stopped HTCondor's
    --no-start      leave the daemons to `kuntur up` or `kuntur service`
    --leave         stop the daemons, and forget the pool and its token

Without root, joining as a machine hands over your account: the pool's jobs run under it. Where the kernel
allows, your home folder and the pool's keys are hidden from them, unless you give --shared-fs.
"""
TOKEN_FILE = "kuntur-pool"
ARRIVAL_SECONDS = 60.0
_ROLES = {
    "execute": ("STARTD", "Machine", "an execution point"),
    "submit": ("SCHEDD", "Scheduler", "an access point"),
}


def run(arguments: Arguments) -> int:
    line, schedd = "", ""
    flags: set[str] = set()
    while arguments.advance():
        known = (
            "execute",
            "submit",
            "client",
            "system",
            "take-over",
            "no-start",
            "leave",
            "shared-fs",
            "yes",
        )
        if flag := next((name for name in known if arguments.flag(name, 2)), None):
            flags.add(flag)
        elif arguments.flag("schedd", 2):
            schedd = arguments.value("the name of a schedd")
        elif arguments.is_flag:
            raise arguments.unknown()
        else:
            line += sys.stdin.read(4096) if arguments.word == "-" else arguments.word
    if "leave" in flags:
        return _leave(load_config())
    if not line:
        raise KunturError(
            "kuntur join needs an invitation", remedy="`kuntur invite` prints one, in the pool."
        )
    invitation, roles = Invitation.parse(line), sorted(flags & {*_ROLES, "client"})
    config = pool_settings.chosen_config(system="system" in flags, take_over="take-over" in flags)
    if invitation.purpose:
        if flags - {"system", "take-over", "yes"} or schedd:
            raise KunturError(
                f"this invitation is to {invitation.purpose} jobs", remedy="Give only the line."
            )
        return federate.join(config, invitation)
    if config.personal or "client" not in roles:
        _check_ready(config, invitation, roles)
    if os.geteuid() != 0 and "client" not in roles and not invitation.for_client:
        obtain_consent(_handing_over(config, invitation, "shared-fs" in flags), given="yes" in flags)
    welcome = invitation.accept(config, config.require("FULL_HOSTNAME"), roles)
    if welcome["roles"] == ["client"]:
        if "shared-fs" in flags:
            warn("--shared-fs is for machines, and has no effect on a client")
        return _become_client(config, invitation, welcome, schedd)
    if schedd:
        warn("--schedd is for clients, and has no effect on a machine")
    return _become_machine(
        config, invitation, welcome, start="no-start" not in flags, shared_fs="shared-fs" in flags
    )


def _handing_over(config: Config, invitation: Invitation, shared_fs: bool) -> str:
    from kuntur.startd.policy import hides_home
    from kuntur.starter.isolation.trial import try_isolation

    if shared_fs or not hides_home(config):
        reach = "Since files are shared, they can read and change all that you can."
    elif shortfall := try_isolation().shortfall:
        reach = f"Here {shortfall}."
    else:
        reach = "Your home folder and the pool's keys are hidden from them, but not your other files."
    return (
        f"this hands over the whole account {login()} on this machine to the pool at {invitation.address}. "
        f"Without root, its jobs run as you. {reach} On an access point, the pool's owner can do all that "
        "you can.\nTo avoid that, join as root with --system, or under an account that has nothing else."
    )


def _check_ready(config: Config, invitation: Invitation, roles: list[str]) -> None:
    """Whatever can fail here does so before the invitation is spent."""
    if LocalPool(config).state():
        raise KunturError(
            "this machine's daemons are running", remedy="Stop them with `kuntur down`, and join again."
        )
    if roles != ["client"] and (folder := pool_settings.folder_closed_to_jobs(config)):
        raise KunturError(
            f"jobs could not reach their scratch folders, since only root may enter {folder}",
            remedy="Add --system or --client, or set KUNTUR_HOME to a folder that all may enter.",
        )
    earlier = pool_settings.saved_settings(config)
    pool_settings.write_settings(config, "kuntur join", _finding(invitation) | {"DAEMON_LIST": "MASTER"})
    pool_settings.restore_settings(config, earlier)


def _finding(invitation: Invitation) -> dict[str, str]:
    return {
        "CONDOR_HOST": invitation.host,
        "COLLECTOR_HOST": invitation.address,
        "COLLECTOR_FINGERPRINT": invitation.authority,
    }


def _become_machine(
    config: Config, invitation: Invitation, welcome: Any, *, start: bool, shared_fs: bool
) -> int:
    roles, machine = [_ROLES[role] for role in welcome["roles"]], welcome["machine"]
    write_secret(os.path.join(system_folder(config), TOKEN_FILE), f"{welcome['token']}\n".encode())
    settings = _finding(invitation) | {
        "DAEMON_LIST": " ".join(["MASTER", *(daemon for daemon, _, _ in roles)]),
        "NETWORK_HOSTNAME": machine,
    }
    if "submit" in welcome["roles"] and os.geteuid() != 0 and not config.is_set("ALLOW_WRITE"):
        # It would handle everybody's files with this account's rights, and this account has invited nobody.
        settings["ALLOW_WRITE"] = f"{config.require('USERNAME')}@$(UID_DOMAIN)"
    config = pool_settings.write_settings(config, "kuntur join", settings)
    if shared_fs:
        config = pool_settings.write_settings(config, "kuntur join", settings | _sharing_files(config))
    if start:
        LocalPool(config).ensure()
        for _, kind, _ in roles:
            _await_arrival(config, kind, machine)
    print(f"{machine} has joined the pool at {invitation.address}, as {' and '.join(r[2] for r in roles)}.")
    print("`kuntur down` stops it, `kuntur up` starts it, and `kuntur service` keeps it up across reboots.")
    return 0


def _sharing_files(config: Config) -> dict[str, str]:
    settings, knob = {"STARTER_HIDE_HOME": "false"}, "FILESYSTEM_DOMAIN"
    if not config.is_set(knob):
        domain = Collector(config).endpoint.call("config", names=[knob])["found"][knob.lower()][0]
        if re.fullmatch(r"[\w.:-]+", domain):
            settings[knob] = domain
        else:
            warn(
                f"the pool's {knob}, {domain!r}, is not a name; set that knob here, or files are transferred"
            )
    return settings


def _await_arrival(config: Config, kind: str, machine: str) -> None:
    deadline, collector = time.monotonic() + ARRIVAL_SECONDS, Collector(config)
    while not collector.ads(kind, f"Machine == {quote(machine)}", ["Name"], limit=1):
        if time.monotonic() > deadline:
            raise KunturError(
                f"this machine has its token and its daemons run, but {collector.endpoint} does not list it",
                remedy=f"The logs in {config.require('LOG')} say why.",
            )
        time.sleep(0.1)


def _become_client(config: Config, invitation: Invitation, welcome: Any, schedd: str) -> int:
    settings = _finding(invitation)
    if config.personal:
        settings |= {"DAEMON_LIST": "MASTER", "SEC_TOKEN_DIRECTORY": "$(LOCAL_DIR)/tokens.d"}
    joined = config.overlay(settings)
    name = TOKEN_FILE if config.personal else f"{TOKEN_FILE}-{invitation.authority[:8]}"
    write_secret(os.path.join(user_folder(joined), name), f"{welcome['token']}\n".encode())
    if config.personal:
        pool_settings.write_settings(config, "kuntur join", settings)
    print(f"You have joined the pool at {invitation.address}, as {welcome['identity']}.")
    names = [
        ClassAd(ad).get_str("Name", "") for ad in Collector(joined).ads("Scheduler", projection=["Name"])
    ]
    if schedd and schedd not in names:
        warn(f"the pool has no schedd named {schedd}")
    home = welcome["identity"].partition("@")[2]
    schedd = schedd if schedd in names else home if home in names else names[0] if len(names) == 1 else ""
    if config.personal and schedd and schedd.isprintable() and "$" not in schedd:
        pool_settings.write_settings(config, "kuntur join", settings | {"SCHEDD_HOST": schedd})
        print(f"Your commands now use the queue of {schedd}. Submit with: condor_submit -spool FILE")
    else:
        pool = "" if config.personal else f" -pool {invitation.address}"
        print(f"Submit with: condor_submit{pool} -remote NAME FILE\nNames: {', '.join(names) or 'none yet'}")
    return 0


def _leave(config: Config) -> int:
    if not config.get("COLLECTOR_FINGERPRINT") or pool_settings.saved_settings(config) is None:
        raise KunturError("no pool has been joined here", remedy="`kuntur down` stops a pool of your own.")
    if (pool := LocalPool(config)).state():
        pool.stop("graceful")
    pool_settings.restore_settings(config, None)
    for folder in (system_folder(config), user_folder(config)):
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, TOKEN_FILE))
    print(f"Left the pool at {config.get('COLLECTOR_HOST')}. Ask its owner to run condor_token_revoke.")
    return 0
