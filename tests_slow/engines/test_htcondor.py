"""HTCondor's box has another Python and no Kuntur, so all of Kuntur in it comes from a bundle."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PEER = ROOT / "benchmarks/htcondor"
RIG = [ROOT / "tests/scenarios" / name for name in ("pool.py", "forkserver.py")]


@pytest.mark.timeout(1200)
def test_a_bundle_works_beside_and_inside_real_htcondor():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        ask = "import sys; print('%d.%d' % sys.version_info[:2])"
        version = subprocess.check_output([PEER, "box", "python3", "-c", ask], cwd=folder, text=True).strip()
        subprocess.run(["kuntur", "bundle", "--python", version], cwd=folder, check=True)
        for source in (Path(__file__).with_name("in_the_box.py"), *RIG):
            shutil.copy(source, folder)
        Path(folder, "knobs").write_text(
            "NUM_CPUS = 4\nNEGOTIATOR_INTERVAL = 2\nNEGOTIATOR_CYCLE_DELAY = 1\n"
        )
        inside = [
            "python3",
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            f"--basetemp={folder}/t",
            "in_the_box.py",
        ]
        subprocess.run(
            [PEER, "pool", *inside], cwd=folder, env=os.environ | {"PEER_CONFIG": "knobs"}, check=True
        )
