"""One virtual environment for each client, without Kuntur in it. They are kept from run to run."""

import os
import subprocess
import venv
from pathlib import Path

HOME = Path(os.environ.get("PEER_HOME", "/var/tmp/kuntur-peers")) / "clients"


def python_with(name, requirements):
    folder = HOME / name
    python, stamp = folder / "bin/python", folder / "requirements.txt"
    if not (python.exists() and stamp.exists() and stamp.read_text() == requirements):
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        (wanted := folder / "wanted.txt").write_text(requirements)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted], check=True)
        wanted.rename(stamp)
    return python


def wheel(version):
    return python_with(f"htcondor-{version}", f"htcondor=={version}\n")


def published():
    return python_with("published", (Path(__file__).parent / "published/requirements.txt").read_text())
