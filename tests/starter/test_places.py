"""Which folders are hidden from another person's job without root, and which stay in its sight."""

import os
import sys

import pytest

from kuntur.config import Config
from kuntur.starter.accounts import Account
from kuntur.starter.isolation import places


@pytest.fixture
def read(tmp_path, monkeypatch):
    """As an account that may write in its home folder, but does not own it."""
    (tmp_path / "pool").mkdir()
    config = Config.from_text(f"LOCAL_DIR = {tmp_path}/pool\nMOUNT_UNDER_SCRATCH =\n", "STARTD")
    uid = os.getuid() + 60_702
    monkeypatch.setattr(os, "getuid", lambda: uid)
    monkeypatch.setattr(places, "own_account", lambda: Account(uid, uid, [], str(tmp_path), foreign=False))
    return lambda: places.read_places(config)


def test_a_home_folder_is_hidden_whoever_owns_it(read, tmp_path):
    assert str(tmp_path.resolve()) in read().hidden


@pytest.mark.skipif(not os.path.isdir("/run/user"), reason="this machine has no runtime folders")
def test_the_runtime_folder_of_a_later_login_is_hidden(read):
    assert places.folder_around(os.path.realpath(f"/run/user/{os.getuid()}/bus"), read().hidden)


def test_installed_packages_on_pythons_path_are_shown_but_not_the_accounts_projects(
    read, tmp_path, monkeypatch
):
    for name in ("packages/msgspec-1.dist-info", "thesis/thesis.egg-info"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.setattr(sys, "path", [*sys.path, f"{tmp_path}/packages", f"{tmp_path}/thesis"])
    shown = read().shown
    assert f"{tmp_path}/packages" in shown and f"{tmp_path}/thesis" not in shown
