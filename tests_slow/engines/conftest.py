import os
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_commands_and_no_cloud():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def sealed():
    """`benchmarks/slurm run` gives a Slurm, and a network and a process table with nothing else in them."""
    with open("/proc/1/cmdline") as file:
        assert "slurm\0_inside" in file.read(), "run this with: make test-engines"
