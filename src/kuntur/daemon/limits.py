"""Daemons need many open files. Jobs get the limit as it was, since select() breaks above 1,024."""

from __future__ import annotations

import logging
import resource
from collections.abc import Iterator
from contextlib import contextmanager

from kuntur.config import Config

_INHERITED = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

log = logging.getLogger("kuntur.daemon")


def raise_open_files(config: Config) -> None:
    wanted = config.get_int("MAX_FILE_DESCRIPTORS")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, wanted)), hard))
    if wanted > hard and config.is_set("MAX_FILE_DESCRIPTORS"):
        log.warning("MAX_FILE_DESCRIPTORS is %d, but the hard limit on open files is %d", wanted, hard)


@contextmanager
def inherited_open_files() -> Iterator[None]:
    """For starting a child that is to get the limit that this process inherited."""
    raised = resource.getrlimit(resource.RLIMIT_NOFILE)
    restore_open_files()
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, raised)


def restore_open_files(pid: int = 0) -> None:
    """Give a child that has started nothing yet, or this process, the limit that this process inherited."""
    try:
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(_INHERITED, hard), hard))
    except ProcessLookupError:
        pass
