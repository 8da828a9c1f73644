"""condor_submit gives the jobs that HTCondor 25.7 gives, and reads files as people save them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
GROUPS = sorted(
    {
        (corpus, json.loads(line)["group"])
        for corpus in ("submit.jsonl", "ordinary.jsonl")
        for line in (HERE / corpus).read_bytes().splitlines()
    }
)


@pytest.mark.parametrize(("corpus", "group"), GROUPS)
def test_every_case_of_the_group_passes(corpus, group):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, HERE / "check_tools.py", HERE / corpus, "--group", group],
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
