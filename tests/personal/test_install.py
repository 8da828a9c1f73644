"""Installed outside the checkout. The libraries come from this environment, so no index is needed."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from personal.user import User

ROOT = Path(__file__).parents[2]
OFFLINE = ["-q", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]


def call(*command):
    subprocess.run(list(map(str, command)), check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_job(tmp_path, source):
    project, environment = tmp_path / "project", tmp_path / "environment"
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", *OFFLINE, "-w", tmp_path, project)
        (wanted,) = tmp_path.glob("kuntur-*.whl")
    else:
        git = ["git", "-C", project, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Copy"]):
            call(*git, *step)
        wanted = f"git+file://{project}"
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    call(
        environment / "bin/python",
        "-m",
        "pip",
        "install",
        *OFFLINE,
        "--ignore-installed",
        "--no-compile",
        wanted,
    )
    shutil.rmtree(project)

    user = User(tmp_path, environment / "bin")
    where = user.out("kuntur", "run", "--", "python", "-c", "import kuntur; print(kuntur.__file__)")
    assert Path(where).is_relative_to(packages)
    assert user.processes() == {}
