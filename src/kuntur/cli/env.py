"""kuntur env"""

from __future__ import annotations

import json
import os
import shlex

from kuntur.cli.command import Arguments, warn
from kuntur.config import Config, load_config
from kuntur.config.detected import personal_home
from kuntur.errors import KunturError

USAGE = """
Usage: kuntur env [--json]

Print the variables that point HTCondor's own tools, and programs that use its Python bindings, at this
pool. They stay right when the pool is restarted, and Kuntur's commands work under them too.
In a shell: eval "$(kuntur env)"

  --json   print one JSON object, and no shell commands
"""
# HTCondor's own defaults for these lead to /etc and /var, or depend on what DNS says of this host.
_KNOBS = (
    *("COLLECTOR_HOST", "COLLECTOR_ADDRESS_FILE", "COLLECTOR_SUPER_ADDRESS_FILE"),
    *("SCHEDD_ADDRESS_FILE", "SCHEDD_SUPER_ADDRESS_FILE", "HISTORY", "LOG"),
    *("UID_DOMAIN", "FILESYSTEM_DOMAIN"),
)


def run(arguments: Arguments) -> int:
    as_json = False
    while arguments.advance():
        if not (as_json := arguments.flag("json")):
            raise arguments.unknown()
    config = load_config()
    if config.require("CEDAR_CLIENTS").lower() == "none":
        raise config.error(
            "CEDAR_CLIENTS", "CEDAR_CLIENTS = none turns HTCondor's clients away", "Set it to local."
        )
    variables = client_variables(config)
    if config.personal and not os.path.exists(config.get("SCHEDD_ADDRESS_FILE") or ""):
        warn("the pool is not running, and HTCondor's clients do not start it. Run: kuntur up")
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    print(json.dumps(variables, indent=2) if as_json else "\n".join(lines))
    return 0


def client_variables(config: Config) -> dict[str, str]:
    variables = {"CONDOR_CONFIG": _root_file(config)}
    variables |= {f"_CONDOR_{knob}": value for knob in _KNOBS if (value := config.get(knob))}
    if os.getuid() == 0:
        variables["CONDOR_IDS"] = "0.0"  # or else root's clients look for an account named condor
    return variables


def _root_file(config: Config) -> str:
    """HTCondor's clients insist on a file, which a personal pool need not have."""
    if not config.personal:
        root = config.files[0] if config.files else "ONLY_ENV"
        return os.path.abspath(root) if os.path.exists(root) else root
    path = os.path.join(personal_home(config.environ), "condor_config")
    if not os.path.exists(path):
        try:
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            open(path, "a").close()
        except OSError as error:
            raise KunturError(
                f"cannot create it: {error.strerror}",
                file=path,
                remedy="Set KUNTUR_HOME to a folder of yours.",
            ) from error
    return path
