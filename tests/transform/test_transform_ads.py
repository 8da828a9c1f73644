import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def transform_ads(tmp_path):
    (tmp_path / "ads").write_text("N = 1\n\nN = 2\n")

    def run(rules, *words):
        (tmp_path / "rules").write_text(rules)
        return subprocess.run(
            [Path(sys.executable).with_name("condor_transform_ads"), "-rules", "rules", *words],
            cwd=tmp_path,
            env=os.environ | {"CONDOR_CONFIG": os.devnull},
            capture_output=True,
            text=True,
        )

    return run


def test_success_exits_with_zero_and_takes_macros_from_the_command_line(transform_ads):
    done = transform_ads("EVALSET N N * $(by)", "by=10", "-json", "ads")
    assert (json.loads(done.stdout), done.returncode) == ([{"N": 10}, {"N": 20}], 0)


def test_a_rules_file_may_define_named_transforms(transform_ads):
    done = transform_ads("JOB_TRANSFORM_Up @=end\nSET N $(MY.N) + 1\n@end\n", "-jobtransforms", "Up", "ads")
    assert done.stdout == "N = 1 + 1\n\nN = 2 + 1\n\n"


def test_a_failure_does_not_touch_the_output_file(transform_ads, tmp_path):
    done = transform_ads("\nSET N $(MY.Absent)", "-out", "ads", "ads")
    assert (done.returncode, done.stderr[:16]) == (1, "ERROR: rules:2: ")
    assert (tmp_path / "ads").read_text() == "N = 1\n\nN = 2\n"


def test_an_undefined_transform_is_refused_by_name(transform_ads):
    done = transform_ads("", "-jobtransforms", "Nope", "ads")
    assert done.returncode == 1
    assert "JOB_TRANSFORM_Nope is not defined" in done.stderr
