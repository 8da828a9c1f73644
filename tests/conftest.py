import os
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_commands_and_no_real_pool(tmp_path_factory):
    """Tests run this environment's commands, and never reach the pool of the person who runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        patch.setenv("KUNTUR_HOME", str(tmp_path_factory.mktemp("personal")))
        patch.delenv("CONDOR_CONFIG", raising=False)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


def pytest_collection_modifyitems(items):
    """The scenario files are the longest, so they must not be the last to start."""
    items.sort(key=lambda item: item.path.parent.name != "scenarios")
