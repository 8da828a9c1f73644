"""kuntur service"""

from __future__ import annotations

import os
import sys

from kuntur.cli.command import Arguments
from kuntur.config import Config, load_config
from kuntur.config.detected import user_home
from kuntur.errors import KunturError
from kuntur.starter.delegation import CPU_WEIGHT, UNIT_VARIABLE

USAGE = """
Usage: kuntur service [--user | --system] [--print]

Write a systemd unit that runs this machine's daemons with the present configuration.

    --user     for your own systemd, in ~/.config/systemd/user; the default, except for root
    --system   for the system's, in /etc/systemd/system; the daemons run under your account
    --print    print the unit, and write nothing
"""
MARK = "# Written by `kuntur service`, which replaces it. Make changes with: systemctl edit kuntur"
_STOP_MARGIN_SECONDS = 30
_YIELDING = ("# Jobs yield to the people who use this machine.", "Slice=-.slice", f"CPUWeight={CPU_WEIGHT}")


def run(arguments: Arguments) -> int:
    system, only_print = os.geteuid() == 0, False
    while arguments.advance():
        if arguments.flag("user") or arguments.flag("system"):
            system = arguments.flag("system")
        elif arguments.flag("print"):
            only_print = True
        else:
            raise arguments.unknown()
    config = load_config()
    text = unit(config, system=system)
    if only_print:
        print(text, end="")
        return 0
    settings = config.environ.get("XDG_CONFIG_HOME") or os.path.join(user_home(config.environ), ".config")
    path = os.path.join("/etc/systemd/system" if system else f"{settings}/systemd/user", "kuntur.service")
    _write(path, text)
    control = "systemctl" if system else "systemctl --user"
    print(f"Wrote {path}. To hand the daemons over to it:\n")
    print(f"    kuntur down\n    {control} daemon-reload\n    {control} enable --now kuntur")
    if not system:
        print("    loginctl enable-linger   # so that they stay when you log out")
    return 0


def unit(config: Config, *, system: bool) -> str:
    patience = config.get_float("SHUTDOWN_GRACEFUL_TIMEOUT") + config.get_float("SHUTDOWN_FAST_TIMEOUT")
    network = [
        "Wants=network-online.target",
        "After=network-online.target remote-fs.target nss-user-lookup.target",
    ]
    lines = [
        MARK,
        "[Unit]",
        "Description=Kuntur batch system",
        *(network if system else []),
        "",
        "[Service]",
        *([f"User={config.require('USERNAME')}"] if system else []),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in _variables(config).items()),
        f"ExecStart={_quoted(sys.executable)} -P -m kuntur.master",
        "ExecReload=/bin/sh -c 'kill -HUP $MAINPID'",
        "Restart=on-failure",
        "RestartSec=5",
        "# The master stops the daemons and jobs in order, and a job that runs out of memory ends alone.",
        "KillMode=mixed",
        f"TimeoutStopSec={int(patience) + _STOP_MARGIN_SECONDS}",
        "OOMPolicy=continue",
        "TasksMax=infinity",
        "# Each job gets a cgroup below this unit's.",
        "Delegate=yes",
        f"Environment={UNIT_VARIABLE}=%n",
        *(_YIELDING if "STARTD" in map(str.upper, config.get_list("DAEMON_LIST")) else []),
        "",
        "[Install]",
        f"WantedBy={'multi-user' if system else 'default'}.target",
    ]
    return "\n".join(lines) + "\n"


def _variables(config: Config) -> dict[str, str]:
    """Those that decide which pool this is."""
    variables = {name: value for name, value in config.environ.items() if name.lower().startswith("_condor_")}
    for name in ("CONDOR_CONFIG", "KUNTUR_HOME", "XDG_STATE_HOME"):
        if value := config.environ.get(name):
            variables[name] = value if value == "ONLY_ENV" or value.endswith("|") else os.path.abspath(value)
    return dict(sorted(variables.items()))


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return '"' + "".join(f"\\x{ord(c):02x}" if c < " " else c for c in escaped) + '"'


def _write(path: str, text: str) -> None:
    try:
        if os.path.exists(path):
            with open(path, errors="replace") as file:
                if file.readline().rstrip("\n") != MARK:
                    raise KunturError(
                        "somebody else wrote this unit", file=path, remedy="Move it away, or use --print."
                    )
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", errors="surrogateescape") as file:
            file.write(text)
    except OSError as error:
        raise KunturError(
            f"cannot write the unit: {error.strerror}",
            file=path,
            remedy=f"Try: kuntur service --system --print | sudo tee {path}"
            if path.startswith("/etc/")
            else None,
        ) from error
