"""condor_transform_ads makes the ads that HTCondor 25.7 made."""

import json
import os
import sys
from pathlib import Path

import pytest
from conformance.check_tools import differences, run

CASES = [json.loads(line) for line in Path(__file__).with_name("transform.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_ads_are_htcondors(case, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    assert differences(case["expect"], run(case, tmp_path)) == []
