import os
import subprocess
from pathlib import Path

import pytest
from transfer.relay import Relay
from transfer.rig import AccessPoint, Machine


@pytest.fixture(scope="session")
def access(tmp_path_factory):
    with AccessPoint(tmp_path_factory.mktemp("access")) as started:
        yield started


@pytest.fixture
def machine(access, tmp_path):
    made = Machine(access, tmp_path)
    yield made
    made.transfers.close()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def relay(access):
    return Relay(access)


@pytest.fixture
def far_machine(access, relay, tmp_path):
    made = Machine(access, tmp_path, endpoint=relay)
    yield made
    made.transfers.close()


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 1 MiB, mounted in a namespace of its own and reached through /proc."""
    (folder := tmp_path / "disk").mkdir()
    own_user = [] if os.getuid() == 0 else ["--map-current-user", "--keep-caps"]
    script = 'mount -t tmpfs -o size=1m none "$0" && echo mounted && exec cat'
    command = ["unshare", *own_user, "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this host allows no mount namespaces")
        yield Path(f"/proc/{holder.pid}/root{folder}")
