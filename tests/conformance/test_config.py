"""condor_config_val gives what HTCondor's gave, for every recorded case."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

HERE = Path(__file__).parent
GROUPS = sorted({json.loads(line)["group"] for line in (HERE / "config.jsonl").read_bytes().splitlines()})


@pytest.mark.parametrize("group", GROUPS)
def test_the_recorded_cases_pass(group):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        [sys.executable, HERE / "check_config.py", "--group", group],
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
