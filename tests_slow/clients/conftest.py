"""Every client runs as an ordinary user, on a host made of namespaces. Making those needs root."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(Path(__file__).parent), str(ROOT / "tests_slow/hosts")]

from lab import Lab  # noqa: E402
from shell_user import User  # noqa: E402

collect_ignore = ["published"]  # test_published.py runs them, with the clients' own interpreter


@pytest.fixture(scope="module")
def lab():
    with Lab() as opened:
        yield opened


@pytest.fixture(scope="module")
def alice(lab):
    """She has a personal pool."""
    host = lab.host("desk.example")
    host.run("kuntur", "up", user="alice")
    return User(host, "alice")
