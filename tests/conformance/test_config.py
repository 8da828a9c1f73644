"""condor_config_val gives what HTCondor's gave, for every recorded case."""

import json
from pathlib import Path

import forkserver
import pytest
from conformance.check_config import run

CASES = [json.loads(line) for line in Path(__file__).with_name("config.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("group", sorted({case["group"] for case in CASES}))
def test_the_recorded_cases_pass(group):
    cases = {case["id"]: case for case in CASES if case["group"] == group}
    got = {name: run(case, forkserver.run) for name, case in cases.items()}
    assert got == {name: (case["expect"], "") for name, case in cases.items()}
