"""The ClassAd corpus, run through the real commands but inside this process, which is far quicker."""

import json
import sys
import time
from pathlib import Path

import pytest
from conformance.check_classad import Runner, between_marks, command_of

from kuntur.classad import usermaps
from kuntur.cli import classad_eval, status

CASES = [json.loads(line) for line in Path(__file__).with_name("classad.jsonl").read_bytes().splitlines()]
COMMANDS = {"classad_eval": classad_eval.main, "condor_status": status.main}


@pytest.fixture(autouse=True)
def utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
    usermaps.use_config(None)


@pytest.mark.parametrize("group", sorted({case["group"] for case in CASES}))
def test_expressions_give_what_htcondor_gives(group, tmp_path, monkeypatch, capsys):
    runner = Runner(str(tmp_path))

    def outcome(case):
        monkeypatch.setenv("CONDOR_CONFIG", runner.save(case.get("config", "")))
        monkeypatch.setattr(sys, "argv", [command_of(case), *runner.arguments([case])])
        exit_status = COMMANDS[command_of(case)]()
        out, err = capsys.readouterr()
        if exit_status:
            assert exit_status == 1 and err.startswith("ERROR: ")
            return None
        return out if case["form"] == "file" else between_marks(out)[0]

    cases = [case for case in CASES if case["group"] == group]
    assert {case["id"]: outcome(case) for case in cases} == {case["id"]: case["expect"] for case in cases}
