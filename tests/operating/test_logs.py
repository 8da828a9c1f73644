import logging

import pytest

from kuntur import logfile
from kuntur.config import load_config
from kuntur.daemon.logs import Logs


def written(folder, knobs):
    """The words in each file, after a schedd has logged one line of every kind."""
    (folder / "config").write_text(f"LOG = {folder}/log\n{knobs}\n")
    logs = Logs(load_config("SCHEDD", environ={"CONDOR_CONFIG": str(folder / "config")}))
    logs.handle(logging.makeLogRecord({"name": "kuntur.schedd", "levelno": logging.INFO, "msg": "always"}))
    for name in ("schedd", "network", "security"):
        logs.handle(logging.makeLogRecord({"name": f"kuntur.{name}", "levelno": logging.DEBUG, "msg": name}))
    logs.close()
    files = {path.name: path.read_text().splitlines() for path in (folder / "log").iterdir()}
    return {name: [line.split()[-1] for line in lines] for name, lines in files.items() if lines}


@pytest.mark.parametrize(
    ("knobs", "words"),
    [
        ("STARTD_DEBUG = D_ALL", []),
        ("SCHEDD_DEBUG = D_FULLDEBUG", ["schedd"]),
        ("SCHEDD_DEBUG = D_NETWORK, D_SECURITY", ["network", "security"]),
        ("ALL_DEBUG = D_ALL", ["schedd", "network", "security"]),
        ("ALL_DEBUG = D_ALL\nSCHEDD_DEBUG = -D_NETWORK", ["schedd", "security"]),
    ],
)
def test_each_debug_level_adds_its_own_lines(tmp_path, knobs, words):
    assert written(tmp_path, knobs) == {"SchedLog": ["always", *words]}


def test_a_level_with_a_file_of_its_own_goes_there(tmp_path):
    assert written(tmp_path, "SCHEDD_NETWORK_LOG = $(LOG)/Net") == {
        "SchedLog": ["always"],
        "Net": ["network"],
    }


def test_rotations_within_one_second_keep_the_newest_files_in_order(tmp_path):
    for number in range(10):
        logfile.append(str(tmp_path / "Log"), f"{number}\n".encode(), limit=1, keep=4)
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["6\n", "7\n", "8\n", "9\n"]


def test_a_users_text_cannot_pass_for_a_line_or_steer_a_terminal():
    assert logfile.encode("held: a\n01/01/27 forged \x1b[2J") == b"held: a\n    01/01/27 forged \\x1b[2J\n"
