"""The tests in published/, each with a pool of its own."""

import re
from pathlib import Path

import environments
import pytest
from shell_user import ROOT

SOURCE = (Path(__file__).parent / "published/test_clients.py").read_text()


@pytest.fixture(scope="module")
def host(lab):
    host = lab.host("desk")
    host.write("clients/test_clients.py", SOURCE, "alice")
    host.write("clients/pytest.ini", (Path(__file__).parent / "published/pytest.ini").read_text(), "alice")
    for name in ("scenarios/pool.py", "scenarios/forkserver.py"):
        host.write(name, (ROOT / "tests" / name).read_text(), "alice")
    return host


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", re.findall(r"^def test_(\w+)", SOURCE, re.MULTILINE))
def test_the_published_client_does_its_work(host, name):
    line = ("-m", "pytest", "-q", "--basetemp", "/home/alice/tmp", f"clients/test_clients.py::test_{name}")
    assert "1 passed" in host.out(environments.published(), *line, user="alice", timeout=600)
