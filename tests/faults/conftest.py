import shutil
import tempfile
from pathlib import Path

import pytest
from faults.rig import KNOBS, ConfinedPool
from pool import Pool


@pytest.fixture
def pool(tmp_path):
    with Pool(tmp_path, KNOBS) as started:
        yield started


@pytest.fixture
def confined():
    """Not yet started, and in a folder that other users may enter."""
    home = Path(tempfile.mkdtemp(prefix="kuntur-faults-"))
    home.chmod(0o755)
    try:
        made = ConfinedPool(home)
        yield made
        made.close()
    finally:
        shutil.rmtree(home)
