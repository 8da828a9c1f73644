import os
import subprocess
import sysconfig

import pytest


@pytest.fixture
def config_val(tmp_path):
    (tmp_path / "config").write_text("COLLECTOR_PORT = 1\nT @=x\na\n@end\n@x\nA = $(B)\nB = $(A)\n")

    def run(*arguments):
        command = [os.path.join(sysconfig.get_path("scripts"), "condor_config_val"), *arguments]
        environ = {"CONDOR_CONFIG": str(tmp_path / "config"), "HOME": str(tmp_path)}
        return subprocess.run(command, env=environ, capture_output=True, text=True)

    return run


def test_templates_are_listed_and_shown(config_val):
    assert "  Submit\n" in config_val("use", "role").stdout
    assert (
        config_val("use", "role:submit").stdout
        == "use ROLE:Submit is\n\tDAEMON_LIST = $(DAEMON_LIST) SCHEDD\n"
    )


def test_included_files_are_listed_after_the_file_that_includes_them(config_val, tmp_path):
    (tmp_path / "config").write_text("include : $(CONFIG_ROOT)/part\nOwn = 1\nOWN = 2\n")
    (tmp_path / "part").write_text("PART = 1\n")
    assert config_val("-config").stdout == f"\t{tmp_path}/config\n\t{tmp_path}/part\n"
    summary = config_val("-summary").stdout.splitlines()
    assert [line for line in summary if " = " in line] == ["Own = 2", "PART = 1"]


def test_a_default_can_be_seen_under_a_setting(config_val):
    assert config_val("-default", "COLLECTOR_PORT").stdout == "9618\n"
    assert " # default: 9618\n" in config_val("-dump", "-v", "^COLLECTOR_PORT$").stdout


def test_a_dumped_block_can_be_read_back(config_val):
    assert "T @=end1\n   a\n   @end\n@end1\n" in config_val("-dump").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-master", "LOG"], "cannot reach the master"),
        (["-rset", "A = 1"], "cannot reach the master"),
        (["-dump", "("], "not a regular expression"),
        (["use", "ROLE:Cook"], "no template Cook"),
        (["A"], "config:6: A: macros refer to each other in a loop: A -> B -> A"),
        ([], "-help"),
    ],
)
def test_what_cannot_be_shown_is_refused_by_name(config_val, arguments, words):
    done = config_val(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr and "Traceback" not in done.stderr
