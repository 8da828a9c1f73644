"""condor_ping"""

from __future__ import annotations

import sys
from typing import Any

from kuntur.cli.command import Arguments, command
from kuntur.client.collector import Collector
from kuntur.client.connection import Endpoint
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.wire.levels import GRANTABLE, level_named
from kuntur.wire.operations import OPERATIONS, Level

USAGE = """
Usage: condor_ping [-type DAEMON] [-name NAME] [-pool ADDRESS] [-address ADDRESS] [STYLE] WHAT...

Ask a daemon whom it takes you for, and whether you have each level of access.
WHAT is ALL, a level such as WRITE, or an operation such as submit.
The exit status is 0 only if you have all of them.

    -type DAEMON   master, collector, negotiator, schedd (the default) or startd
    -table         one row for each
    -verbose       also the reason for each decision
    -quiet         print nothing
"""
_DAEMONS = ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD")
_ROW = "{:>20} {:>14} {:>10} {:>9} {:>8} {}"


@command(USAGE)
def main(arguments: Arguments) -> int:
    target: dict[str, str] = {}
    wanted: dict[str, Level] = {}
    style = ""
    while arguments.advance():
        if not arguments.is_flag:
            wanted |= _levels(arguments.word)
        elif chosen := next((name for name in ("table", "verbose", "quiet") if arguments.flag(name, 2)), ""):
            style = chosen
        elif key := next(
            (k for k in ("type", "subsystem", "name", "pool", "address") if arguments.flag(k, 2)), ""
        ):
            target[key.replace("subsystem", "type")] = arguments.value(f"the daemon's {key}")
        else:
            raise arguments.unknown(["config", "debug", "long", "format", "autoformat", "af", "version"])
    if not wanted:
        raise KunturError("name what to ask for, such as READ, WRITE or ALL", remedy="See -help.")
    try:
        where, encrypted, answer = _ask(load_config(), target)
    except KunturError:
        if style == "quiet":
            return 1
        raise
    if style == "table":
        print(_ROW.format("Instruction", "Authentication", "Encryption", "Integrity", "Decision", "Identity"))
    cipher, identity, method = "TLS1.3" if encrypted else "none", answer["identity"], answer["method"]
    verdicts = {word: answer["levels"][level.value] for word, level in wanted.items()}
    for word, verdict in verdicts.items():
        if style == "table":
            print(
                _ROW.format(word, method, cipher, cipher, "ALLOW" if verdict["allowed"] else "DENY", identity)
            )
        elif verdict["allowed"] and style != "quiet":
            print(
                f"{word} command using ({cipher}, {cipher}, and {method}) succeeded as {identity} to {where}."
            )
            if style == "verbose":
                print(f"    Decided by: {verdict['reason']}")
        elif style != "quiet":
            print(f"{word} failed! You were taken for {identity}: {verdict['reason']}", flush=True)
            print(verdict["remedy"], file=sys.stderr)
    return 0 if all(verdict["allowed"] for verdict in verdicts.values()) else 1


def _levels(word: str) -> dict[str, Level]:
    if word.upper() == "ALL":
        return {level.value: level for level in GRANTABLE}
    if OPERATIONS.get(word, Level.SECRET) is not Level.SECRET:
        return {word: OPERATIONS[word]}
    return {word.upper(): level_named(word)}


def _ask(config: Config, target: dict[str, str]) -> tuple[str, bool, Any]:
    """Whom it asked, whether over TLS, and the answer."""
    kind, name, pool = target.get("type", "SCHEDD").upper(), target.get("name"), target.get("pool")
    if kind not in _DAEMONS:
        raise KunturError(f"Kuntur has no daemon {target['type']}", remedy=f"It has {', '.join(_DAEMONS)}.")
    if kind == "COLLECTOR":
        endpoint = Collector(config, target.get("address") or name or pool).endpoint
    elif address := target.get("address"):
        is_collector = "type" not in target and address.strip("<>") in [
            pool,
            *config.get_list("COLLECTOR_HOST"),
        ]
        endpoint = Endpoint(config, "COLLECTOR" if is_collector else kind, address.strip("<>"), pool=pool)
    elif kind == "SCHEDD":
        endpoint = Schedd(config, name, pool).endpoint
    elif name or pool or kind == "NEGOTIATOR":
        collector = Collector(config, pool)
        answer = collector.relay(kind, name or "", "authorize")
        return f"the {kind.lower()} {name or ''}".strip(), collector.endpoint.over_tls, answer
    else:
        endpoint = Endpoint(config, kind)
    answer = endpoint.call("authorize")
    return str(endpoint), endpoint.over_tls, answer
