"""kuntur check"""

from __future__ import annotations

from collections.abc import Sequence

from kuntur.cli.command import Arguments
from kuntur.config import Config, load_config
from kuntur.config.check import Finding as ConfigFinding
from kuntur.config.check import check_config
from kuntur.dagman.check import check_dag
from kuntur.dagman.recognition import is_dag
from kuntur.errors import KunturError
from kuntur.submit.check import check_file

USAGE = """
Usage: kuntur check [FILE...]

Check submit files and DAGs or, with no file, the configuration. Nothing is run or queued.
It lists mistakes, and unknown, misspelt and unsupported names, and then exits with status 1.
"""


def run(arguments: Arguments) -> int:
    files = []
    while arguments.advance():
        if arguments.is_flag:
            raise arguments.unknown()
        files.append(arguments.word)
    config = load_config("SUBMIT" if files else "TOOL")
    if not files:
        return _report("the configuration", check_config(config))
    return max(_report(file, _check(file, config)) for file in files)


def _check(file: str, config: Config) -> Sequence[KunturError]:
    return check_dag(file, load_config("DAGMAN")) if is_dag(file) else check_file(file, config)


def _report(subject: str, findings: Sequence[KunturError | ConfigFinding]) -> int:
    for finding in findings:
        print(str(finding).replace("\n", "\n    "))
    problems = sum(isinstance(finding, KunturError) or finding.kind != "internal" for finding in findings)
    print(f"{problems or 'No'} problem{'' if problems == 1 else 's'} in {subject}.")
    return 1 if problems else 0
