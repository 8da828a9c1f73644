"""The commands that a newcomer copies from the README and the first page, run in their order."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from seeing.served import fetch, serving

ROOT = Path(__file__).parents[2]
# The first is what runs these tests, and test_install.py does the second without an index.
ELSEWHERE = ("make test", "pip install .")
DEMO = ["200/200 done", r"200 job\(s\) succeeded", r"(?m)^pi is about 3\.14\d+ .* from 200 jobs"]


def commands_of(page):
    blocks = re.findall(r"\n\n((?:    \S.*\n)+)", (ROOT / page).read_text())
    lines = [line.partition(" #")[0].strip() for block in blocks for line in block.splitlines()]
    return [line for line in lines if line not in ELSEWHERE]


def output_of(user, command):
    if command == "kuntur web":  # it serves until it is stopped
        with serving(user, *command.split()) as address:
            return fetch(address)[2].decode()
    installed = f" VENV={sys.prefix} --old-file={sys.prefix}/.installed"
    return user.out("sh", "-c", command + installed * command.startswith("make "))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("README.md", [*DEMO, "hello", "<title>Kuntur"]),
        ("docs/first-steps.md", ["hello", "All jobs done."]),
    ],
)
def test_the_commands_of_the_page_work(user, page, expected):
    shutil.copytree(ROOT / "examples", user.folder / "examples", ignore=shutil.ignore_patterns("*.log"))
    shutil.copy(ROOT / "Makefile", user.folder)
    user.env.pop("MAKEFLAGS", None)
    said = "\n".join(output_of(user, command) for command in commands_of(page))
    assert [pattern for pattern in expected if not re.search(pattern, said)] == [] and "\x1b" not in said
    assert user.processes() == {}
