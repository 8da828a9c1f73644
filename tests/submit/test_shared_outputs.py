"""Jobs that would overwrite one another's output draw a warning."""

import pytest
from submit.fixtures import warnings


def shared(text, cwd):
    return [(found.line, found.cause) for found in warnings(text, cwd) if found.kind == "shared"]


@pytest.mark.parametrize("late", ["", "\nmax_idle = 1"])
@pytest.mark.parametrize(
    ("command", "queue", "who"),
    [
        ("output = r.txt", "3", "0 and 1"),
        ("transfer_output_files = plots, out/r.txt", "2", "0 and 1"),
        ("error = ./$(x).txt", "x in (a r b r)", "1 and 3"),
        ('transfer_output_remaps = "fit = r.txt; more = m$(Process)"', "2", "0 and 1"),
    ],
)
def test_the_warning_names_the_jobs_the_file_and_the_line(tmp_path, command, queue, who, late):
    cause = f"jobs {who} both write {tmp_path}/r.txt, so one will overwrite the other"
    assert shared(f"{command}{late}\nqueue {queue}", tmp_path) == [(2, cause)]


def test_statements_and_clusters_are_compared_too(tmp_path):
    assert len(shared("output = r\nqueue\nqueue", tmp_path)) == 1
    assert len(shared("output = r$(Process)\nqueue\nuniverse = local\nqueue", tmp_path)) == 1


@pytest.mark.parametrize(
    "commands",
    [
        "output = r$(Process)\nerror = r$(Process)",
        "output = /dev/null\nerror = /dev/null",
        "output = r\ninitialdir = d$(Process)",
        'output = d0/r\ntransfer_output_remaps = "d0 = d$(Process)/"',
        "output = r.$$(Name)",
        "transfer_output_files = *.png, d.x/, r$(Process).txt",
        'transfer_output_files = r.txt\ntransfer_output_remaps = "r.txt = r$(Process)"',
        "transfer_output_files = r.txt\noutput_directory = d$(Process)",
        "transfer_output_files = d$(Process)/r.txt\npreserve_relative_paths = true",
        'output = r\ntransfer_output_remaps = "r = r$(Process)"',
        'transfer_output_remaps = "results = d0"',
    ],
)
def test_jobs_with_files_of_their_own_draw_none(tmp_path, commands):
    for name in ("d0", "d1"):
        (tmp_path / name).mkdir()
    assert shared(f"{commands}\nqueue 2", tmp_path) == []
