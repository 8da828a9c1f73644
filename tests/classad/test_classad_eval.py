import subprocess
import sys
from pathlib import Path


def classad_eval(*words):
    return subprocess.run(
        [Path(sys.executable).with_name("classad_eval"), *words], capture_output=True, text=True
    )


def test_assignments_build_the_ad_which_is_shown_when_it_has_changed():
    done = classad_eval("x = y", "x", "y = 7; z = 1", "x", "-x", "-quiet", "[x = 6]", "x == 6")
    assert done.stdout.splitlines() == [
        "[ x = y ]",
        "undefined",
        "[ x = y; y = 7; z = 1 ]",
        "7",
        "-7",
        "true",
    ]


def test_a_job_is_tried_against_a_machine_from_files(tmp_path):
    (tmp_path / "job").write_text("Requirements = TARGET.Cpus >= 4\n")
    (tmp_path / "machine").write_text("{ [ Cpus = 8 ], [ Cpus = 1 ] }")
    done = classad_eval(
        "-quiet", "-file", tmp_path / "job", "-target-file", tmp_path / "machine", "Requirements"
    )
    assert (done.stdout, done.returncode) == ("true\n", 0)


def test_a_cycle_is_explained():
    done = classad_eval("x = x", "x")
    assert done.returncode == 1
    assert done.stderr.startswith("ERROR: gave up evaluating x: it is circular")
