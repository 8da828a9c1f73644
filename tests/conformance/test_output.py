"""The query commands print what HTCondor 25.7 printed for the same files of ads."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CORPUS = HERE / "output.jsonl"
GROUPS = Counter(json.loads(line)["group"] for line in CORPUS.read_text().splitlines())


@pytest.mark.parametrize("group", sorted(GROUPS))
def test_the_output_is_htcondors(group):
    done = subprocess.run(
        [sys.executable, HERE / "check_tools.py", CORPUS, "--group", group],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"{GROUPS[group]} passed, 0 failed\n", done.stdout + done.stderr
