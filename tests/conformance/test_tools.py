"""The commands make the jobs, ads and output that HTCondor 25.7 made, and read files as people save them."""

import json
from collections import defaultdict
from pathlib import Path

import forkserver
import pytest
from conformance.check_tools import differences, run

GROUPS = defaultdict(list)
for corpus in ("submit", "ordinary", "output", "transform"):
    for case in map(json.loads, Path(__file__).with_name(f"{corpus}.jsonl").read_bytes().splitlines()):
        GROUPS[f"{corpus}-{case['group']}"].append(case)


@pytest.mark.parametrize("group", GROUPS)
def test_every_case_of_the_group_passes(group, tmp_path):
    problems = []
    for number, case in enumerate(GROUPS[group]):
        (folder := tmp_path / str(number)).mkdir()
        got = run(case, folder, forkserver.run)
        problems += [f"{case['name']}: {problem}" for problem in differences(case["expect"], got)]
    assert problems == []
