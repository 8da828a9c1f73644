"""kuntur up"""

from __future__ import annotations

import re
import socket

from kuntur.cli import pool_settings
from kuntur.cli.command import Arguments, warn
from kuntur.cli.local_pool import LocalPool
from kuntur.cli.pool_status import describe
from kuntur.client.collector import Collector
from kuntur.config import Config
from kuntur.config.check import check_config
from kuntur.errors import KunturError
from kuntur.wire.address import LOOPBACK, join_address, split_address
from kuntur.wire.listeners import EVERYWHERE, is_address, network_listener

USAGE = """
Usage: kuntur up [--listen ADDRESS[:PORT]] [--system] [--take-over]

Start this machine's daemons in the background, and keep them until `kuntur down`.
With no configuration they make your personal pool, which listens on loopback only.

    --listen ADDRESS   open the pool to the network, now and at later starts. ADDRESS is one of this
                       host's addresses, interfaces or names, or 0.0.0.0 or :: for all. The port is
                       9618 unless given. Only those whom you invite get in; see `kuntur invite`.
    --system           as root: a pool for all users of this host, configured in /etc/condor
    --take-over        use a configuration and folders that are, or may be, a stopped HTCondor's
"""


def run(arguments: Arguments) -> int:
    listen, system, take_over = None, False, False
    while arguments.advance():
        if arguments.flag("listen"):
            listen = arguments.value("an address of this host")
        elif arguments.flag("system"):
            system = True
        elif arguments.flag("take-over"):
            take_over = True
        else:
            raise arguments.unknown()
    config = pool_settings.chosen_config(system=system, take_over=take_over)
    if config.get("COLLECTOR_FINGERPRINT") and config.get_list("DAEMON_LIST") == ["MASTER"]:
        raise KunturError(
            f"this is a client of the pool at {config.get('COLLECTOR_HOST')}, and has no daemons",
            remedy="To have a pool of your own again: kuntur join --leave",
        )
    pool = LocalPool(config) if listen is None else _open_to_network(config, listen)
    for finding in check_config(pool.config):
        if finding.kind != "internal":
            warn(finding)
    pool.ensure()
    print("The pool is up." if pool.started_here else "The pool was already up.")
    status = describe(pool)
    if listen is not None:
        print("To add a machine, run `kuntur invite` here and `kuntur join` there.")
    return status


def _open_to_network(config: Config, listen: str) -> LocalPool:
    if "COLLECTOR" not in map(str.upper, config.get_list("DAEMON_LIST")):
        raise KunturError(
            "--listen is for a central manager, and this machine's DAEMON_LIST has no COLLECTOR",
            remedy="Leave the flag out. If the machine has joined a pool, `kuntur join --leave` undoes that.",
        )
    settings = _settings_for(config, listen)
    running = LocalPool(config)
    if all(config.get(name) == value for name, value in settings.items()):
        return running
    if was_up := bool(running.state()):
        if Collector(config).ads("Machine", 'State == "Claimed"', ["Name"], limit=1):
            raise KunturError(
                "the pool has to restart to change its address, and jobs are running",
                remedy="Let them finish, or run `kuntur down` first.",
            )
        running.stop("graceful")
    try:
        network_listener(settings["NETWORK_INTERFACE"], split_address(settings["COLLECTOR_HOST"])[1]).close()
        config = pool_settings.write_settings(config, "kuntur up --listen", settings)
    except KunturError:
        if was_up:
            running.ensure()
        raise
    if folder := pool_settings.folder_closed_to_jobs(config):
        warn(
            f"jobs from other machines cannot run on this one, since only root may enter {folder}.\n"
            "`kuntur up --system` keeps a pool where they can."
        )
    return LocalPool(config)


def _settings_for(config: Config, listen: str) -> dict[str, str]:
    host, port = split_address(listen, config.get_int("COLLECTOR_PORT"))
    if not port:
        raise KunturError("other machines need a port that stays the same", remedy="Give one other than 0.")
    if host in (name for _, name in socket.if_nameindex()):
        host = config.overlay({"NETWORK_INTERFACE": host}).get("IP_ADDRESS") or host
    if host in EVERYWHERE:
        interface, host = host, LOOPBACK
    elif is_address(host) or host == "localhost":
        interface = host = LOOPBACK if host == "localhost" else host
    elif re.fullmatch(r"[\w.-]+", host) and _resolves(host):
        interface = "*"  # a host's own name often stands for a loopback address there
    else:
        raise KunturError(
            f"{host!r} is not an address, a name, or an interface with an address",
            remedy="See this host's with `ip address`, or give 0.0.0.0 for all.",
        )
    return {"NETWORK_INTERFACE": interface, "CONDOR_HOST": host, "COLLECTOR_HOST": join_address(host, port)}


def _resolves(name: str) -> bool:
    try:
        return bool(socket.getaddrinfo(name, None))
    except (OSError, UnicodeError):
        return False
