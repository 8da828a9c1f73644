"""Fixtures that give a test a live pool. pytest finds them wherever Kuntur is installed."""

from __future__ import annotations

import os
import sysconfig
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kuntur.api.pool import Pool


@pytest.fixture(scope="session")
def kuntur_knobs() -> dict[str, object]:
    """The pool's configuration. Override this fixture to change it."""
    return {}


@pytest.fixture(scope="session")
def _kuntur_shared_pool(kuntur_knobs: dict[str, object]) -> Iterator[Pool]:
    from kuntur.api.temporary import temporary_pool

    with temporary_pool(**kuntur_knobs) as pool:
        yield pool


@pytest.fixture
def kuntur_pool(_kuntur_shared_pool: Pool, monkeypatch: pytest.MonkeyPatch) -> Iterator[Pool]:
    """A pool with an empty queue, at which the condor_* commands and HTCondor's bindings point."""
    from kuntur.cli.batch import Batch

    pool = _kuntur_shared_pool
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    for name, value in pool.environment().items():
        monkeypatch.setenv(name, value)
    yield pool
    if left := {(job["ClusterId"], 0) for job in pool.jobs()}:
        Batch(pool._config, pool._schedd(), list(left)).remove("its test has ended")
