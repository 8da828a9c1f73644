import re
from pathlib import Path

import environments
import pytest
from shell_user import User

SOURCE = Path(__file__).with_name("basic_calls.py").read_text()
WHEELS = [
    ("23.0.28", "htcondor"),
    ("23.10.29", "htcondor"),
    ("24.0.24", "htcondor"),
    ("24.12.24", "htcondor2"),
    ("25.14.1", "htcondor2"),
]


@pytest.fixture(scope="module", params=WHEELS, ids="-".join)
def client(request, lab):
    """A host for each, so that the only schedd among its processes is this pool's."""
    version, module = request.param
    host = lab.host(f"desk{WHEELS.index(request.param)}.example")
    host.run("kuntur", "up", user="alice")
    alice = User(host, "alice")
    alice.write("basic_calls.py", SOURCE)
    yield lambda call: alice.run(environments.wheel(version), "basic_calls.py", module, call).stdout
    alice.run("kuntur", "down")


@pytest.mark.parametrize("call", re.findall(r"^def (\w+)\(\):", SOURCE, re.MULTILINE))
def test_the_wheel_can(client, call):
    assert client(call).splitlines()[-1] == "done"
