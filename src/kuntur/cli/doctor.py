"""kuntur doctor"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from kuntur.cli.command import Arguments
from kuntur.cli.health import Finding, keys, machine, problem
from kuntur.cli.health.containment import containment
from kuntur.cli.health.isolation import isolation
from kuntur.cli.health.pool import PoolCheck
from kuntur.cli.views.output import printable
from kuntur.config import load_config
from kuntur.errors import KunturError

USAGE = """
Usage: kuntur doctor

Check this machine's configuration, folders, free space, daemons, keys and tokens, how its jobs are
contained and isolated, whether the pool's daemons can be reached from here, and whether their clocks agree.
Each finding says what to do. Nothing is changed.
The exit status is 1 if there is a problem; warnings alone leave it 0.
"""
_MARGIN = " " * 9


def run(arguments: Arguments) -> int:
    if arguments.advance():
        raise arguments.unknown()
    try:
        config = load_config()
    except KunturError as error:
        _show("Configuration", problem(error, "Correct that line, or remove it."))
        print("Nothing else can be checked until that is mended.")
        return 1
    pool = PoolCheck(config)
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "Configuration": partial(machine.configuration, config),
        "Folders": partial(machine.folders, config),
        "Free space": partial(machine.free_space, config),
        "Daemons": partial(machine.daemons, config),
        "Containment": partial(containment, config),
        "Isolation": partial(isolation, config),
        "Certificates": partial(keys.keys_and_tokens, config),
        "Reachability": pool.reachability,
        "Clocks": pool.clocks,
    }
    levels = []
    for title, check in checks.items():
        findings = _findings(check)
        for finding in [finding for finding in findings if finding.level != "ok"] or findings:
            _show(title, finding)
            levels.append(finding.level)
    print(f"{levels.count('problem')} problem(s), {levels.count('warning')} warning(s).")
    return 1 if "problem" in levels else 0


def _findings(check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    """A check that cannot go on has found something, and the others still run."""
    findings: list[Finding] = []
    try:
        findings += check()
    except KunturError as error:
        findings.append(problem(error, "Mend that, and run this again."))
    except OSError as error:
        findings.append(Finding("problem", str(error), "Check that path and its rights."))
    return findings


def _show(title: str, finding: Finding) -> None:
    label = finding.level if finding.level == "ok" else finding.level.upper()
    lines = f"{label:<{len(_MARGIN)}}{title}: {finding.text}\n{finding.remedy}".splitlines()
    print(f"\n{_MARGIN}".join(map(printable, lines)), flush=True)
