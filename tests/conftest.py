import gc
import os
import sys
from itertools import chain

import forkserver
import pytest


def pytest_addoption(parser):
    parser.addoption("--no-forkserver", action="store_true", help="start every command as a shell would")


def pytest_configure(config):
    gc.set_threshold(50_000)  # a worker holds every test, and would walk them all again and again
    forkserver.enabled = not config.getoption("--no-forkserver")
    # Tests reach no public site, and aiohttp takes a tenth of a second to load these in every daemon.
    os.environ["SSL_CERT_FILE"] = os.devnull
    os.environ["_CONDOR_USE_CGROUPS"] = "false"  # those are for `make test-vm`, not for a developer's machine


@pytest.fixture(scope="session", autouse=True)
def own_commands_and_no_real_pool(tmp_path_factory):
    """Tests run this environment's commands, and never reach the pool of the person who runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        patch.setenv("KUNTUR_HOME", str(tmp_path_factory.mktemp("personal")))
        patch.delenv("CONDOR_CONFIG", raising=False)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a pool go to one worker. The scenarios are the longest, so they start first."""
    items.sort(key=lambda item: item.path.parent.name != "scenarios")
    for item in items:
        fixtures = chain.from_iterable(item._fixtureinfo.name2fixturedefs.values())
        if any(fixture.scope == "module" for fixture in fixtures):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
