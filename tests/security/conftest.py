import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def open_folder():
    """One that a job's account can enter, which pytest's are not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)
